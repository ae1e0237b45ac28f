#!/usr/bin/env bats
# The console in Chromium, on an adopted cluster. The stories are in console/tests; each also fails
# on an error in the browser's console, a serious finding of axe's, or a request to another host.
# shellcheck disable=SC2034  # the judge reads BUDGET and DOOMED

load lib/cluster
load lib/api
load lib/console

# bats test_tags=once
@test "the console's host ranges, commands, files and incidents are right" {
    story lib
}

# bats test_tags=once
@test "a job named with markup shows as text, and a reboot asked for by keyboard waits for it" {
    up --nodes 2
    start_job busy --nodelist=demo-hpc-1 --job-name="$MARKUP"
    story reboot
    nothing_is_closed
}

# bats test_tags=full,once
@test "an upgrade is planned, approved, paused, run to its end and rolled back from the console" {
    up --nodes 3 --set latest-version=2.0.0
    configure 's/^\( *\)scale_sets:.*/&\n\1cost_per_hour: 3.50/'
    BUDGET=2
    start_job busy --nodelist=demo-hpc-3 --time=60 --job-name="$MARKUP"
    story upgrade
    is "2 2 2" wipes
    nothing_is_closed
}

# bats test_tags=full,once
@test "the console follows a lost GPU to its job's requeue, drains a node, and outlasts the daemon" {
    up --nodes 2 --gpus 1 --repair auto
    DOOMED=$MARKUP
    slurm runuser -u user1 -- sbatch --nodelist=demo-hpc-1 --gres=gpu:1 --job-name="$MARKUP" \
        --chdir=/shared/jobs --wrap='test -e ran && exit; touch ran; gpu-work 900'
    story health
    nothing_is_closed
}

# bats test_tags=full,once
@test "beside CycleCloud each dialog has its dry run and command, and each reply fits the description" {
    PITCREW_SUITE=trixie up --cyclecloud --nodes 3 --gpus 1 --repair auto
    FAULTY='demo-hpc-1 demo-hpc-2 demo-hpc-3' BUDGET=3
    server=$PITCREW_HOME/sandbox/cyclecloud
    find_api
    openapi call POST /discover "$(jq -n --arg server "$server" --arg url "$(<"$server/url")" \
        --argjson site "$(file_body "$CLUSTER_FILE")" '{$url, $site, cluster: "demo", user: "admin",
            password_file: "\($server)/password", ca_file: "\($server)/ca.pem"}')"
    pitcrew-sandbox exec -- sh -ec "cd '$server'; ./cyclecloud export_parameters demo >now.json
        ./cyclecloud import_cluster demo -c Slurm -f slurm.txt -p now.json -P HPCImageName=pitcrew:sandbox:hpc:2.0.0 --force"
    post /align '{"print": true, "dry_run": true}'
    start_job busy --nodelist=demo-hpc-1
    story adopted

    post /align
    eventually prints aligned eval 'get /align | jq -r .state'
    post /align
}
