#!/usr/bin/env bats
# The table of actions, held against the commands themselves.
# shellcheck disable=SC2016  # quoted code runs later

load lib/managed

# try ACTION: the dry run of a command that asks for it.
try() {
    local command

    case $1 in
    keys) command=(keys set lab "$KEYS/user1.pub") ;;
    users) command=(user add lab user2 "$KEYS/user1.pub") ;;
    projects) command=(project upload "$BATS_TEST_DIRNAME/../../examples/sandbox/tools") ;;
    upgrade) command=(upgrade start lab --image 2.0.0) ;;
    steer-upgrade) command=(upgrade pause lab) ;;
    upgrade-login | upgrade-scheduler) command=(upgrade "${1#*-}" lab --image 2.0.0) ;;
    slurm) command=(slurm set lab --line MaxArraySize=2001) ;;
    apply) command=(cluster apply "$CLUSTER_FILE") ;;
    scale) command=(cluster scale lab --nodes 2) ;;
    commit) command=(cluster commit lab --term 30d --price 900 --renewal hourly) ;;
    change-plan) command=(cluster commit lab --renewal renew) ;;
    nodes) command=(node reboot lab lab-hpc-1) ;;
    trust) command=(node trust lab scheduler) ;;
    restart) command=(cluster restart lab) ;;
    restart-login | restart-workers) command=(cluster restart lab "--${1#*-}") ;;
    reconfigure | release | terminate | delete) command=(cluster "$1" lab) ;;
    hooks) command=(hooks install lab) ;;
    align) command=(align lab) ;;
    clone)
        pitcrew cluster clone lab other
        return
        ;;
    *) echo "this test has no command for the action $1" >&2 && return 99 ;;
    esac
    timeout 200 pitcrew "${command[@]}" --dry-run
}

# holds_in STATE: every action works, or is refused with the table's reason. Being available does
# not give it something to act on, such as an upgrade to pause.
holds_in() {
    local action available reason view tried=0

    eventually prints "$1" lab_state
    while IFS=$'\t' read -r -u 4 action available reason; do
        run try "$action"
        echo "$1, $action: $status: $output"
        if [[ $available == false ]]; then
            ((status == 4))
            said "$reason"
        elif [[ $action != steer-upgrade && $action != trust ]]; then
            ((status == 0))
        fi
        tried=$((tried + 1))
    done 4< <(pitcrew cluster actions lab --json | jq -r '.actions[] | [.name, .available, .reason] | @tsv')
    ((tried > 20))
    for view in status drift doctor events jobs images cost "cluster show" "cluster setup" "slurm show"; do
        # shellcheck disable=SC2086 # some are two words
        run timeout 200 pitcrew $view lab
        echo "$1, $view: $status: $output"
        ((status <= 4))
        [[ $output ]]
    done
    is "$1" lab_state
}

cloud_writes() {
    pitcrew-sandbox calls | jq 'map(select(.method != "GET" and (.path | startswith("/subscriptions")))) | length'
}

# bats test_tags=full,once
@test "in every state, each action works or is refused with its reason" {
    up_empty
    describe_lab 'login: {size: Standard_D2s_v5}' \
        'pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, nodes: 1}]' \
        'scheduler: {size: Standard_D2s_v5, cloud_init: "#!/bin/sh\nuntil [ -e /run/go ]; do sleep 0.5; done"}'
    fault cloud stock-out 100
    pitcrew cluster create "$CLUSTER_FILE" --yes
    holds_in Failed

    fault cloud clear
    pitcrew cluster apply "$CLUSTER_FILE" --yes
    holds_in Creating

    eventually slurm touch /run/go
    eventually prints Running lab_state
    open_jobs_folder
    start_job busy
    before=$(cloud_writes)
    holds_in Running
    is "$before" cloud_writes

    pitcrew cluster terminate lab --yes
    holds_in Terminating
    end_job busy
    holds_in Terminated
}
