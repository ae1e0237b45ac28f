#!/usr/bin/env bats
# The replies that take a real fault, against docs/openapi.yaml.
# bats file_tags=full,once
# shellcheck disable=SC2034  # the judge reads DOOMED

load lib/cluster
load lib/api

@test "a lost GPU shows in the API, from the failed job to the node's page" {
    up --nodes 2 --gpus 2 --repair auto
    find_api
    post /hooks/install
    post /nodes/check '{"nodes": "demo-hpc-[1-2]"}'
    is '0 1' jq -r '[.gpus[].index] | join(" ")' <(get '/nodes/gpus?node=demo-hpc-1')
    is agent jq -r .source <(get '/nodes/logs?node=demo-hpc-1')
    job=$(gpu_job victim 8 --nodelist=demo-hpc-1)
    DOOMED=victim
    eventually has_run "$job" demo-hpc-1

    fault demo-hpc-1 xid 79
    fault demo-hpc-1 gpu-lost
    eventually is_drained demo-hpc-1
    openapi walk demo
    eventually prints COMPLETED job_field "$job" State
    eventually prints "" closures
    openapi walk demo 'hooks|jobs|queue|nodes|repairs|report'
    run -0 get '/nodes/history?nodes=demo-hpc-1'
    said victim
    get '/report?format=csv'
    post /notify/test
    post /hooks/remove
}
