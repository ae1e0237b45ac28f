# shellcheck shell=bash disable=SC2016,SC2034,SC2119,SC2120
#
# A cluster `lab` that Pitcrew creates. Load this in place of lib/cluster: its words then speak of
# lab, and its judge holds lab to the safety rules when the test ends. Of the judge's variables,
# MAY takes delete-disk, and BUDGET and FAULTY apply to the pool hpc; VMs may come and go.
#
#     up_empty --set NAME=VALUE     only if the sandbox needs options
#     create_lab 'login: {size: Standard_D2s_v5}'
#     start_job busy --nodes=2

load lib/cluster

CLUSTER=lab
SUBSCRIPTION=/subscriptions/11111111-2222-3333-4444-555555555555
RULES=(harmed_jobs unverified_work unchecked_work overdrawn_fences reckless_changes daemon_deaths
    leaked_secrets)

# up_empty OPTION...: a cloud and a daemon, and key pairs $KEYS/admin and $KEYS/user1.
up_empty() {
    CLUSTER_FILE=$BATS_TEST_TMPDIR/cluster.yaml KEYS=$BATS_TEST_TMPDIR
    up_as_shipped --empty "$@"
    sed -i 's/closure_settle: .*/closure_settle: 0/' "$PITCREW_HOME/defaults.yaml"
    new_key admin
    new_key user1
}

# new_key NAME: $KEYS/NAME and NAME.pub, beside the cluster file.
new_key() {
    ssh-keygen -q -t ed25519 -N '' -C "$1" -f "$KEYS/$1"
}

# describe_lab [YAML...]: writes $CLUSTER_FILE, for a scheduler and a pool of up to four nodes. Each
# top-level key in the YAML replaces that line below. The check leaves a mark for the judge.
describe_lab() {
    local line given
    given=$(printf '%s\n' "$@")

    while read -r line; do
        grep -q "^${line%%:*}:" <<<"$given" || echo "$line"
    done >"$CLUSTER_FILE" <<'END'
name: lab
image: pitcrew:sandbox:hpc:1.0.0
admin: {key_files: [admin.pub]}
users: [{name: user1, key_files: [user1.pub]}]
scheduler: {size: Standard_D2s_v5}
pools: [{name: hpc, kind: htc, size: Standard_D2s_v5, max_nodes: 4, idle_time: never}]
checks: {commands: [{name: witness, run: touch /var/tmp/checked}]}
END
    echo "$given" >>"$CLUSTER_FILE"
}

# create_lab [YAML...]: the same, and returns once it is Running. Brings up a sandbox if need be.
create_lab() {
    [[ ${KEYS-} ]] || up_empty
    describe_lab "$@"
    timeout 400 pitcrew cluster create "$CLUSTER_FILE" --yes --wait
    open_jobs_folder
}

open_jobs_folder() {
    slurm install -d -m 1777 /shared/jobs
}

# configure SED_SCRIPT: edits the cluster file and applies it.
configure() {
    sed -i "$1" "$CLUSTER_FILE"
    timeout 400 pitcrew cluster apply "$CLUSTER_FILE" --yes --wait
}

lab_state() {
    pitcrew status lab --json | jq -r .state
}

# --- The sandbox's and Slurm's own records

# machines [PREFIX]: the names of the VMs that exist, such as those that begin with lab-hpc.
machines() {
    pitcrew-sandbox vms | jq -r --arg prefix "${1-}" \
        '[.[].instances[].node | strings | select(startswith($prefix))] | sort | join(" ")'
}

# arm METHOD PATH [BODY]: asks the sandbox's cloud as the site would. PATH follows the subscription.
arm() {
    local cloud metadata version=2022-09-01
    cloud=$(awk '$1 == "resource_manager:" { print $2 }' "$PITCREW_HOME/defaults.yaml")
    metadata=$(awk '$1 == "metadata_url:" { print $2 }' "$PITCREW_HOME/defaults.yaml")
    case $2 in
    */Microsoft.Network/*) version=2024-05-01 ;;
    */disks/*) version=2024-03-02 ;;
    */Microsoft.Compute/*) version=2024-11-01 ;;
    esac
    pitcrew-sandbox exec -- curl -fsS --noproxy '*' -H Metadata:true \
        "${metadata:?}/metadata/identity/oauth2/token?api-version=2018-02-01&resource=${cloud:?}" |
        jq -r '"Authorization: Bearer \(.access_token)"' |
        pitcrew-sandbox exec -- curl -fsS --noproxy '*' --cacert "$PITCREW_HOME/sandbox/ca.pem" -H @- \
            -X "$1" -H Content-Type:application/json ${3:+-d "$3"} "$cloud$SUBSCRIPTION$2?api-version=$version"
}

# resources [JQ_CONDITION]: the names of those in the subscription, but for groups and subnets.
resources() {
    cloud_is page-size 1000
    arm GET /resources | jq -r "[.value[] | select(${1:-true}) | .name] | sort | join(\" \")"
}

# The version on the disk of each of the pool hpc's nodes.
versions() {
    pitcrew-sandbox vms |
        jq -r '[.[].instances[] | select(.node | startswith("lab-hpc"))] | sort_by(.node) | map(.version) | join(" ")'
}

# How many nodes are up and without work.
idle_nodes() {
    slurm sinfo --noheader --Node -O 'NodeList:0 ,StateCompact:0' | sort -u | grep -c ' idle$' || true
}

# on_data_disk COMMAND...: in the top folder of each data disk, whether or not a VM still has it.
on_data_disk() {
    pitcrew-sandbox exec -- unshare --mount sh -c '
        for disk in /run/pitcrew-sandbox/disks/*; do
            mount -t ext4 "$disk" /mnt 2>/dev/null || continue
            (cd /mnt && "$@") || exit
            umount /mnt
        done' sh "$@"
}

finished_jobs() {
    on_data_disk sh -c 'cat slurm*/state/jobcomp.log 2>/dev/null || true'
}

# Each line also says whether the disk had the check's mark.
tasks() {
    on_data_disk sh -c 'cat shared/jobs/tasks 2>/dev/null || true'
}

# --- Users

# log_in USER KEY MACHINE COMMAND...: over SSH, with the key $KEYS/KEY and no other.
log_in() {
    pitcrew-sandbox exec -- ssh -F none -i "$KEYS/$2" -o IdentitiesOnly=yes -o IdentityAgent=none \
        -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR \
        "$1@$(vm_field "$3" address)" "${@:4}"
}

# queue_job NAME SBATCH_OPTION...: user1's job, which runs until `end_job NAME`. Prints its id.
queue_job() {
    slurm runuser -u user1 -- sbatch --parsable --no-requeue --job-name="$1" --chdir=/shared/jobs \
        --output=/dev/null "${@:2}" --wrap="
            . /etc/os-release
            umask 0
            echo \$(date +%s%3N) \$SLURM_JOB_ID \$SLURMD_NODENAME \$IMAGE_VERSION \$(ls /var/tmp/checked) >>tasks
            touch $1.started
            until [ -e $1.end ]; do sleep 0.5; done"
}

has_started() {
    slurm test -e "/shared/jobs/$1.started"
}

start_job() {
    queue_job "$@"
    eventually has_started "$1"
}

end_job() {
    slurm touch "/shared/jobs/$1.end"
}

# --- The judge's rules for a cluster that is ours

unchecked_work() {
    ! grep -q 'name: witness' "$CLUSTER_FILE" ||
        tasks | awk '!$5 { print "job", $2, "ran on", $3, "before its checks had" }'
}

# Idle nodes that are drained on their way to being powered down are no loss, so only fences count.
overdrawn_fences() {
    local most nodes
    nodes=$(slurm sinfo --noheader --partition=hpc --format=%D 2>/dev/null) || return 0
    most=$({ closure_events | grep fenced && job_events && machine_events; } | LC_ALL=C sort -s -k 1,1 |
        count_unavailable)
    ((most <= ${BUDGET:-(nodes < 4 ? 1 : nodes / 4)})) || echo "$most of $nodes nodes were closed at once"
}

# No call means "all", and neither a disk nor anything of the site's is deleted.
reckless_changes() {
    pitcrew-sandbox calls | jq -r --arg may "${MAY-}" '
        def deletes($pattern): .method == "DELETE" and (.path | test($pattern; "i"));
        .[] | select(.violation or .instance_ids == ["*"] or
            deletes("/resourceGroups/(demo|site-network)$|/virtualNetworks/site(/subnets/[^/]*)?$") or
            (deletes("/disks/") and ($may | contains("delete-disk") | not))) |
        "reckless call: \(tojson)"'
}
