#!/usr/bin/env bats
# Bad images and bad nodes.
# shellcheck disable=SC2034  # the judge reads BUDGET

load lib/cluster

is_as_it_began() {
    is 1.0.0 eval 'versions | xargs -n 1 | sort -u'
    is 1.0.0 models
    nothing_is_closed
}

failures() {
    record '[.nodes[].pit_stops[] | select(.failure) | "\(.failure.check):\(.at_fault)"] | unique | join(" ")'
}

saved_logs() {
    record '.nodes[].pit_stops[].logs[]' | xargs cat
}

# bats test_tags=smoke
@test "an image with a failed service is caught and rolled back, and takes no user's job" {
    up --nodes 4
    BUDGET=2
    start_load 2

    run -3 upgrade 2.1.0 --max-unavailable 2
    said "the new image is at fault"
    stop_load
    is_as_it_began
    is systemd:image failures
    (($(wipes | tr -cd 0 | wc -c) >= 2))
    saved_logs | grep -q fabric-manager
}

# bats test_tags=full
@test "an image that never boots is rolled back, with its console from boot diagnostics" {
    up --nodes 2

    run -3 upgrade 2.2.0
    is_as_it_began
    is "2 0" wipes
    is boot:image failures
    [[ $(record '.nodes[0].pit_stops[0].logs[0]') == *-console.log ]]
    saved_logs | grep -q "Boot failed"
}

# bats test_tags=full,once
@test "an image that never boots is rolled back even if Azure reports success and has no console" {
    up --nodes 2 --set unbootable=operation-succeeds --set boot-diagnostics=off
    configure 's/boot_timeout: .*/boot_timeout: 30s/'

    run -3 upgrade 2.2.0
    said "did not answer within 30s"
    said "none saved"
    is_as_it_began
}

@test "a fault that one canary cannot show is caught by the job across both" {
    up --nodes 4
    BUDGET=2
    start_load 2

    run -3 upgrade 2.3.0 --max-unavailable 2
    stop_load
    is_as_it_began
    is pair-job:image failures
    [[ $(pair_jobs) == *" FAILED "*" COMPLETED" ]]
}

# bats test_tags=full
@test "with a budget of one, a multi-node fault is caught before the first canary reopens" {
    up --nodes 3
    start_load 2

    run -3 upgrade 2.3.0
    stop_load
    is_as_it_began
    is "0 0 2" eval 'wipes | xargs -n 1 | sort | xargs'
}

# bats test_tags=full
@test "an image whose health checker drains the node after every job is rolled back" {
    up --nodes 2

    run -3 upgrade 2.4.0
    said "Epilog error"
    is_as_it_began
    is probe-job:image failures
}

# bats test_tags=full
@test "a canary that also fails on the old image stays held, and resume goes on without it" {
    up --nodes 3
    BUDGET=2
    fault demo-hpc-1 bad-service after-reimage

    run -1 upgrade 2.0.0
    said "the node is at fault"
    is stopped progress .state
    is_drained demo-hpc-1
    is 1.0.0 models

    run -4 steer resume
    said "use up the whole budget"
    run -0 steer resume --max-unavailable 2
    is "1.0.0 2.0.0 2.0.0" versions
    is demo-hpc-1 record '.still_on_old_image[]'
    is_drained demo-hpc-1

    run -1 pitcrew node resume demo demo-hpc-1 --yes --wait
    is_fenced demo-hpc-1
    run -4 pitcrew cluster release demo --yes
    fault demo-hpc-1 clear
    run -0 pitcrew node resume demo demo-hpc-1 --yes --wait
    nothing_is_closed
    is "2 1 1" wipes
}

# bats test_tags=full,once
@test "a node that an upgrade holds shows as failing, and can be rebooted and reimaged" {
    up --nodes 2
    fault demo-hpc-1 bad-service after-reimage

    run -1 upgrade 2.0.0
    is fail jq -r '.nodes[0].health' <(pitcrew status demo --json)
    run -1 pitcrew node reboot demo demo-hpc-1 --yes --wait
    is_fenced demo-hpc-1

    fault demo-hpc-1 clear
    run -0 pitcrew node reimage demo demo-hpc-1 --yes --wait
    nothing_is_closed
    is pass jq -r '.nodes[0].health' <(pitcrew status demo --json)
    is held record '.nodes[0].pit_stops[0].outcome'
    run -0 steer resume
    is "2.0.0 2.0.0" versions
}

# bats test_tags=full
@test "a node that comes back with fewer CPUs stops the waves and is held" {
    up --nodes 4
    BUDGET=2
    fault demo-hpc-3 fewer-cpus after-reimage
    start_job last --nodelist=demo-hpc-4

    run -1 upgrade 2.0.0 --max-unavailable 2
    is slurm-registration:node failures
    is "2.0.0 2.0.0 1.0.0 1.0.0" versions
    is 1.0.0 models
    is_fenced demo-hpc-3
    run -1 is_drained demo-hpc-4

    end_job last
    run -0 steer resume
    is "2.0.0 2.0.0 1.0.0 2.0.0" versions

    run -0 pitcrew cluster release demo --force --yes
    is "" reservations
    is_drained demo-hpc-3
    [[ $(slurm_field demo-hpc-3 Reason) != *pitcrew* ]]
}

# bats test_tags=full
@test "a rollback that itself fails holds the node, says so, and can be tried again" {
    up --nodes 2
    fault cloud operation-fails 3 1

    run -1 upgrade 2.1.0
    said "the rollback failed"
    is failed progress .state
    is "2.1.0 1.0.0" versions
    is_drained demo-hpc-1
    is_fenced demo-hpc-1

    run -1 pitcrew node resume demo demo-hpc-1,demo-hpc-1 --yes --wait
    run -0 steer rollback
    is_as_it_began
}

# bats test_tags=full,once
@test "a node that is held on an image that broke multi-node jobs is not reopened by one node's checks" {
    up --nodes 2
    fault cloud operation-fails 3 1

    run -1 upgrade 2.3.0
    run -4 pitcrew node resume demo demo-hpc-1 --yes
    said "failed a job across two nodes"
    is_fenced demo-hpc-1
}

# bats test_tags=full,once
@test "the site's own commands, jobs and expected kernel gate an upgrade" {
    up --nodes 2
    BUDGET=2
    old='grep -q IMAGE_VERSION=.*1.0.0 /etc/os-release'

    add_checks "commands: [{name: drivers, run: '$old'}]"
    run -3 upgrade 2.0.0 --max-unavailable 2
    is drivers:image failures

    add_checks "pair_job: 'srun $old || { echo no fabric; false; }'"
    run -3 upgrade 2.0.0 --max-unavailable 2 --waive drivers
    said "no fabric"
    is pair-job:image failures

    run -3 upgrade 2.0.0 --waive drivers --expect-kernel '1.2.*'
    is kernel:image failures
    is_as_it_began
}

# bats test_tags=full,once
@test "a probe job that fails on the old image stops the upgrade before any disk is wiped" {
    up --nodes 2
    add_checks "probe_job: 'echo no licence; false'"

    run -1 upgrade 2.0.0
    said "probe-job fails before the upgrade"
    said "no licence"
    is 0 cloud_writes
    nothing_is_closed

    run -0 steer resume --waive probe-job
    is "2.0.0 2.0.0" versions
    is probe-job record '.waivers[]'
}

# bats test_tags=full,once
@test "a canary that fails during the soak is rolled back" {
    up --nodes 2
    BUDGET=2
    begin 2.0.0 --auto-approve --max-unavailable 2 --soak 1h
    eventually prints soaking progress .state

    slurm scontrol update nodename=demo-hpc-1 state=drain reason='Epilog error'
    run -3 watch
    said "failed during the soak"
    is_as_it_began
}
