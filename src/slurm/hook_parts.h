/* hook_parts.h - what planning and applying share; for src/slurm only */
#pragma once

#include "slurm/hooks.h"

#define HOOK_FOLDER "pitcrew-hooks"
#define NODE_HOOK "epilog"
#define CONTROLLER_HOOK "epilog-slurmctld"

/* The two scripts, for g_free(). Each ends by running `site_script`, unless that is NULL. */
char *hook_node_script(const char *bin, const char *site_script);
char *hook_controller_script(const char *spool, const char *site_script);
/* What power saving calls in a managed cluster. It only wakes the daemon, and so ends at once. */
char *hook_power_script(const char *spool);

/* Runs a script on the scheduler with the words, which end with NULL, as its arguments. */
char *hook_ask(const HookSite *site, Error **err, const char *script, ...) G_GNUC_NULL_TERMINATED;
/* The same script, for g_free(), without running it. */
char *hook_script_with(const char *script, char *const *words);

/* Whether the output of `scontrol show config` has the hooks that the plan wants, and none other
 * of ours. */
bool hooks_are_loaded(const HookPlan *plan, const char *config);
bool hook_file_changes(const HookFile *file);
