#!/usr/bin/env bats
# What an adopted cluster costs, against the clock and the sandbox's price list.
# shellcheck disable=SC2016,SC2034  # jq expands its own words; the judge reads DAEMON_DIES
# bats file_tags=full,once

load lib/cluster

cost() {
    pitcrew cost "$CLUSTER" --json | jq -r "$1"
}

@test "VMs are priced from the list or the site's table, through a crash, with the hours that are lost" {
    up --nodes 2
    DAEMON_DIES=1
    is "0.096 retail 0.192" cost '"\(.pools[0].price) \(.pools[0].price_source) \(.hourly)"'
    run -4 pitcrew cluster commit demo --term 30d --price 900 --renewal renew --yes

    # One unit a second, for each VM.
    configure '/^prices:/a\  table: {standard_d2s_v5: 3600}'
    is "table 7200.00" cost '"\(.pools[0].price_source) \(.hourly)"'
    outer_start=$(date +%s) before=$(cost '.spent | tonumber | floor') inner_start=$(date +%s)

    # A node that is closed but still runs a job loses nothing.
    start_job busy --nodelist=demo-hpc-1
    pitcrew node reboot demo demo-hpc-1 --yes
    eventually is_drained demo-hpc-1
    fault daemon crash
    eventually cost .spent
    is 0 cost .lost_to_repairs.vm_seconds
    end_job busy
    eventually prints reboot treatments demo-hpc-1
    eventually nothing_is_closed
    is "true 0" cost '"\(.lost_to_repairs.vm_seconds > 0) \(.lost_to_upgrades.vm_seconds)"'

    upgrade 2.0.0 --exclude demo-hpc-2
    is "2.0.0 1.0.0" versions
    is true cost '.lost_to_upgrades | .vm_seconds > 0 and ((.cost | tonumber) - .vm_seconds | fabs) <= 0.5'

    inner_end=$(date +%s) after=$(cost '.spent | tonumber | floor') outer_end=$(date +%s)
    ((after - before >= 2 * (inner_end - inner_start - 1) - 1))
    ((after - before <= 2 * (outer_end - outer_start + 1) + 1))

    # Without a price, a new ledger says so; it does not say 0.
    pitcrew cluster release demo --yes
    configure '/^prices:/,/^azure:/{/^azure:/!d}'
    eventually prints null cost .spent
    is "null null" cost '"\(.hourly) \(.pools[0].price)"'
    run -0 pitcrew cost demo
    said "The price of hpc (Standard_D2s_v5) is unknown"
    grep -E '^An hour, now +unknown$' <<<"$output"
}
