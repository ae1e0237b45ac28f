#!/usr/bin/env bats
# The paces, and the forecast of what they cost.
# shellcheck disable=SC2034,SC2016  # the judge reads BUDGET; quoted code runs later

load lib/cluster

forecast() {
    pitcrew upgrade plan demo --json "${@:2}" | jq -r ".forecast | $1"
}

# The most nodes that were at once between being switched off and being reopened. The judge counts
# every closed node, but a pace may close busy ones beyond the budget.
most_away() {
    {
        pitcrew-sandbox history | jq -r '.[] | select(.event == "stopped") | "\(.time_ms) 1 \(.node)"'
        slurm sh -c 'sed -n "s/^\[\([^]]*\)\].*delete[a-z_]* complete for pitcrew-.*\(demo-hpc-[0-9]*\).*/\1 \2/p" \
            /var/log/slurm/slurmctld.log | while read -r time node; do echo "$(date -d "$time" +%s%3N) 0 $node"; done'
    } | sort -n | awk '{ now += $2 - away[$3]; away[$3] = $2; if (now > most) most = now } END { print most + 0 }'
}

# bats test_tags=full
@test "a plan forecasts the finish and the cost, and the record puts the outcome beside them" {
    up --nodes 3
    configure 's/^timing:/&\n  service_time: 20m/; s/^\( *\)scale_sets:.*/&\n\1cost_per_hour: 3.50/'
    is "60 350" forecast '.expected | "\(.finish_hours * 60 | round) \(.cost * 100 | round)"' --image 2.0.0

    long=$(start_job long --nodelist=demo-hpc-1 --exclusive --time=8:00:00)
    queue_job next --nodelist=demo-hpc-1 --time=1:00
    held=$(queue_job held --hold)
    is "$long 1 2 8" forecast '"\(.held_up_by[0].id) \(.queued_jobs)" +
        " \(.expected.finish_hours | floor) \(.worst.finish_hours | floor)"' --image 2.0.0

    endless=$(start_job endless --nodelist=demo-hpc-2)
    run -0 pitcrew upgrade plan demo --image 2.0.0
    said "unbounded: nothing limits how long job $endless may last"
    said "Left out: the wait for approval"

    printf '#!/bin/sh\ncase $* in *--array*) exit 1 ;; esac\nexec /usr/bin/squeue "$@"\n' |
        slurm install /dev/stdin /usr/local/bin/squeue
    run -0 pitcrew upgrade plan demo --image 2.0.0
    said "Slurm did not list the queued jobs"

    slurm scontrol release "$held"
    for job in long next held endless; do end_job $job; done
    eventually prints "" queue
    run -0 upgrade 2.0.0
    is "20m 1 true" record '"\(.forecast.service_time) \(.outcome.peak_unavailable)" +
        " \(.outcome | .lost_node_hours > 0 and .lost_node_hours <= .finish_hours and .cost > 0)"'
    run -0 pitcrew upgrade record demo
    said "Outcome "
    is true forecast '.service_time_measured and .expected.finish_hours < 1' --image 1.0.0
}

# bats test_tags=full
@test "gentle leaves a partly busy node open until it is empty, also from a saved plan" {
    up --nodes 4
    start_job busy --nodelist=demo-hpc-4
    run -2 pitcrew upgrade plan demo --image 2.0.0 --max-wait 2h
    run -0 pitcrew upgrade plan demo --image 2.0.0 --pace gentle --max-wait 2h --out "$BATS_TEST_TMPDIR/plan"
    said "balanced after 2h"

    pitcrew upgrade start demo --plan "$BATS_TEST_TMPDIR/plan" --auto-approve --yes
    eventually prints 3 progress .counts.upgraded
    eventually prints "" fences
    run -1 slurm grep 'Created reservation=pitcrew-[0-9]*-demo-hpc-4' /var/log/slurm/slurmctld.log

    end_job busy
    run -0 watch
    is "2.0.0 2.0.0 2.0.0 2.0.0" versions
    is "gentle 2h" record '"\(.pace) \(.plan.options.max_wait)"'
}

# bats test_tags=full
@test "fast closes busy nodes beyond the budget, but takes no more than the budget away" {
    BUDGET=4
    up --nodes 4
    start_job wide --nodelist='demo-hpc-[3-4]' --nodes=2 --exclusive --time=1:00:00
    begin 2.0.0 --pace fast --max-unavailable 1 --auto-approve
    eventually is_fenced demo-hpc-3
    eventually is_fenced demo-hpc-4

    end_job wide
    run -0 watch
    is "2.0.0 2.0.0 2.0.0 2.0.0" versions
    is 1 most_away
    nothing_is_closed
}

# bats test_tags=full
@test "window waits for the last job, then takes the remaining nodes together" {
    BUDGET=6
    up --nodes 6
    run -2 pitcrew upgrade plan demo --image 2.0.0 --pace window --max-unavailable 3
    said "takes all 6 nodes together"

    start_job busy --nodelist=demo-hpc-6
    begin 2.0.0 --pace window --auto-approve
    eventually prints 3 progress '[.nodes[] | select(.why // "" | test("waiting for its turn$"))] | length'
    is_drained demo-hpc-6
    is "0 0 0 0 1 1" eval 'wipes | xargs -n 1 | sort | xargs'

    end_job busy
    run -0 watch
    is "1 1 1 1 1 1" wipes
    is 4 most_away
    nothing_is_closed
}

# hours_from A B: the span from A to B hours from now.
hours_from() {
    echo "$(date -u -d "$1 hours" +%H:%M)-$(date -u -d "$2 hours" +%H:%M) UTC"
}

# bats test_tags=full,once
@test "no node goes outside the allowed hours, or before the window that Slurm shows" {
    BUDGET=4
    up --nodes 4
    configure 's/^timing:/&\n  service_time: 1s/'
    begin 2.0.0 --hours "$(hours_from 6 8)" --auto-approve
    eventually eval '[[ $(pitcrew upgrade status demo) == *"allowed hours"* ]]'
    start_job by-day --nodes=4 --time=10
    end_job by-day
    run -0 steer cancel
    is "0 0 0 0" wipes
    eventually prints "" queue

    at=$(date -d '45 seconds' +%s)
    begin 2.0.0 --pace window --at "$(date -u -d "@$at" '+%FT%T UTC')" --hours "$(hours_from -2 2)" --auto-approve
    run -0 watch
    is "1 1 1 1" wipes
    slurm grep -q 'Created reservation=pitcrew-[0-9]*-curfew' /var/log/slurm/slurmctld.log
    pitcrew-sandbox history |
        jq -e --argjson at "$at" 'map(select(.event == "stopped").time_ms)[2:] | min >= $at * 1000'
    nothing_is_closed
}
