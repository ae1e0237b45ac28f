/* facts.h - what the node is, without asking anything beyond it */
#pragma once

#include "agent/node.h"
#include "common/json.h"

/* {"boot_id", "hostname", "os_release", "kernel", "architecture", "cpus", "memory_mb",
 *  "job_steps", "mounts"}
 *
 * Fails rather than guess: a count of no job steps lets the daemon wipe the disk. */
json_t *facts_read(const Node *node, Error **err);

/* "24.11.5", as the installed programs have it, or NULL. It needs no controller. */
char *facts_slurm_version(const Node *node);

/* -1 with *err set if they cannot be counted. */
int facts_job_steps(const Node *node, Error **err);
