# shellcheck shell=bash
#
# Words for sick nodes, their jobs and what is said about them. cluster.bash loads this file.

# gpu_job NAME SECONDS SBATCH_OPTION...: `gpu-work` on one GPU of each node. Prints its id. Slurm
# may requeue it. It is user1's, or $JOB_USER's.
gpu_job() {
    slurm runuser -u "${JOB_USER:-user1}" -- sbatch --parsable --job-name="$1" --chdir=/shared/jobs \
        --output="$1.out" --open-mode=append --gres=gpu:1 --ntasks-per-node=1 "${@:3}" --wrap="srun sh -c '
            . /etc/os-release
            umask 0
            echo \$(date +%s%3N) \$SLURM_JOB_ID \$SLURMD_NODENAME \$IMAGE_VERSION >>tasks
            exec gpu-work $2'"
}

# has_run JOB_ID NODE: a task of one of our jobs has begun there.
has_run() {
    tasks | grep -q " $1 $2 "
}

# job_field JOB_ID FIELD: one of squeue's, for as long as Slurm remembers the job.
job_field() {
    slurm squeue --noheader --states=all --jobs="$1" -O "$2:0"
}

# job_runs JOB_ID: "STATE NODES" of each run that has ended.
job_runs() {
    finished_jobs | sed -n "s/^JobId=$1 .*JobState=\([A-Z_]*\).* NodeList=\([^ ]*\).*/\1 \2/p" | xargs
}

# vm_field NODE FIELD: vm_id, instance_id, address, physical_host, version...
vm_field() {
    pitcrew-sandbox vms | jq -r --arg node "$1" ".[].instances[] | select(.node == \$node) | .$2"
}

# What has befallen a node's VMs since its first boot: reboot, reimage, deleted, created.
treatments() {
    pitcrew-sandbox history | jq -r --arg node "$1" '
        [.[] | select(.node == $node and .event != "fault").event][2:] | join(" ") |
        gsub("stopped disk-replaced started"; "reimage") | gsub("stopped started"; "reboot") |
        gsub("stopped deleted"; "deleted") | gsub("created started"; "created")'
}

# messages [FILTER]: jq over the array of bodies that the webhook accepted; their number by default.
messages() {
    pitcrew-sandbox messages | jq -r "map(select(.status == 202).body) | ${1:-length}"
}

# reports [FILTER]: the same over the properties of Guest Health Reports.
reports() {
    pitcrew-sandbox reports | jq -r "map(.properties) | ${1:-length}"
}

# Opts in to the last two rungs of the ladder, and tells the judge.
allow_replacement() {
    # shellcheck disable=SC2034
    MAY="report delete resize"
    configure 's/report: false/report: true/; s/replace: false/replace: true/'
}
