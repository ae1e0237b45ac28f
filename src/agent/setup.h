/* setup.h - turning a stock image into a scheduler, a login node or a compute node
 *
 * The daemon sends a *kit*, and the agent brings the machine into line with it in stages. One run
 * goes on at a time, apart from the SSH session that asked for it. A run on a healthy machine
 * changes nothing. Kits hold secrets: they come on standard input, and only root can read them.
 *
 * THE KIT. Keys marked * are required; any other may be null or left out.
 *
 *   *hash        the daemon's name for all of it but `hosts` and `slurm_release`; only compared
 *   *cluster     the cluster's name, which is also Slurm's ClusterName
 *    id          tells it from an earlier cluster whose data disk it was given
 *   *role        "scheduler", "login" or "compute"
 *   *name        the host name, which is also a compute node's name in Slurm
 *   *munge_key   base64, of 32 to 1024 bytes
 *    cloud_init  true if the VM was given customData, which must then have run
 *    hosts       [{*address, *names: [...]}], for /etc/hosts
 *    address     its own. The scheduler exports its bind mounts' sources to the subnet of that.
 *    mounts      [{*path, *type: "nfs" or "lustre", *source: "HOST:/EXPORT", options}]
 *                The scheduler's own view of an export is {type: "bind", source: "/data/shared"}.
 *    homes       the folder that holds them; the scheduler makes each one, once
 *    users       [{*name, *uid, keys: [...], sudo, revoked}]; one who is left out is revoked
 *    files       [{*path, *content, mode: "0644", owner: "root"}]; one that is left out is removed.
 *                With `directory: true` in place of content it is a folder, which stays. With
 *                `once: true` it is written only if it is missing. Any other file that somebody has
 *                edited is kept as PATH.edited.
 *    slurm       {version, source: "image", "distribution", "repository" or "packages",
 *                 repository, repository_key (its text), packages: [...], proxy, containers,
 *                 bin (the folder of its commands, if that is not on PATH), restart_key}
 *                A change under /etc/slurm reconfigures the daemons. A change of restart_key, which
 *                is any text, restarts them: derive it from the lines that need that.
 *    slurm_release  the controller's: installed, if it is on offer, where slurm.version is null
 *    accounting  the scheduler's: {} for a MariaDB of its own, or the site's database as
 *                {*host, port, *user, *password, name, ca (its text)}
 *    projects    [{*name, *spec, *version, *archive}], in the order in which they run. `archive` is
 *                the SHA-256 of a tar file, which may be compressed, of the project's folder:
 *                specs/SPEC/cluster-init/... and blobs/...
 *    test_projects  also run their tests/
 *    config      {"dotted.key": value} for `jetpack config`, over what the agent knows itself
 *
 * The agent writes slurmdbd.conf, plugstack.conf and enroot.conf. A kit's slurm.conf must have
 * SlurmUser=slurm, StateSaveLocation=/data/slurm/state and SlurmdSpoolDir=/var/spool/slurmd, with
 * its logs in /var/log/slurm. slurmdbd listens on the scheduler's port 6819.
 *
 * COMMANDS. Each reads standard input, and exits with 0 if it did as asked, however set-up fares.
 *
 *   setup start       a kit: stores it, starts a run, and prints the report at once
 *   setup mend        a kit: the same, but waits for the run, whose `changes` are what had drifted
 *   setup drift       a kit: stores and changes nothing; `changes` are what a run would do
 *   setup store HASH  an archive
 *   setup hosts       {"hosts": [...]}: rewrites the block in /etc/hosts, and nothing else
 *   setup vet         {"users": [...]}: prints {"clash"}, why one of them cannot be added, or null
 *   setup status      nothing: prints the report
 *   setup boot        nothing: what pitcrew-boot.service runs, to bring the mounts back
 *
 * While archives are lacking, start and mend do nothing but list their hashes in `missing`.
 *
 * INSPECT takes "setup": {*hash, hosts, admit, wait_ms}. It applies `hosts`, waits up to wait_ms
 * for a run to end and, with `admit`, starts slurmd if that kit has passed; from then on slurmd
 * also starts at each boot of this disk. The reply has the report as "setup", and with checks one
 * named `setup`: pending, failed or passed. It is the only one until it has first passed.
 *
 * THE REPORT
 *
 *   {"hash":     of the kit that the machine has, or null
 *    "state":    "wanted" (send the kit), "running", "failed" or "passed"
 *    "stage":    that is running, or null
 *    "admitted": whether slurmd has been let in on this disk
 *    "slurm_version": "24.11.5", once that is known
 *    "missing":  [hashes],
 *    "stages":   [{"name", "ms"}], of the latest run so far
 *    "first_stages": the same, of this disk's first run: what its boot cost
 *    "changes":  ["mount /shared", "write /etc/slurm/slurm.conf", ...], of the latest run
 *    "failure":  null or {"stage", "cause", "remedy", "script", "status", "lines": [...],
 *                         "rejected"}}
 *
 * A failure stands until the next start or mend, or until a reboot makes the kit wanted again.
 * `rejected` means that slurmctld would not run with the new files, and has the old ones back.
 */
#pragma once

#include <stdio.h>

#include "agent/check.h"

/* What the command prints. `operand` may be NULL. */
json_t *setup_command(const Node *node, const char *verb, const char *operand, FILE *input,
                      Error **err);

/* Serves the "setup" of an inspect request, and returns the report. */
json_t *setup_inspect(const Node *node, json_t *request, Error **err);
Verdict setup_verdict(const json_t *report);
bool setup_has_ever_passed(const Node *node);

/* The daemons that should be running: those that set-up has started or, without a kit, slurmd. */
char **setup_daemons(const Node *node);
