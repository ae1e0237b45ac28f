/* node.h - how the agent reads files and runs programs on the machine it describes
 *
 * Every read is bounded in size and every program in time. Paths are as the node knows them,
 * "/etc/fstab", and are looked up under `root`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agent/lines.h"
#include "common/clock.h"
#include "common/error.h"
#include "common/process.h"

#define NODE_STATE_DIR "/var/lib/pitcrew"
/* Under the root, for what should not outlast the boot. */
#define NODE_RUN_DIR "/run/pitcrew-agent"
#define NODE_TIMEOUT_MS (15 * SECOND_MS)

typedef struct {
    const char *root;      /* canonical, with no slash at the end: "" for the real one */
    const char *state_dir; /* absolute, and not looked up under root */
    int64_t timeout_ms;    /* for one program or one file system to answer */
} Node;

char *node_path(const Node *node, const char *path);
bool node_has(const Node *node, const char *path);

/* A whole file, with any NUL as a space. ERR_NOT_FOUND if it is missing. */
char *node_read(const Node *node, const char *path, Error **err);
/* A file of one value, as in sysfs, trimmed. NULL if it cannot be read. */
char *node_attribute(const Node *node, const char *folder, const char *name);
/* The paths that match an absolute shell pattern, sorted. */
GPtrArray *node_glob(const Node *node, const char *pattern);

/* Runs a system tool so that its output is for parsing: no locale, colour or pager. An
 * output_limit of 0 is Command's default. Never NULL. */
Outcome *node_run(const Node *node, const char *const *argv, size_t output_limit);
/* What the tool printed, or NULL unless it exited with 0. */
char *node_ask(const Node *node, const char *const *argv, Error **err);
/* Why a run failed, with the tool's name. */
char *node_run_failure(const char *tool, const Outcome *outcome);
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The command lines of live processes with this name. Zombies are left out. */
GPtrArray *node_processes(const Node *node, const char *name, Error **err);
