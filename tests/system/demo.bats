#!/usr/bin/env bats
# scripts/demo, with the programs under test.
# bats file_tags=once

load lib/cluster

DEMO=$BATS_TEST_DIRNAME/../../scripts/demo
export PITCREW_DEMO_BUILT=1

is_up() {
    pitcrew-sandbox vms &>/dev/null
}

@test "the demo upgrades eight nodes, harms no job, repairs a node, and with --keep leaves them up" {
    # shellcheck disable=SC2034  # the judge reads it
    DOOMED=training
    run -0 "$DEMO" --keep
    said "http://127.0.0.1:"
    said "rolled-back"
    said "nodes upgraded  8 of 8"
    said "jobs harmed     0"
    said "VMs replaced    0"
    said "with 1 reboot"
    said "messages sent   1"
    is_up
    run -2 "$DEMO"
    is_up
}

# bats test_tags=full
@test "the demo cleans up on Ctrl-C" {
    # A job of its own, as at a terminal, so that the signal reaches all of it and is not ignored.
    set -m
    env --default-signal=INT "$DEMO" >"$BATS_TEST_TMPDIR/output" 2>&1 3>&- &
    demo=$!
    set +m
    eventually grep -q closing "$BATS_TEST_TMPDIR/output"

    kill -INT -- -$demo
    wait $demo || status=$?
    ((status == 130))
    run ! is_up
    rm "$CLUSTER_FILE"
}
