#!/usr/bin/env bats
# What of the API needs a network or a real node, which the sandbox has to itself.
# bats file_tags=full
# shellcheck disable=SC2016  # a script is for another shell

load lib/cluster
load lib/api

inside() {
    pitcrew-sandbox exec -- "$@"
}

@test "while somebody watches, slurmctld's log tells of a drain and a resume" {
    up --nodes 1
    configure 's/slurm_poll: .*/slurm_poll: 10m/; s/idle_poll: .*/idle_poll: 10m/; s/  mode: .*/  mode: "off"/'
    find_api
    pitcrew status demo >/dev/null
    curl --silent --header "Authorization: Bearer $TOKEN" "$API/api/v1/stream" >/dev/null 3>&- &
    shown() {
        as "$TOKEN" /clusters/demo/status | jq -r '.nodes[0].slurm_state'
    }
    eventually slurm pgrep -f '^tail -n 0 -F'
    slurm scontrol update nodename=demo-hpc-1 state=drain reason='bad fan'
    eventually prints idle+drain shown
    slurm scontrol update nodename=demo-hpc-1 state=resume
    eventually eval '[[ $(shown) != *drain* ]]'

    # Nothing stays on the scheduler when the last reader has gone.
    kill $!
    eventually eval '! slurm pgrep -f "^tail -n 0 -F"'
}

# bats test_tags=once
@test "another address is served over TLS alone, and a fifth live look at nodes is refused" {
    up --nodes 1
    find_api
    cd "$BATS_TEST_TMPDIR"

    printf '#!/bin/sh\nuntil [ -e /shared/go ]; do sleep 0.2; done\n' |
        on demo-hpc-1 install /dev/stdin /usr/local/bin/nvidia-smi
    gpus='/clusters/demo/nodes/gpus?node=demo-hpc-1'
    for _ in {1..5}; do
        as "$TOKEN" "$gpus" --output /dev/null --write-out '%{http_code}\n' >>statuses 3>&- &
        lookers+=($!)
    done
    eventually grep -q 503 statuses
    touch "$SHARED/go"
    wait "${lookers[@]}"
    is '200 200 200 200 503' eval 'sort statuses | xargs'

    # A second daemon, on the address by which the sandbox's machines know their host.
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
        -subj /CN=pitcrew.test -addext subjectAltName=IP:10.77.0.1 2>/dev/null
    second=(env "PITCREW_HOME=$PWD/second" "$PITCREW_BIN/pitcrew")
    run -4 inside "${second[@]}" serve --listen 10.77.0.1:7465
    inside sh -c 'echo $$ >"$0"; exec "$@"' "$PWD/pid" "${second[@]}" serve --listen 10.77.0.1:7465 \
        --tls-cert "$PWD/cert.pem" --tls-key "$PWD/key.pem" >second.log 2>&1 3>&- &
    eventually "${second[@]}" cluster list
    [[ $("${second[@]}" console) == *https://10.77.0.1:7465/#code=* ]]
    secret=$("${second[@]}" token create remote --role viewer --json | jq -r .secret)

    ask() {
        inside curl --silent --noproxy '*' --cacert "$PWD/cert.pem" --output /dev/null --write-out '%{http_code}' "$@"
    }
    url=https://10.77.0.1:7465/api/v1/clusters
    is 200 ask --header "Authorization: Bearer $secret" $url
    is 401 ask $url
    is 403 ask --header "Authorization: Bearer $secret" --header 'Host: other.test' $url
    run ! ask --header "Authorization: Bearer $secret" "${url/https/http}"
    inside kill "$(<pid)"
    wait $!
}
