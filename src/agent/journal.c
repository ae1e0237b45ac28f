#include "agent/journal.h"

#include <string.h>

#include "common/each.h"

static json_t *entries_parse(const char *text, Error **err)
{
    g_autoptr(GPtrArray) lines = lines_split(text);
    g_autoptr(json_t) entries = json_array();

    EACH (const char, line, lines) {
        /* Older versions print remarks such as "-- No entries --" among the JSON. */
        if (g_str_has_prefix(line, "-- "))
            continue;

        json_t *entry = json_parse(line, strlen(line), "journalctl's output", err);

        if (!entry)
            return NULL;
        json_array_append_new(entries, entry);
    }
    return g_steal_pointer(&entries);
}

static Outcome *run_journalctl(const Node *node, const char *const *arguments, size_t max_bytes)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();

    words_add(argv, ARGV("journalctl", "--output=json"));
    words_add(argv, arguments);
    g_ptr_array_add(argv, NULL);
    return node_run(node, (const char *const *)argv->pdata, max_bytes);
}

json_t *journal_read(const Node *node, const char *const *arguments, size_t max_bytes, bool *cut,
                     Error **err)
{
    /* journalctl can keep the newest entries but not the oldest, so we stop it ourselves. */
    g_autoptr(Outcome) outcome = run_journalctl(node, arguments, max_bytes);
    char *last_newline = strrchr(outcome->out->str, '\n');
    bool stopped = outcome->problem && last_newline;

    if (outcome->status != 0 && !stopped) {
        g_autofree char *why = node_run_failure("journalctl", outcome);

        error_set(err, ERR_FAILED, NULL, "%s", why);
        return NULL;
    }
    if (stopped)
        *last_newline = '\0';
    if (cut)
        *cut = stopped;
    return entries_parse(outcome->out->str, err);
}

char *journal_text(const json_t *entry, const char *field)
{
    const json_t *value = json_object_get(entry, field);

    /* A field that was logged twice is a list of its values. */
    if (json_is_array(value) && !json_is_integer(json_array_get(value, 0)))
        value = json_array_get(value, 0);

    GString *text = g_string_new(json_string_value(value));

    for (size_t i = 0; i < json_array_size(value); i++) {
        char byte = (char)json_integer_value(json_array_get(value, i));

        g_string_append_c(text, byte ? byte : ' ');
    }
    return g_string_free(text, FALSE);
}

int64_t journal_number(const json_t *entry, const char *field)
{
    g_autofree char *text = journal_text(entry, field);

    return g_ascii_isdigit(*text) ? g_ascii_strtoll(text, NULL, 10) : -1;
}
