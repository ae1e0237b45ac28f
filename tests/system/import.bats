#!/usr/bin/env bats
# The commands that write cluster files, with no cluster.
# bats file_tags=once

load lib/cluster

SITE=$BATS_TEST_DIRNAME/../unit/import/site.txt

@test "import prints a file that validate accepts, and lists its marks on standard error" {
    cd "$BATS_TEST_TMPDIR"
    printf '\xef\xbb\xbf{"Cores": 120,\r\n"BootSize": 64}\r\n' >given.json
    pitcrew import cyclecloud "$SITE" --params given.json --set cores=240 --name chem >chem.yaml 2>marks
    grep -q '^TODO: pools.train.image: cycle.image.ubuntu22 ' marks
    grep -q '^Set aside: .*Credentials' marks
    grep -qx 'os_disk_gb: 64' chem.yaml
    pitcrew validate chem.yaml --json >summary 2>warnings
    is "chem mpi=4 Cheap_1=10 train=2" \
        jq -r '[.name, (.pools[] | "\(.name)=\(.max_nodes)")] | join(" ")' summary
    grep -q 'admin.keys is still TODO' warnings

    sed 's/$/\r/' "$SITE" | iconv -t UTF-16 |
        pitcrew import cyclecloud - --params given.json --set cores=240 --name chem --out again.yaml
    diff <(grep -v '^#' chem.yaml) <(grep -v '^#' again.yaml)
    run -2 pitcrew import cyclecloud "$SITE" --out again.yaml
    said "File exists"
}

@test "import refuses a faulty template by its line, and another scheduler's by name" {
    run -2 pitcrew import cyclecloud - <<<$'[cluster a]\n\n[[node b]'
    said "standard input:3: "

    lsf=$'[cluster a]\n[[nodearray b]]\nMaxCount = 7\n[[[cluster-init cyclecloud/lsf:execute]]]'
    run -2 pitcrew import cyclecloud - <<<"$lsf"
    said "is for LSF, not Slurm"
    run -0 pitcrew import cyclecloud - --nodes --json <<<"$lsf"
    is 7 jq '.nodes[0].max_count' <<<"$output"
}

@test "init writes a file that is valid once its marks are settled, and never overwrites one" {
    cd "$BATS_TEST_TMPDIR"
    mkdir .ssh && ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519
    HOME=$PWD pitcrew init first.yaml --name first
    run -0 pitcrew validate first.yaml
    said "azure.location is still TODO"
    sed -i -e 's/location: TODO/location: westus2/' -e 's|metadata_url: TODO|metadata_url: http://127.0.0.1|' \
        -e 's/subscription: TODO/subscription: 0a1b2c3d-0000-1111-2222-333344445555/' first.yaml
    run -0 pitcrew validate first.yaml --json
    is "first 0" jq -r '"\(.name) \(.warnings | length)"' <<<"$output"
    run -2 pitcrew init first.yaml
    grep -q westus2 first.yaml
}
