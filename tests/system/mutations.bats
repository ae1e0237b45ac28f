#!/usr/bin/env bats
# The tests of the safety rules can fail. See docs/faults.md.
# bats file_tags=full,once

load lib/cluster

@test "each safety rule, broken on purpose in the source, is caught" {
    run -0 "$BATS_TEST_DIRNAME/../mutations/run" "$PITCREW_BIN/.."
    for rule in {1..11}; do
        grep -q "^ok [0-9]* rule $rule: " <<<"$output"
    done
}
