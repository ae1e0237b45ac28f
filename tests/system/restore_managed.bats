#!/usr/bin/env bats
# A managed cluster has grown, and lost a pool, since its backup.

load lib/managed

vm_ids() {
    pitcrew status lab --json | jq -r '[.nodes[].vm_id // empty] | sort | join(" ")'
}

pools() {
    pitcrew status lab --json | jq -r '[.pools[].name] | join(" ")'
}

# bats test_tags=full,once
@test "VMs that were made after a backup keep their jobs, and are taken on" {
    local backup=$BATS_TEST_TMPDIR/backup vms writes
    local shape='kind: htc, size: Standard_D2s_v5, max_nodes: 1, idle_time: never'
    create_lab "pools: [{name: hpc, $shape}, {name: old, $shape}]"
    # As if the scheduler had been given a new disk since.
    sqlite3 -cmd '.timeout 5000' "$PITCREW_HOME/state.db" "UPDATE host_keys
        SET key = '$(cut -d ' ' -f 1,2 "$KEYS/user1.pub")'"
    pitcrew backup "$backup"
    configure 's/max_nodes: 1/max_nodes: 2/; s/, {name: old.*}/ /'
    start_job precious --nodes=2
    vms=$(vm_ids)
    writes=$(cloud_writes)

    pitcrew restore "$backup" --yes
    run -4 pitcrew cluster recover lab --yes
    said "It cannot be compared with the world"
    pitcrew node trust lab scheduler --yes
    run -4 pitcrew cluster recover lab --yes
    said "no longer exists; apply"
    said "lab-hpc-2: up in Slurm but not in the restored definition"
    is "$writes" cloud_writes

    pitcrew cluster apply "$CLUSTER_FILE" --yes
    run -0 pitcrew cluster recover lab --yes
    said "lab-hpc-[1-2]: on a VM that the journal did not have"
    eventually prints hpc pools
    timeout 400 pitcrew cluster apply "$CLUSTER_FILE" --yes --wait
    run -0 pitcrew events lab
    [[ $output != *setup-failed* ]]
    is "$vms" vm_ids
    is '[]' jq -c .problems <(pitcrew status lab --json)
    is 2 grep -c lab-hpc- <(slurm cat /etc/hosts)
    end_job precious
    eventually prints "" queue
}
