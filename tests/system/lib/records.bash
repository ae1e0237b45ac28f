# shellcheck shell=bash
#
# A cluster whose nodes are only records, in place of a sandbox. Load this after lib/cluster.

# shellcheck disable=SC2034  # the other libraries read it
CLUSTER=big

records() {
    "$BATS_TEST_DIRNAME/../../bench/records/cluster" "$@"
}

teardown() {
    [[ ${BATS_TEST_COMPLETED-} ]] || tail -n 40 "$PITCREW_HOME/daemon.log"
    records down
    ! grep -A 40 -E 'Sanitizer|runtime error' "$PITCREW_HOME/daemon.log"
}
