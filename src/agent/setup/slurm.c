/* slurm.c - Slurm's programs and folders, and munge
 *
 * What the image has is used as it is. A version other than the kit's is a failure and is never
 * replaced: that would be an upgrade, under running jobs.
 */
#include <string.h>

#include "agent/facts.h"
#include "agent/setup/install.h"
#include "agent/setup/stages.h"
#include "agent/setup/unit.h"
#include "common/text.h"

#define OLDEST_SLURM "22.05"
#define OWNER_FILE KIT_SLURM_DATA "/cluster-id"

static const char *const *daemons_of(const json_t *kit)
{
    static const char *const none[] = {NULL}, *const compute[] = {"slurmd", NULL};
    static const char *const scheduler[] = {"slurmdbd", "slurmctld", NULL};

    if (kit_has_role(kit, "scheduler"))
        return json_at(kit, "accounting") ? scheduler : scheduler + 1;
    return kit_has_role(kit, "compute") ? compute : none;
}

static const char *first_missing(const char *const *daemons)
{
    for (; *daemons; daemons++) {
        if (!run_has_tool(*daemons))
            return *daemons;
    }
    return !run_has_tool("scontrol") ? "scontrol" : !run_has_tool("munged") ? "munged" : NULL;
}

static void check_version(Run *run)
{
    const char *wanted = json_text_at(run->kit, "slurm.version");

    g_free(run->slurm_version);
    run->slurm_version = facts_slurm_version(run->node);
    if (run->slurm_version && !version_matches(run->slurm_version, wanted))
        run_fail(run, NULL, "Change slurm.version, or use an image with that version or with none.",
                 "the machine has Slurm %s; expected %s", run->slurm_version, wanted);
    if (run->slurm_version && strverscmp(run->slurm_version, OLDEST_SLURM) < 0)
        run_fail(run, NULL, "Use an image with a later one, or with none and slurm.repository.",
                 "the machine has Slurm %s; expected " OLDEST_SLURM " or later",
                 run->slurm_version);
}

/* On a disk that an earlier cluster left, its queue must not come back to life. */
static void claim_data(Run *run)
{
    const char *id = json_text_at(run->kit, "id"), *owner = memo_read(run, OWNER_FILE);

    if (!id || text_equal(owner, id))
        return;
    if (owner) {
        const char *aside = run_text(run, KIT_SLURM_DATA "-%s", owner);

        if (run_change(run, "move an earlier cluster's queue and accounts to %s", aside))
            run_tool(run, ARGV("mv", "-T", run_path(run, KIT_SLURM_DATA), run_path(run, aside)));
    }
    memo_write(run, OWNER_FILE, id);
}

void stage_slurm(Run *run)
{
    const char *const *daemons = daemons_of(run->kit);

    check_version(run);
    if (first_missing(daemons)) {
        install_slurm(run, daemons);
        check_version(run);
    }
    if (first_missing(daemons) && !run->dry) {
        run_fail(run, NULL, "Add its package to slurm.packages, or set scheduler.slurm_bin.",
                 "Slurm is installed, but there is no %s", first_missing(daemons));
    } else if (!run->slurm_version && !run->dry) {
        g_autoptr(Outcome) outcome =
            run_program(run, (Command){ARGV("sinfo", "-V"), .timeout_ms = MINUTE_MS});

        run_fail_with(run, outcome, NULL, "sinfo -V");
    }
    ensure_folder(run, SLURM_LOGS, 0755, "slurm");
    if (kit_has_role(run->kit, "compute"))
        ensure_folder(run, "/var/spool/slurmd", 0755, NULL);
    if (kit_has_role(run->kit, "scheduler")) {
        claim_data(run);
        ensure_folder(run, KIT_SLURM_DATA "/state", 0700, "slurm");
    }
}

void stage_munge(Run *run)
{
    gsize length = 0;
    g_autofree guchar *key = g_base64_decode(json_text_at(run->kit, "munge_key"), &length);

    ensure_folder(run, "/etc/munge", 0700, "munge");
    ensure_folder(run, "/var/lib/munge", 0711, "munge");
    ensure_folder(run, "/var/log/munge", 0700, "munge");
    /* Where tmpfiles made it, for the number that the account had at boot. */
    if (node_has(run->node, "/run/munge"))
        ensure_folder(run, "/run/munge", 0755, "munge");
    ensure_file(run, (File){"/etc/munge/munge.key", (char *)key, length, 0400, "munge", "munge"});
    unit_ensure_running(run, "munge");
}
