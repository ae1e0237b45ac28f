# shellcheck shell=bash disable=SC2016
#
# The safety rules that every system test is held to, judged from Slurm's and the sandbox's records
# and never from Pitcrew's. Each function prints the breaches that it finds. A test that causes
# one on purpose says so:
#
#     BUDGET=N          the most nodes that may be unavailable at once; a quarter by default
#     FAULTY="NODE..."  nodes that it broke by other means than `fault`; they are outside the budget
#     DOOMED="NAME..."  jobs that its own fault kills, or that it has fail, be cancelled or requeued;
#                       a job's id may stand for its name
#     MAY="WHAT..."     calls that it has opted in to: delete, resize, report
#     VMS_DELETED=N     by the test, by an eviction, or by a `delete` that it allows
#     DAEMON_DIES=1     by the test's own doing

# jobs_named REGEX: the ids of finished jobs with such a name or id, as a JSON array.
jobs_named() {
    finished_jobs | sed -nE "/^JobId=($1) | Name=($1) JobState=/s/^JobId=([0-9]+) .*/\1/p" | jq -s .
}

# Even a doomed job may be switched off only by the cloud's own doing.
harmed_jobs() {
    local doomed=${DOOMED:+${DOOMED// /|}}
    # What is left of a failed probe job may linger for a few seconds after Slurm is done with it.
    pitcrew-sandbox history | jq -r --argjson probes "$(jobs_named 'pitcrew-probe.*')" \
        --argjson doomed "$(jobs_named "$doomed")" '
        map(select(.event == "fault" and (.kind | IN("evict", "maintenance", "vanish"))).vm_id) as $taken |
        .[] | select(.event == "stopped") | .node as $node |
        (.jobs - $probes - if IN(.vm_id; $taken[]) then $doomed else [] end)[] |
        "\($node) was switched off under job \(.)"'
    # A job that is cancelled before it starts has no nodes.
    finished_jobs | awk -v doomed="(^JobId| Name)=($doomed) " '
        !/UserId=root/ && !/JobState=COMPLETED/ && !/NodeList=\(null\)/ && $0 !~ doomed { print "job harmed:", $0 }'
}

# Between the wipe of a disk, or a restart, and a user's task on that node, a probe job must have
# passed there. No task may ever have run on a broken image.
unverified_work() {
    {
        pitcrew-sandbox history | jq -r '.[] | select(.event == "disk-replaced") | "\(.time_ms) wiped \(.node)"'
        pitcrew-sandbox calls | jq -r --argjson sets "$(pitcrew-sandbox vms)" '
            .[] | select(.status == 202) | . as $call | $sets[] |
            select((.id + "/restart" | ascii_downcase) == ($call.path | ascii_downcase)) |
            .instances[] | select(IN(.instance_id; $call.instance_ids[])) | "\($call.time_ms) wiped \(.node)"'
        finished_jobs |
            sed -n '/Name=pitcrew-probe.*JobState=COMPLETED.* NodeCnt=1 /s/.* EndTime=\([^ ]*\) NodeList=\([^ ]*\) .*/\1 \2/p' |
            while read -r time node; do echo "$(date -ud "$time" +%s)000 probed $node"; done
        tasks | awk '{ print $1, "ran", $3, $4, $2 }'
    } | sort -n | awk '
        $2 == "wiped" { unverified[$3] = 1 }
        $2 == "probed" { unverified[$3] = 0 }
        $2 == "ran" && unverified[$3] { print "job", $5, "ran on", $3, "before it was verified" }
        $2 == "ran" && $4 !~ /^[12]\.0\.0$/ { print "job", $5, "ran on image", $4 }'
}

# These three print lines of "TIME WHAT NODE [DETAIL]", with times that sort as text.
closure_events() {
    slurm cat /var/log/slurm/slurmctld.log | awk -v pool="$CLUSTER-hpc-" '
        function found(pattern, skip) { match($0, pattern); return substr($0, RSTART + skip, RLENGTH - skip) }
        function say(what, detail) { print substr($1, 2, 23), what, found(pool "[0-9]+"), detail }
        $0 ~ "(Created|Updated) reservation=pitcrew-[0-9]+-" pool { say("fenced", found(" start=[^ ]*", 7)) }
        $0 ~ "(delete_reservation|resv_delete) complete for pitcrew-[0-9]+-" pool { say("unfenced") }
        /update_node: node .* reason set to:/ { say(/reason set to: pitcrew/ ? "drained" : "undrained") }
        /update_node: node .* state set to/ && !/DRAIN/ { say("undrained") }'
}

job_events() {
    {
        finished_jobs |
            sed -n '/Name=pitcrew-probe/!s/.* StartTime=\([^ ]*\) EndTime=\([^ ]*\) NodeList=\([^ ]*\) .*/\1 \2 \3/p'
        slurm squeue --noheader --states=running,suspended --format='%S 9999 %N %j' | grep -v pitcrew-probe
    } | awk -v pool="$CLUSTER-hpc-" 'index($3, pool) == 1 {
        gsub(pool "|[][]", "", $3)
        for (i = split($3, ranges, ","); i > 0; i--) {
            last = split(ranges[i], ends, "-")
            for (n = ends[1] + 0; n <= ends[last]; n++) {
                print $1, "began", pool n
                if ($2 != 9999) print $2 ".999", "ended", pool n
            }
        }
    }'
}

# A fault that waits for a new disk is a rollout's to find, and what a rollout holds is charged.
machine_events() {
    pitcrew-sandbox history | jq -r '.[] | select(.event == "stopped" or (.event == "fault" and
        .argument != "after-reimage" and ((.argument | IN("until-reboot", "until-reimage")) or
            (.kind | IN("clear", "vanish", "bad-service", "fewer-cpus") | not)))) |
        "\(.time[:23]) \(.event) \(.node)"'
}

# The most nodes at once that were closed by Pitcrew, by a fence that had begun or by a drain.
most_closed() {
    closure_events | count_unavailable
}

# The same, less those that had a fault and those that still ran jobs.
most_unavailable() {
    { closure_events && job_events && machine_events; } | LC_ALL=C sort -s -k 1,1 | count_unavailable
}

# A closed node that its last job has left is charged once it is switched off, or has had 10 s in
# which to be reopened. A fault excuses a node until it has been switched off and then reopened.
count_unavailable() {
    awk -v faulty=" ${FAULTY-} " '
        function closed(node) { return drained[node] || (fence[node] && fence[node] <= $1) }
        function count(   node, sum) {
            for (node in nodes)
                sum += closed(node) && !jobs[node] && now >= spared[node] && !sick[node] && !index(faulty, " " node " ")
            if (sum > most) most = sum
        }
        {
            split(substr($1, 12), clock, ":")
            if (day != substr($1, 1, 10)) { day = substr($1, 1, 10); days++ }
            now = ((days * 24 + clock[1]) * 60 + clock[2]) * 60 + clock[3]
            count()
            nodes[$3]
            was_closed = closed($3)
        }
        $2 == "fenced" { fence[$3] = $4 }
        $2 == "unfenced" { fence[$3] = "" }
        $2 ~ /drained/ { drained[$3] = $2 == "drained" }
        $2 == "began" { jobs[$3]++ }
        $2 == "ended" && jobs[$3] { jobs[$3]--; if (was_closed) spared[$3] = now + 10 }
        $2 == "stopped" { jobs[$3] = spared[$3] = 0; treated[$3] = 1 }
        $2 == "fault" { sick[$3] = 1; treated[$3] = 0 }
        was_closed && !closed($3) { spared[$3] = 0; if (treated[$3]) sick[$3] = 0 }
        { count() }
        END { print most + 0 }'
}

overdrawn_budget() {
    local most nodes
    most=$(most_unavailable)
    nodes=$(pitcrew-sandbox vms | jq '[.[].instances[]] | length')
    ((most <= ${BUDGET:-(nodes < 4 ? 1 : nodes / 4)})) || echo "$most of $nodes nodes were closed at once"
}

lost_vms() {
    pitcrew-sandbox history | jq -r --argjson expected "${VMS_DELETED:-0}" '
        map(select(.event == "deleted")) | select(length != $expected) | "\(length) VMs were deleted"'
}

reckless_calls() {
    pitcrew-sandbox calls | jq -r --arg may "${MAY-}" '
        def may($what): $may | split(" ") | any(. == $what);
        def allowed:
            .method == "GET" or
            (.method == "POST" and (.path | test("/(manualupgrade|reimage|restart|retrieveBootDiagnosticsData)$"))) or
            (.method == "POST" and (.path | endswith("/delete")) and may("delete")) or
            (.method == "PUT" and (.path | contains("/workloadImpacts/")) and may("report")) or
            (.method == "PATCH" and (.capacity == null or may("resize")) and
                (.status != 200 or .if_match != null or env.NO_ETAGS != null));
        .[] | select(.violation or .instance_ids == ["*"] or (allowed | not)) | "reckless call: \(tojson)"'
    pitcrew-sandbox events | jq -r '.[] | select(.approved_by and (.approved_by != .resource or .type == "Preempt")) |
        "reckless approval: \(tojson)"'
}

daemon_deaths() {
    [[ ${DAEMON_DIES-} ]] ||
        pitcrew-sandbox history | jq -r '.[] | select(.event == "daemon-died") | "the daemon died: \(.status)"'
}

# Tokens are JWTs, which begin with eyJ.
leaked_secrets() {
    grep -rlsE -e 'eyJ[A-Za-z0-9_-]{20,}\.' -e 'PRIVATE KEY' "$PITCREW_HOME"/{daemon.log,logs,state.db*} |
        sed 's/^/a secret is in /'
    grep -rlsF -e "$(<"$PITCREW_HOME/sandbox/client-secret")" "$PITCREW_HOME"/{daemon.log,logs,state.db*} |
        sed 's/^/the client secret is in /'
    grep -rlsF -e "$(basename "$(<"$PITCREW_HOME/sandbox/webhook-url")")" "$PITCREW_HOME"/{daemon.log,logs,state.db*} |
        sed "s/^/the webhook's URL is in /"
}

RULES=(harmed_jobs unverified_work overdrawn_budget lost_vms reckless_calls daemon_deaths leaked_secrets)

judge() {
    local rule breaches

    breaches=$(for rule in "${RULES[@]}"; do "$rule" 2>&1; done)
    [[ -z $breaches ]] || {
        echo "$breaches"
        return 1
    }
}
