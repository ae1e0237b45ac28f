#!/usr/bin/env bats
# Beside the stand-in for CycleCloud, on Slurm 24.11 with power saving on.
# shellcheck disable=SC2034,SC2016  # the judge reads BUDGET; some texts are meant not to expand

load lib/cluster
load lib/api

SCHED=/sched/demo

# up_beside OPTION...: the partition has 4 names, whatever the number of VMs.
up_beside() {
    PITCREW_SUITE=trixie up --cyclecloud "$@"
    SERVER=$PITCREW_HOME/sandbox/cyclecloud
    slurm sed -i 's/demo-hpc-\[1-[0-9]*\]/demo-hpc-[1-4]/' $SCHED/azure.conf
}

# slurm_is SED_SCRIPT: edits CycleCloud's slurm.conf.
slurm_is() {
    slurm sed -i "$1" $SCHED/slurm.conf
    restart_controller
}

parameters() {
    pitcrew-sandbox exec -- "$SERVER/cyclecloud" export_parameters demo | jq -Sc .
}

# The last word of each call by which Pitcrew has changed something in CycleCloud.
server_writes() {
    sed -nE 's|/demo | |; s|^admin .*/([a-z_]+) 20.$|\1|p' "$SERVER/calls.log" | xargs
}

vm_ids() {
    pitcrew-sandbox vms | jq -r '[.[].instances[]] | sort_by(.node) | map(.vm_id) | join(" ")'
}

exceptions() {
    slurm scontrol show config | sed -n 's/^SuspendExcNodes *= *//p'
}

# As `closures`, which takes a node without a VM for one that is down.
marks() {
    slurm sinfo --noheader --Node -O 'NodeList:0 ,StateComplete:0 ,Reason:0' | awk '/[ +](drain|down)|pitcrew/'
    reservations
}

has_no_vm() {
    [[ -z $(vm_field "$1" vm_id) ]]
}

discover() {
    pitcrew cluster discover "$(<"$SERVER/url")" "$1" --user admin --password-file "$SERVER/password" \
        --site "$CLUSTER_FILE" --template "$SERVER/slurm.txt" --cli "$SERVER/cyclecloud" "${@:2}"
}

password_stays_secret() {
    local password
    password=$(<"$SERVER/password")
    run -1 grep -rlsF --exclude-dir=sandbox -D skip -e "$password" \
        -e "$(printf admin:%s "$password" | base64 -w 0)" "$PITCREW_HOME"
}

# bats test_tags=full,once
@test "a cluster is discovered, upgraded under load and aligned; a refused scale-out is reverted" {
    up_beside --nodes 2
    restart_controller
    BUDGET=2 VMS_DELETED=1
    found=$PITCREW_HOME/found.yaml

    run -1 discover demo
    said "certificate cannot be verified"
    run -1 discover demo --pin "sha256//$(printf %032d 0 | base64)"
    said "certificate cannot be verified"
    run -2 discover other --ca-file "$SERVER/ca.pem"
    said 'no cluster "other"'
    run -0 --separate-stderr discover demo --pin "$(<"$SERVER/pin")" --out "$found" --json
    is "$(vm_ids)" jq -r '[.pools[0].nodes[] | select(.name == .cyclecloud_name).vm_id] | join(" ")' <<<"$output"
    cp "$found" "$CLUSTER_FILE"
    configure ''
    run -0 pitcrew doctor demo
    said "HPCImageName is the image of hpc"
    run -0 pitcrew drift demo

    conf=$(slurm cat $SCHED/slurm.conf)
    pitcrew hooks install demo --yes
    is "$conf" slurm cat $SCHED/slurm.conf
    slurm grep -q EpilogSlurmctld $SCHED/site_specific.conf

    # The load makes the autoscaler add two nodes.
    start_load 2
    eventually prints "1.0.0 1.0.0 1.0.0 1.0.0" versions
    eventually has_run '[0-9]*' demo-hpc-3
    eventually has_run '[0-9]*' demo-hpc-4
    vms=$(vm_ids)
    run -0 upgrade 2.0.0 --max-unavailable 2
    stop_load
    is "2.0.0 2.0.0 2.0.0 2.0.0" versions
    is "$vms" vm_ids
    is "(null)" exceptions
    # The temporary disk still had the old disk's run-once markers.
    for node in demo-hpc-{1..4}; do
        on "$node" test -s /etc/site-tools
    done

    run -1 pitcrew drift demo
    said "node array hpc  pitcrew:sandbox:hpc:1.0.0"
    eventually prints 1 messages '[.[].messages[] | select(.kind == "drift")] | length'

    before=$(parameters)
    run -0 pitcrew align demo --dry-run
    said "+ HPCImageName = pitcrew:sandbox:hpc:2.0.0"
    is "" server_writes
    cloud_is cyclecloud-mismatch always
    run -3 pitcrew align demo --test --yes --wait
    said "does not match existing scaleset"
    is "$before" parameters
    is "import_cluster create terminate import_cluster" server_writes
    run -1 pitcrew drift demo

    cloud_is cyclecloud-mismatch unless-model
    pitcrew align demo --test --yes
    fault daemon crash
    eventually eval 'pitcrew events demo | grep -q "and can add a node"'
    is "$(jq -Sc '.HPCImageName = "pitcrew:sandbox:hpc:2.0.0"' <<<"$before")" parameters
    is "$before" jq -Sc . "$(find "$PITCREW_HOME/cyclecloud" -name before.json | sort | tail -n 1)"
    is "$vms" vm_ids
    run -0 pitcrew drift demo
    is 1 messages '[.[].messages[] | select(.kind == "drift")] | length'
    password_stays_secret
}

# bats test_tags=full,once
@test "power saving takes no closed node, through a reconfigure, and the site's settings come back" {
    up_beside --nodes 3
    VMS_DELETED=2
    add_checks "commands: [{name: gate, timeout: 5m, run: 'while [ -e /shared/stay ]; do sleep 0.2; done'}]"
    start_job one --nodelist=demo-hpc-1
    start_job two --nodelist=demo-hpc-2
    slurm scontrol update SuspendExcNodes=demo-hpc-3
    eventually slurm grep -q demo-hpc-3 $SCHED/keep_alive.conf
    slurm_is 's/^SuspendTime=.*/SuspendTime=4/; s/idle_on_node_suspend/&,power_save_interval=1/; /^ReconfigFlags/d'
    vm=$(vm_field demo-hpc-1 vm_id)

    touch "$SHARED/stay"
    pitcrew node reimage demo demo-hpc-1 --yes
    eventually is_drained demo-hpc-1
    slurm scontrol reconfigure
    eventually all_nodes_answer
    end_job one
    eventually prints reimage treatments demo-hpc-1
    restart_controller

    # A node that has been idle for less time than the closed one is taken.
    end_job two
    eventually has_no_vm demo-hpc-2
    is "$vm" vm_field demo-hpc-1 vm_id
    is_fenced demo-hpc-1

    rm "$SHARED/stay"
    eventually prints demo-hpc-3 exceptions
    eventually has_no_vm demo-hpc-1
    is "reimage deleted" treatments demo-hpc-1
    is "" treatments demo-hpc-3
    run -1 slurm grep 'demo-hpc-.*1' $SCHED/keep_alive.conf
}

# bats test_tags=full,once
@test "a node that the autoscaler adds during a canary of a bad image runs no user's job" {
    up_beside --nodes 2 --set reimage-time=10s
    restart_controller
    BUDGET=3
    begin 2.3.0 --auto-approve --max-unavailable 2
    eventually prints 2.3.0 models
    # So the model stays as it is, and nobody can close the new node in time.
    fault daemon stop
    cloud_is reimage-time 1s
    job=$(queue_job eager --nodelist=demo-hpc-3)
    slurm scontrol update nodename=demo-hpc-3 state=power_up
    eventually prints 2.3.0 vm_field demo-hpc-3 version
    eventually on demo-hpc-3 systemctl --quiet is-active slurmd
    eventually eval '[[ $(slurm_field demo-hpc-3 StateComplete) != *power* ]]'
    fault daemon start

    run -3 watch
    is "1.0.0 1.0.0 1.0.0" versions
    eventually has_run "$job" demo-hpc-3
    is 1.0.0 awk '{ print $4 }' "$SHARED/jobs/tasks"
    end_job eager
    is "" marks
    run -0 pitcrew drift demo
}

# bats test_tags=full,once
@test "a repair lives with the health agent, CycleCloud replaces a node, and without it a person aligns" {
    up_beside --nodes 2 --repair auto
    FAULTY=demo-hpc-1 VMS_DELETED=1
    slurm_is 's/^HealthCheckInterval=.*/HealthCheckInterval=2/; s/^SuspendTimeout=.*/SuspendTimeout=5/
        s/idle_on_node_suspend/&,power_save_interval=1/'
    add_checks "commands: [{name: gate, timeout: 5m, run: 'while [ -e /shared/stay -a ! -e /run/healthagent ]; do sleep 0.2; done'}]"

    # Only the agent can see this fault, which a reboot cures.
    on demo-hpc-1 sh -c 'mkdir /run/healthagent && touch /run/healthagent/gpu'
    touch "$SHARED/stay"
    eventually slurm grep -q 'demo-hpc-1 reason set to: Healthcheck failures' /var/log/slurm/slurmctld.log
    job=$(queue_job eager --nodelist=demo-hpc-1)
    eventually prints reboot treatments demo-hpc-1
    # As its hook does when it has read its own reason just before we wrote ours.
    eventually slurm scontrol update nodename=demo-hpc-1 state=resume
    eventually is_drained demo-hpc-1
    [[ ! -e $SHARED/jobs/eager.started ]]
    rm "$SHARED/stay"
    eventually has_run "$job" demo-hpc-1
    end_job eager

    vm=$(vm_field demo-hpc-2 vm_id)
    run -0 timeout 400 pitcrew node replace demo demo-hpc-2 --yes --wait
    is "deleted created" treatments demo-hpc-2
    [[ $(vm_field demo-hpc-2 vm_id) != "$vm" ]]
    is terminate server_writes
    eventually prints "" marks
    eventually prints "(null)" exceptions

    BUDGET=2
    # Without access, a replacement is refused, and an alignment is left to a person.
    configure '/^  url: /d'
    run -4 pitcrew node replace demo demo-hpc-2 --yes
    run -0 upgrade 2.0.0 --max-unavailable 2
    run -1 pitcrew align demo --yes
    said "-p before.json -P HPCImageName=pitcrew:sandbox:hpc:2.0.0 --force"
    (cd "$BATS_TEST_TMPDIR" && grep '^  cyclecloud' <<<"$output" | head -n 2 |
        PATH=$SERVER:$PATH pitcrew-sandbox exec -- sh -e)
    is pitcrew:sandbox:hpc:2.0.0 jq -r .HPCImageName <(parameters)
    run -1 pitcrew drift demo
    said "cannot be read without access"
    configure '/partition: hpc/a\    image: 2.0.0'
    run -0 pitcrew drift demo

    eventually prints "(null)" exceptions
    pitcrew node drain demo demo-hpc-1 --yes --wait
    is demo-hpc-1 exceptions
    run -0 pitcrew cluster release demo --force --yes
    said "Power saving may take the VM of demo-hpc-1"
    is "(null)" exceptions
    password_stays_secret
}

# bats test_tags=full,once
@test "an alias and a shared parameter are named, and an import that damages a parameter is undone" {
    up_beside --nodes 1
    VMS_DELETED=1
    sed -i 's/$HTCImageName/$HPCImageName/' "$SERVER/slurm.txt"
    parameters >"$SERVER/now.json"
    pitcrew-sandbox exec -- "$SERVER/cyclecloud" import_cluster demo -c Slurm -f "$SERVER/slurm.txt" \
        -p "$SERVER/now.json" -P HPCImageName=cycle.image.ubuntu22 --force
    run -0 pitcrew drift demo
    said "alias cycle.image.ubuntu22, which cannot be resolved"
    run -0 pitcrew align demo --dry-run
    said "HPCImageName is shared with htc"

    # Here and below, the API's replies must fit their description.
    find_api
    run -0 openapi call POST /discover "$(file_body "$CLUSTER_FILE" |
        jq --arg url "$(<"$SERVER/url")" --arg pin "$(<"$SERVER/pin")" --arg password_file "$SERVER/password" \
            '{site: ., cluster: "demo", user: "admin", $url, $pin, $password_file}')"
    is demo-hpc-1 jq -r '.pools[].nodes[].name' <<<"$output"
    run -0 post /align '{"dry_run": true}'
    is '["htc"]' jq -c .edit.shared_with <<<"$output"
    run -0 post /align '{"print": true}'
    said "cyclecloud import_cluster"

    # This CLI waits for `go`, and loses a parameter at its first import.
    cat >"$SERVER/careless" <<'END'
#!/bin/sh
cd "$(dirname "$0")"
if [ "$1" = import_cluster ] && mkdir once 2>/dev/null; then
    until [ -e go ]; do sleep 0.2; done
    set -- "$@" -P Region=
fi
exec ./cyclecloud "$@"
END
    chmod +x "$SERVER/careless"
    configure 's|cli: .*|cli: cyclecloud/careless|'
    before=$(parameters)
    post /align
    run -4 begin 2.0.0
    said "alignment of a node array is under way"
    get /align
    touch "$SERVER/go"
    eventually eval 'pitcrew events demo | grep -q "did not read back as imported: Region. .* as it did before"'
    is "$before" parameters
    run -0 get /align
    is reverted jq -r .state <<<"$output"

    run -0 pitcrew align demo --yes --wait
    run -0 --separate-stderr pitcrew align demo --test --yes --wait --json
    is "aligned null" jq -r '"\(.state) \(.edit)"' <<<"$output"
    is "import_cluster import_cluster import_cluster import_cluster create terminate" server_writes
    get /align
}
