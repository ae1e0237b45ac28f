#include "sample.h"

json_t *sample_message(const char *kind, const char *severity)
{
    return json_pack("{ss ss ss ss so ss s[s] sb s[]}", "kind", kind, "severity", severity, "title",
                     "hpc-3 has lost a GPU", "text", "Xid 79; rebooting it", "time",
                     json_time(START_MS), "partition", "hpc", "nodes", "hpc-3", "node_fault", true,
                     "jobs");
}

json_t *sample_add_job(json_t *message, int id, const char *group)
{
    json_t *job =
        json_pack("{so ss ss ss ss ss ss so ss}", "id", json_textf("%d", id), "name", "train",
                  "user", "user1", "group", group, "state", "failed", "exit_code", "1:0", "nodes",
                  "hpc-[3-4]", "log", json_textf("/home/a/slurm-%d.out", id), "action", "requeued");

    json_array_append_new(json_at(message, "jobs"), job);
    return job;
}

json_t *sample_failed_job(int id)
{
    json_t *message = sample_message("job-failed", "info");

    json_object_set_new(message, "node_fault", json_false());
    sample_add_job(message, id, "ml");
    return message;
}

static const char *pick(GRand *rand, const char *const *choices, int count)
{
    return choices[g_rand_int_range(rand, 0, count)];
}

static json_t *wild_text(GRand *rand, int most_pieces)
{
    static const char *const pieces[] = {
        "<!channel>",
        "<at>user2</at>",
        "@here",
        "[a](https://a.invalid)",
        "WWW.a.invalid",
        "{{{DATE(",
        "*",
        "\"",
        "\\",
        "\n",
        "\x1b[2J",
        "\xe2\x80\xae",
        "\xff",
        " ",
        "$(id)",
        "'",
        "😀😀😀😀😀😀😀😀",
        "word",
    };
    bool uniform = g_rand_int_range(rand, 0, 4) == 0;
    const char *piece = pick(rand, pieces, G_N_ELEMENTS(pieces));
    g_autoptr(GString) text = g_string_new(NULL);

    if (g_rand_int_range(rand, 0, 20) == 0)
        return g_rand_boolean(rand) ? json_null() : json_integer(7);
    for (int i = g_rand_int_range(rand, 0, most_pieces); i > 0; i--)
        g_string_append(text, uniform ? piece : pick(rand, pieces, G_N_ELEMENTS(pieces)));
    return json_text(text->str);
}

json_t *sample_wild_message(GRand *rand)
{
    static const char *const kinds[] = {"job-failed", "node-fault", "upgrade-done"};
    static const char *const severities[] = {"info", "warning", "critical"};
    static const char *const job_keys[] = {"id",        "name",  "user", "group", "state",
                                           "exit_code", "nodes", "log",  "action"};
    const char *kind = pick(rand, kinds, G_N_ELEMENTS(kinds));
    json_t *message = sample_message(kind, pick(rand, severities, G_N_ELEMENTS(severities)));
    int size = g_rand_int_range(rand, 0, 4) == 0 ? 200 : 3;

    json_object_set_new(message, "node_fault", json_boolean(g_rand_boolean(rand)));
    json_object_set_new(message, "title", wild_text(rand, size));
    json_object_set_new(message, "text", wild_text(rand, 5 * size));
    json_object_set_new(message, "partition", wild_text(rand, size));
    for (int i = g_rand_int_range(rand, 0, size / 2 + 1); i > 0; i--)
        json_array_append_new(json_at(message, "nodes"), wild_text(rand, 3));
    for (int i = g_rand_int_range(rand, 0, MIN(size, 13)); i > 0; i--) {
        json_t *job = sample_add_job(message, i, "ml");

        for (size_t k = 0; k < G_N_ELEMENTS(job_keys); k++)
            json_object_set_new(job, job_keys[k], wild_text(rand, MIN(size, 60)));
    }
    return message;
}
