#!/usr/bin/env bats
# A backup is restored after the world has moved on, and nothing is done on its word.
# shellcheck disable=SC2034  # the judge reads BUDGET and FAULTY

load lib/cluster

# bats test_tags=once
@test "a backup from the middle of an upgrade that has since ended wipes nothing again" {
    local backup=$BATS_TEST_TMPDIR/backup writes
    up --nodes 3
    BUDGET=3 FAULTY=demo-hpc-2
    keep_new_disks_checking
    begin 2.0.0 --auto-approve --max-unavailable 1 --allow-mixed
    eventually prints checking step_of demo-hpc-1
    pitcrew backup "$backup"
    touch "$SHARED/go"
    watch
    is "1 1 1" wipes

    # The backup knows neither this job, nor this closure, nor any of the new host keys.
    start_job precious --nodelist=demo-hpc-1
    pitcrew node drain demo demo-hpc-2 --yes
    eventually is_drained demo-hpc-2
    writes=$(cloud_writes)

    run -0 pitcrew restore "$backup" --yes --wait
    said "was under way (canary). It is ended"
    said "demo-hpc-[1-3]: on another image"
    said "demo-hpc-2: closed by Pitcrew"
    said "3]: a new SSH host key"
    run -0 pitcrew status demo
    said "pitcrew cluster recover demo"
    run -4 pitcrew node reimage demo demo-hpc-3 --yes
    said "is only being watched"
    run -4 pitcrew upgrade resume demo --yes
    run ! is_fenced demo-hpc-1

    pitcrew cluster recover demo --yes
    is cancelled progress .state
    is_drained demo-hpc-2
    timeout 400 pitcrew node resume demo demo-hpc-2 --yes --wait
    eventually nothing_is_closed
    run -0 pitcrew node check demo 'demo-hpc-[1-3]' --yes
    run -0 upgrade 2.0.0
    is "1 1 1" wipes
    is 2.0.0 models
    is "$writes" cloud_writes
    end_job precious
    eventually prints "" queue
}
