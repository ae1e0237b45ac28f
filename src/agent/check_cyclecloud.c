/* check_cyclecloud.c - whether CycleCloud has set this node up, and its health agent is content
 *
 * Jetpack, CycleCloud's agent, runs each cluster-init script once and then starts slurmd. It marks
 * a script as done on the temporary disk, and logs it on the OS disk. A reimage can keep the first
 * and wipes the second, and jetpack then skips scripts that this disk has never seen.
 */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/check.h"
#include "common/each.h"
#include "common/text.h"

#define JETPACK "/opt/cycle/jetpack"
#define MARKERS "/mnt/cluster-init/.run/"
#define HEALTH "/usr/bin/health"
#define CONVERGE_UNIT "pitcrew-converge.service"

static int64_t boot_time_s(const Node *node)
{
    g_autofree char *uptime = node_attribute(node, "/proc", "uptime");

    return uptime ? clock_now_ms() / SECOND_MS - g_ascii_strtoll(uptime, NULL, 10) : 0;
}

/* `marker` is MARKERS/PROJECT/SPEC/NAME. */
static bool spec_has_logs(const Node *node, const char *marker)
{
    g_autofree char *spec = g_path_get_dirname(marker + strlen(MARKERS));
    g_autofree char *logs = g_build_filename(JETPACK "/logs/cluster-init", spec, NULL);

    return node_has(node, logs);
}

/* Those from before this boot, of specs that have left no log on this disk. */
static GPtrArray *stale_markers(const Node *node)
{
    g_autoptr(GPtrArray) markers = node_glob(node, MARKERS "*/*/*");
    GPtrArray *stale = g_ptr_array_new_with_free_func(g_free);
    int64_t booted_s = boot_time_s(node);

    EACH (const char, marker, markers) {
        g_autofree char *path = node_path(node, marker);
        struct stat info;

        if (lstat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_mtime <= booted_s &&
            !spec_has_logs(node, marker))
            g_ptr_array_add(stale, g_strdup(marker));
    }
    return stale;
}

static bool is_running(const Node *node, const char *name)
{
    g_autoptr(GPtrArray) processes = node_processes(node, name, NULL);

    return processes && processes->len > 0;
}

static char *unit_property(const Node *node, const char *unit, const char *property)
{
    g_autofree char *shown =
        node_ask(node, ARGV("systemctl", "show", "--property", property, unit), NULL);

    return field_text(shown, property, '=');
}

static bool slurmd_has_started(const Node *node)
{
    g_autofree char *since = is_running(node, "slurmd")
                                 ? NULL
                                 : unit_property(node, "slurmd", "InactiveExitTimestampMonotonic");

    return !text_equal(since, "0");
}

static Verdict converge_again(const Node *node, const GPtrArray *markers)
{
    g_autoptr(Error) err = NULL;

    EACH (const char, marker, markers) {
        g_autofree char *path = node_path(node, marker);

        if (unlink(path) != 0)
            return verdict_doubt("cannot remove the stale marker %s", marker);
    }
    g_autofree char *said = node_ask(node,
                                     ARGV("systemd-run", "--quiet", "--unit", CONVERGE_UNIT,
                                          (JETPACK "/bin/jetpack"), "converge"),
                                     &err);

    if (!said)
        return verdict_doubt("cannot run jetpack again: %s", err->cause);
    return verdict(CHECK_PENDING, "removed %u run-once markers of an earlier disk; running jetpack",
                   markers->len);
}

/* Scripts are run again only on a node that is closed and empty. */
static Verdict judge_stale_markers(const CheckInput *input, const GPtrArray *markers)
{
    Verdict why;

    if (is_running(input->node, "jetpack") || (input->boot && input->boot->in_progress))
        return verdict(CHECK_PENDING, "jetpack is setting the node up");
    if (!input->settings->deep)
        return verdict_doubt("%s is from an earlier disk, so that script has not run on this one; "
                             "`pitcrew node check --deep` runs it",
                             (const char *)markers->pdata[0]);
    return check_must_wait(input->node, &why) ? why : converge_again(input->node, markers);
}

/* The agent's own hook says nothing of a node that we have drained. It acts on these two. */
static Verdict ask_health_agent(const Node *node)
{
    g_autofree char *program = node_path(node, HEALTH);
    g_autofree char *counts =
        node_has(node, HEALTH) ? node_ask(node, ARGV(program, "-b"), NULL) : NULL;
    int64_t gpu = field_number(counts, "gpu", ','), network = field_number(counts, "network", ',');

    if (gpu > 0 || network > 0)
        return verdict(CHECK_FAIL,
                       "CycleCloud's health agent reports errors: %d of GPUs, %d of the network; "
                       "see `health -s`",
                       (int)gpu, (int)network);
    return verdict(CHECK_PASS, counts ? "set up, and its health agent reports no error" : "set up");
}

Verdict check_cyclecloud(const CheckInput *input)
{
    const Node *node = input->node;

    if (!node_has(node, JETPACK "/bin/jetpack"))
        return verdict(CHECK_PENDING, "CycleCloud has not installed jetpack yet");

    g_autofree char *converge = unit_property(node, CONVERGE_UNIT, "ActiveState");
    g_autoptr(GPtrArray) stale = stale_markers(node);

    if (text_equal(converge, "active") || text_equal(converge, "activating"))
        return verdict(CHECK_PENDING, "jetpack is running the scripts that it had skipped");
    if (text_equal(converge, "failed"))
        return verdict_doubt("jetpack failed at the scripts that it had skipped; see " JETPACK
                             "/logs");
    if (stale->len > 0)
        return judge_stale_markers(input, stale);
    if (!slurmd_has_started(node))
        return verdict(CHECK_PENDING, "jetpack has not started slurmd yet; see " JETPACK "/logs");
    return ask_health_agent(node);
}
