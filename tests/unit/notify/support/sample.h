/* sample.h - messages and webhooks to test with */
#pragma once

#include "common/clock.h"
#include "notify/outbox.h"

#define START_MS INT64_C(1800000000000)

/* With the cluster file's defaults, but for every failed job. */
#define WEBHOOK                                                                                    \
    ((Webhook){                                                                                    \
        .name = "ops", .jobs = TELL_ALL_JOBS, .group_for_ms = 30 * SECOND_MS, .max_per_hour = 60})

/* In partition hpc on hpc-3, with no jobs. */
json_t *sample_message(const char *kind, const char *severity);
/* Adds a job of user1's, named train. Borrowed. */
json_t *sample_add_job(json_t *message, int id, const char *group);
/* A job's own failure. */
json_t *sample_failed_job(int id);
/* Of any kind and size, with every text made of what means something to a chat service. */
json_t *sample_wild_message(GRand *rand);
