/* script_parts.h - what the scripts for a cluster's machines share; for src/slurm only */
#pragma once

#define INSTALLED_AGENT "/var/lib/pitcrew/agent"

/* Both are for g_free(). */

/* What to put at the start of a PATH for Slurm's commands in `bin`: nothing, if that is NULL. */
char *script_path_prefix(const char *bin);
/* A random word that needs no quotes, with which to end records that can hold any byte. */
char *script_mark_new(void);
