/* What a node's kernel and tools print: the log, nvidia-smi in its five forms, ibstat, nccl-tests
 * and the mount table. Nothing that no reader knows is called healthy. */
#include "agent/capture.h"
#include "agent/explain.h"
#include "agent/kernel_log.h"
#include "agent/mount.h"
#include "fuzz/fuzz.h"

static bool try_explain(const char *text, const char *vm_size)
{
    Expected expected = expected_of(&(CheckSettings){0}, vm_size);
    g_autoptr(json_t) result = explain(text, &expected);
    bool known = json_array_size(json_at(result, "kinds")) > 0;

    g_assert_nonnull(result);
    g_assert_true(known || !text_equal(json_text_at(result, "verdict"), "healthy"));
    expect_line(json_text_at(result, "summary"));
    JSON_EACH (finding, json_at(result, "findings"))
        expect_line(json_text_at(finding, "evidence"));
    return known;
}

static bool try_mounts(const char *text)
{
    g_autoptr(GPtrArray) mounts = mounts_parse(text);
    g_auto(GStrv) paths = mounts_network_paths(mounts, mounts);

    EACH (const Mount, mount, mounts) {
        g_assert_nonnull(mounts_find(mounts, mount->path));
        mount_is_required(mount);
    }
    return *paths;
}

bool fuzz_node_output(Input input)
{
    g_autofree char *text = capture_decode(input.text, input.length);
    KernelLine line = {0};
    bool accepted = kernel_line_parse_record(input.text, &line);

    g_assert_true(!accepted || line.message <= input.text + input.length);
    accepted |= try_explain(text, input.length % 2 ? "Standard_ND96isr_H100_v5" : NULL);
    accepted |= try_mounts(input.text);
    return accepted;
}
