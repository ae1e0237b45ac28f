#!/usr/bin/env bats
# The console in Chromium, on a cluster whose nodes are only records: see console.bats.
# bats file_tags=once

load lib/cluster
load lib/api
load lib/console
load lib/records

only_watched() {
    as "$TOKEN" /metrics | sed -n 's/^pitcrew_only_watched{cluster="big"} //p'
}

@test "the map of a large cluster works by keyboard, by pointer and on a phone" {
    records up 60
    records set big-hpc-7 down 'bad fan'
    story map
}

@test "a restored cluster is a problem in the console and the metrics, until it is recovered there" {
    records up 4
    pitcrew backup "$BATS_TEST_TMPDIR/backup" --yes
    pitcrew restore "$BATS_TEST_TMPDIR/backup" --yes
    find_api
    is 1 only_watched
    is true jq .only_watched <(get /status)
    story restored
    is 0 only_watched
}

@test "a dialog outlasts a slow reply, the file follows the form, and tabs share a session" {
    records up 4
    story mishaps
}
