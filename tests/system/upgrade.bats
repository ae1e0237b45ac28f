#!/usr/bin/env bats
# Upgrades that go well, and steering them.
# shellcheck disable=SC2034,SC2016  # the judge reads BUDGET; quoted code runs later

load lib/cluster

# bats test_tags=smoke
@test "a busy cluster gets a new image after approval, and running it again touches nothing" {
    up --nodes 6
    BUDGET=2
    start_load
    vms_before=$(pitcrew-sandbox vms | jq -c '[.[].instances[].vm_id]')

    SUDO_USER=user1 run -0 pitcrew upgrade start demo --image 2.0.0 --max-unavailable 2 --ticket CHG-7 --yes --wait
    said "pitcrew upgrade approve demo"
    is 2 eval 'versions | grep -o 2.0.0 | wc -l'
    is 1.0.0 models
    [[ $(pair_jobs) == demo-hpc-*" COMPLETED" ]]
    run -1 pitcrew drift demo

    SUDO_USER=user2 run -0 steer approve
    stop_load
    is "2.0.0 2.0.0 2.0.0 2.0.0 2.0.0 2.0.0" versions
    is "1 1 1 1 1 1" wipes
    is 2.0.0 models
    is 2 most_closed
    is "$vms_before" eval "pitcrew-sandbox vms | jq -c '[.[].instances[].vm_id]'"
    nothing_is_closed
    grep -q ' 1.0.0$' "$SHARED/jobs/tasks"
    grep -q ' 2.0.0$' "$SHARED/jobs/tasks"
    run -0 pitcrew drift demo
    is 2.0.0 eval "pitcrew status demo --json | jq -r '[.nodes[].image] | unique[]'"

    is "CHG-7|user1 (as root)|user2 (as root)|0" record '"\(.ticket)|\(.asked_by)|\(.approved_by)|\(.still_on_old_image | length)"'
    is 6 record '[.nodes[] | select((.before.image | endswith(":1.0.0")) and (.after.image | endswith(":2.0.0")) and
        .before.disk_id != .after.disk_id and .after.kernel and
        .pit_stops[-1].latest_model_applied == {before: false, after: true})] | length'

    writes=$(cloud_writes)
    run -0 upgrade 2.0.0
    said "Nothing to do."
    is "$writes" cloud_writes
    nothing_is_closed
}

# bats test_tags=full
@test "a pool of two scale sets with a gallery image and cloud-init is upgraded, and rolled back after the end" {
    up --nodes 4 --scale-sets 2 --gallery --cloud-init --set latest-version=2.0.0
    BUDGET=4

    run -0 upgrade latest --max-unavailable 100%
    is "2.0.0 2.0.0 2.0.0 2.0.0" versions
    is "2.0.0 2.0.0" models
    is pass record '[.nodes[].after.checks[] | select(.name == "cloud-init").status] | unique[]'
    is 1 eval "pitcrew status demo --json | jq --argjson c '$(progress '[.nodes[] | select(.canary).name]')' \
        '[.nodes[] | select(.name | IN(\$c[])).scale_set] | unique | length'"

    run -0 steer rollback
    is "1.0.0 1.0.0 1.0.0 1.0.0" versions
    is "1.0.0 1.0.0" models
    is rolled-back progress .state
    nothing_is_closed
    run -1 steer rollback
}

# bats test_tags=full
@test "with a budget of one, the second canary is tested with the first before anything else is touched" {
    up --nodes 3

    run -0 pitcrew upgrade start demo --image 2.0.0 --yes --wait
    is "1 1 0" wipes
    is "demo-hpc-[1-2] COMPLETED demo-hpc-[1-2] COMPLETED" pair_jobs
    is "" fences

    run -0 steer rollback
    is "1.0.0 1.0.0 1.0.0" versions
    is "2 2 0" wipes
}

# bats test_tags=full
@test "idle nodes go first, and a running or suspended job is waited for by name" {
    up --nodes 4
    BUDGET=2
    running=$(start_job running --nodelist=demo-hpc-1 --time=90)
    suspended=$(start_job suspended --nodelist=demo-hpc-2)
    slurm scontrol suspend "$suspended"

    begin 2.0.0 --auto-approve --max-unavailable 2
    eventually is_drained demo-hpc-1
    eventually is_drained demo-hpc-2
    is "1.0.0 1.0.0 2.0.0 2.0.0" versions
    eventually prints 2 progress '[.nodes[].why | strings | select(startswith("waiting for job"))] | length'
    run -0 pitcrew upgrade status demo
    said "waiting for job $running of user1 (running, time limit 1:30:00)"
    said "waiting for job $suspended of user1 (suspended, time limit none)"

    end_job running
    eventually prints "2.0.0 1.0.0 2.0.0 2.0.0" versions
    slurm scontrol resume "$suspended"
    end_job suspended
    run -0 watch
    is "1 1 1 1" wipes
}

# bats test_tags=full
@test "a pause reopens untouched nodes, and a rollback midway undoes the rest" {
    up --nodes 4
    BUDGET=2
    start_job wide --nodelist='demo-hpc-[3-4]' --nodes=2
    begin 2.0.0 --auto-approve --max-unavailable 2
    eventually is_drained demo-hpc-4

    run -0 steer pause
    is paused progress .state
    is "" fences
    run -1 is_drained demo-hpc-4

    pitcrew upgrade resume demo --yes
    eventually is_drained demo-hpc-4
    run -0 pitcrew upgrade rollback demo --dry-run
    said "demo-hpc-[1-2]: the OS disk will be wiped"
    is rolling progress .state

    run -0 steer rollback
    is "1.0.0 1.0.0 1.0.0 1.0.0" versions
    is "2 2 0 0" wipes
    is 1.0.0 models
    nothing_is_closed
}

# bats test_tags=full,once
@test "a cancelled upgrade keeps its canaries, and a later one does only the rest" {
    up --nodes 3
    BUDGET=2
    run -0 pitcrew upgrade start demo --image 2.0.0 --max-unavailable 2 --soak 2s --yes --wait
    said "so did the soak"
    run -4 upgrade 2.0.0
    said "is under way"

    run -0 steer cancel
    is 1.0.0 models
    is demo-hpc-3 record '.still_on_old_image[]'
    first=$(progress .id)

    run -0 upgrade 2.0.0
    is "1 1 1" wipes
    run -0 pitcrew upgrade rollback demo --dry-run
    said "demo-hpc-[1-2]: will stay on 2.0.0"
    is cancelled eval "pitcrew upgrade record demo --id $first --json | jq -r .state"
}

# bats test_tags=full
@test "a node that Slurm marks down during a slow reimage comes back" {
    up --nodes 2 --set reimage-time=70s
    BUDGET=2
    add_to_slurm_conf SlurmdTimeout=6

    begin 2.0.0 --auto-approve --max-unavailable 2
    eventually eval '[[ $(slurm_field demo-hpc-1 StateComplete) == down* ]]'
    run -0 watch
    is "2.0.0 2.0.0" versions
    nothing_is_closed
}

# bats test_tags=full,once
@test "a node that goes down under our drain is not left down when the drain is lifted" {
    up --nodes 3 --repair auto
    BUDGET=2 DOOMED=doomed
    add_checks "commands: [{name: gate, timeout: 5m, run: 'while [ -e /shared/hold ]; do sleep 0.2; done'}]"
    start_job doomed --nodelist=demo-hpc-3 --no-requeue
    begin 2.0.0 --auto-approve --max-unavailable 2
    eventually is_drained demo-hpc-3

    touch "$SHARED/hold"
    # As Slurm does after an unexpected reboot, unless that was very quick.
    slurm scontrol update nodename=demo-hpc-3 state=down reason="$(slurm_field demo-hpc-3 Reason)"
    pitcrew upgrade cancel demo --yes
    eventually prints "Set down by Slurm while it was drained" slurm_field demo-hpc-3 Reason
    rm "$SHARED/hold"
    eventually nothing_is_closed
    is "1 1 0" wipes
}

# bats test_tags=full,once
@test "waves grow from two up to the budget" {
    up --nodes 14
    BUDGET=10

    run -0 upgrade 2.0.0 --max-unavailable 10
    # Fences are made a wave at a time, and each wave's are gone before the next.
    is "2 2 8 2" eval "slurm cat /var/log/slurm/slurmctld.log | awk '
        /Created reservation=pitcrew-[0-9]+-demo/ { open++; wave++ }
        /(delete_reservation|resv_delete) complete for pitcrew-[0-9]+-demo/ && --open == 0 { print wave; wave = 0 }' | xargs"
}
