/* attached.h - jobs that live only as long as the srun or salloc that asked for them */
#pragma once

#include "common/json.h"

#define SLURM_ATTACHED_SCRIPT                                                                      \
    "squeue --all --noheader --states=PD,CF,R,S -O "                                               \
    "'BatchFlag:0|,JobID:0|,UserName:0|,AllocNodes:0'"

/* From that script's output: [{"id","user"}] of those that were asked for on the host. Slurm knows
 * it by its name, with or without a domain, or by its address, which may be NULL. */
json_t *slurm_read_attached(const char *output, const char *name, const char *address);
