#!/usr/bin/env bats
# Restarts, and upgrades of the scheduler and the login nodes, on a cluster with jobs.
# shellcheck disable=SC2034,SC2016  # the judge reads the capitals; quoted code runs later

load lib/managed

LOGIN='login: {size: Standard_D2s_v5}'

fixed_pool() {
    echo "pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, nodes: $1}]"
}

service() {
    pitcrew service status lab --json | jq -r "$1"
}

waits_for() {
    [[ $(service .why) == *"$1"* ]]
}

await_service() {
    eventually prints false service .live
    is "$1" service .state
}

# boots NAME...: how often each has been switched on.
boots() {
    local name
    for name; do
        pitcrew-sandbox history | jq --arg id "$(vm_field "$name" vm_id)" \
            'map(select(.event == "started" and .vm_id == $id)) | length'
    done | xargs
}

version_of() {
    on "$1" sh -c '. /etc/os-release && echo $IMAGE_VERSION'
}

job_state() {
    slurm sacct --noheader --allocations --parsable2 --jobs="$1" --format=State
}

# bats test_tags=full
@test "a new scheduler has the queue, the accounts and the homes, and comes only after jobs have ended" {
    create_lab "$(fixed_pool 1)" 'slurm: {accounting: local}'
    slurm runuser -u user1 -- sh -c 'echo precious >~user1/notes'
    slurm touch /root/on-the-os-disk
    start_job busy
    running=$(slurm squeue --noheader --format=%i)
    old_vm=$(vm_field lab-scheduler vm_id)

    run -0 pitcrew upgrade scheduler lab --image 2.0.0 --yes
    said "waits for 1 job" && said "job $running of user1"
    eventually waits_for "job $running of user1"
    queued=$(queue_job later)
    run -4 pitcrew cluster restart lab --workers --yes
    said "an upgrade of the scheduler, which root asked for, is under way"
    is "$old_vm" vm_field lab-scheduler vm_id
    run ! has_started later

    end_job busy
    eventually waits_for "putting it on 2.0.0"
    fault daemon crash
    await_service "done"
    is 2.0.0 version_of lab-scheduler
    run ! slurm test -e /root/on-the-os-disk
    is precious on lab-hpc-1 runuser -u user1 -- sh -c 'cat ~user1/notes'
    eventually has_started later
    end_job later
    eventually prints COMPLETED job_state "$queued"
    is COMPLETED job_state "$running"
    is '' reservations
    is 2 eval "pitcrew-sandbox history | jq 'map(select(.event == \"created\")) | length - 1'"
    run -0 pitcrew images lab
    [[ $output =~ 2\.0\.0\ +[0-9.]+\ +Current\ +scheduler && $output =~ 2\.5\.0\ +-\ +Latest ]]
}

# bats test_tags=full,once
@test "a bad image is taken off the login nodes and the scheduler, and a good one stays" {
    create_lab 'login: {size: Standard_D2s_v5, min_nodes: 2, max_nodes: 2}'

    run -3 pitcrew upgrade login lab --image 2.1.0 --yes --wait
    said "lab-login-1: systemd fails"
    is 1.0.0 version_of lab-login-1
    is 1 boots lab-login-2
    run -3 pitcrew upgrade scheduler lab --image 2.1.0 --yes --wait
    is 1.0.0 version_of lab-scheduler
    is '' reservations

    echo 'login: {size: Standard_D2s_v5, min_nodes: 2, max_nodes: 2, image: "pitcrew:sandbox:hpc:2.0.0"}' \
        >"$BATS_TEST_TMPDIR/login"
    configure "/^login:/{r $BATS_TEST_TMPDIR/login"$'\nd}'
    eventually prints 2.0.0 service '.image | split(":")[3]'
    await_service "done"
    is 2.0.0 log_in user1 user1 lab-login-2 '. /etc/os-release && echo $IMAGE_VERSION'
    is 2.0.0 version_of lab-login-1
    run -0 pitcrew upgrade login lab --image 2.0.0 --yes
    said "Nothing needs doing"
}

# bats test_tags=full,once
@test "an image whose Slurm is too new goes back at its first boot, and is refused at once from then on" {
    too_new=pitcrew:sandbox:hpc-next:1.5.0
    create_lab "$(fixed_pool 1)"
    eventually prints 1 idle_nodes
    is none service .state
    run -0 pitcrew upgrade plan lab --image 2.0.0
    [[ $output == *"OS disk is wiped"* && $output != */etc/slurm* && $output != */etc/munge* ]]

    run -3 pitcrew upgrade start lab --image $too_new --auto-approve --yes --wait
    said slurm-release && said 29.05
    is 1.0.0 versions
    run -4 pitcrew upgrade plan lab --image $too_new
    said 29.05
    run -4 pitcrew upgrade scheduler lab --image $too_new --yes
    said 29.05
    is 1 boots lab-scheduler
    run -2 pitcrew upgrade plan lab --pool scheduler --image 2.0.0
    said 'pitcrew upgrade scheduler'
}

# bats test_tags=full
@test "each restart waits for the jobs that it would harm, and acts once" {
    BUDGET=2 DOOMED=doomed
    create_lab "$LOGIN" "$(fixed_pool 2)" 'slurm: {accounting: local}'
    everything=(lab-scheduler lab-login-1 lab-hpc-1 lab-hpc-2)
    eventually prints 2 idle_nodes
    start_job busy --nodelist=lab-hpc-1
    log_in user1 user1 lab-login-1 'srun --nodelist=lab-hpc-2 --chdir=/shared/jobs \
        sh -c "touch shell.started; until [ -e shell.end ]; do sleep 0.5; done"' 3>&- &
    shell=$!
    eventually has_started shell

    run -0 pitcrew cluster restart lab --login --yes --idempotency-key first
    said "waits for 1 job" && said interactive
    eventually waits_for "whose srun or salloc runs there"
    end_job shell
    wait "$shell" || true # the restart may drop the connection before the shell has closed it
    await_service "done"
    fault daemon crash
    run -0 pitcrew cluster restart lab --login --yes --idempotency-key first
    said "not done again"
    run ! pitcrew cluster restart lab --workers --yes --idempotency-key first
    said "another request"
    is '1 2 1 1' boots "${everything[@]}"

    pitcrew cluster restart lab --workers --yes
    eventually prints 1 service .restarted
    fault daemon crash
    is '1 2 1 2' boots "${everything[@]}"
    end_job busy
    await_service "done"
    is '1 2 2 2' boots "${everything[@]}"

    start_job spared --nodelist=lab-hpc-1
    pitcrew node drain lab lab-hpc-1 --yes
    run -0 pitcrew cluster restart lab --workers --force --dry-run
    said "lab-hpc-1: passed over"
    [[ $output != *ENDS* ]]
    end_job spared
    pitcrew node resume lab lab-hpc-1 --yes
    eventually nothing_is_closed

    start_job doomed
    run -0 pitcrew cluster restart lab --force --yes
    said "ENDS 1 job" && said "of user1"
    eventually prints login service .state
    fault daemon crash
    await_service "done"
    is '2 3 3 3' boots "${everything[@]}"
    eventually nothing_is_closed
    start_job after --nodes=2
    end_job after
    pitcrew events lab | grep -q 'root asked for restart, by force'
}

# bats test_tags=full,once
@test "a scheduler that Azure will not restart gets its Slurm back; one that does not answer needs force" {
    up_empty
    sed -i 's/outcome_grace: .*/outcome_grace: 3s/' "$PITCREW_HOME/defaults.yaml"
    create_lab
    cloud_is deny Microsoft.Compute/virtualMachines/restart/action
    run -1 pitcrew cluster restart lab --yes --wait
    said "no effect"
    slurm scontrol ping
    is '' reservations
    cloud_is deny none

    slurm sh -c 'kill -STOP $(systemctl show --property=MainPID --value slurmctld)'
    run -4 pitcrew cluster restart lab --yes
    said --force
    run -0 pitcrew cluster restart lab --force --yes --wait
    is 2 boots lab-scheduler
    slurm scontrol ping
    is '' reservations
}
