/* conf.h - Slurm's configuration for a cluster of our own making
 *
 * One text serves every version from 22.05 on. Nothing here does I/O.
 *
 * Slurm ends a job whose node or partition vanishes from slurm.conf. So those go in two steps.
 * First they are *leaving*: still there, but closed to new jobs. They are dropped only when the
 * caller has since seen them empty.
 */
#pragma once

#include "core/estate.h"
#include "spec/managed.h"

#define CONF_FOLDER "/etc/slurm"
#define CONF_MAIN CONF_FOLDER "/slurm.conf"
#define CONF_SITE CONF_FOLDER "/site.conf" /* the administrator's, for edits by hand */
#define CONF_EPILOG CONF_FOLDER "/pitcrew/epilog"
#define CONF_CONTROLLER_EPILOG CONF_FOLDER "/pitcrew/epilog-slurmctld"
#define CONF_LEAVING "pitcrew-leaving" /* the hidden partition of nodes that are leaving */

typedef struct {
    const char *name;
    char *const *nodes;
    VmSize size;
    bool is_default;
} ConfPool;

typedef struct {
    const char *cluster, *scheduler;
    const char *bin; /* that has Slurm's commands, or NULL */
    const ConfPool *pools;
    size_t pool_count;
    const SlurmSpec *settings; /* that conf_check() accepts */
    Timing timing;
    const json_t *earlier; /* the configuration in force, or NULL */
    /* Of those that are leaving there. */
    char *const *empty_nodes, *const *empty_partitions;
} ConfInput;

/* {"files":[{"path","content","mode"}], in the order in which to write them,
 *  "restart_key": a text that changes when the daemons must restart and not just read again,
 *  "nodes":[{"names","shape","gpus","leaving"}],
 *  "partitions":[{"name","nodes","live","default","leaving","options"}]} */
json_t *conf_make(const ConfInput *input);
/* The content of one of its files, or NULL. */
const char *conf_file(const json_t *conf, const char *path);
/* What CONF_SITE has until somebody edits it. */
extern const char CONF_SITE_TEMPLATE[];

/* Refuses what would break Pitcrew's own use of Slurm. Whether Slurm knows a key is for it to say.
 */
bool conf_check(const SlurmSpec *settings, Error **err);
bool conf_check_site_file(const char *text, Error **err);

/* A key that differs between the two and that running jobs would not survive a change of; or NULL.
 */
const char *conf_harmful_change(const json_t *before, const json_t *after);

/* Scripts for root on the scheduler, and readers of what they print. */

/* Has Slurm's own parser read a configuration, and the shell the site's scripts. It changes
 * nothing.
 */
char *conf_trial_script(const json_t *conf);
bool conf_trial_read(const char *output, Error **err);

/* Fails, saying why, unless the machine has our hooks as they are in `conf`. On the controller's,
 * Slurm must also be running with them. */
char *conf_hooks_script(const json_t *conf, const char *bin, bool on_controller);

typedef struct {
    char *site_text;
    char *complaint;        /* of Slurm's parser about the files as they are, or NULL */
    char **busy_partitions; /* that some job is in or waits for; NULL if unknown */
} ConfSurvey;

char *conf_survey_script(const char *bin, bool with_partitions);
/* NULL if it is cut short. */
ConfSurvey *conf_survey_read(const char *output);
void conf_survey_free(ConfSurvey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConfSurvey, conf_survey_free)
