/* fuzz.h - targets, each of which gives any bytes to one family of parsers
 *
 * A target aborts if a promise is broken. It runs no program, opens no socket and writes no file,
 * and a file that the input names is not read.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "common/each.h"
#include "common/json.h"
#include "common/text.h"

typedef struct {
    const char *text; /* has a NUL after it, and may have more inside */
    size_t length;
} Input;

/* Whether some parser accepted the input. */
typedef bool TargetFn(Input input);

TargetFn fuzz_agent_json, fuzz_cloud_reply, fuzz_cluster_file, fuzz_encoding, fuzz_guest_report,
    fuzz_hostlist, fuzz_nhc_conf, fuzz_node_checks, fuzz_node_output, fuzz_price_list,
    fuzz_project_ini, fuzz_slurm_conf, fuzz_slurm_reply, fuzz_template, fuzz_trace, fuzz_value,
    fuzz_web;

/* NULL if there is none of that name. */
TargetFn *target_find(const char *name);
bool target_run(TargetFn *target, const void *bytes, size_t length);
size_t target_count(void);

/* What comes before the first form feed, and what comes after it if there is one; as UTF-8, which
 * is how file_read_text() hands every file on. For g_strfreev(). */
char **input_halves(Input input);
/* A file in memory that has the bytes until the next call. */
const char *input_path(Input input);

/* There is an error exactly if there is no result, and it can be shown. Clears it; gives `done`. */
bool expect_outcome(bool done, Error **err);
/* One line that is safe for a terminal, or NULL. */
void expect_line(const char *text);
/* Every text in it is UTF-8. Takes the reference; NULL stands for json_pack()'s failure. */
void expect_json(json_t *value);
