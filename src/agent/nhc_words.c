#include "agent/nhc_words.h"

#include <stdint.h>
#include <string.h>

#define BLANKS " \t"

/* Beyond these, a line is left to bash. A value could otherwise double on every line. */
enum { DEEPEST_BRACKETS = 32, LONGEST_EXPANSION = 8192, MOST_WORDS = 1000 };

typedef struct {
    const char *at;
    GHashTable *variables;
    GPtrArray *words;
    GString *word; /* NULL between words */
    size_t expanded;
    int depth;
    bool guessed;
} Reader;

size_t nhc_name_length(const char *text)
{
    size_t length = 0;

    if (g_ascii_isdigit(*text))
        return 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_')
        length++;
    return length;
}

static bool accept(Reader *reader, const char *text)
{
    bool there = strncmp(reader->at, text, strlen(text)) == 0;

    reader->at += there ? strlen(text) : 0;
    return there;
}

static void word_add(Reader *reader, const char *text, size_t length)
{
    if (!reader->word)
        reader->word = g_string_new(NULL);
    g_string_append_len(reader->word, text, (gssize)length);
}

static void word_end(Reader *reader)
{
    if (reader->word)
        g_ptr_array_add(reader->words, g_string_free(g_steal_pointer(&reader->word), FALSE));
}

/* NAME or {NAME}. NULL for any other form. */
static const char *read_variable(Reader *reader)
{
    bool braced = accept(reader, "{");
    g_autofree char *name = g_strndup(reader->at, nhc_name_length(reader->at));
    const char *value = g_hash_table_lookup(reader->variables, name);

    reader->at += strlen(name);
    if (!*name || (braced && !accept(reader, "}")))
        return NULL;
    reader->guessed |= !value;
    return value ? value : "";
}

static bool read_sum(Reader *reader, int64_t *sum);

/* NOLINTBEGIN(misc-no-recursion): as deep as DEEPEST_BRACKETS */
static bool read_factor(Reader *reader, int64_t *value)
{
    reader->at += strspn(reader->at, BLANKS);
    if (accept(reader, "("))
        return reader->depth++ < DEEPEST_BRACKETS && read_sum(reader, value) && accept(reader, ")");

    g_autofree char *digits = g_strndup(reader->at, strspn(reader->at, "0123456789"));
    const char *number = digits;

    reader->at += strlen(digits);
    if (!*digits && (accept(reader, "$") || nhc_name_length(reader->at)))
        number = read_variable(reader);
    /* A leading zero means octal. */
    return number && (number[0] != '0' || !number[1]) &&
           g_ascii_string_to_signed(number, 10, 0, G_MAXINT64, value, NULL);
}

static bool read_product(Reader *reader, int64_t *product)
{
    bool good = read_factor(reader, product);

    for (int64_t factor = 0; good;) {
        reader->at += strspn(reader->at, BLANKS);
        if (accept(reader, "*"))
            good =
                read_factor(reader, &factor) && !__builtin_mul_overflow(*product, factor, product);
        else if (!accept(reader, "/"))
            return true;
        else if ((good = read_factor(reader, &factor) && factor > 0))
            *product /= factor;
    }
    return false;
}

static bool read_sum(Reader *reader, int64_t *sum)
{
    bool good = read_product(reader, sum);

    for (int64_t term = 0; good;) {
        if (accept(reader, "+"))
            good = read_product(reader, &term) && !__builtin_add_overflow(*sum, term, sum);
        else if (accept(reader, "-"))
            good = read_product(reader, &term) && !__builtin_sub_overflow(*sum, term, sum);
        else
            return true;
    }
    return false;
}
/* NOLINTEND(misc-no-recursion) */

/* From just after a $. */
static bool read_expansion(Reader *reader, bool quoted, bool splits)
{
    g_autofree char *number = NULL;
    int64_t sum = 0;

    if (!*reader->at || strchr(quoted ? BLANKS "/|)\"" : BLANKS "/", *reader->at)) {
        word_add(reader, "$", 1);
        /* Such a $ keeps bash from splitting an expansion that came before it. */
        return !splits || reader->expanded == 0;
    }
    if (accept(reader, "((")) {
        if (!read_sum(reader, &sum) || !accept(reader, "))"))
            return false;
        number = g_strdup_printf("%" G_GINT64_FORMAT, sum);
    }
    const char *value = number ? number : read_variable(reader);

    if (!value || (reader->expanded += strlen(value)) > LONGEST_EXPANSION)
        return false;
    for (; *value; value++) {
        if (splits && strchr(BLANKS, *value))
            word_end(reader);
        else
            word_add(reader, value, 1);
    }
    return true;
}

static bool read_single_quoted(Reader *reader)
{
    size_t length = strcspn(reader->at, "'");

    word_add(reader, reader->at, length);
    reader->at += length;
    return accept(reader, "'");
}

static bool read_double_quoted(Reader *reader)
{
    word_add(reader, "", 0);
    while (*reader->at && !strchr("\"`", *reader->at)) {
        if (accept(reader, "$")) {
            if (!read_expansion(reader, true, false))
                return false;
            continue;
        }
        if (reader->at[0] == '\\' && reader->at[1] && strchr("$`\"\\", reader->at[1]))
            reader->at++;
        word_add(reader, reader->at++, 1);
    }
    return accept(reader, "\"");
}

/* {a,b} and {1..3} */
static bool begins_brace_expansion(const char *text)
{
    size_t length = *text == '{' ? strcspn(text, BLANKS "}") : 0;

    return length > LONGEST_EXPANSION || memchr(text, ',', length) || memmem(text, length, "..", 2);
}

static bool read_word(Reader *reader, bool splits)
{
    bool good = true;

    while (good && *reader->at && !strchr(BLANKS, *reader->at)) {
        if (strchr(";&|<>()`~", *reader->at) || begins_brace_expansion(reader->at))
            good = false;
        else if (accept(reader, "'"))
            good = read_single_quoted(reader);
        else if (accept(reader, "\""))
            good = read_double_quoted(reader);
        else if (accept(reader, "$"))
            good = read_expansion(reader, false, splits);
        else if ((good = !accept(reader, "\\") || *reader->at))
            word_add(reader, reader->at++, 1);
    }
    word_end(reader);
    return good;
}

static bool is_assignment(const char *word, bool exports)
{
    size_t length = nhc_name_length(word);

    return length > 0 && (word[length] == '=' || (exports && strchr(BLANKS, word[length])));
}

NhcWords *nhc_words_parse(const char *text, GHashTable *variables)
{
    g_autoptr(NhcWords) parsed = g_new0(NhcWords, 1);
    Reader reader = {text, variables, g_ptr_array_new()};
    bool good = true;

    parsed->exports = accept(&reader, "export ");
    parsed->assigns = parsed->exports || is_assignment(text, false);
    while (good && *(reader.at += strspn(reader.at, BLANKS)) && *reader.at != '#') {
        /* In A=1 B=$A the second sees the first, and in A=1 COMMAND only the command does. */
        if (parsed->assigns)
            good = is_assignment(reader.at, parsed->exports) &&
                   (reader.words->len == 0 || !strchr(reader.at, '$'));
        good = good && reader.words->len < MOST_WORDS && read_word(&reader, !parsed->assigns);
    }
    g_ptr_array_add(reader.words, NULL);
    parsed->words = (char **)g_ptr_array_free(reader.words, FALSE);
    parsed->guessed = reader.guessed;
    return good ? g_steal_pointer(&parsed) : NULL;
}

void nhc_words_free(NhcWords *words)
{
    if (!words)
        return;
    g_strfreev(words->words);
    g_free(words);
}
