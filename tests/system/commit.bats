#!/usr/bin/env bats
# A committed plan on a cluster that Pitcrew made, from its first term to the deletion that it asks for.
# shellcheck disable=SC2016,SC2034  # jq expands its own words; the judge reads DAEMON_DIES
# bats file_tags=full,once

load lib/managed

cost() {
    pitcrew cost lab --json | jq -r "$1"
}

commit() {
    pitcrew cluster commit lab --yes "$@"
}

# The kinds of the journal's entries about plans.
plan_events() {
    pitcrew events lab --json --limit 1000 | grep -oE '"plan-[a-z]+"' | tr -d '"' | xargs
}

was_told() {
    messages tojson | grep -q "\"$1\""
}

is_forgotten() {
    [[ $(pitcrew cluster list --json) != *'"lab"'* ]]
}

@test "a plan blocks scaling, ends early only by forfeit, and is renewed or deleted after a warning" {
    create_lab 'pools:' \
        '  - {name: hpc, kind: htc, size: Standard_F2s_v2, spot: true, min_nodes: 1, max_nodes: 2, idle_time: never}' \
        '  - {name: big, kind: gpu, size: Standard_ND96isr_H100_v5, max_nodes: 1}'
    DAEMON_DIES=1
    eventually prints 1 idle_nodes
    start_job busy
    is "scheduler 1 0.096,hpc 1 0.01692,big 0 null" cost '.pools | map("\(.name) \(.vms) \(.price)") | join(",")'
    is 0.11292 cost .hourly

    run -2 commit --term 30d --price 1,250 --renewal hourly
    run -2 commit --term 30d --price 720
    run -4 commit --forfeit
    run -0 commit --term 30d --price 720 --renewal hourly --dry-run
    said "It buys nothing from Azure"
    is hourly cost .plan

    writes=$(cloud_writes)
    for _ in 1 2; do commit --term 30d --price 720 --renewal hourly --idempotency-key first; done
    fault daemon crash
    eventually prints "committed 1.00 720.00" cost '"\(.plan) \(.hourly) \(.spent_on_plans)"'
    spent=$(cost .spent)
    run -4 commit --term 60d --price 1 --renewal renew
    run -4 pitcrew cluster scale lab --pool hpc --nodes 2 --yes
    said "committed plan"
    run -4 configure 's/max_nodes: 2/max_nodes: 3/'
    said "committed plan"
    run -4 pitcrew cluster terminate lab --yes
    said "forfeits"
    is "$spent" cost .spent
    is "$writes" cloud_writes

    run -0 commit --forfeit
    said "nothing is given back"
    is "hourly 0.11292 720.00" cost '"\(.plan) \(.hourly) \(.spent_on_plans)"'

    commit --term 10s --price 5 --renewal renew
    eventually was_told plan-renewed
    commit --renewal delete
    eventually prints Terminating lab_state
    [[ $(plan_events) == "plan-committed plan-forfeited plan-committed plan-ending plan-renewed"*" plan-changed plan-ending plan-ended" ]]
    is "lab-hpc-1 lab-scheduler" machines

    end_job busy
    eventually is_forgotten
    is "" machines
    on_data_disk test -e shared/jobs/busy.end
}
