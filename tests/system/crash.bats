#!/usr/bin/env bats
# The daemon and the controller are killed, and nothing is lost or repeated.
# shellcheck disable=SC2034,SC2016  # the judge reads BUDGET and DAEMON_DIES; quoted code runs later

load lib/cluster
load lib/crash

# Starting is a commit too, so the daemon dies under the command.
has_begun() {
    begin "$@" --auto-approve 2>/dev/null || true
    [[ $(progress '"\(.version) \(.ended)"' 2>/dev/null) == "$1 false" ]]
}

# Following it would also do, but only once the daemon is up to be asked.
has_ended() {
    [[ $(progress .ended 2>/dev/null) == true ]]
}

# crashed_around KIND STEP...
crashed_around() {
    local step
    for step in "${@:2}"; do
        ls "$CRASHPOINTS/$1.$step".{before,after} >/dev/null
    done
}

@test "SIGKILL before and after every step of a pit stop: the rollout finishes, and no disk is wiped twice" {
    use_crashing_daemon
    up --nodes 3 --set manualupgrade-current=replaces-disk
    BUDGET=2
    start_load 2

    eventually has_begun 2.0.0 --max-unavailable 2
    eventually has_ended
    stop_load
    is 'done' progress .state
    is "2.0.0 2.0.0 2.0.0" versions
    is "1 1 1" wipes
    is 2.0.0 models
    nothing_is_closed
    crashed_around pit-stop.upgrade closing baseline rehearsing queued applying booting checking \
        registering probing ready opening opened
    crashed_around set-update reading writing awaiting-write gathering sending awaiting-disks observing
    crashed_around rollout canary awaiting-approval rolling
}

# bats test_tags=full
@test "SIGKILL before and after every step of a rollback: the old image is back, after one wipe each way" {
    use_crashing_daemon
    up --nodes 2 --set manualupgrade-current=replaces-disk

    eventually has_begun 2.1.0
    eventually has_ended
    is rolled-back progress .state
    is "1.0.0 1.0.0" versions
    is "2 0" wipes
    is 1.0.0 models
    nothing_is_closed
    crashed_around pit-stop.upgrade saving-logs
    crashed_around pit-stop.restore queued applying booting checking registering probing ready opening opened
}

# bats test_tags=full,once
@test "a daemon that is away while the cloud works picks up where it was, and so does the watcher" {
    up --nodes 1 --set reimage-time=4s --set manualupgrade-current=replaces-disk
    begin 2.0.0 --auto-approve
    watch >"$BATS_TEST_TMPDIR/watched" 3>&- &
    watcher=$!
    eventually eval '[[ $(pitcrew-sandbox calls) == *manualupgrade* ]]'

    fault daemon stop
    eventually prints 2.0.0 versions
    is_fenced demo-hpc-1
    fault daemon start
    fault daemon crash
    wait "$watcher"
    grep -q ': done' "$BATS_TEST_TMPDIR/watched"
    is 1 wipes
}

# As a controller that is killed before it has saved: it comes back with an earlier state.
save_controller() {
    slurm sh -c 'systemctl stop slurmctld && cp -a /var/lib/slurm/slurmctld /root/saved && systemctl start slurmctld'
}

rewind_controller() {
    slurm sh -c 'systemctl kill -s KILL slurmctld; systemctl stop slurmctld
        cp -a /root/saved/node_state /root/saved/resv_state /var/lib/slurm/slurmctld/ && systemctl start slurmctld'
}

@test "a closure that the controller forgets is made again, and no disk is wiped until it has been saved" {
    up_as_shipped --nodes 1
    start_job first
    save_controller
    eventually all_nodes_answer
    begin 2.0.0 --auto-approve --waive probe-job
    eventually is_drained demo-hpc-1

    rewind_controller
    eventually is_fenced demo-hpc-1
    eventually is_drained demo-hpc-1
    end_job first
    run -0 watch

    fenced=$(slurm sed -n 's/^\[\([^]]*\)\].*Created reservation.*/\1/p' /var/log/slurm/slurmctld.log | tail -n 1)
    sent_ms=$(pitcrew-sandbox calls | jq 'map(select(.method == "POST"))[0].time_ms')
    is 2 slurm grep -c 'Created reservation' /var/log/slurm/slurmctld.log
    ((sent_ms - $(TZ=UTC date -d "$fenced" +%s%3N) >= 6000))
}

# bats test_tags=full
@test "a reopening that the controller forgets does not leave the node drained for ever" {
    up --nodes 1
    configure 's/closure_settle: .*/closure_settle: 15s/'
    start_job first
    begin 2.0.0
    eventually is_drained demo-hpc-1
    save_controller
    eventually all_nodes_answer

    pitcrew upgrade cancel demo --yes
    eventually prints "" closures
    fault daemon stop
    rewind_controller
    eventually is_drained demo-hpc-1
    fault daemon start
    eventually prints cancelled progress .state
    nothing_is_closed
}
