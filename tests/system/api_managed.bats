#!/usr/bin/env bats
# The replies that only real Slurm and a managed cluster can give, against docs/openapi.yaml.
# bats file_tags=full,once

load lib/managed
load lib/api

@test "a managed cluster's whole life through the API fits the description" {
    up_empty
    find_api
    describe_lab 'login: {size: Standard_D2s_v5}' \
        'pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, min_nodes: 2, max_nodes: 3, idle_time: never}]'
    body=$(file_body "$CLUSTER_FILE")
    openapi call POST /managed-clusters "$(jq '.dry_run = true' <<<"$body")"
    openapi call POST /managed-clusters "$body"
    openapi walk lab
    eventually prints Running lab_state
    open_jobs_folder
    eventually prints 2 idle_nodes
    start_job busy --nodelist=lab-hpc-1

    openapi call POST /projects "{\"folder\": \"$(realpath "$BATS_TEST_DIRNAME/../../examples/sandbox/tools")\"}"
    post /apply "$(jq '.dry_run = true | .text |= sub("max_nodes: 3"; "max_nodes: 4")' <<<"$body")"
    post /apply "$body"
    openapi walk lab
    post /commit '{"term": "30d", "price": "100", "renewal": "hourly"}'
    openapi walk lab
    post /commit/forfeit '{"forfeit": true}'
    post /nodes/drain '{"nodes": "lab-hpc-1", "reason": "a look at its fans"}'
    post /nodes/resume '{"nodes": "lab-hpc-1"}'
    end_job busy
    eventually prints 2 idle_nodes

    post /upgrade/start "{\"plan\": $(post /upgrade/plan '{"image": "2.0.0"}')}"
    eventually prints awaiting-approval progress .state
    openapi walk lab '^(?!.*/(align|service|hooks)$)'
    post /upgrade/approve
    eventually prints "done" progress .state
    is "true true" jq -r '[.nodes[].steps | map(.step) | contains(["applying", "opening"])] | join(" ")' <(get /upgrade/timeline)
    post /restart/login
    openapi walk lab
    eventually prints "done" eval 'get /service | jq -r .state'

    post /terminate
    eventually prints Terminated lab_state
    openapi walk lab
}
