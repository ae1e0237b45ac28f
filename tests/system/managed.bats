#!/usr/bin/env bats
# A cluster that Pitcrew creates, from the example file to its first upgrade; and what the sandbox
# promises of such a cluster's machines, on which other tests lean.
# shellcheck disable=SC2016,SC2034  # machines expand their own words; the judge reads the variables

load lib/managed

user1() {
    log_in user1 user1 lab-login-1 "$@"
}

@test "a created cluster runs a job, and its homes outlast its termination" {
    create_lab
    is "" machines lab-hpc
    log_in user1 user1 lab-scheduler timeout 240 sbatch --wait --output=result --wrap=hostname
    is lab-hpc-1 log_in user1 user1 lab-scheduler cat result

    run -0 timeout 400 pitcrew cluster terminate lab --yes --wait
    said "Cluster lab is Terminated"
    [[ $output =~ lab-data\ +still\ costs\ money ]]
    is "" machines
    is "lab-data site" resources
    is lab-hpc-1 on_data_disk cat shared/home/user1/result
}

# bats test_tags=full
@test "the example runs an ordinary user's MPI job on nodes that come and go, and takes a new image" {
    up_empty
    cp -R "$BATS_TEST_DIRNAME"/../../examples/sandbox/* "$BATS_TEST_TMPDIR"
    sed -i "s|ssh-ed25519 .* user1|$(<"$KEYS/user1.pub")|; s/idle_time: .*/idle_time: 3s/" "$CLUSTER_FILE"
    run -0 timeout 400 pitcrew cluster create "$CLUSTER_FILE" --yes --wait
    is "lab-login-1 lab-scheduler" machines
    is "all gpu hpc* htc" eval "user1 sinfo --noheader --format=%P | sort -u | xargs"
    run ! user1 sudo -n true

    job=$(user1 sbatch --parsable <"$BATS_TEST_TMPDIR/hello.sbatch")
    user1 sbatch --partition=htc --output=htc.out --wrap=whereami
    user1 sbatch --partition=gpu --gres=gpu:1 --output=gpu.out --wrap="'nvidia-smi -L'"
    eventually prints "" queue
    run -0 user1 cat /shared/home/user1/{hello,htc,gpu}.out
    said "lab-hpc-1 in the physics lab"
    said "lab-hpc-2 in the physics lab"
    said "2 ranks on 2 nodes agree"
    said "lab-htc-1 in the physics lab"
    said "GPU 0: NVIDIA"
    eventually prints "user1|COMPLETED|lab-hpc-[1-2]" user1 sacct -XnP -j "$job" -o user,state,nodelist
    eventually prints "lab-login-1 lab-scheduler" machines

    run -0 upgrade 2.0.0 --pool hpc
    is IMAGE_VERSION=2.0.0 user1 timeout 240 srun --quiet grep IMAGE_VERSION /etc/os-release
}

# bats test_tags=full,once
@test "a created machine has nothing of the demo's, no way out, and only the files that are exported" {
    create_lab 'login: {size: Standard_D2s_v5}' 'network: {address_space: 192.168.0.0/16}' 'mounts:' \
        '  - {path: /theirs, address: 10.77.0.8, export: /export/data}' \
        '  - {path: /scratch, type: lustre, address: 10.77.0.9}'
    [[ $(vm_field lab-login-1 address) == 192.168.* ]]
    run ! on lab-login-1 getent passwd user2
    run ! on lab-login-1 getent hosts demo-scheduler
    is "" on lab-login-1 ip route show default
    is "" on lab-login-1 sh -c 'ip route | grep -vE "^(10|172\.16|192\.168)\."; true'

    on lab-login-1 touch /theirs/a /scratch/b /shared/c
    [[ -e $PITCREW_HOME/sandbox/filers/10.77.0.8/export/data/a ]]
    [[ -e $PITCREW_HOME/sandbox/filers/10.77.0.9/lustre/lustrefs/b ]]
    on_data_disk test -e shared/c

    slurm sh -c 'mkdir /srv/os && touch /srv/os/d'
    run -32 on lab-login-1 mount -t nfs lab-scheduler:/srv/os /media
    said "access denied"
    slurm sh -c 'echo "/srv/os 10.0.0.0/8(rw)" >>/etc/exports && exportfs -ra'
    run -32 on lab-login-1 mount -t nfs lab-scheduler:/srv/os /media
    slurm sh -c 'echo "/srv/os lab-login-1(ro)" >>/etc/exports && exportfs -ra'
    on lab-login-1 mount -t nfs lab-scheduler:/srv/os /media
    is d on lab-login-1 ls /media
    run ! on lab-login-1 touch /media/e
    is "" on_data_disk find . -name d

    # Somebody adds a login node beyond the most.
    logins=/resourceGroups/pitcrew-lab/providers/Microsoft.Compute/virtualMachineScaleSets/lab-login
    arm PATCH $logins '{"sku": {"capacity": 2}}' >/dev/null
    eventually eval "arm GET $logins | jq -e '.sku.capacity == 1' >/dev/null"
    is d on lab-login-1 ls /media
}

# bats test_tags=full,once
@test "the judge finds unchecked work, and the job that a forced termination lists and ends" {
    create_lab 'pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, nodes: 1}]'
    eventually prints 1 idle_nodes
    start_job first
    end_job first
    eventually prints "" queue
    judge

    on lab-hpc-1 rm /var/tmp/checked
    job=$(start_job second --nodelist=lab-hpc-1)
    is "job $job ran on lab-hpc-1 before its checks had" unchecked_work
    run -0 timeout 400 pitcrew cluster terminate lab --force --yes --wait
    said "Job $job (second) of user1, on lab-hpc-1, will be ENDED"
    is "" machines
    run -1 judge
    said "lab-hpc-1 was switched off under job $job"
    rm "$CLUSTER_FILE"
}
