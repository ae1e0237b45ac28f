#!/usr/bin/env bats
# From a CycleCloud template to a running cluster, and from that to its clone.
# bats file_tags=full,once

load lib/managed

template() {
    cat <<'END'
[cluster Lab]
    [[node defaults]]
    ImageName = $Image
    CloudInit = '''#!/bin/sh
echo "from the template, in $PWD" >/etc/motto
'''
        [[[configuration]]]
        site.licences = ${Cores + 1}
        slurm.additional.config = MaxJobCount=4321
    [[node scheduler]]
    MachineType = Standard_D2s_v5
        [[[cluster-init cyclecloud/slurm:scheduler]]]
    [[nodearray hpc]]
    MachineType = Standard_D2s_v5
    InitialCount = 1
    MaxCoreCount = $Cores
    Zone = 1
        [[[configuration]]]
        slurm.autoscale = true
        slurm.hpc = false
        slurm.partition = short
[parameter Image]
DefaultValue = cycle.image.ubuntu22
[parameter Cores]
DefaultValue = 6
END
}

@test "an imported template is created once its marks are settled, and its clone has its present shape" {
    up_empty
    before=$(resources)
    template | pitcrew import cyclecloud - --out "$CLUSTER_FILE"
    run -2 pitcrew cluster create "$CLUSTER_FILE" --yes
    said "more to settle"
    is "$before" resources

    sed -i -e 's/^image: .*/image: pitcrew:sandbox:hpc:1.0.0/' -e 's/key_files: TODO/key_files: admin.pub/' \
        -e '/: TODO$/d' -e '/todo:$/d' -e '/- "line /d' "$CLUSTER_FILE"
    echo 'checks: {commands: [{name: witness, run: touch /var/tmp/checked}]}' >>"$CLUSTER_FILE"
    timeout 400 pitcrew cluster create "$CLUSTER_FILE" --yes --wait
    open_jobs_folder
    eventually prints 1 idle_nodes
    is "lab-hpc-[1-3]" slurm sinfo --noheader --partition=short --format=%N
    slurm scontrol show config | grep -q '^MaxJobCount *= 4321'
    is "from the template, in /" on lab-hpc-1 cat /etc/motto
    is 7 on lab-hpc-1 /opt/cycle/jetpack/bin/jetpack config site.licences

    pitcrew cluster scale lab --pool hpc --nodes 2 --yes
    before=$(resources)
    pitcrew cluster clone lab other >"$KEYS/other.yaml" 2>"$KEYS/said"
    grep -q '^Left out: live state' "$KEYS/said"
    run -0 pitcrew validate "$KEYS/other.yaml" --json
    is "other 2 0" jq -r '"\(.name) \(.pools[0].max_nodes) \(.warnings | length)"' <<<"$output"
    pitcrew cluster create "$KEYS/other.yaml" --dry-run
    is "$before" resources
}
