# shellcheck shell=bash
#
# For the benchmarks that upgrade the demo cluster: a sandbox that ends with the script, the system
# tests' words and judge, and a table of results. A run that fails leaves its logs and database
# behind, and with KEEP=1 its running sandbox too.

bench=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
work=$(mktemp -d)
PATH=${PITCREW_BIN:-$(realpath "$bench/../build/bin")}:$PATH
missed=0

# What the tests' words expect of bats.
BATS_TEST_DIRNAME=$bench/../tests/system
bats_require_minimum_version() { :; }
load() {
    # shellcheck source=/dev/null
    source "$BATS_TEST_DIRNAME/$1.bash"
}
load lib/cluster

# use_home NAME: the folder of the next sandbox.
# shellcheck disable=SC2034  # the tests' words read these
use_home() {
    export PITCREW_HOME=$work/$1
    CLUSTER_FILE=$PITCREW_HOME/sandbox/demo.yaml
    SHARED=$PITCREW_HOME/sandbox/shared
}

clear_away() {
    local status=$?

    [[ $status != 0 && ${KEEP-} ]] || pitcrew-sandbox down >/dev/null
    if ((status)); then
        echo "The records are in $PITCREW_HOME." >&2
    else
        rm -rf "$work"
    fi
}

use_home home
trap clear_away EXIT

# row NAME VALUE
row() {
    printf '%-52s%s\n' "$1" "$2"
}

# target NAME VALUE COMMAND...: a row that is met if the command succeeds.
# shellcheck disable=SC2034  # the script exits with `missed`
target() {
    if "${@:3}"; then
        row "$1" "$2  (met)"
    else
        row "$1" "$2  (MISSED)"
        missed=1
    fi
}

# no_breach NAME COMMAND...: a target that is met if the command prints nothing.
no_breach() {
    local breaches

    breaches=$("${@:2}" 2>&1) || true
    target "$1" "$(grep -c . <<<"$breaches")" test -z "$breaches"
    [[ -z $breaches ]] || sed -n '1,10s/^/    /p' <<<"$breaches"
}

# Each of the judge's rules as a target, and that the cluster is left as open as it was found.
judge_in_rows() {
    local rule

    for rule in "${RULES[@]}"; do
        no_breach "  ${rule//_/ }" "$rule"
    done
    no_breach "  nodes and reservations left closed" closures
}

# count_history FILTER
count_history() {
    pitcrew-sandbox history | jq "map(select($1)) | length"
}

# count_calls FILTER
count_calls() {
    pitcrew-sandbox calls | jq "map(select($1)) | length"
}

# Users' jobs that completed, and how many of them spanned nodes.
count_jobs() {
    finished_jobs | awk '/ Name=load JobState=COMPLETED / { all++; wide += !/ NodeCnt=1 / }
        END { print all + 0 ", " wide + 0 " on several nodes" }'
}

# Prints the daemon's process id in the sandbox, its own memory and its peak with shared libraries
# in KiB, its descriptors, its children, and its CPU time in seconds.
daemon_usage() {
    # shellcheck disable=SC2016  # the sandbox's shell expands these
    pitcrew-sandbox exec -- sh -ec '
        pid=$(pgrep --oldest --exact pitcrew)
        echo $pid $(awk "/^RssAnon/ { own = \$2 } /^VmHWM/ { peak = \$2 } END { print own, peak }" \
            /proc/$pid/status) $(ls /proc/$pid/fd | wc -l) $(pgrep --count --parent $pid) $(ps -o times= $pid)'
}

# The ids of jobs whose tasks ran on more than one image.
mixed_jobs() {
    tasks | awk '{ print $2, $4 }' | sort -u | cut -d ' ' -f 1 | uniq -d
}
