#include "slurm/conf_lines.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"

#define BLANKS " \t"
#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_."

enum { LONGEST_QUOTE = 60 };

static const char *const WHOLE_LINES[] = {"NodeName",  "PartitionName", "NodeSet",
                                          "DownNodes", "FrontendName",  "Include"};

static bool same_key(const char *a, const char *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

static bool takes_whole_line(const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(WHOLE_LINES); i++) {
        if (same_key(key, WHOLE_LINES[i]))
            return true;
    }
    return false;
}

static void setting_free(void *item)
{
    ConfSetting *setting = item;

    g_free(setting->key);
    g_free(setting->value);
    g_free(setting);
}

bool conf_join_line(GString *joined, const char *line)
{
    size_t whole = strcspn(line, "\n"), length = 0, slashes = 0;

    while (length < whole && line[length] != '#')
        length += line[length] == '\\' && length + 1 < whole ? 2 : 1;
    while (length > 0 && g_ascii_isspace(line[length - 1]))
        length--;
    while (slashes < length && line[length - 1 - slashes] == '\\')
        slashes++;
    g_string_append_len(joined, line, (gssize)(length - slashes % 2));
    return slashes % 2;
}

/* Moves *at past the lines that it joins. */
static char *next_line(char *const *lines, int *at)
{
    GString *joined = g_string_new(NULL);

    while (lines[*at] && conf_join_line(joined, lines[(*at)++]))
        continue;
    return g_string_free(joined, FALSE);
}

/* Gives what follows the setting, or NULL if there is none here. */
static const char *read_setting(const char *text, ConfSetting *setting)
{
    size_t length = strspn(text, KEY_CHARACTERS);
    const char *value = text + length + strspn(text + length, BLANKS);

    setting->key = g_strndup(text, length);
    if (length == 0 || (*value != '=' && !same_key(setting->key, "Include")))
        return NULL;
    value += *value == '=';
    value += strspn(value, BLANKS);
    if (takes_whole_line(setting->key))
        length = strlen(value);
    else if (*value != '"')
        length = strcspn(value, BLANKS);
    else if (strchr(value + 1, '"'))
        length = strchr(value + 1, '"') + 1 - value;
    else
        return NULL;
    setting->value = g_strndup(value, length);
    /* On a line of its own, that would continue into the next. */
    return g_str_has_suffix(setting->value, "\\") ? NULL : value + length;
}

/* Gives the part that it cannot read, or NULL. */
static const char *read_line(const char *text, int line, GPtrArray *settings)
{
    while (*(text += strspn(text, BLANKS))) {
        ConfSetting *setting = g_new0(ConfSetting, 1);
        const char *rest = read_setting(text, setting);

        setting->line = line;
        g_ptr_array_add(settings, setting);
        if (!rest)
            return text;
        text = rest;
    }
    return NULL;
}

static bool has_control(const char *line)
{
    while (*line && (*line == '\t' || !g_ascii_iscntrl(*line)))
        line++;
    return *line;
}

GPtrArray *conf_settings(const char *text, const char *source, Error **err)
{
    if (text && strlen(text) > CONF_MOST_BYTES) {
        error_set(err, ERR_INVALID, "Check that this is the text that you meant.",
                  "%s is larger than the limit of %d KiB", source, CONF_MOST_BYTES >> 10);
        return NULL;
    }
    g_autoptr(GPtrArray) settings = g_ptr_array_new_with_free_func(setting_free);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);

    for (int at = 0; lines[at];) {
        int number = at + 1;
        g_autofree char *line = next_line(lines, &at);
        const char *unread = has_control(line) ? line : read_line(line, number, settings);
        g_autofree char *quoted = unread ? text_line(unread, LONGEST_QUOTE) : NULL;

        if (unread) {
            error_set(err, ERR_INVALID,
                      "Write Key=Value, with double quotes around a value that has spaces.",
                      "%s, line %d: \"%s\" is not a setting", source, number, quoted);
            return NULL;
        }
    }
    return g_steal_pointer(&settings);
}

const char *conf_value(const GPtrArray *settings, const char *key)
{
    const char *value = NULL;

    EACH (const ConfSetting, setting, settings) {
        if (same_key(setting->key, key))
            value = setting->value;
    }
    return value;
}

/* Copies the text less the keys in `unwanted`, putting `line` where the first of them stood. */
static char *replace(const char *text, const GPtrArray *unwanted, const char *line)
{
    /* A last line that ends with a backslash then takes an empty one, and not ours. */
    g_autofree char *ended = g_strconcat(
        text ? text : "", text && *text && !g_str_has_suffix(text, "\n") ? "\n" : "", NULL);
    g_auto(GStrv) lines = g_strsplit(ended, "\n", -1);
    GString *result = g_string_new(NULL);

    for (int at = 0; lines[at] && (*lines[at] || lines[at + 1]);) {
        int first = at;
        g_autofree char *joined = next_line(lines, &at);
        g_autoptr(GPtrArray) settings = conf_settings(joined, "", NULL);
        bool touched = false;

        EACH (const ConfSetting, setting, settings)
            touched |= conf_value(unwanted, setting->key) != NULL;
        for (int i = first; !touched && i < at; i++)
            g_string_append_printf(result, "%s\n", lines[i]);
        EACH (const ConfSetting, setting, touched ? settings : NULL) {
            if (!conf_value(unwanted, setting->key))
                g_string_append_printf(result, "%s=%s\n", setting->key, setting->value);
        }
        if (touched && line) {
            g_string_append_printf(result, "%s\n", line);
            line = NULL;
        }
    }
    if (line)
        g_string_append_printf(result, "%s\n", line);
    return g_string_free(result, FALSE);
}

char *conf_with_line(const char *text, const char *line, Error **err)
{
    g_autoptr(GPtrArray) settings = conf_settings(line, "--line", err);
    g_autoptr(GString) joined = g_string_new(NULL);
    const char *last = strrchr(line, '\n');

    if (settings && conf_join_line(joined, last ? last + 1 : line)) {
        error_set(err, ERR_INVALID, "Give the whole line at once, without the backslash.",
                  "--line ends with a backslash, so Slurm would join the next line to it");
        return NULL;
    }
    return settings ? replace(text, settings, line) : NULL;
}

char *conf_without_key(const char *text, const char *key, Error **err)
{
    g_autoptr(GPtrArray) settings = conf_settings(text, "slurm.extra", NULL);
    g_autoptr(GPtrArray) unwanted = g_ptr_array_new();
    ConfSetting setting = {(char *)key, ""};

    if (!conf_value(settings, key)) {
        error_set(err, ERR_NOT_FOUND, "`pitcrew slurm show` lists them.",
                  "the extra lines do not set \"%.60s\"", key);
        return NULL;
    }
    g_ptr_array_add(unwanted, &setting);
    return replace(text, unwanted, NULL);
}
