#!/usr/bin/env bats
# Sick nodes, their repair, and the jobs that they kill.
# shellcheck disable=SC2034  # the judge reads BUDGET, DOOMED and VMS_DELETED
# shellcheck disable=SC2030,SC2031  # start_victim sets `job` within each test

load lib/cluster

checked_nodes() {
    sqlite3 -cmd '.timeout 5000' "$PITCREW_HOME/state.db" \
        "SELECT count(*) FROM operations WHERE kind = 'health' AND body ->> 'checked_ms' > 0"
}

# gpu_cluster NODES MODE
gpu_cluster() {
    up --nodes "$1" --gpus 2 --repair "$2"
    eventually prints "$1" checked_nodes
}

check_often() {
    configure 's/check_every: .*/check_every: 3s/'
}

# happened KIND [NODE]
happened() {
    pitcrew events demo --limit 1000 --json |
        jq -e --arg kind "$1" --arg node "${2-}" \
            'any(.kind == $kind and ($node == "" or .node == $node))' >/dev/null
}

# A job on the first two nodes, which the second is to kill.
start_victim() {
    job=$(gpu_job victim 8 --nodes=2 "$@")
    DOOMED=victim
    eventually has_run "$job" demo-hpc-2
}

# bats test_tags=smoke
@test "a node that loses a GPU is rebooted and verified, and its job completes elsewhere" {
    gpu_cluster 3 auto
    vm=$(vm_field demo-hpc-2 vm_id)
    start_victim

    fault demo-hpc-2 gpu-lost
    eventually prints COMPLETED job_field "$job" State
    is "demo-hpc-[1,3]" job_field "$job" NodeList
    eventually happened repaired demo-hpc-2
    nothing_is_closed
    is reboot treatments demo-hpc-2
    is "$vm" vm_field demo-hpc-2 vm_id
    run job_field "$job" admin_comment
    said "demo-hpc-2 failed under this job"

    is 1 messages
    run messages '.[0] | tojson'
    said '"user":"user1"'
    said /shared/jobs/victim.out
    said critical
}

# bats test_tags=full
@test "a permanent fault ends in a report and a new VM, which inherits no drain" {
    gpu_cluster 2 auto
    allow_replacement
    check_often
    VMS_DELETED=1
    host=$(vm_field demo-hpc-2 physical_host)

    fault demo-hpc-2 gpu-lost permanent
    eventually happened logs demo-hpc-2
    eventually happened reported demo-hpc-2
    eventually happened replaced demo-hpc-2
    is "reboot reimage deleted created" treatments demo-hpc-2
    is "$host" reports '.[].additionalProperties.PhysicalHostName'
    is "1.0.0 1.0.0" versions
    nothing_is_closed
    job=$(gpu_job after 1 --nodes=2)
    eventually prints "COMPLETED demo-hpc-[1-2]" job_runs "$job"
}

# bats test_tags=full
@test "users' own failures close no node and requeue nothing, and --no-requeue is honoured" {
    gpu_cluster 2 auto
    array=$(slurm runuser -u user2 -- sbatch --parsable --job-name=buggy --array=1-12 --chdir=/ \
        --output=/dev/null --wrap='exit 15')
    settled() {
        pitcrew jobs demo --failed --json | jq '[.[] | select(.fault == "application")] | length'
    }
    eventually prints 12 settled
    is "" queue
    is 0 eval "slurm squeue -h -r -t all -j $array -O RestartCnt:0 | sort -u"
    is 0 messages
    is 0 cloud_writes
    nothing_is_closed

    start_victim --no-requeue
    DOOMED="buggy victim"
    fault demo-hpc-2 gpu-lost
    eventually happened repaired demo-hpc-2
    is "FAILED demo-hpc-[1-2]" job_runs "$job"
    run messages '.[0] | tojson'
    said --no-requeue
}

# bats test_tags=full,once
@test "observe mode says what it would do, and does nothing" {
    gpu_cluster 2 observe
    start_victim

    fault demo-hpc-2 gpu-lost
    eventually prints 1 messages
    run messages '.[0] | tojson'
    said "would close it and reboot it"
    is "FAILED demo-hpc-[1-2]" job_runs "$job"
    is "" queue
    is 0 cloud_writes
    nothing_is_closed
}

# bats test_tags=full
@test "a sick node waits for its job and for an administrator, and an old Xid acts only once" {
    gpu_cluster 2 auto
    check_often
    DAEMON_DIES=1
    job=$(start_job long --nodelist=demo-hpc-1)

    fault demo-hpc-1 xid 95
    eventually is_drained demo-hpc-1
    eventually prints 1 messages
    slurm scontrol update NodeName=demo-hpc-1 State=resume
    eventually is_drained demo-hpc-1
    slurm scontrol update NodeName=demo-hpc-1 State=drain Reason="mine"
    end_job long
    waits_for_admin() { pitcrew repair status demo | grep -q "somebody else has closed it too"; }
    eventually waits_for_admin
    is 0 cloud_writes
    is mine slurm_field demo-hpc-1 Reason

    slurm scontrol update NodeName=demo-hpc-1 State=resume
    eventually happened repaired demo-hpc-1
    fault daemon crash
    pitcrew node check demo demo-hpc-1
    is reboot treatments demo-hpc-1
    nothing_is_closed
}

# bats test_tags=full,once
@test "the breaker stops repairs, and its reset acts on no stale fault" {
    gpu_cluster 4 auto
    check_often
    start_job wide --nodes=4

    for n in 1 2 3 4; do fault "demo-hpc-$n" ib-down; done
    eventually happened breaker-open
    end_job wide
    eventually prints "" queue
    is 2 eval 'fences | wc -w'
    for n in 1 2 3 4; do fault "demo-hpc-$n" clear; done
    pitcrew repair reset demo --yes
    eventually prints "" closures
    is 0 cloud_writes
}

# bats test_tags=full
@test "announced maintenance closes a node first, and an eviction requeues its job" {
    gpu_cluster 3 auto
    start_job long --nodelist=demo-hpc-3

    fault demo-hpc-3 maintenance 900
    eventually is_drained demo-hpc-3
    is "" treatments demo-hpc-3
    end_job long
    eventually happened verified demo-hpc-3
    is reboot treatments demo-hpc-3
    is 0 cloud_writes

    job=$(gpu_job victim 20 --nodes=2)
    DOOMED=victim VMS_DELETED=1
    eventually has_run "$job" demo-hpc-2
    fault demo-hpc-2 evict 30
    eventually has_run "$job" demo-hpc-3
    eventually prints COMPLETED job_field "$job" State
    eventually prints deleted treatments demo-hpc-2
}

# bats test_tags=full,once
@test "a deep check narrows a slow group to its guilty node" {
    gpu_cluster 4 observe
    configure 's/max_unavailable: .*/max_unavailable: 4/'
    BUDGET=4
    fault demo-hpc-3 nccl-slow-across

    run -1 pitcrew node check demo 'demo-hpc-[1-4]' --deep --yes --wait
    said demo-hpc-3
    eventually prints 2 eval 'closures | wc -w'
    is_drained demo-hpc-3
    is 0 cloud_writes
}

# bats test_tags=full,once
@test "a canary on a GPU pool is held to its own NCCL bandwidth" {
    gpu_cluster 2 observe

    run -3 upgrade 2.5.0
    said "GB/s, where it reached"
    is "1.0.0 1.0.0" versions
    nothing_is_closed
}

# bats test_tags=full
@test "a hung job is told of at once, and requeued only if the site has opted in" {
    gpu_cluster 3 auto
    check_often
    job=$(gpu_job victim 600 --nodes=2)
    DOOMED=victim
    eventually has_run "$job" demo-hpc-2

    fault demo-hpc-2 xid 119
    eventually prints 1 messages
    run messages '.[0] | tojson'
    said "still running, or hung"
    is "RUNNING 0" eval "echo \$(job_field $job State) \$(job_field $job RestartCnt)"

    configure '/^repair:/a\  requeue_hung_jobs: true'
    eventually has_run "$job" demo-hpc-3
    eventually happened repaired demo-hpc-2
    is 1 job_field "$job" RestartCnt
    slurm scancel "$job"
    eventually prints "" queue
}

# bats test_tags=full
@test "a killed job's other node is kept from power saving while the job waits" {
    gpu_cluster 2 auto
    cloud_is reimage-time 30s
    # shellcheck disable=SC2016
    printf '#!/bin/sh\necho "$1" >>/shared/jobs/suspended\n' |
        slurm sh -c 'cat >/usr/local/bin/suspend && chmod 755 /usr/local/bin/suspend'
    add_to_slurm_conf SuspendProgram=/usr/local/bin/suspend ResumeProgram=/bin/true SuspendTime=20 \
        SlurmctldParameters=power_save_interval=1 SuspendExcNodes=demo-hpc-2
    start_victim

    fault demo-hpc-2 gpu-lost until-reimage
    eventually prints COMPLETED job_field "$job" State
    [[ ! -e $SHARED/jobs/suspended ]]
}

# bats test_tags=full,once
@test "a node that kills three users' jobs and passes its checks is flagged as a lemon" {
    gpu_cluster 2 auto
    DOOMED=victim
    fault demo-hpc-2 kills-jobs
    for user in user1 user2 user3; do
        JOB_USER=$user gpu_job victim 1 --nodelist=demo-hpc-2
    done

    eventually happened lemon demo-hpc-2
    run pitcrew status demo
    said lemon
    nothing_is_closed
}
