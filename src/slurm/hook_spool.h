/* hook_spool.h - the record of ended jobs that the scheduler's hook keeps
 *
 * The spool is a folder that only SlurmUser can enter. Every job adds a line to the file `ended`,
 * which is of use only to someone who is listening, and is emptied now and then. A failed job
 * first adds one to `failed.N`, and those are kept until 16 such files are full. N is the place of
 * a file's first byte in all that has been written, so one number says how far a reader has come.
 * Nothing here does I/O: these are scripts for sh, and readers of what they print.
 */
#pragma once

#include <stdint.h>

#include "core/job_report.h"

#define SPOOL_LISTENING "listening"
#define SPOOL_POWER "power" /* a line of `ended`: Slurm wants a node powered up or down */

enum { SPOOL_BATCH_BYTES = 256 << 10, SPOOL_FILE_BYTES = 4 << 20 };

/* All of these are for g_free(). */
char *spool_folder(const char *cluster_name);
/* The part of the hook that writes. It never exits, and leaves the environment as it was. */
char *spool_writer(const char *folder);
/* Prints SPOOL_LISTENING, and from then on a line for each job that ends; until its standard input
 * does, or for `life_ms`. */
char *spool_listener(const char *folder, int64_t life_ms);
/* Prints the next batch of failures. The first cursor is 0. */
char *spool_fetcher(const char *folder, int64_t cursor);

/* The host list within a listener's line, or NULL if it is no such line. */
const char *spool_read_end(const char *line, bool *failed);

typedef struct {
    GPtrArray *reports; /* JobReport of one job each, since a job may fail twice */
    int64_t cursor;     /* for the next batch */
    bool gap;           /* the spool no longer had the place that was asked for */
    int unreadable;     /* lines that were passed over */
} SpoolBatch;

/* NULL if it is not a fetcher's output. A line that is still being written is left for later. */
SpoolBatch *spool_read_batch(const char *output, size_t length, int64_t cursor);
void spool_batch_free(SpoolBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SpoolBatch, spool_batch_free)
