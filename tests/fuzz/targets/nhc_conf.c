/* An nhc.conf, for the node in tests/fuzz/node. Its lines are read and never run; their words also
 * go to the readers of numbers, sizes and patterns. */
#include "agent/nhc_conf.h"

#include "agent/nhc_check.h"
#include "fuzz/fuzz.h"

static void try_word(const char *word)
{
    NhcCall call = {0};

    nhc_number(&call, word, 0);
    nhc_size(&call, word, 0);
    nhc_count(&call, word, 0);
    nhc_percent(&call, word);
    nhc_matches(&call, word, "hpc-1");
    g_free(call.problem);
}

bool fuzz_nhc_conf(Input input)
{
    Error *err = NULL;
    Node node = {.root = FUZZ_DIR "/node", .timeout_ms = 2000};
    g_autoptr(NhcConf) conf = nhc_conf_read(&node, input_path(input), &err);
    int last = 0;

    if (!expect_outcome(conf, &err))
        return false;
    EACH (const NhcLine, line, conf->lines) {
        g_assert_cmpint(line->number, >, last);
        g_assert_true(!line->check == !line->argv);
        /* A line that may be for another host is never ours to run. */
        g_assert_false(line->check && (line->target || line->verdict.detail));
        expect_line(line->verdict.detail);
        for (char **word = line->argv; word && *word; word++)
            try_word(*word);
        last = line->number;
    }
    return true;
}
