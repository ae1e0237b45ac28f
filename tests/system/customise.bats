#!/usr/bin/env bats
# What a site adds to stock images: cloud-init, mounts, CycleCloud projects, and Slurm itself.
# shellcheck disable=SC2016,SC2034  # machines expand their own words; the judge reads the variables

load lib/managed

# add_file PROJECT/SPEC PATH TEXT, in a project beside the cluster file.
add_file() {
    local path=$BATS_TEST_TMPDIR/${1%/*}/specs/${1#*/}/cluster-init/$2

    [[ -d $BATS_TEST_TMPDIR/${1%/*} ]] || pitcrew project init "$BATS_TEST_TMPDIR/${1%/*}" >/dev/null
    mkdir -p "${path%/*}"
    echo "$3" >"$path"
}

# add_script PROJECT/SPEC PATH WORDS: it adds a line to the machine's trace.
add_script() {
    add_file "$1" "$2" "echo $3 >>/var/tmp/trace"
}

upload() {
    pitcrew project upload "$BATS_TEST_TMPDIR/$1"
}

trace_of() {
    on "$1" cat /var/tmp/trace
}

status_says() {
    [[ $(pitcrew status lab) == *"$1"* ]]
}

# It dawdles, so that whatever did not wait for it would show in its line or before it.
SLOW_CLOUD_INIT='cloud_init: |
  #!/bin/sh
  sleep 4
  echo cloud-init $(getent passwd user1; grep /shared /etc/fstab; find /etc/slurm -name slurm.conf) >>/var/tmp/trace'

write_projects() {
    add_script tools/default scripts/10-first.sh 'first $(id -un) $(cat /theirs/note) $(cat ../files/motto)'
    add_script tools/default scripts/9-second.sh \
        '$CYCLECLOUD_PROJECT_NAME $CYCLECLOUD_SPEC_NAME $CYCLECLOUD_SPEC_PATH $CYCLECLOUD_HOME'
    add_script tools/default scripts/README.txt never
    add_script tools/default tests/check.sh tested
    add_file tools/default files/motto measure-twice
    echo payload >"$BATS_TEST_TMPDIR/tools/blobs/data.txt"
    add_file tools/node scripts/10-jetpack.sh '#!/bin/bash -e
        jetpack download data.txt /var/tmp
        jetpack log "hello from a script" --level warn
        echo $(cat /var/tmp/data.txt) $(jetpack config cyclecloud.node.name) $(jetpack config slurm.role) \
            $(jetpack config app.port) $(jetpack config app.fast) $(jetpack config app.unset 7) >>/var/tmp/trace
        hostname >>/shared/runs'

    add_script site/default scripts/00-version.sh 'site $CYCLECLOUD_PROJECT_VERSION'
    upload site
    sed -i 's/^version.*/version = 2.0.0/' "$BATS_TEST_TMPDIR/site/project.ini"
    upload site
}

# bats test_tags=full,once
@test "cloud-init, mounts and projects come in order, once for each disk, and also to a live cluster" {
    up_empty
    write_projects
    mkdir -p "$PITCREW_HOME/sandbox/filers/10.77.0.8/export/data"
    echo mounted >"$PITCREW_HOME/sandbox/filers/10.77.0.8/export/data/note"
    create_lab "$SLOW_CLOUD_INIT" \
        'mounts: [{path: /theirs, address: 10.77.0.8, export: /export/data}]' \
        'projects: [{folder: tools}, {name: site, version: 1.0.0}]' \
        'config: {app.port: 1, app.fast: true}' \
        'pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, nodes: 1,
                  projects: [{folder: tools, spec: node}], config: {app.port: 27000}, test_projects: true}]'
    everywhere="cloud-init
first root mounted measure-twice
tools default /mnt/cluster-init/tools/default /opt/cycle/jetpack
site 1.0.0"
    on_a_node="$everywhere
payload lab-hpc-1 execute 27000 True 7
tested"
    is "$everywhere" trace_of lab-scheduler

    eventually prints 1 idle_nodes
    slurm runuser -u user1 -- sbatch --chdir=/shared/jobs --output=seen --wrap='cat /var/tmp/trace'
    job=$(start_job busy)
    eventually prints "$on_a_node" slurm cat /shared/jobs/seen
    on lab-hpc-1 grep -q "hello from a script" /opt/cycle/jetpack/logs/jetpack.log

    add_script extra/default scripts/10-extra.sh '$(sleep 2) extra'
    configure 's/version: 1.0.0}/&, {folder: extra}/'
    is "$everywhere"$'\n'extra trace_of lab-scheduler
    is "$on_a_node"$'\n'extra trace_of lab-hpc-1
    is RUNNING job_field "$job" State
    end_job busy

    timeout 400 pitcrew node reboot lab lab-hpc-1 --yes --wait
    is "$on_a_node"$'\n'extra trace_of lab-hpc-1
    timeout 400 pitcrew node reimage lab lab-hpc-1 --yes --wait
    is "${on_a_node/site 1.0.0/site 1.0.0$'\n'extra}" trace_of lab-hpc-1
    is "lab-hpc-1 lab-hpc-1" slurm xargs -a /shared/runs
}

# bats test_tags=full,once
@test "a faulty script is named: at upload for its line endings, in status if it fails, and its node takes no job" {
    up_empty
    add_file tools/default scripts/20-licence.sh $'#!/bin/sh\r\ntrue\r'
    run -2 upload tools
    said "specs/default/cluster-init/scripts/20-licence.sh"
    said CRLF

    add_file tools/default scripts/20-licence.sh 'echo asking the server
        [ -e /shared/licence ] || { echo no licence left >&2; exit 7; }'
    add_script tools/default scripts/30-later.sh '$(cat /shared/licence)'
    create_lab 'pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, nodes: 1, projects: [{folder: tools}]}]'
    DOOMED=early
    queue_job early
    eventually status_says "20-licence.sh exited with status 7"
    status_says "| no licence left"
    is "" tasks

    # Slurm may have failed that job with its node.
    slurm scancel --user=user1
    slurm sh -c 'echo granted >/shared/licence'
    eventually prints 1 idle_nodes
    start_job busy
    is granted trace_of lab-hpc-1

    add_file extra/default scripts/10-late.sh 'echo out of luck; exit 3'
    run -1 configure 's/{folder: tools}/&, {folder: extra}/'
    said "10-late.sh exited with status 3"
    status_says "10-late.sh exited with status 3"
    is busy slurm squeue --noheader --states=running --format=%j
    end_job busy
}

# bats test_tags=full
@test "Slurm is installed on a bare image from the site's signed repository, through its proxy" {
    up_empty
    create_lab 'image: pitcrew:sandbox:bare:1.0.0' \
        'cloud_init: "#!/bin/sh\nrm -f /etc/apt/sources.list /etc/apt/sources.list.d/*; command -v sinfo >/var/tmp/had; true"' \
        'pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, nodes: 1}]' \
        "slurm: {repository: 'http://packages.test/site ./', proxy: 'http://10.77.0.1:3128', accounting: local,
                 repository_key_file: $PITCREW_HOME/sandbox/repository.asc}"
    eventually prints 1 idle_nodes
    job=$(start_job first)
    end_job first
    eventually prints COMPLETED slurm sacct -XnP -j "$job" -o state
    is "" on lab-hpc-1 cat /var/tmp/had
    run ! on lab-hpc-1 test -e /usr/sbin/slurmctld
    grep -E 'packages\.test.*slurmd_' "$PITCREW_HOME/sandbox/supervisor.log"
}
