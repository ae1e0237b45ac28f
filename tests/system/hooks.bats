#!/usr/bin/env bats
# Slurm's hooks: beside the site's own, and harmless whatever happens to the rest.
# shellcheck disable=SC2016,SC2034  # quoted code runs later; the judge reads DOOMED

load lib/cluster

# Removal waits for as long as a message to a node may take.
up_for_hooks() {
    up "$@"
    slurm sh -c 'echo MessageTimeout=5 >>/etc/slurm/slurm.conf && scontrol reconfigure'
}

# finish NAME SCRIPT SBATCH_OPTION...: a user's job, to the end of its Epilog.
finish() {
    slurm runuser -u user1 -- sbatch --quiet --no-requeue --job-name="$1" --chdir=/shared/jobs \
        --output=/dev/null "${@:3}" --wrap="$2"
    eventually prints "" queue
}

hook_may_drain() {
    on "$1" grep -q '"drain": true' /var/lib/pitcrew/settings.json
}

# The jobs that the daemon has stored, by name.
remembered() {
    pitcrew jobs demo --failed --json | jq -r ".[].name" | sort | xargs
}

listeners() {
    slurm pgrep -cx tail
}

# bats test_tags=smoke
@test "hooks run beside the site's Epilog, lose no failure, and leave nothing" {
    DOOMED="early unheard"
    up_for_hooks --nodes 2
    slurm sh -c 'cd /etc/slurm &&
        printf "#!/bin/sh\necho \$SLURM_JOB_USER >>/shared/site; ! [ -e /shared/refuse ]\n" >site &&
        chmod 755 site && sed -i "s|^Epilog=.*|epilog = /etc/slurm/site # theirs|" slurm.conf'
    before=$(slurm sh -c 'ls -A /etc/slurm /var/spool; cat /etc/slurm/slurm.conf')

    run -0 pitcrew hooks install demo --dry-run
    said "+EpilogSlurmctld=/etc/slurm/pitcrew-hooks/epilog-slurmctld"
    is "$before" slurm sh -c 'ls -A /etc/slurm /var/spool; cat /etc/slurm/slurm.conf'
    pitcrew hooks install demo --yes
    is '{"changes":[]}' eval 'pitcrew hooks install demo --yes --json | jq -c .'
    run -0 pitcrew doctor demo
    said "installed and intact"

    finish early 'exit 3' --nodes=2 --array=5
    is "user1 user1" xargs <"$SHARED/site"
    eventually prints early remembered

    # Slurm forgets the second job, so only the spool can tell of it. A new disk has no agent.
    fault daemon stop
    eventually prints 0 listeners
    on demo-hpc-1 rm -r /var/lib/pitcrew
    slurm sh -c 'echo MinJobAge=2 >>/etc/slurm/slurm.conf && scontrol reconfigure'
    finish unheard 'exit 4' --nodes=2
    nothing_is_closed
    eventually prints "" slurm squeue --noheader --states=all
    fault daemon start
    eventually prints "early unheard" remembered
    slurm sed -i /^MinJobAge/d /etc/slurm/slurm.conf

    touch "$SHARED/refuse"
    finish fine true --nodelist=demo-hpc-2
    is "Epilog error" slurm_field demo-hpc-2 Reason
    rm "$SHARED/refuse"
    slurm scontrol update NodeName=demo-hpc-2 State=resume

    pitcrew hooks remove demo --yes
    is "$before" slurm sh -c 'ls -A /etc/slurm /var/spool; cat /etc/slurm/slurm.conf'
    eventually prints 0 listeners
    finish last true --nodes=2
    nothing_is_closed
}

# bats test_tags=full
@test "the Epilog drains a node with a lost GPU before the next job, and a slow nvidia-smi holds none" {
    DOOMED="slow dies"
    up_for_hooks --nodes 2 --gpus 2 --repair auto
    pitcrew hooks install demo --yes
    eventually hook_may_drain demo-hpc-1
    eventually hook_may_drain demo-hpc-2
    fault daemon stop

    fault demo-hpc-2 gpu-hang
    finish slow 'exit 1' --nodelist=demo-hpc-2
    nothing_is_closed
    run -1 on demo-hpc-2 pgrep -f 'nvidia-smi|agent hook'
    fault demo-hpc-2 clear

    job=$(gpu_job dies 600 --nodelist=demo-hpc-1 --exclusive --no-requeue)
    eventually has_run "$job" demo-hpc-1
    next=$(gpu_job next 1 --nodelist=demo-hpc-1)
    fault demo-hpc-1 gpu-lost
    eventually is_drained demo-hpc-1
    [[ $(slurm_field demo-hpc-1 Reason) == "pitcrew fault: "* ]]
    eventually prints "$next" queue
    is PENDING job_field "$next" State

    fault daemon start
    eventually prints "COMPLETED demo-hpc-1" job_runs "$next"
    is reboot treatments demo-hpc-1
}

# bats test_tags=full,once
@test "hooks that a node would not find are refused, damage is found, and release removes them" {
    up_for_hooks --nodes 2
    before=$(slurm cat /etc/slurm/slurm.conf)

    on demo-hpc-2 sh -c 'cp -r /etc/slurm /run/own && mount --bind /run/own /etc/slurm'
    run -4 pitcrew hooks install demo --yes --force
    said "demo-hpc-2: it does not share"
    slurm test ! -e /etc/slurm/pitcrew-hooks
    on demo-hpc-2 umount /etc/slurm

    pitcrew hooks install demo --yes
    slurm chmod -x /etc/slurm/pitcrew-hooks/epilog-slurmctld
    run -1 pitcrew hooks status demo
    pitcrew hooks install demo --yes
    run -0 pitcrew hooks status demo

    run -0 pitcrew cluster release demo --yes
    is "$before" slurm cat /etc/slurm/slurm.conf
    for node in demo-hpc-1 demo-scheduler; do
        is "" on $node find / /etc/slurm /run -xdev -iname '*pitcrew*'
    done
}
