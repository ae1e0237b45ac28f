#!/usr/bin/env bats
# The sandbox's own promises. Every other system test stands on them.

bats_require_minimum_version 1.5.0

setup() {
    PATH=${PITCREW_BIN:-$BATS_TEST_DIRNAME/../../build/bin}:$PATH
    export PITCREW_HOME=$BATS_TEST_TMPDIR/home
    other_home="$BATS_TEST_TMPDIR/a home: deep, $(printf '%0120d' 0)"
}

teardown() {
    pitcrew-sandbox down
    PITCREW_HOME=$other_home pitcrew-sandbox down
    if grep -s Sanitizer "$PITCREW_HOME/sandbox/supervisor.log"; then
        return 1
    fi
}

up() {
    pitcrew-sandbox up --no-daemon --suite "${PITCREW_SUITE:-bookworm}" "$@"
}

on() {
    pitcrew-sandbox exec --on "$1" -- "${@:2}"
}

eventually() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "never came true: $*" >&2
            return 1
        fi
        sleep 0.2
    done
}

prints() {
    [ "$("${@:2}")" = "$1" ]
}

# vm NODE FIELD
vm() {
    pitcrew-sandbox vms |
        jq -r --arg node "$1" ".[].instances[] | select(.node == \$node) | .$2"
}

# count_events NODE EVENT
count_events() {
    pitcrew-sandbox history |
        jq --arg node "$1" --arg event "$2" 'map(select(.node == $node and .event == $event)) | length'
}

slurm_state() {
    on demo-scheduler sinfo --noheader --nodes "$1" --Format StateComplete:0
}

count_flags() {
    slurm_state "$1" | grep -c "$2"
}

registered_since_boot() {
    local started
    started=$(on demo-scheduler env SLURM_TIME_FORMAT=%s scontrol show node "$1" |
        grep -oP 'SlurmdStartTime=\K\d+') || return
    pitcrew-sandbox history | jq -e --arg node "$1" --argjson started "$started" \
        'map(select(.node == $node and .event == "started")) | last | (.time_ms / 1000 | floor) <= $started'
}

setting() {
    awk -v key="$1:" '$1 == key { print $2 }' "$PITCREW_HOME/sandbox/demo.yaml"
}

in_network() {
    pitcrew-sandbox exec -- "$@"
}

# act NODE ACTION: asks Resource Manager, and returns when the machine has been switched on again.
act() {
    local manager query token starts
    manager=$(setting resource_manager)
    query="api-version=2018-02-01&resource=$manager"
    token=$(in_network curl -fsS -H Metadata:true \
        "$(setting metadata_url)/metadata/identity/oauth2/token?$query" | jq -r .access_token)
    starts=$(count_events "$1" started)
    echo "Authorization: Bearer $token" |
        in_network curl -fsS --cacert "$PITCREW_HOME/sandbox/ca.pem" -H @- \
            -H Content-Type:application/json -d "{\"instanceIds\": [\"$(vm "$1" instance_id)\"]}" \
            "$manager$(pitcrew-sandbox vms | jq -r '.[0].id')/$2?api-version=2024-07-01"
    eventually prints $((starts + 1)) count_events "$1" started
}

# install_image NODE VERSION
install_image() {
    pitcrew-sandbox fault cloud set-image "$2"
    act "$1" manualupgrade
}

wait_for_boot() {
    timeout 120 pitcrew-sandbox exec --on "$1" -- /usr/local/libexec/wait-until-ready
}

# Remembers the first host key that it sees, and refuses another.
ssh_to() {
    in_network ssh -F none -o BatchMode=yes -o StrictHostKeyChecking=accept-new \
        -o UserKnownHostsFile="$BATS_TEST_TMPDIR/$2" -i "$PITCREW_HOME/sandbox/id_ed25519" \
        "azureuser@$(vm "$1" address)" sudo -n true
}

# The sandbox's cgroup on the host: the only one with a process in its network.
find_cgroup() {
    local network cgroup
    network=$(in_network readlink /proc/self/ns/net)
    for cgroup in /sys/fs/cgroup/{,unified/}pitcrew-sandbox-*; do
        [ -d "$cgroup" ] || continue
        if [ "$(readlink "/proc/$(head -n 1 "$cgroup/cgroup.procs")/ns/net")" = "$network" ]; then
            echo "$cgroup"
        fi
    done
}

processes_in_namespace() {
    ps -e -o pidns= -o stat= | awk -v id="${1//[^0-9]/}" '$1 == id && $2 !~ /Z/' | wc -l
}

as_user() {
    on demo-scheduler runuser -u user1 -- "$@"
}

# bandwidth LAUNCHER...
bandwidth() {
    "$@" /opt/nccl-tests/build/all_reduce_perf -b 8G -e 8G -g 2 | awk '/Avg bus/ { printf "%.0f\n", $NF }'
}

# On demo-hpc-2, and across two nodes.
bandwidths() {
    echo "$(bandwidth on demo-hpc-2) $(bandwidth on demo-scheduler srun -N 2 --mpi=pmix)"
}

xids() {
    on "$1" sed -n 's/.*NVRM: Xid ([^)]*): \([0-9]*\),.*/\1/p' /dev/kmsg | xargs
}

host_network() {
    ip -brief link
    ip route show table all
    cat /etc/hosts
}

@test "up gives an idle cluster that runs a user's job across its nodes" {
    up --nodes 3 --scale-sets 2
    [ "$(pitcrew-sandbox vms | jq -c 'map([.name, (.instances | length)])')" = \
        '[["demo-hpc-a",2],["demo-hpc-b",1]]' ]
    prints '3 idle' on demo-scheduler sinfo --noheader --format '%D %T'
    on demo-scheduler runuser -u user1 -- srun -N 3 sh -c 'hostname >>/shared/home/user1/hosts'
    [ "$(on demo-scheduler sort /shared/home/user1/hosts)" = \
        "$(pitcrew-sandbox vms | jq -r '.[].instances[].computer_name' | sort)" ]
}

@test "there is no route out, and the host's network is unchanged" {
    before=$(host_network)
    up --nodes 1
    [ "$(host_network)" = "$before" ]
    private='["10.0.0.0/8","10.77.0.0/16","172.16.0.0/12","192.168.0.0/16"]'
    prints "$private" jq -c 'map(.gateway // .dst)' <(in_network ip -json route)
    prints "$private" jq -c 'map(.gateway // .dst)' <(on demo-hpc-1 ip -json route)
    prints '[]' jq -c 'map(select(.dst != "fe80::/64"))' <(in_network ip -6 -json route)
}

@test "exec passes input, output and the exit status" {
    up --nodes 1
    run -7 on demo-hpc-1 sh -c 'tr a-z A-Z; exit 7' <<<hello
    [ "$output" = HELLO ]
    run -127 on demo-hpc-1 no-such-program
    run -2 on demo-hpc-9 true
    [[ $output == *'no machine "demo-hpc-9"'* ]]
}

@test "a restart keeps the disk and the host key; a new image replaces both" {
    up --nodes 1
    on demo-hpc-1 touch /var/tmp/mark
    machine_id=$(on demo-hpc-1 cat /etc/machine-id)
    boot_id=$(on demo-hpc-1 cat /proc/sys/kernel/random/boot_id)
    ssh_to demo-hpc-1 first-key

    act demo-hpc-1 restart
    wait_for_boot demo-hpc-1
    [ "$(on demo-hpc-1 cat /proc/sys/kernel/random/boot_id)" != "$boot_id" ]
    prints "$machine_id" on demo-hpc-1 cat /etc/machine-id
    on demo-hpc-1 test -e /var/tmp/mark
    ssh_to demo-hpc-1 first-key
    prints 0 count_events demo-hpc-1 disk-replaced

    install_image demo-hpc-1 2.0.0
    wait_for_boot demo-hpc-1
    on demo-hpc-1 grep -x IMAGE_VERSION=2.0.0 /etc/os-release
    [ "$(on demo-hpc-1 cat /etc/machine-id)" != "$machine_id" ]
    on demo-hpc-1 test ! -e /var/tmp/mark
    run -255 ssh_to demo-hpc-1 first-key
    [[ $output == *'HOST IDENTIFICATION HAS CHANGED'* ]]
    ssh_to demo-hpc-1 second-key
    prints 1 count_events demo-hpc-1 disk-replaced
}

@test "Slurm sees a restarted machine as rebooted, and a restarted slurmd as not" {
    up --nodes 2
    on demo-hpc-2 systemctl restart slurmd
    on demo-scheduler srun -N 2 true
    eventually prints '2 idle' on demo-scheduler sinfo --noheader --format '%D %T'

    # Slurm downs a rebooted node only if no ping reaches it before it registers, so its BootTime tells.
    booted() {
        on demo-scheduler env SLURM_TIME_FORMAT=%s scontrol show node "$1" | grep -oP 'BootTime=\K\d+'
    }
    has_booted_since() { (($(booted "$1") >= $2)); }
    has_passed() { ((EPOCHSECONDS > $1)); }
    mark=$(($(booted demo-hpc-1) + 3))
    eventually has_passed $mark
    run ! has_booted_since demo-hpc-1 $mark
    act demo-hpc-1 restart
    eventually has_booted_since demo-hpc-1 $mark
}

@test "the history counts the job steps that a stop killed" {
    up --nodes 2
    on demo-scheduler sbatch -w demo-hpc-1 -o /dev/null --wrap 'touch /shared/jobs/on; sleep 600'
    eventually on demo-scheduler test -e /shared/jobs/on
    act demo-hpc-2 restart
    act demo-hpc-1 restart
    prints '[["demo-hpc-2",0],["demo-hpc-1",1]]' \
        jq -c 'map(select(.event == "stopped") | [.node, .job_steps])' <(pitcrew-sandbox history)
}

@test "each bad image is bad in its own way" {
    up --nodes 4 --set unbootable=operation-succeeds
    on demo-scheduler scontrol update nodename=ALL state=drain reason=test
    for node in 1 2 3 4; do
        install_image "demo-hpc-$node" "2.$node.0"
    done

    run -1 wait_for_boot demo-hpc-1
    [[ $output == *fabric-manager.service* ]]
    eventually grep 'Boot failed' "$PITCREW_HOME/sandbox/consoles/demo-hpc-2.log"

    for node in demo-hpc-3 demo-hpc-4; do
        wait_for_boot "$node"
        # It must have registered while drained, or Slurm holds the reboot against it.
        eventually registered_since_boot "$node"
        on demo-scheduler scontrol update "nodename=$node" state=resume
    done
    on demo-scheduler srun -w demo-hpc-3 true
    run ! on demo-scheduler srun -w 'demo-hpc-[3-4]' true
    [[ $output == *'demo-hpc-3: the interconnect library'* ]]
    eventually prints idle+drain slurm_state demo-hpc-4
}

@test "a node's faults begin when told, outlive its disk and end when cleared" {
    up --nodes 1
    pitcrew-sandbox fault demo-hpc-1 bad-service after-reimage
    pitcrew-sandbox fault demo-hpc-1 fewer-cpus after-reimage
    act demo-hpc-1 restart
    wait_for_boot demo-hpc-1

    install_image demo-hpc-1 2.0.0
    run -1 wait_for_boot demo-hpc-1
    [[ $output == *node-devices.service* ]]
    eventually prints 1 count_flags demo-hpc-1 invalid_reg

    pitcrew-sandbox fault demo-hpc-1 clear
    wait_for_boot demo-hpc-1
    eventually prints 0 count_flags demo-hpc-1 invalid_reg
    pitcrew-sandbox fault demo-hpc-1 bad-service
    run -1 wait_for_boot demo-hpc-1
}

@test "a new instance joins Slurm by itself, under a deleted one's name if there is one" {
    up --nodes 2
    before=$(vm demo-hpc-1 'vm_id, .instance_id, .address, .physical_host')
    pitcrew-sandbox fault demo-hpc-1 evict 0
    eventually prints 1 count_events demo-hpc-1 deleted
    pitcrew-sandbox fault cloud scale-out 2
    eventually prints '3 idle' on demo-scheduler sinfo --noheader --format '%D %T'
    eventually on demo-scheduler srun --immediate=10 -N 3 true
    after=$(vm demo-hpc-1 'vm_id, .instance_id, .address, .physical_host')
    prints 8 grep -c . <(printf '%s\n' "$before" "$after" | sort -u)
    on demo-hpc-1 grep -aq "$(vm demo-hpc-1 physical_host)" /var/lib/hyperv/.kvp_pool_3
}

# bats test_tags=full
@test "GPU nodes run MPI, and each of their faults shows where a real one would" {
    up --nodes 2 --gpus 2
    prints '2 ranks on 2 nodes agree' as_user srun -N 2 --gres=gpu:2 --mpi=pmix mpi-hello
    prints '480 400' bandwidths
    pitcrew-sandbox fault demo-hpc-2 nccl-slow-across
    prints '480 160' bandwidths

    pitcrew-sandbox fault demo-hpc-1 kills-jobs
    run -137 as_user srun -w demo-hpc-1 sleep 5
    on demo-scheduler srun -w demo-hpc-1 gpu-work 0
    pitcrew-sandbox fault demo-hpc-1 gpu-hang
    run -124 on demo-hpc-1 timeout 1 nvidia-smi

    port=/sys/class/infiniband/mlx5_ib1/ports/1
    pitcrew-sandbox fault demo-hpc-2 gpu-lost until-reimage
    pitcrew-sandbox fault demo-hpc-2 ib-down
    pitcrew-sandbox fault demo-hpc-2 ib-flap permanent
    pitcrew-sandbox fault demo-hpc-2 xid 48
    run -1 as_user srun -w demo-hpc-2 gpu-work 600
    run -15 on demo-hpc-2 nvidia-smi -q -x
    prints $'1: DOWN\n7' on demo-hpc-2 cat $port/state $port/counters/link_downed
    prints '79 48' xids demo-hpc-2

    on demo-scheduler scontrol update nodename=demo-hpc-2 state=drain reason=test
    pitcrew-sandbox fault demo-hpc-2 maintenance 0
    eventually prints 2 count_events demo-hpc-2 started
    prints $'4: ACTIVE\n6' on demo-hpc-2 cat $port/state $port/counters/link_downed
    prints 79 xids demo-hpc-2

    install_image demo-hpc-2 2.5.0
    prints '' xids demo-hpc-2
    prints 6 on demo-hpc-2 cat $port/counters/link_downed
    on demo-hpc-2 enroot start /opt/images/cuda.sqsh sh -c 'nvidia-smi -L && ls /dev/infiniband/uverbs1'
    prints 336 bandwidth on demo-hpc-2
}

@test "cloud-init runs only when asked, and from its local seed" {
    up --nodes 1 --cloud-init
    on demo-hpc-1 test -e /etc/site-configured
    [[ $(on demo-hpc-1 cloud-init status --long) == *DataSourceNoCloud* ]]
    on demo-scheduler test ! -e /var/log/cloud-init.log
}

@test "sandboxes run side by side, however odd their homes" {
    up --nodes 1
    PITCREW_HOME=$other_home up --nodes 2
    run -1 up
    [[ $output == *'already running'* ]]
    prints 1 on demo-scheduler sinfo --noheader --format %D
    pitcrew-sandbox down
    PITCREW_HOME=$other_home prints 2 on demo-scheduler sinfo --noheader --format %D
}

@test "down leaves nothing, also after the supervisor was killed" {
    for ending in down killed; do
        up --nodes 1
        cgroup=$(find_cgroup)
        namespace=$(in_network readlink /proc/self/ns/pid)
        [ "$(processes_in_namespace "$namespace")" -gt 0 ]
        if [ "$ending" = killed ]; then
            xargs kill -KILL <"$cgroup/cgroup.procs" || true
        fi
        pitcrew-sandbox down
        pitcrew-sandbox down
        [ -n "$cgroup" ]
        [ ! -e "$cgroup" ]
        prints 0 processes_in_namespace "$namespace"
        run -1 grep -F -e "$PITCREW_HOME" -e /run/pitcrew-sandbox /proc/self/mountinfo
    done
}

@test "an up that fails says why and leaves the home free" {
    run -2 up --nodes 0
    run -2 up --gpus 9
    run -2 up --repair sometimes
    run -2 up --set no-such-setting=1
    [[ $output == *'no setting "no-such-setting"'* ]]
    up --empty
    prints '[]' pitcrew-sandbox vms
}

@test "up does not empty a folder that it did not make" {
    mkdir -p "$PITCREW_HOME/sandbox"
    touch "$PITCREW_HOME/sandbox/thesis"
    run -2 up --empty
    [ -e "$PITCREW_HOME/sandbox/thesis" ]
}
