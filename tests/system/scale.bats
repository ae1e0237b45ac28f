#!/usr/bin/env bats
# Nodes that come and go under a real Slurm. tests/unit/core/shortages.c has these troubles in every
# combination, on a model.
# shellcheck disable=SC2016,SC2034  # machines expand their own words; the judge reads the variables

load lib/managed
load lib/crash

pool() {
    pitcrew status lab --json | jq -r ".pools[0]$1"
}

scale() {
    timeout 400 pitcrew cluster scale lab "$@"
}

# user1's job, which Slurm may requeue. Prints its id.
submit() {
    slurm runuser -u user1 -- sbatch --parsable --requeue --chdir=/shared/jobs --output=/dev/null "$@"
}

job_state() {
    slurm squeue --noheader --states=all --jobs="$1" --format=%T
}

# Slurm keeps a requeued job waiting for two minutes.
hurry() {
    slurm scontrol update "JobId=$1" StartTime=now 2>/dev/null || true
}

# hurried JOB COMMAND...
hurried() {
    hurry "$1"
    "${@:2}"
}

power() {
    slurm scontrol update "NodeName=$2" "State=power_$1"
}

# has_reason NODES TEXT: any of them.
has_reason() {
    [[ $(slurm sinfo --noheader --Node --nodes="$1" -O Reason:0) == *"$2"* ]]
}

# Nodes that are out of service or bear a reason, and reservations.
marks() {
    slurm sinfo --noheader --Node -O 'NodeList:0 ,StateComplete:0 ,Reason:0' | awk '$2 ~ /drain|^down/ || /pitcrew/'
    fences
}

is_asleep() {
    [[ $(slurm_field "$1" StateComplete) == idle+cloud+powered_down* ]]
}

vm_ids() {
    pitcrew-sandbox vms | jq -r '.[] | select(.id | strings | endswith("/lab-hpc")).instances[].vm_id'
}

instances() {
    vm_ids | wc -l
}

vms_made() {
    pitcrew-sandbox history | jq 'map(select(.event == "created" and .node != "lab-scheduler")) | length'
}

boot_of() {
    on "$1" cat /proc/sys/kernel/random/boot_id /proc/1/stat | cut -d ' ' -f 1,22 | xargs
}

# bats test_tags=full
@test "a pool says why it is short, recovers by itself, and leaves no VM of ours behind" {
    DOOMED="wide victim"
    up_empty --set family-quota=4
    create_lab

    # Slurm's programs do not need the daemon.
    fault daemon stop
    job=$(submit --job-name=wide --nodes=2 --wrap=true)
    eventually eval '[[ $(slurm_field lab-hpc-1 StateComplete) == *powering_up* ]]'
    slurm timeout 120 scontrol reconfigure
    eventually slurm scontrol ping
    fault daemon start

    # The scheduler has half of the quota, so one of the two nodes comes.
    eventually has_reason lab-hpc-2 "pitcrew: no quota left for Standard_D2s_v5"
    eventually prints PENDING job_state "$job"
    run -0 pitcrew jobs lab
    said "pool hpc: no quota left"
    run -0 pitcrew status lab
    said "Current Limit: 4"

    fault cloud stock-out 1
    cloud_is family-quota 100
    eventually hurried "$job" has_reason 'lab-hpc-[1-4]' "pitcrew: Azure is out of Standard_D2s_v5"
    slurm scancel "$job" # a node may refuse a hurried job, as the one that it was told to end
    eventually prints "" marks

    cloud_is listing-lag 3s
    job=$(submit --nodes=4 --wrap='srun getent hosts $(scontrol show hostnames) >names')
    eventually prints COMPLETED job_state "$job"
    cloud_is listing-lag 0
    is 16 slurm grep -c lab-hpc /shared/jobs/names
    is null pool .shortage
    is 4 instances
    run -0 pitcrew status lab
    [[ $output =~ boot\ took.*vm\ .*mounts\ .*registration ]]

    job=$(submit --job-name=victim --nodelist=lab-hpc-1 --wrap='touch victim.started; sleep 600')
    eventually has_started victim
    fault lab-hpc-1 vanish
    eventually prints PENDING job_state "$job"
    slurm scancel "$job"
    is "somebody else has deleted a VM" pool .shortage.reason

    fault cloud scale-out 1 lab-hpc
    eventually prints 1 pool '.strangers | length'
    stranger=$(pool '.strangers[0]')
    fault daemon stop
    power down lab-hpc-2
    eventually is_asleep lab-hpc-2
    fault daemon start
    eventually prints 3 instances
    [[ $(vm_ids) == *"$stranger"* && " $(machines lab-hpc) " != *" lab-hpc-2 "* ]]
}

# bats test_tags=full,once
@test "no job starts after a failed script or a hung boot, and three such boots stop the spending" {
    DOOMED=wrap
    use_crashing_daemon
    rmdir "$CRASHPOINTS" # until the end
    up_empty
    scripts=$BATS_TEST_TMPDIR/site/specs/default/cluster-init/scripts
    mkdir -p "$scripts"
    printf '[project]\nname = site\nversion = 1.0.0\n' >"$BATS_TEST_TMPDIR/site/project.ini"
    printf '#!/bin/sh\n[ -e /shared/jobs/licence ] && exit\necho looking\necho no licence >&2\nexit 7\n' \
        >"$scripts/10-licence.sh"
    create_lab 'pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, max_nodes: 2, idle_time: 3s, projects: [{folder: site}]}]'

    job=$(submit --wrap='touch early.started')
    eventually has_reason lab-hpc-2 "pitcrew: boot failed (setup:"
    run -0 pitcrew status lab
    said "10-licence.sh exited with status 7"
    said "| no licence"
    eventually hurried "$job" prints true pool .shortage.stopped
    eventually has_reason lab-hpc-1 "stopped after 3 failed boots"
    eventually prints 0 instances
    is 3 vms_made
    run ! has_started early
    slurm scancel "$job"

    slurm touch /shared/jobs/licence
    scale --retry --yes
    eventually prints "" marks

    echo 'timing: {boot_timeout: 5s}' >>"$CLUSTER_FILE"
    configure ''
    fault cloud never-boots 1
    eventually is_asleep lab-hpc-1
    power up lab-hpc-1
    eventually has_reason lab-hpc-2 "pitcrew: boot failed (boot:"
    configure '/^timing/d'

    # A whole life, with a crash around every step of it.
    eventually prints 0 instances
    eventually is_asleep lab-hpc-1
    mkdir "$CRASHPOINTS"
    power up lab-hpc-1
    # The failed boot's last record may have met the crash point of `spent`, but not this one.
    eventually test -e "$CRASHPOINTS/berth.stopping.after"
    eventually test -e "$CRASHPOINTS/berth.spent.after"
    eventually prints 0 instances
    eventually prints "" marks
    eventually prints null pool .shortage
    is 5 vms_made
    ls "$CRASHPOINTS"/berth.{wanted,ordered,booting,admitting,up,stopping}.{before,after}
}

# bats test_tags=full,once
@test "scaling waits for jobs and restarts nothing, though the daemon is killed" {
    DOOMED=doomed
    up_empty --set family-quota=10
    create_lab 'pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, nodes: 2}]' \
        'slurm: {partitions: [{name: debug, nodes: lab-hpc-1}]}'
    eventually prints 2 idle_nodes
    echo MaxJobCount=4321 | slurm tee -a /etc/slurm/site.conf
    slurm scontrol reconfigure
    first=$(boot_of lab-hpc-1)
    start_job long --nodelist=lab-hpc-1 --time=60
    start_job short --nodelist=lab-hpc-2 --time=30

    run -1 scale --nodes 5 --yes
    said "only 2 available"
    run -4 scale --nodes 0 --yes
    said "must keep one node"
    run -2 scale --remove lab-hpc-9 --yes
    run -0 scale --nodes 3 --yes --wait --idempotency-key k1
    said "cost of hpc goes from"
    said "Partition debug names its nodes, and so leaves out lab-hpc-3"
    run -0 scale --nodes 3 --yes --idempotency-key k1
    said "not done again"
    slurm scontrol show config | grep -q 'MaxJobCount *= 4321'

    run -0 scale --nodes 1 --yes
    said "lab-hpc-[2-3]: will be closed"
    said "waits for job 2 of user1"
    eventually is_drained lab-hpc-2
    fault daemon crash
    eventually prints "lab-hpc-1 lab-hpc-2" machines lab-hpc
    is RUNNING job_state 2
    end_job short
    eventually prints lab-hpc-1 machines lab-hpc
    eventually prints lab-hpc-1 slurm sinfo --noheader --all --format=%N

    pitcrew node drain lab lab-hpc-1 --reason 'loose cable' --yes
    eventually has_reason lab-hpc-1 "drained by root: loose cable"
    timeout 400 pitcrew node resume lab lab-hpc-1 --yes --wait
    eventually prints "" marks
    is "$first" boot_of lab-hpc-1

    scale --nodes 2 --yes --wait
    start_job doomed --nodelist=lab-hpc-2
    run -0 scale --remove lab-hpc-2 --force --yes --wait
    said "ENDS, or requeues, job 3 of user1"
    is lab-hpc-1 machines lab-hpc
    is "long running" eval "pitcrew jobs lab --json | jq -r '.[] | \"\(.name) \(.state)\"'"
    end_job long
    eventually prints "" queue
    is 4 vms_made
    pitcrew events lab | grep -q "root scaled pool hpc to 1"
}
