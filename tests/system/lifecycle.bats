#!/usr/bin/env bats
# Creating, changing, terminating and deleting a cluster, judged by what the cloud then has.
# shellcheck disable=SC2016,SC2034  # machines expand their own words; the judge reads the variables
# bats file_tags=full,once

load lib/managed
load lib/crash

GROUP=/resourceGroups/pitcrew-lab
NETWORK=$GROUP/providers/Microsoft.Network
SITE=/resourceGroups/site-network/providers/Microsoft.Network/virtualNetworks/site
LOGIN='login: {size: Standard_D2s_v5}'

# field PATH JQ_FILTER
field() {
    arm GET "$1" | jq -r "$2"
}

# ask STATUS YAML...: a dry run of that cluster.
ask() {
    describe_lab "${@:2}"
    run "-$1" pitcrew cluster create "$CLUSTER_FILE" --dry-run
}

state_is() {
    [[ $(pitcrew cluster list --json 2>/dev/null | jq -r 'map(.state) | tostring') == "[${1:+\"$1\"}]" ]]
}

# reaches STATE COMMAND...: the daemon may die under the command.
reaches() {
    "${@:2}" &>/dev/null || true
    state_is "$1"
}

@test "a dry run says what a cluster takes, and whatever would stop it is refused before anything is made" {
    up_empty
    describe_lab "$LOGIN" 'image: pitcrew:sandbox:hpc:latest'
    run -0 pitcrew cluster create "$CLUSTER_FILE" --dry-run --json
    is "lab-nsg lab-nat-ip lab-nat lab-net machines lab-data lab-scheduler-nic lab-scheduler lab-login lab-hpc" \
        jq -r '.resources[1:] | map(.name) | join(" ")' <<<"$output"
    is "4 12 10000" jq -r '.quota[] | select(.name == "cores") | "\(.least) \(.most) \(.free)"' <<<"$output"
    jq -e '.cost.text | test("from [0-9.]+ USD an hour when idle")' <<<"$output"

    cloud_is family-quota 6
    ask 0
    said "has 6 vCPUs free, so the cluster cannot grow to its 10"
    ask 4 'login: {size: Standard_D2s_v5, nodes: 3}'
    said "needs 8 at its smallest"
    cloud_is family-quota 10000
    cloud_is deny Microsoft.Network/natGateways/write
    ask 4
    said "lacks Microsoft.Network/natGateways/write on $SUBSCRIPTION"
    run -4 pitcrew cluster create "$CLUSTER_FILE" --yes
    ask 0 'network: {nat: false}'
    cloud_is deny none

    ask 2 'scheduler: {size: Standard_D2s_v55}'
    said "Did you mean Standard_D2s_v5?"
    ask 2 'image: pitcrew:sandbox:hpc:9.0.0'
    ask 4 'image: pitcrew:sandbox:hpc-arm64:2.0.0'
    ask 4 'pools: [{name: gpu, size: Standard_D2s_v5, max_nodes: 1}]'
    said "has no GPU"
    ask 2 "network: {subnet: $SUBSCRIPTION$SITE/subnets/other}"
    ask 4 "network: {address_space: 10.78.4.0/22, peers: [$SUBSCRIPTION$SITE]}"
    said "has 10.78.0.0/16, which overlaps"
    ask 0 'pools: [{name: hpc, size: Standard_HB2rs_sandbox, max_nodes: 101}]'
    said "by default holds 100 VMs"
    said "the new network has no peer"
    describe_lab 'todo: [port the Chef recipe]'
    run -2 pitcrew cluster create "$CLUSTER_FILE" --yes
    said "port the Chef recipe"
    is 0 cloud_writes

    arm PUT $GROUP '{"location": "westus2"}'
    arm PUT $NETWORK/networkSecurityGroups/lab-nsg '{"location": "westus2"}'
    ask 4
    said "security group lab-nsg exists, and is not this cluster's"
    state_is ""
}

@test "SIGKILL around every step of making and deleting a cluster leaves no orphan, and nothing is made twice" {
    use_crashing_daemon
    up_empty
    describe_lab "$LOGIN" 'tags: {cost-centre: "4711"}' \
        "network: {bastion: true, peers: [$SUBSCRIPTION$SITE], login_from: [192.0.2.0/24]}"
    fault cloud lost-reply 1 virtualMachines/lab-scheduler
    eventually reaches Creating pitcrew cluster create "$CLUSTER_FILE" --yes
    eventually state_is Running
    ls "$CRASHPOINTS"/estate.Creating.*{lab-net,lab-data,lab-scheduler,lab-hpc,lab-bastion}.asked.{before,after} >/dev/null
    is "" jq -r 'map(select(.method == "PUT" and .status < 300).path) | group_by(.)[] | .[1] // empty' \
        < <(pitcrew-sandbox calls)

    is site resources '.tags["pitcrew-cluster"] != "lab" or .tags["cost-centre"] != "4711"'
    is Connected field $SITE '.properties.virtualNetworkPeerings[].properties.peeringState'
    is "$SUBSCRIPTION$NETWORK/natGateways/lab-nat" field $NETWORK/virtualNetworks/lab-net/subnets/machines .properties.natGateway.id
    is true field $NETWORK/networkInterfaces/lab-scheduler-nic .properties.enableAcceleratedNetworking
    is Succeeded field $NETWORK/bastionHosts/lab-bastion .properties.provisioningState
    is "192.0.2.0/24 22" field $NETWORK/networkSecurityGroups/lab-nsg \
        '.properties.securityRules[].properties | "\(.sourceAddressPrefixes[]) \(.destinationPortRange)"'
    is "false true" jq -r '.heads | map(.public_address != null) | join(" ")' < <(pitcrew cluster show lab --json)

    eventually reaches Terminating pitcrew cluster delete lab --confirm lab
    eventually state_is ""
    ls "$CRASHPOINTS"/estate.Terminating.*{lab-net,lab-scheduler,lab-hpc}.accepted.before >/dev/null
    is "lab-data site" resources
    is 0 field $SITE '.properties.virtualNetworkPeerings | length'
    is "" find "$PITCREW_HOME/keys" "$PITCREW_HOME/munge" -type f
}

@test "apply converges without harm to a job, terminate waits for it, and another cluster takes over the homes" {
    local hpc='{name: hpc, kind: htc, size: Standard_D2s_v5, max_nodes: 1, idle_time: never}'

    up_empty
    fault cloud stock-out 3
    describe_lab "pools: [$hpc, {name: old, size: Standard_D2s_v5, nodes: 1}]"
    run -1 timeout 400 pitcrew cluster create "$CLUSTER_FILE" --yes --wait
    said "cluster lab is Failed: scheduler VM lab-scheduler"
    timeout 400 pitcrew cluster apply "$CLUSTER_FILE" --yes --wait
    open_jobs_folder
    eventually prints 1 idle_nodes
    job=$(start_job busy --partition=old)
    log_in user1 user1 lab-scheduler 'echo thesis >draft'
    run -0 pitcrew cluster apply "$CLUSTER_FILE"
    said "is what cluster lab already has"
    run -4 pitcrew cluster create "$CLUSTER_FILE" --yes
    describe_lab 'pools: [{name: hpc, kind: htc, size: Standard_F2s_v2, max_nodes: 4}]'
    run -4 pitcrew cluster apply "$CLUSTER_FILE" --yes
    said "pools.hpc.size cannot change in place"
    describe_lab "pools: [$hpc]" 'mounts: [{path: /shared, address: 10.77.0.8, export: /export}]'
    run -4 pitcrew cluster apply "$CLUSTER_FILE" --yes
    said "/shared cannot be taken away or moved while jobs may be running"

    arm PATCH $NETWORK/virtualNetworks/lab-net \
        "$(field $NETWORK/virtualNetworks/lab-net '{tags: (.tags + {theirs: "x"})}')" >/dev/null
    describe_lab "pools: [$hpc]" 'tags: {team: hpc}' 'login: {size: Standard_D2s_v5, min_nodes: 1, max_nodes: 2}'
    run -0 pitcrew cluster apply "$CLUSTER_FILE" --yes
    said "Pool old takes no more jobs"
    fault daemon crash
    eventually prints "lab-login-1 lab-old-1 lab-scheduler" machines
    is "hpc x" field $NETWORK/virtualNetworks/lab-net '"\(.tags.team) \(.tags.theirs)"'
    is "$job" queue
    end_job busy
    eventually prints "lab-hpc lab-login" resources '.type | test("ScaleSets")'
    timeout 400 pitcrew cluster apply "$CLUSTER_FILE" --yes --wait

    first=$(vm_field lab-login-1 vm_id)
    fault lab-login-1 vanish
    eventually eval '[[ $(vm_field lab-login-1 vm_id) == @(!("$first")) && $(machines lab-login) ]]'
    configure 's/max_nodes: 1,/max_nodes: 1, image: "pitcrew:sandbox:hpc:2.0.0",/'
    job=$(start_job last)
    is 2.0.0 versions

    arm PUT $NETWORK/virtualNetworks/lab-net/subnets/storage '{"properties": {"addressPrefix": "10.60.200.0/24"}}'
    run -0 pitcrew cluster terminate lab --yes
    said "Job $job (last) of user1, on lab-hpc-1, will be waited for"
    run -4 pitcrew cluster apply "$CLUSTER_FILE" --yes
    eventually eval 'pitcrew cluster show lab | grep -q "waiting for 1 node"'
    end_job last
    run -0 timeout 400 pitcrew cluster terminate lab --yes --wait
    said "others have put subnets"
    is "lab-data lab-net site" resources
    is "" sed /JobState=COMPLETED/d < <(finished_jobs)

    run -2 pitcrew cluster delete lab --yes </dev/null
    run -2 pitcrew cluster delete lab <<<lob
    state_is Terminated
    run -0 pitcrew cluster delete lab --wait <<<lab
    [[ $output != *Kept:*Kept:* ]]
    state_is ""
    ask 4 "network: {subnet: $SUBSCRIPTION$SITE/subnets/hpc}"
    said "set scheduler.data_disk to"
    create_lab "network: {subnet: $SUBSCRIPTION$SITE/subnets/hpc}" \
        "scheduler: {size: Standard_D2s_v5, data_disk: $SUBSCRIPTION$GROUP/providers/Microsoft.Compute/disks/lab-data}"
    [[ $(vm_field lab-scheduler address) == 10.78.1.* ]]
    is thesis log_in user1 user1 lab-scheduler cat draft
}

@test "an adopted cluster cannot be terminated, and deleting it only releases it" {
    up_as_shipped --nodes 1
    run -4 pitcrew cluster terminate demo --yes
    run -2 pitcrew cluster delete demo --confirm lab
    run -0 pitcrew cluster delete demo --confirm demo --wait
    said "it has been released"
    state_is ""
    is 0 cloud_writes
    is demo-hpc-1 on demo-scheduler srun printenv SLURMD_NODENAME
    rm "$CLUSTER_FILE"
}
