#!/usr/bin/env bats
# Changing a managed cluster under running jobs, and under a daemon that dies, judged on its machines.
# shellcheck disable=SC2034,SC2016  # the judge reads DAEMON_DIES; quoted code runs later

load lib/managed

settled() {
    pitcrew cluster setup lab --json 2>/dev/null |
        jq -e '.settled and all(.machines[]; .state == "ready")' >/dev/null
}

# despite_a_crash COMMAND...: the daemon dies as soon as it has taken the order.
despite_a_crash() {
    DAEMON_DIES=1
    pitcrew "$@" --yes
    fault daemon crash
    eventually settled
}

# shut_out USER KEY MACHINE
shut_out() {
    run -255 log_in "$@" true
    said "Permission denied"
}

connect() {
    pitcrew-sandbox exec -- pitcrew connect lab "$@"
}

setting() {
    slurm scontrol show config | awk -v key="$1" '$1 == key { print $3 }'
}

partitions() {
    slurm sinfo --all --noheader --format=%R | sort | xargs
}

state_of_job() {
    slurm squeue --noheader --name="$1" --format=%T
}

# bats test_tags=full,once
@test "keys and users change on every machine, also one that boots later, and only as asked" {
    create_lab 'login: {size: Standard_D2s_v5}'
    start_job busy
    new_key second
    new_key user2

    run -2 pitcrew keys set lab "$KEYS/second" --yes
    said "private key"
    run -2 pitcrew keys set lab /dev/null --yes
    said "nobody could log in"
    run -2 pitcrew user add lab video "$KEYS/user2.pub" --yes
    said "system groups"
    pitcrew keys set lab "$KEYS/second.pub" --dry-run
    is 1 eval 'pitcrew cluster setup lab --json | jq .version'

    despite_a_crash keys set lab "$KEYS/second.pub"
    despite_a_crash user add lab user2 "$KEYS/user2.pub"
    start_job later --exclusive
    uid=$(log_in user2 user2 lab-login-1 'echo kept >notes; id -u')
    for machine in lab-scheduler lab-login-1 lab-hpc-1 lab-hpc-2; do
        shut_out azureuser admin $machine
        is root log_in azureuser second $machine sudo -n whoami
        is "kept $uid" log_in user2 user2 $machine 'echo $(cat notes) $(id -u)'
    done
    shut_out user2 user1 lab-login-1

    is "user2 lab-login-1" connect --user user2 --identity "$KEYS/user2" -- 'echo $USER $(hostname)'
    is lab-hpc-2 connect hpc-2 --identity "$KEYS/second" -- hostname -s
    pitcrew ssh-config lab --identity "$KEYS/second" >"$KEYS/config"
    is lab-scheduler pitcrew-sandbox exec -- ssh -F "$KEYS/config" lab-scheduler hostname

    despite_a_crash user revoke lab user2
    for machine in lab-scheduler lab-login-1 lab-hpc-1; do
        shut_out user2 user2 $machine
    done
    is "user2 kept" slurm sh -c 'cd /shared/home/user2; echo $(stat -c %U notes) $(cat notes)'
    run -2 pitcrew user add lab user3 "$KEYS/user2.pub" --uid "$uid" --yes
    pitcrew user add lab user2 "$KEYS/user2.pub" --yes --wait
    is kept log_in user2 user2 lab-hpc-1 cat notes

    on lab-login-1 sh -c 'rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh'
    run -255 connect --identity "$KEYS/second" -- true
    said "Host key verification failed"
    is lab-scheduler connect scheduler --direct --identity "$KEYS/second" -- hostname

    pitcrew events lab | grep -q 'root revoked user user2'
    is RUNNING state_of_job busy
}

# bats test_tags=full
@test "Slurm's settings change under a running job, and a change that slurmctld rejects is undone" {
    create_lab
    printf '#!/bin/sh\r\necho "$SLURM_SCRIPT_CONTEXT" >>/shared/jobs/hooks\r\n' >"$KEYS/hook"
    slurm install -m 666 /dev/null /shared/jobs/hooks
    pitcrew slurm set lab --partition short --members 'lab-hpc-[1-2]' --option MaxTime=60 --yes --wait
    start_job busy --partition=short

    run -2 pitcrew slurm set lab --line MinJobAeg=600 --yes
    said MinJobAeg
    run -4 pitcrew slurm set lab --line ProctrackType=proctrack/pgid --yes
    said "running jobs would not survive"

    despite_a_crash slurm set lab --line MinJobAge=777 --prolog "$KEYS/hook" --epilog "$KEYS/hook" \
        --prolog-slurmctld "$KEYS/hook" --epilog-slurmctld "$KEYS/hook"
    is 777 setting MinJobAge
    on lab-hpc-1 grep -qx MinJobAge=777 /etc/slurm/slurm.conf
    slurm srun --nodelist=lab-hpc-1 --chdir=/tmp true
    eventually prints "epilog_slurmctld epilog_slurmd prolog_slurmctld prolog_slurmd" \
        slurm sh -c 'sort /shared/jobs/hooks | xargs'
    pitcrew hooks status lab

    # Only the controller looks for a plugin.
    run -3 pitcrew slurm set lab --line PriorityType=priority/nonesuch --yes --wait
    said "cannot find priority plugin"
    despite_a_crash slurm set lab --line JobSubmitPlugins=nonesuch
    run ! slurm grep nonesuch /etc/slurm/slurm.conf
    run ! on lab-hpc-1 grep nonesuch /etc/slurm/slurm.conf
    is 2 eval 'pitcrew slurm history lab | grep -c "pitcrew undid"'
    run -0 pitcrew slurm diff lab 2
    said "+ MinJobAge=777"

    pitcrew slurm set lab --partition hpc --option MaxTime=120 --yes --wait
    is 2:00:00 slurm sinfo --noheader --partition=hpc --format=%l

    # A name that does not resolve would stall the controller.
    slurm getent hosts lab-hpc-4
    slurm systemctl kill --signal=KILL slurmctld
    eventually prints 1 slurm systemctl show --value --property=NRestarts slurmctld

    pitcrew slurm revert lab 1 --yes --wait
    is 300 setting MinJobAge
    is "all hpc short" partitions
    is RUNNING state_of_job busy
    run ! queue_job late --partition=short
    end_job busy
    eventually prints "all hpc" partitions
}

# bats test_tags=full
@test "edits by hand outlast a pool's growth, and reconfigure mends what has drifted" {
    create_lab 'login: {size: Standard_D2s_v5}'
    start_job busy
    eventually settled
    started=$(slurm systemctl show --property=ExecMainStartTimestampMonotonic slurmctld)
    is '[]' eval 'pitcrew cluster reconfigure lab --yes --json | jq -c .changes'
    is "$started" slurm systemctl show --property=ExecMainStartTimestampMonotonic slurmctld

    slurm sh -c 'echo KillWait=41 >>/etc/slurm/site.conf; echo "# mine" >>/etc/slurm/slurm.conf'
    configure 's/max_nodes: 4/max_nodes: 6/'
    eventually prints 6 slurm sinfo --noheader --partition=hpc --format=%D
    is 41 setting KillWait
    eventually on lab-hpc-1 grep -qx KillWait=41 /etc/slurm/site.conf
    slurm grep -qx '# mine' /etc/slurm/slurm.conf.edited
    eventually eval 'pitcrew events lab | grep -q slurm.conf.edited'

    # The old node must find the new one by name.
    is "lab-hpc-1 lab-hpc-6" slurm sh -c 'srun --nodelist=lab-hpc-[1,6] --chdir=/tmp hostname | sort | xargs'
    on lab-hpc-1 getent hosts lab-hpc-6

    on lab-login-1 umount /shared
    on lab-hpc-1 sh -c 'echo "exit 1" >/etc/slurm/pitcrew/site-prolog'
    run -0 pitcrew cluster reconfigure lab --dry-run
    said "lab-login-1: mount /shared"
    run ! on lab-login-1 mountpoint -q /shared
    run -0 pitcrew cluster reconfigure lab --yes
    said "lab-hpc-1: restore /etc/slurm/pitcrew/site-prolog"
    on lab-login-1 mountpoint -q /shared
    run ! on lab-hpc-1 grep exit /etc/slurm/pitcrew/site-prolog

    slurm sh -c 'echo KillWiat=1 >>/etc/slurm/site.conf'
    run -1 pitcrew cluster reconfigure lab --yes
    said KillWiat
    run ! on lab-hpc-1 grep KillWiat /etc/slurm/site.conf
    slurm sed -i /KillWiat/d /etc/slurm/site.conf
    is RUNNING state_of_job busy
}

# bats test_tags=full
@test "the network, homes, scratch space and accounting can be the site's own, and come back after a reboot" {
    up_empty
    printf '%s\r\n' "it's #1\\" >"$KEYS/password"
    chmod 600 "$KEYS/password"
    cat >"$KEYS/database" <<'END'
#!/bin/sh -e
mariadb-install-db --user=mysql --skip-test-db
systemctl enable --now mariadb
mariadb <<'SQL'
CREATE USER site@localhost IDENTIFIED BY "it's #1\\";
GRANT ALL ON jobs.* TO site@localhost;
SQL
END
    pitcrew project init "$KEYS/tools"
    echo 'scontrol ping' >"$KEYS/tools/specs/default/cluster-init/scripts/20-slurm.sh"
    create_lab 'projects: [{folder: tools}]' 'network: {subnet: site-network/site/hpc}' 'homes: /people' 'mounts:
  - {path: /people, address: 10.77.0.8, export: /export/home}
  - {path: /scratch, type: lustre, address: 10.77.0.9}' \
        'scheduler: {size: Standard_D2s_v5, cloud_init_file: database}' \
        'slurm: {database: {host: 127.0.0.1, user: site, name: jobs, password_file: password}}' \
        'pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, nodes: 1}]'
    eventually prints 1 idle_nodes
    on lab-hpc-1 grep -q "slurm_release.*$(slurm sinfo -V | grep -o '[0-9][0-9]\.[0-9][0-9]')" \
        /var/lib/pitcrew/setup/kit.json

    slurm install -d -m 1777 /scratch/all
    log_in user1 user1 lab-scheduler "sbatch --wait --job-name=mine --output=out --wrap='hostname | tee /scratch/all/out'"
    is lab-hpc-1 cat "$PITCREW_HOME/sandbox/filers/10.77.0.8/export/home/user1/out"
    is lab-hpc-1 cat "$PITCREW_HOME/sandbox/filers/10.77.0.9/lustre/lustrefs/all/out"
    eventually prints mine slurm mariadb --skip-column-names -e 'SELECT job_name FROM jobs.lab_job_table'

    slurm sh -c 'echo kept >/shared/note'
    pitcrew cluster restart lab --yes --wait
    is "kept lab-hpc-1" slurm sh -c 'cat /shared/note /people/user1/out | xargs'
    is "kept lab-hpc-1" on lab-hpc-1 sh -c 'cat /shared/note /scratch/all/out | xargs'
    is '[]' eval 'pitcrew cluster reconfigure lab --yes --json | jq -c .changes'

    # A mount that fails must not keep a revoked person in.
    slurm sh -c 'echo "other:/x /scratch nfs noauto 0 0" >>/etc/fstab'
    run -1 pitcrew user revoke lab user1 --yes --wait
    said "already has a mount at /scratch"
    shut_out user1 user1 lab-scheduler
    shut_out user1 user1 lab-hpc-1

    pitcrew cluster terminate lab --yes --wait
    pitcrew keys set lab "$KEYS/user1.pub" --yes --wait
    is user1 eval 'pitcrew keys list lab --json | jq -r ".public_keys[].comment"'
}
