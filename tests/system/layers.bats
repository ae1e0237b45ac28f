#!/usr/bin/env bats
# The layers that docs/architecture.md describes, held to the source and to what is linked.
# bats file_tags=once

load lib/cluster

ROOT=$BATS_TEST_DIRNAME/../..

# The modules that a folder includes.
included_by() {
    grep -rhoP '#include "\K[a-z]+(?=/)' "$ROOT/$1" | sort -u | xargs
}

# What a library calls that could reach a file, a socket, a process, a clock or chance.
outside_calls() {
    nm --undefined-only --format=just-symbols "$PITCREW_BIN/../$1" | sort -u | grep -E \
        -e '^(f?open|f?read|f?write|f?printf|f?puts|socket|connect|fork|exec|system|time|clock_gettime|getenv|rand)(at|64)?$' \
        -e '^(g_(file|dir|spawn|getenv|get_.*_time|random|uuid|print|date_time_new_now)|event_|sqlite3_|curl_)' \
        -e '^(clock_now|file_|home_|log_|process_)'
}

@test "the core does no I/O, and includes only common" {
    is "common core" included_by src/core
    is "" eval "outside_calls libcore.a || true"
    outside_calls libcommon.a | grep -qx g_getenv
}

@test "no adapter includes another, and the sandbox shares only common with the product" {
    local adapters=(azure cyclecloud notify slurm ssh) one other
    for one in "${adapters[@]}"; do
        for other in "${adapters[@]}" daemon; do
            [[ $one == "$other" || " $(included_by "src/$one") " != *" $other "* ]]
        done
    done
    is "agent common" included_by src/agent
    is "cloud common cyclecloud host" included_by sandbox
}
