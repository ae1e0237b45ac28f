/* exchange.h - what the script's writer and its reader agree on; for src/slurm only
 *
 * The reply is a run of records, each ended by the mark and a newline. A record that is the mark
 * and a name begins a section. Fields are joined by "|", and only the last may be free text.
 * A node's features are free text too, so the mark stands before the "|" that ends them.
 */
#pragma once

#include "common/shell.h"
#include "slurm/slurm.h"

struct SlurmExchange {
    const char *bin;
    char *const *take_over_reasons;
    char *mark;
    GString *writes, *watched, *resolved;
    char *queue; /* the partition whose waiting jobs are wanted, or NULL */
    bool refused;
};

void script_add_expected_reason(GString *script, const char *reason);

/* rollout_writes.c: the command for a reservation of the rollout's or for a long job, and the shell
 * functions that such commands call. */
void script_add_rollout_write(GString *script, const Effect *effect);
extern const char RESERVING[], EVICTING[];

/* shelter_writes.c: likewise for the effects of shelter.h. */
void script_add_shelter_write(GString *script, const Effect *effect);
extern const char SHELTERING[];

/* power_writes.c: likewise for those of scale.h. */
void script_add_power_write(GString *script, const Effect *effect);
extern const char POWERING[];

/* From [DAYS-][HOURS:]MINUTES:SECONDS. A word, or a year, is no limit, and gives 0. */
int64_t time_limit_ms(const char *text);
