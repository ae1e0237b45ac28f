#!/usr/bin/env bats
# The console in Chromium, on a cluster that it creates: see console.bats.

load lib/managed
load lib/console

# bats test_tags=full,once
@test "the console creates a cluster, plans each action, scales down under jobs, clones and deletes" {
    up_empty
    export KEYS PROJECT=$BATS_TEST_DIRNAME/../../examples/sandbox/tools
    story create
    eventually slurm id user1
    open_jobs_folder
    start_job first --nodelist=lab-hpc-1
    start_job second --nodelist=lab-hpc-2 --job-name="$MARKUP"
    story manage
    is "" machines
    is "COMPLETED COMPLETED" user_job_states
}

user_job_states() {
    finished_jobs | sed -n '/UserId=user1/s/.*JobState=\([A-Z_]*\).*/\1/p' | xargs
}
