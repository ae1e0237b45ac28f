#include "slurm/hook_conf.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "slurm/conf_lines.h"

#define BLANKS " \t\r\n\v\f"

static const char *line_end(const char *line)
{
    const char *end = strchrnul(line, '\n');

    return *end ? end + 1 : end;
}

/* Moves *at past one setting's lines, and counts them. */
static char *next_joined(const char **at, int *lines)
{
    GString *joined = g_string_new(NULL);

    for (bool more = true; more && **at; *at = line_end(*at), ++*lines)
        more = conf_join_line(joined, *at);
    return g_string_free(joined, FALSE);
}

static char *unescaped(const char *text, size_t length)
{
    GString *plain = g_string_new(NULL);

    for (size_t i = 0; i < length; i++) {
        i += text[i] == '\\' && i + 1 < length;
        g_string_append_c(plain, text[i]);
    }
    return g_string_free(plain, FALSE);
}

static void entry_free(void *arg)
{
    ConfEntry *entry = arg;

    g_free(entry->key);
    g_free(entry->value);
    g_free(entry->head);
    g_free(entry->tail);
    g_free(entry);
}

/* Gives the end of the value, which may be in quotes. */
static const char *add_entry(GPtrArray *entries, ConfEntry place, const char *joined,
                             const char *key, const char *value)
{
    const char *closing = *value == '"' ? strchr(value + 1, '"') : NULL;
    const char *end = closing ? closing + 1 : value + strcspn(value, BLANKS);
    int quotes = closing != NULL;

    if (!text_listed((char *[]){"include", "epilog", "epilogslurmctld", NULL}, key))
        return end;

    ConfEntry *entry = g_new(ConfEntry, 1);

    *entry = place;
    entry->key = g_strdup(key);
    entry->value = unescaped(value + quotes, end - quotes - (value + quotes));
    entry->head = g_strndup(joined, value - joined);
    entry->tail = g_strdup(end);
    g_ptr_array_add(entries, entry);
    return end;
}

/* One line may have several settings. */
static void add_entries(GPtrArray *entries, ConfEntry place, const char *joined)
{
    for (const char *word = joined + strspn(joined, BLANKS); *word; word += strspn(word, BLANKS)) {
        size_t length = strcspn(word, BLANKS "=");
        g_autofree char *key = g_ascii_strdown(word, (gssize)length);
        const char *next = word + length + strspn(word + length, BLANKS);

        if (*next == '=')
            next += 1 + strspn(next + 1, BLANKS);
        else if (!text_equal(key, "include"))
            return;
        if (!*next)
            return;
        word = add_entry(entries, place, joined, key, next);
    }
}

GPtrArray *conf_entries(const char *text)
{
    GPtrArray *entries = g_ptr_array_new_with_free_func(entry_free);
    int line = 1;

    for (const char *at = text; *at;) {
        ConfEntry place = {.line = line, .start = at - text};
        g_autofree char *joined = next_joined(&at, &line);

        place.end = at - text;
        add_entries(entries, place, joined);
    }
    return entries;
}

/* Our line goes above whatever it concerns, since the last line of a file may lack its end. */
static GString *up_to_our_line(const char *text, size_t start, const char *head, const char *value,
                               const char *tail)
{
    GString *edited = g_string_new_len(text, (gssize)start);

    g_string_append_printf(edited, "%s%s%s" CONF_ADDED "%s", head, value, tail,
                           strstr(text, "\r\n") ? "\r\n" : "\n");
    return edited;
}

static size_t first_setting(const char *text)
{
    int lines = 0;

    for (const char *at = text, *start = text; *at; start = at) {
        g_autofree char *joined = next_joined(&at, &lines);

        if (*joined)
            return start - text;
    }
    return 0;
}

char *conf_add(const char *text, const ConfEntry *above, const char *key, const char *value)
{
    size_t start = above ? above->start : first_setting(text);
    g_autofree char *head = g_strconcat(key, "=", NULL);
    GString *edited = up_to_our_line(text, start, head, value, "");

    return g_string_free(g_string_append(edited, text + start), FALSE);
}

/* A line that has both hooks is ours already by the time of the second. */
static bool is_added(const char *line)
{
    g_autofree char *copy = g_strndup(line, line_end(line) - line);

    return g_str_has_suffix(g_strchomp(copy), CONF_ADDED) && *copy != '#';
}

char *conf_replace(const char *text, const ConfEntry *entry, const char *value)
{
    GString *edited = up_to_our_line(text, entry->start, entry->head, value, entry->tail);
    const char *line = text + entry->start, *end = text + entry->end;

    for (line = is_added(line) ? end : line; line < end; line = line_end(line)) {
        g_string_append(edited, CONF_SET_ASIDE);
        g_string_append_len(edited, line, line_end(line) - line);
    }
    return g_string_free(g_string_append(edited, end), FALSE);
}

static bool names_ours(const char *line, bool (*is_ours)(const char *value))
{
    g_autofree char *copy = g_strndup(line, line_end(line) - line);
    g_autoptr(GPtrArray) entries = conf_entries(copy);

    EACH (const ConfEntry, entry, entries) {
        if (is_ours(entry->value))
            return true;
    }
    return false;
}

char *conf_restore(const char *text, const char *path, bool (*is_ours)(const char *value),
                   Error **err)
{
    g_autoptr(GString) restored = g_string_new(NULL);
    int number = 1;

    for (const char *line = text; *line; line = line_end(line), number++) {
        if (strncmp(line, CONF_SET_ASIDE, strlen(CONF_SET_ASIDE)) == 0) {
            line += strlen(CONF_SET_ASIDE);
        } else if (is_added(line) && names_ours(line, is_ours)) {
            continue;
        } else if (is_added(line)) {
            error_set(err, ERR_CONFLICT,
                      "If the line is to stay, delete the comment at its end, and any lines "
                      "below it that begin with \"" CONF_SET_ASIDE "\".",
                      "%s:%d: this line is marked as ours, but names no hook of ours", path,
                      number);
            return NULL;
        }
        g_string_append_len(restored, line, line_end(line) - line);
    }
    return g_string_free(g_steal_pointer(&restored), FALSE);
}

static void add_difference(char ***lines, char sign, const char *line)
{
    g_autofree char *text = g_strdup_printf("%c%.*s", sign, (int)strcspn(line, "\r\n"), line);

    text_append(lines, text);
}

static bool is_same(const char *a, const char *b)
{
    return line_end(a) - a == line_end(b) - b && strncmp(a, b, line_end(a) - a) == 0;
}

char **conf_differences(const char *before, const char *after)
{
    char **lines = g_new0(char *, 1);

    while (*before || *after) {
        bool same = is_same(before, after);
        bool goes = *before && (same || is_added(before) || !is_added(after));
        bool comes = *after && (same || !is_added(before));

        goes |= !comes;
        if (goes && !same)
            add_difference(&lines, '-', before);
        if (comes && !same)
            add_difference(&lines, '+', after);
        before = goes ? line_end(before) : before;
        after = comes ? line_end(after) : after;
    }
    return lines;
}
