/* roster.h - the queue, as a person wants to see it */
#pragma once

#include "common/json.h"

/* A script that lists the jobs that run and then those that wait, by priority. Names can hold any
 * byte, so fields end with `mark`: a word of letters and digits that no user can guess. */
char *roster_script(const char *mark);

/* From its output, the first `most`:
 * [{"id","user","partition","state","time_limit","node_count","nodes","submitted","started",
 *   "reason","name"}] */
json_t *roster_read(const char *output, const char *mark, size_t most, Error **err);
