#include "spec/hints.h"

#include <string.h>

#include "common/text.h"

enum { SHOWN_CHARS = 60, SHORTEST_SECRET = 20, INSPECTED_BYTES = 4096 };

#define RETYPE_SPACE "Delete it, and type a plain space if one is needed."

typedef struct {
    const char *characters, *name, *remedy;
} Lookalike;

static const Lookalike LOOKALIKES[] = {
    {"“”„‘’‚«»", "a typographic quote", "Use straight quotes (\" or '); inside them, it may stay."},
    {"\u00a0\u2002\u2003\u2007\u2009\u202f\u3000", "a no-break or wide space", RETYPE_SPACE},
    {"\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "an invisible character", RETYPE_SPACE},
    {"‐‑–—−•", "a typographic dash or bullet",
     "Type a plain - (or --), or put text that needs it in quotes."},
    {"：", "a full-width colon", "Type a plain colon and a space in its place."},
};

/* What libyaml says, and what usually lies behind it. The first match counts. */
static const struct {
    const char *words, *remedy;
} SYNTAX_REMEDIES[] = {
    {"mapping values are not allowed",
     "Line this key up with its neighbours, and check that the line above has a colon and a "
     "space. Put a value that holds \": \" in quotes."},
    {"expected ':'", "Write each key as \"key: value\", with a space after the colon."},
    {"cannot start any token", "Put a value that starts with @, % or ` in quotes."},
    {"an alias", "Put a value that starts with * in quotes."},
    {"an anchor", "Put a value that starts with & in quotes."},
    {"escape", "Use single quotes around a value that has backslashes."},
    {"quoted scalar", "Close the quote."},
    {"a flow", "Close the bracket, separate its entries with commas, and put any entry that has "
               "one of ,:?[]{} in quotes."},
    {"", "Line each key up with its neighbours, and quote a value as a whole or not at all."},
};

/* Generated secrets switch between capitals, small letters and digits far more than names do. */
static bool looks_random(const char *word, size_t length)
{
    size_t switches = 0;
    bool capitals = false, small = false;

    for (size_t i = 1; i < length; i++) {
        char a = word[i - 1], b = word[i];

        capitals |= g_ascii_isupper(b);
        small |= g_ascii_islower(b);
        switches +=
            g_ascii_isalnum(a) && g_ascii_isalnum(b) &&
            (g_ascii_isdigit(a) != g_ascii_isdigit(b) || g_ascii_isupper(a) != g_ascii_isupper(b));
    }
    return length >= SHORTEST_SECRET && capitals && small && switches * 3 >= length;
}

bool hint_looks_secret(const char *text)
{
    static const char *const SIGNS[] = {"-----BEGIN", "PRIVATE KEY", "eyJ", "7Q~", "8Q~"};
    g_autofree char *start = g_strndup(text, INSPECTED_BYTES);

    for (size_t i = 0; i < G_N_ELEMENTS(SIGNS); i++) {
        if (strstr(start, SIGNS[i]))
            return true;
    }
    if (strchr(start, ':') && strpbrk(start, "@?"))
        return true;
    /* The path of a webhook's URL is its password. */
    if (g_regex_match_simple("https://[^/]*/.{16}", start, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return true;
    for (const char *word = start; *word; word += strspn(word, " \n")) {
        size_t length = strcspn(word, " \n");

        if (looks_random(word, length))
            return true;
        word += length;
    }
    return false;
}

char *hint_quote(const char *text)
{
    g_autofree char *line = text_line(text, SHOWN_CHARS);

    return hint_looks_secret(text) ? g_strdup("(not shown)") : g_strdup_printf("\"%s\"", line);
}

char *hint_list(const char *const *words)
{
    GString *list = g_string_new(words[0]);

    for (size_t i = 1; words[0] && words[i]; i++)
        g_string_append_printf(list, "%s%s", words[i + 1] ? ", " : " or ", words[i]);
    return g_string_free(list, FALSE);
}

static bool check_character(gunichar character, Place place, Error **err)
{
    for (size_t i = 0; character >= 0x80 && i < G_N_ELEMENTS(LOOKALIKES); i++) {
        if (g_utf8_strchr(LOOKALIKES[i].characters, -1, character))
            return refuse(err, place, LOOKALIKES[i].remedy, "%s (U+%04X) is not YAML punctuation",
                          LOOKALIKES[i].name, character);
    }
    return true;
}

/* The text is valid UTF-8. */
static bool check_characters(const char *text, Place place, Error **err)
{
    for (const char *p = text; *p && *p != '\n'; p = g_utf8_next_char(p), place.column++) {
        if (!check_character(g_utf8_get_char(p), place, err))
            return false;
    }
    return true;
}

char *hint_image_alias(const char *image)
{
    static const char *const LIKELY[][2] = {
        {"cycle.image.ubuntu20", "microsoft-dsvm:ubuntu-hpc:2004:latest"},
        {"cycle.image.ubuntu22", "microsoft-dsvm:ubuntu-hpc:2204:latest"},
        {"cycle.image.ubuntu24", "microsoft-dsvm:ubuntu-hpc:2404:latest"},
        {"almalinux8", "almalinux:almalinux-hpc:8_10-hpc-gen2:latest"},
        {"almalinux9", "almalinux:almalinux-hpc:9-hpc-gen2:latest"},
    };
    g_autofree char *name = g_strstrip(g_ascii_strdown(image ? image : "", -1));
    const char *likely = NULL;

    if (!g_regex_match_simple("\\A(cycle\\.image\\.[a-z0-9._-]{1,60}|almalinux-?[0-9]{1,2})\\z",
                              name, G_REGEX_RAW, 0))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(LIKELY); i++)
        likely = text_equal(name, LIKELY[i][0]) ? LIKELY[i][1] : likely;
    return g_strdup_printf(
        "%s is a name that only CycleCloud knows. Give a URN or an image's id%s%s.", name,
        likely ? ", such as " : "", likely ? likely : "");
}

const char *hint_foreign(const char *word, bool in_mount)
{
    const char *storage = in_mount ? "create|new|capacity|size|sku|tier|service_?level"
                                   : "\\A(anf|aml|netapp|lustre|managed_?lustre|azure_netapp)";

    if (g_regex_match_simple("chef|cookbook|run_?list|recipe", word, G_REGEX_RAW | G_REGEX_CASELESS,
                             0))
        return "Chef is not part of Pitcrew. Move the work to cloud_init or to a project's "
               "scripts.";
    if (g_regex_match_simple(storage, word, G_REGEX_RAW | G_REGEX_CASELESS, 0))
        return HINT_NO_STORAGE;
    return NULL;
}

bool hint_check_bare(const Value *value, Error **err)
{
    g_autofree char *text = g_utf8_make_valid(value->text, -1);

    return check_characters(text, value->place, err);
}

static char *line_at(const char *text, size_t number)
{
    for (size_t i = 1; i < number && *text; i++) {
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    return g_utf8_make_valid(text, (gssize)strcspn(text, "\n"));
}

/* libyaml trips over these only indirectly, so its own words would mislead. */
static bool check_line(const char *text, Place place, Error **err)
{
    g_autofree char *line = line_at(text, place.line);
    size_t indent = strspn(line, " -");

    if (line[indent] == '\t')
        return refuse(err, (Place){place.path, place.line, indent + 1},
                      "Indent with spaces; YAML allows no tabs there.", "this line has a tab");
    if (g_str_has_prefix(line, "<<<<<<<") || g_str_has_prefix(line, "======="))
        return refuse(err, (Place){place.path, place.line, 1}, "Finish the merge.",
                      "this line marks a merge conflict");
    if (g_str_has_prefix(line, "```"))
        return refuse(err, (Place){place.path, place.line, 1}, "Remove the line.",
                      "this line is a Markdown fence");
    line[strcspn(line, "#\"'")] = '\0';
    return check_characters(line, (Place){place.path, place.line, 1}, err);
}

bool hint_refuse_syntax(const SyntaxError *syntax, Error **err)
{
    g_autofree char *said = g_strjoin(" ", syntax->problem, syntax->context, NULL);
    /* These are noticed only further on, so it is where they began that needs mending. */
    bool noticed_late = strstr(said, "simple key") || strstr(said, "end of stream");
    Place place = noticed_late && syntax->context ? syntax->context_place : syntax->place;
    size_t i = 0;

    if (!check_line(syntax->text, place, err))
        return false;
    while (!strstr(said, SYNTAX_REMEDIES[i].words))
        i++;
    if (syntax->context && syntax->context_place.line != place.line)
        return refuse(err, place, SYNTAX_REMEDIES[i].remedy, "%s that starts on line %zu", said,
                      syntax->context_place.line);
    return refuse(err, place, SYNTAX_REMEDIES[i].remedy, "%s", said);
}
