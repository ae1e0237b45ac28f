/* standin.h - the commands that records-standin answers to. Each gives its exit status. */
#pragma once

#include "table.h"

typedef int CommandFn(const Table *table, char **args);

CommandFn run_ssh, run_scontrol, run_sinfo, run_squeue, run_sbatch, run_scancel, run_set;

/* What follows the prefix in the first argument that has it, or NULL. */
const char *option(char **args, const char *prefix);
/* Says that the records go no further, and gives 1. */
int refuse(void);
