# shellcheck shell=bash
#
# A sandbox for each test, and words to say what happens in it. When the test ends, judge.bash
# holds everything that happened to the safety rules.

bats_require_minimum_version 1.5.0
load lib/judge
load lib/repair

CLUSTER=demo

setup() {
    export PITCREW_BIN=${PITCREW_BIN:-$BATS_TEST_DIRNAME/../../build/bin}
    export PITCREW_HOME=$BATS_TEST_TMPDIR/home G_SLICE=always-malloc
    PATH=$PITCREW_BIN:$PATH
    CLUSTER_FILE=$PITCREW_HOME/sandbox/demo.yaml
    SHARED=$PITCREW_HOME/sandbox/shared
}

teardown() {
    local verdict=0

    if [[ ${BATS_TEST_COMPLETED-} && -e $CLUSTER_FILE ]]; then
        judge || verdict=1
    fi
    if [[ ! ${BATS_TEST_COMPLETED-} ]] || ((verdict)); then
        tail -n 80 "$PITCREW_HOME/daemon.log" || true
    fi
    pitcrew-sandbox down >/dev/null
    if grep -sA 40 -E 'Sanitizer|runtime error' "$PITCREW_HOME"/{daemon,sandbox/supervisor}.log; then
        verdict=1
    fi
    return $verdict
}

# up OPTION...: with the timings that the sandbox comes with.
up_as_shipped() {
    pitcrew-sandbox up --suite "${PITCREW_SUITE:-bookworm}" "$@" >/dev/null
}

# up OPTION...: without the wait for Slurm to save each closure, which few tests are about.
up() {
    up_as_shipped "$@"
    configure 's/closure_settle: .*/closure_settle: 0/; s/outcome_grace: .*/outcome_grace: 4s/'
}

# configure SED_SCRIPT: edits the cluster file and adopts it again.
configure() {
    sed -i "$1" "$CLUSTER_FILE"
    pitcrew cluster adopt "$CLUSTER_FILE" --yes >/dev/null
}

# add_checks LINE: a line of YAML under `checks`.
add_checks() {
    configure "/^checks:/a\\  $1"
}

# Until $SHARED/go exists, a node that has a new image stays in the step `checking`.
keep_new_disks_checking() {
    add_checks "commands: [{name: gate, timeout: 5m, run: 'grep -q IMAGE_VERSION=.*1.0.0 /etc/os-release ||\
 until [ -e /shared/go ]; do sleep 0.2; done'}]"
}

on() {
    pitcrew-sandbox exec --on "$1" -- "${@:2}"
}

slurm() {
    on "$CLUSTER-scheduler" "$@"
}

fault() {
    pitcrew-sandbox fault "$@" >/dev/null
}

cloud_is() {
    pitcrew-sandbox set "$@" >/dev/null
}

# Looking costs as much CPU as what is looked at, so a long wait looks less often.
eventually() {
    local deadline=$((SECONDS + 240)) tenths=1

    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "never came true: $*" >&2
            return 1
        fi
        sleep "0.$((tenths < 9 ? ++tenths : tenths))"
    done
}

# prints TEXT COMMAND...
prints() {
    [[ $("${@:2}") == "$1" ]]
}

# is TEXT COMMAND...: the same, saying what it got instead.
is() {
    local got
    got=$("${@:2}")
    [[ $got == "$1" ]] || {
        echo "${*:2} gave \"$got\", not \"$1\"" >&2
        return 1
    }
}

# said TEXT: by the last `run`.
said() {
    # shellcheck disable=SC2154
    [[ $output == *"$1"* ]] || {
        echo "it did not say: $1" >&2
        return 1
    }
}

# --- Pitcrew

# upgrade VERSION OPTION...: to its end, without asking.
upgrade() {
    timeout 400 pitcrew upgrade start "$CLUSTER" --image "$1" --yes --wait --auto-approve "${@:2}"
}

# begin VERSION OPTION...: and returns at once.
begin() {
    pitcrew upgrade start "$CLUSTER" --image "$1" --yes "${@:2}"
}

# steer VERB OPTION...: and waits for the outcome.
steer() {
    timeout 400 pitcrew upgrade "$1" "$CLUSTER" --yes --wait "${@:2}"
}

watch() {
    timeout 400 pitcrew upgrade watch "$CLUSTER"
}

progress() {
    pitcrew upgrade status "$CLUSTER" --json | jq -r "$1"
}

record() {
    pitcrew upgrade record "$CLUSTER" --json | jq -r "$1"
}

step_of() {
    progress ".nodes[] | select(.name == \"$1\") | .step"
}

# --- The sandbox's and Slurm's own records

# The version on each node's disk, in order of name.
versions() {
    pitcrew-sandbox vms | jq -r '[.[].instances[]] | sort_by(.node) | map(.version) | join(" ")'
}

# How often each node's disk has been wiped, in order of name.
wipes() {
    pitcrew-sandbox vms | jq -r '[.[].instances[]] | sort_by(.node) | map(.disks_replaced) | join(" ")'
}

models() {
    pitcrew-sandbox vms | jq -r 'map(.image) | join(" ")'
}

# Requests that could change something in the cloud.
cloud_writes() {
    pitcrew-sandbox calls |
        jq '[.[] | select(.method != "GET" and (.path | test("BootDiagnostics") | not))] | length'
}

# Slurm's line for each job that has ended.
finished_jobs() {
    slurm cat /var/log/slurm/jobcomp.log
}

# "TIME_MS JOB NODE IMAGE" for each task of the tests' jobs that has begun.
tasks() {
    [[ ! -e $SHARED/jobs/tasks ]] || cat "$SHARED/jobs/tasks"
}

# slurm_field NODE FIELD
slurm_field() {
    slurm sinfo --noheader --Node --nodes="$1" -O "$2:0" | head -n 1
}

is_drained() {
    [[ $(slurm_field "$1" StateComplete) == *drain* ]]
}

reservations() {
    slurm scontrol --oneliner show reservation | sed -n 's/^ReservationName=\([^ ]*\).*/\1/p' | xargs
}

# Without those that only steer jobs: pitcrew-N-image and pitcrew-N-curfew-*.
fences() {
    reservations | xargs -n 1 | sed -E '/^pitcrew-[0-9]+-(image|curfew)/d' | xargs
}

is_fenced() {
    [[ " $(fences) " == *"-$1 "* ]]
}

# Nodes that take no job, and reservations of any kind.
closures() {
    {
        slurm sinfo --noheader --Node -O 'NodeList:0 ,StateComplete:0 ,Reason:0' |
            awk '$2 ~ /drain|down/ || /pitcrew/ { print $1 }'
        reservations
    } | xargs
}

nothing_is_closed() {
    is "" closures
}

# Of probe jobs that ran across two nodes: "NODES STATE" each.
pair_jobs() {
    finished_jobs |
        sed -n '/Name=pitcrew-probe.* NodeCnt=2 /s/.*JobState=\([A-Z]*\).* NodeList=\([^ ]*\).*/\2 \1/p' | xargs
}

# --- Users

start_load() {
    slurm systemd-run --quiet --unit=workload sh -c "$(<"$BATS_TEST_DIRNAME/../../sandbox/workload")" sh "$@"
    eventually test -s "$SHARED/jobs/tasks"
}

queue() {
    slurm squeue --noheader --format=%i | xargs
}

stop_load() {
    touch "$SHARED/jobs/stop"
    eventually prints "" queue
}

# queue_job NAME SBATCH_OPTION...: a user's job that runs until `end_job NAME`. Prints its id.
queue_job() {
    slurm runuser -u user1 -- sbatch --parsable --no-requeue --job-name="$1" --chdir=/shared/jobs \
        --output=/dev/null "${@:2}" --wrap="
            . /etc/os-release
            umask 0
            echo \$(date +%s%3N) \$SLURM_JOB_ID \$SLURMD_NODENAME \$IMAGE_VERSION >>tasks
            touch $1.started
            until [ -e $1.end ]; do sleep 0.5; done"
}

# The same, once it is running.
start_job() {
    queue_job "$@"
    eventually test -e "$SHARED/jobs/$1.started"
}

end_job() {
    touch "$SHARED/jobs/$1.end"
}

# add_to_slurm_conf LINE...
add_to_slurm_conf() {
    printf '%s\n' "$@" | slurm tee -a /etc/slurm/slurm.conf >/dev/null
    restart_controller
}

all_nodes_answer() {
    local states
    states=$(slurm sinfo --noheader --Node -O StateComplete:0) && [[ $states != *unknown* ]]
}

restart_controller() {
    slurm systemctl restart slurmctld
    eventually all_nodes_answer
}
