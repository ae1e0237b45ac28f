#!/usr/bin/env bats
# The API over TCP: a daemon alone, or with a cluster whose nodes are only records.
# bats file_tags=once
# shellcheck disable=SC2030,SC2031  # each test has its own variables

load lib/cluster
load lib/api
load lib/records

export RECORDS_TIMING='slurm_poll: 200ms, guest_poll: 200ms, closure_settle: 0'
ROOT=$BATS_TEST_DIRNAME/../..

teardown() {
    records down
    stop_serving
    [[ ${BATS_TEST_COMPLETED-} ]] || tail -n 40 "$PITCREW_HOME/daemon.log"
    ! grep -sA 40 -E 'Sanitizer|runtime error' "$PITCREW_HOME"/*.log
}

up_with_records() {
    records up 4
    find_api
}

serve() {
    mkdir -p "$PITCREW_HOME"
    pitcrew serve --listen 127.0.0.1:0 "$@" 2>>"$PITCREW_HOME/daemon.log" 3>&- &
    daemon=$!
    eventually pitcrew cluster list
    find_api
}

stop_serving() {
    [[ ${daemon-} ]] || return 0
    kill "$daemon"
    wait "$daemon"
    daemon=
}

# sign_in code|token SECRET: prints the session's secret, or the kind of error.
sign_in() {
    as none /session --json "{\"$1\": \"$2\"}" | jq -r '.secret // .error.kind'
}

link_code() {
    pitcrew console --json "$@" | jq -r '.url | sub(".*#code="; "")'
}

# listen SECRET FILE CURL_OPTION...: to the event stream, in the background.
listen() {
    curl --silent --no-buffer --header "Authorization: Bearer $1" "${@:3}" "$API/api/v1/stream" >"$2" 3>&- &
    eventually grep -q '^event: ping' "$2"
}

# hold COUNT PATH: asks so many times, and reads no reply. They are let go when the shell ends.
hold() {
    local i fd

    for ((i = 0; i < $1; i++)); do
        exec {fd}<>"/dev/tcp/127.0.0.1/${API##*:}"
        printf 'GET /api/v1%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n' "$2" "$TOKEN" >&$fd
    done
}

metric() {
    as "$TOKEN" /metrics | awk -v series="pitcrew_$1" '$1 == series { print $2 }'
}

@test "every route is described, and refuses no token and too low a role" {
    up_with_records
    openapi routes
    operator=$(token operator)
    openapi roles big "$(token viewer)" "$operator"
    is 0 jq '[.[] | select(.kind == "asked")] | length' <(pitcrew events big --json)
    is 401 status_of none /no-such-route
    is 404 status_of "$TOKEN" /no-such-route
    is 401 curl --silent --output /dev/null --write-out '%{http_code}' "$API/metrics"

    # Only after a restore has a recovery anything to do.
    pitcrew backup "$BATS_TEST_TMPDIR/backup"
    records stop
    pitcrew restore "$BATS_TEST_TMPDIR/backup" --yes --keep-tokens
    records serve
    find_api
    is 403 status_of "$operator" /clusters/big/recover --json '{}'
    for body in '{"dry_run": true}' '{}'; do
        run -0 post /recover "$body"
        is null jq .needless <<<"$output"
    done
    is true jq .needless <(post /recover)
}

@test "an adopted cluster's replies fit the description, idle and during an upgrade" {
    up_with_records
    openapi call POST /clusters "$(file_body "$PITCREW_HOME/records/big.yaml")"
    post /nodes/check '{"nodes": "big-hpc-[1-4]"}'
    is 97 jq '.gpus[0].utilization' <(get '/nodes/gpus?node=big-hpc-1')
    is train-1 jq -r '.jobs[0].name' <(get '/nodes/detail?node=big-hpc-1')
    is 'big-hpc-[1-4] 288' jq -r '.[] | "\(.nodes) \(.busy_cores)"' <(get /partitions)
    openapi walk big

    plan=$(post /upgrade/plan '{"image": "2.0.0", "compare": true}')
    # Two of the four are canaries, and a window takes the other two at once.
    is '1 2' jq -r '.forecasts | "\(.balanced.expected.peak_unavailable) \(.window.expected.peak_unavailable)"' <<<"$plan"
    post /upgrade/start "{\"plan\": $plan}"
    ids=$(post /nodes/reboot '{"nodes": "big-hpc-3"}' | jq -r '.ids | join(",")')
    get "/repairs/requested?ids=$ids"
    post /nodes/cancel '{"nodes": "big-hpc-3"}'
    timeline() {
        as "$TOKEN" /clusters/big/upgrade/timeline | jq -r '[.nodes[].jobs[].name], [.nodes[].steps[].step][:1] | join(" ")' | xargs
    }
    eventually prints 'train-1 train-2 train-3 closing' timeline
    records set big-hpc-2 idle+drain 'bad fan'
    ended() {
        as "$TOKEN" /clusters/big/upgrade/timeline | jq -er '.nodes[].jobs[] | select(.name == "train-2").ended'
    }
    eventually ended
    when=$(ended)
    records stop
    records serve
    find_api
    is "$when" ended
    openapi walk big 'status|upgrade|nodes|repairs|report|drift|doctor|images|cost'
    is 409 status_of "$TOKEN" /clusters/big/upgrade/cancel --json '{"id": 999999}'
    is 400 status_of "$TOKEN" '/clusters/big/upgrade/cancel?dry_run=true' --json '{}'
    for key in dry-run dryRun --dry-run; do
        is 400 status_of "$TOKEN" /clusters/big/upgrade/cancel --json "{\"$key\": true}"
    done
    post /upgrade/pause "{\"id\": $(progress .id)}"
    post /upgrade/resume
    post /upgrade/cancel
    run -0 pitcrew events big
    said "admin (token) asked for upgrade/start"
}

@test "a token is kept only as a hash, outlasts a restart, and ends when revoked or expired" {
    serve
    secret=$(as "$TOKEN" /tokens --json '{"name": "ci", "role": "operator"}' --header 'Idempotency-Key: 1' | jq -r .secret)
    session=$(sign_in token "$secret")
    run -1 pitcrew token create ci
    said "already a token named ci"
    run -2 pitcrew token create 'a b'
    run -2 pitcrew token create other --role root
    run -2 pitcrew token create other --expires 0

    stop_serving
    run -1 grep -ra -e "${secret#*_}" -e "${session#*_}" -e "${TOKEN#*_}" "$PITCREW_HOME"
    serve
    is 'ci operator' jq -r '"\(.name) \(.role)"' <(as "$session" /session)
    is 200 status_of "$secret" /clusters

    listen "$session" "$BATS_TEST_TMPDIR/stream"
    openapi call POST /tokens/ci/revoke
    wait $! || true
    is 401 status_of "$secret" /clusters
    is 401 status_of "$session" /clusters
    run -2 pitcrew token revoke ci

    brief=$(openapi call POST /tokens '{"name": "brief", "role": "viewer", "expires": "1s"}' | jq -r .secret)
    eventually prints 401 status_of "$brief" /clusters
    is admin jq -r '.[] | select(.kind == "token") | .name' <(pitcrew token list --json)
}

@test "a link signs in once, with its role, and is no token" {
    serve
    code=$(link_code --role viewer)
    is 401 status_of "$code" /clusters
    is denied sign_in token "$code"
    is denied sign_in code "$TOKEN"
    session=$(openapi call POST /session "{\"code\": \"$code\"}" | jq -r .secret)
    is denied sign_in code "$code"
    is denied sign_in token "$session"
    is 200 status_of "$session" /clusters
    is 403 status_of "$session" /console --json '{}'
    TOKEN=$session openapi call POST /session/end
    is 401 status_of "$session" /clusters
}

@test "other sites and other names are refused, and pages have a strict policy" {
    serve --url https://pitcrew.test
    [[ $API == https://pitcrew.test ]]
    API=http://$(ss -Hltnp | awk -v who="pid=$daemon," 'index($0, who) { print $4 }')

    for header in 'Host: localhost:1' 'Host: pitcrew.test' "Origin: $API" 'Origin: https://pitcrew.test'; do
        is 200 status_of "$TOKEN" /clusters --header "$header"
    done
    for header in 'Host: other.test' 'Host: localhost.other.test' 'Host:' 'Origin: http://other.test' \
        'Origin: http://127.0.0.1:1' 'Origin: null' 'Sec-Fetch-Site: same-site'; do
        is 403 status_of "$TOKEN" /clusters --header "$header"
    done
    is 415 status_of "$TOKEN" /tokens --data '{"name": "form", "role": "admin"}'
    run -22 curl --silent --fail --header 'Host: other.test' "$API/"

    for page in / /clusters/prod/nodes; do
        run -0 curl --silent --fail --include "$API$page"
        said "Content-Security-Policy: default-src 'none'; script-src 'self';"
        said "frame-ancestors 'none'"
        said "<!doctype html>"
    done
    is text/javascript cut -d ';' -f 1 <(curl --silent --output /dev/null --write-out '%{content_type}' "$API/console.js")
}

@test "any address but loopback needs TLS, and TLS never falls back to plain text" {
    cd "$BATS_TEST_TMPDIR"
    run -4 pitcrew serve --listen 0.0.0.0:0
    said "--tls-cert"
    run -2 pitcrew serve --listen 8080
    run -2 pitcrew serve --listen fd:0
    run -2 pitcrew serve --listen 127.0.0.1:0 --url http://pitcrew.test
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
        -subj /CN=pitcrew.test -addext subjectAltName=DNS:pitcrew.test,IP:127.0.0.1 2>/dev/null
    run -2 pitcrew serve --listen 127.0.0.1:0 --tls-cert cert.pem
    run -2 pitcrew serve --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key cert.pem
    said "cannot use the certificate"

    serve --tls-cert cert.pem --tls-key key.pem
    export CURL_CA_BUNDLE=$PWD/cert.pem
    is 200 status_of "$TOKEN" /clusters
    is 200 status_of "$TOKEN" /clusters --header 'Host: pitcrew.test'
    is 403 status_of "$TOKEN" /clusters --header 'Host: other.test'
    run ! curl --silent "${API/https/http}/"
    listen "$TOKEN" stream
    is 1 metric event_streams
    kill $!
    eventually prints 0 metric event_streams
}

@test "past each limit a request is refused at once, and the socket still answers" {
    serve
    is 400 status_of "$TOKEN" /clusters --header "Padding: $(printf '%17000s' . | tr ' ' x)"
    is 413 status_of "$TOKEN" /clusters --json '{}' --header 'Content-Length: 4194305'
    is 413 status_of none /session --json "{\"code\": \"$(printf '%5000s' .)\"}"
    is 400 status_of "$TOKEN" /clusters --json '[1'
    is 400 status_of "$TOKEN" '/clusters?oops'

    hold_connections() {
        for _ in {1..256}; do exec {fd}<>"/dev/tcp/127.0.0.1/${API##*:}"; done
        as "$TOKEN" /clusters | jq -r .error.cause
        pitcrew cluster list --json
    }
    is $'the daemon already has 256 connections\n[]' hold_connections
    eventually prints 200 status_of "$TOKEN" /clusters

    locally() {
        curl --silent --unix-socket "$PITCREW_HOME/pitcrew.sock" --output /dev/null \
            --write-out '%{http_code}' "$@" http://localhost/api/v1/clusters
    }
    is 200 locally --header "Padding: $(printf '%60000s' . | tr ' ' x)"
    is 400 locally --header "Padding: $(printf '%66000s' . | tr ' ' x)"
    is 413 locally --json '{}' --header 'Content-Length: 33554433'

    hold_streams() {
        hold 128 /stream
        eventually prints 128 metric event_streams
        as "$TOKEN" /stream | jq -r .error.cause
    }
    is 'the daemon already has 128 event streams' hold_streams
    eventually prints 0 metric event_streams
}

@test "requests that wait are limited, and keep nobody from the status or the socket" {
    records up 4 off
    find_api
    last=$(get /events | jq '.[-1].id // 0')
    crowd() {
        hold 128 "/clusters/big/events?after=$last&wait_ms=30000"
        eventually prints 503 status_of "$TOKEN" /clusters
        as "$TOKEN" /clusters | jq -r .error.cause
        as "$TOKEN" /clusters/big/status | jq -r .name
        pitcrew cluster list --json | jq -r '.[].name'
    }
    is $'the daemon already has 128 requests\nbig\nbig' crowd
    pitcrew node drain big big-hpc-4 --yes
    eventually prints 200 status_of "$TOKEN" /clusters
}

@test "while somebody watches, a drain in Slurm is seen without waiting for a poll" {
    RECORDS_TIMING='slurm_poll: 10m, idle_poll: 10m' records up 4 off
    find_api
    pitcrew status big >/dev/null
    listen "$TOKEN" "$BATS_TEST_TMPDIR/stream"
    drained() {
        records set big-hpc-4 idle+drain 'bad fan'
        prints 'bad fan' eval "as $TOKEN /clusters/big/status | jq -r '.nodes[3].note'"
    }
    eventually drained

    # However much the log says, it brings five looks and then one for each slurm_poll.
    before=$(wc -l <"$PITCREW_HOME/records/asked")
    for _ in {1..12}; do
        records set big-hpc-3 idle+drain 'bad fan'
        sleep 0.25
    done
    (($(wc -l <"$PITCREW_HOME/records/asked") - before < 5))
}

@test "the stream tells of changes, and clients that have stalled delay no pit stop" {
    cd "$BATS_TEST_TMPDIR"
    records up 4 off
    records stop
    sqlite3 "$PITCREW_HOME/state.db" "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 1000)
        INSERT INTO events SELECT NULL, 'big', $EPOCHSECONDS * 1000, 'filler', NULL, 'a' || char(10, 10) || 'event: forged' || printf('%10000c', '.') FROM n"
    records serve
    find_api
    exec {stalled}<>"/dev/tcp/127.0.0.1/${API##*:}"
    printf 'GET /api/v1/stream HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nLast-Event-ID: 0\r\n\r\n' "$TOKEN" >&$stalled

    listen "$TOKEN" all --header 'Last-Event-ID: 0'
    eventually grep -q '^id: 1001$' all
    is "$(seq 1001)" sed -n '/^id: /{s///p; /^1001$/q}' all
    run -1 grep '^event: forged' all
    is 2 metric event_streams

    pitcrew status big >/dev/null
    listen "$TOKEN" new
    tag=$(as "$TOKEN" /clusters/big/status --output /dev/null --write-out '%header{etag}')
    records set big-hpc-4 idle+drain 'bad fan'
    eventually prints 'bad fan' eval "as $TOKEN /clusters/big/status --compressed | jq -r '.nodes[3].note'"
    eventually eval "((\$(grep -c '^event: changed' new) > 1))"
    is 200 status_of "$TOKEN" /clusters/big/status --header "If-None-Match: $tag"
    tag=$(as "$TOKEN" /clusters/big/status --output /dev/null --write-out '%header{etag}')
    is 304 status_of "$TOKEN" /clusters/big/status --header "If-None-Match: $tag"

    # One reads no reply of 10 MB, and another never ends its request.
    hold 1 '/clusters/big/events?after=0&limit=1000'
    exec {unfinished}<>"/dev/tcp/127.0.0.1/${API##*:}"
    printf 'POST /api/v1/session HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{' >&$unfinished
    records set big-hpc-4 idle
    post /nodes/reboot '{"nodes": "big-hpc-4"}'
    eventually grep -q '"kind":"opened","node":"big-hpc-4"' new
    is 3 metric event_streams
    run -1 grep filler new
}

@test "the metrics count what Slurm shows, and the example alerts fire" {
    up_with_records
    records set big-hpc-1 down 'bad fan'
    pitcrew status big >/dev/null
    as "$TOKEN" /metrics >"$BATS_TEST_TMPDIR/metrics"
    promtool check metrics <"$BATS_TEST_TMPDIR/metrics"
    is 1 metric 'nodes{cluster="big",pool="hpc",state="down"}'
    is 2 metric 'nodes{cluster="big",pool="hpc",state="busy"}'
    is 192 metric 'busy_cores{cluster="big",pool="hpc"}'

    while read -r name; do
        grep -q "^${name}[ {]" "$BATS_TEST_TMPDIR/metrics"
    done < <(grep -o 'pitcrew_[a-z_]*' "$ROOT/examples/prometheus/alerts.yaml")
    promtool check config --syntax-only "$ROOT/examples/prometheus/prometheus.yaml"
    promtool test rules "$BATS_TEST_DIRNAME/lib/alerts-test.yaml"
}
