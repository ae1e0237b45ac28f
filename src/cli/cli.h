/* cli.h - the commands, and what they share */
#pragma once

#include "common/json.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_ROLLED_BACK, EXIT_UNSAFE };

typedef struct {
    gboolean json, dry_run, yes, wait, force, follow, auto_approve, allow_mixed, deep;
    char *pool, *image, *max_unavailable, *pace, *soak, *ticket, *expect_kernel, *exclude;
    char *out, *plan, *id, *limit, *max_wait, *by, *at, *hours;
    char *trace, *nodes, *cores, *service, *start, *html;
    char *format, *since, *webhook, *idempotency_key;
    char **waive;
} Options;

typedef struct {
    const char *verb; /* the command's last word */
    char **operands;  /* as many as it was given, and NULL */
    const Options *options;
    unsigned trailing; /* how many of the operands followed "--" */
} Invocation;

/* Gives the exit status. With *err set, the error decides it instead. */
typedef int CommandFn(const Invocation *call, Error **err);

typedef struct {
    const char *name;     /* one word or two */
    const char *operands; /* "CLUSTER [NODE]"; the last may be "KEY..." or "[WORD...]" */
    const char *flags;    /* which of the common ones it takes */
    CommandFn *run;
    const char *about, *example;
    const GOptionEntry *own_flags; /* ends with an empty one; or NULL */
} Command;

#define CHANGING "wait dry-run yes idempotency-key json"

/* Texts are taken as bytes, so that the locale cannot refuse them. */
/* clang-format off */
#define SWITCH(name, place, about) {name, 0, 0, G_OPTION_ARG_NONE, place, about, NULL}
#define VALUE(name, place, value, about) {name, 0, 0, G_OPTION_ARG_FILENAME, place, about, value}
#define VALUES(name, place, value, about) {name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, place, about, value}
/* clang-format on */

/* Each ends with an empty one. */
extern const Command FILE_COMMANDS[], LIFECYCLE_COMMANDS[], SCALE_COMMANDS[], HEAD_COMMANDS[],
    CONFIGURE_COMMANDS[], PEOPLE_COMMANDS[], SLURM_COMMANDS[], PROJECT_COMMANDS[],
    CONNECT_COMMANDS[], COST_COMMANDS[], CYCLECLOUD_COMMANDS[], ACCESS_COMMANDS[], STATE_COMMANDS[];

CommandFn command_actions;
CommandFn command_validate, command_simulate;
CommandFn command_cluster_adopt, command_cluster_list, command_cluster_show,
    command_cluster_release;
CommandFn command_doctor, command_status, command_drift, command_events;
CommandFn command_upgrade_plan, command_upgrade_start, command_upgrade_status,
    command_upgrade_watch;
CommandFn command_upgrade_control, command_upgrade_record;
CommandFn command_node_resume, command_node_trust, command_node_check, command_node_repair,
    command_node_history;
CommandFn command_repair_status, command_repair_reset, command_jobs, command_notify_test,
    command_report;
CommandFn command_hooks;

/* Prints what would be done; with --json, only for a person who is about to be asked. */
void show_beforehand(const Options *options, void (*show)(const json_t *preview),
                     const json_t *preview);
/* True with --yes, or if a person at the terminal agrees. */
bool confirm(const Options *options, Error **err);

/* The way of every command that changes something: a dry run, which `show` prints, then the
 * question, then the real thing. Gives the last reply; with --dry-run, or if that finds it
 * "needless", the dry run's. */
json_t *change(const Invocation *call, const char *cluster, const char *path, json_t *body,
               void (*show)(const json_t *preview), Error **err);
/* The same, for the cluster of the first operand and a command that may go on to follow the events
 * after *after_event. */
json_t *change_noting(const Invocation *call, const char *path, json_t *body,
                      void (*show)(const json_t *preview), int64_t *after_event, Error **err);
void show_changes(const json_t *preview);

/* The way of every command that only looks: fetches, and prints with `show` or as JSON. */
json_t *view(const Invocation *call, const char *path, void (*show)(const json_t *reply),
             Error **err);

/* The same, for one that has no more to do. Gives the exit status. */
int look(const Invocation *call, const char *path, void (*show)(const json_t *reply), Error **err);

/* The values of --waive, split at commas. */
json_t *waivers_of(const Options *options);

/* status_text.c, plan_text.c, record_text.c */
void show_cluster_status(const json_t *status);
void show_plan(const json_t *plan);
void show_record(const json_t *record);

/* forecast_text.c */
void show_forecast(const json_t *forecast);
void show_outcome(const json_t *record);

/* health_commands.c */
void show_breaker(const json_t *breaker, const char *cluster);

/* watch.c */
void show_progress(const char *cluster, const json_t *progress, bool every_node);
/* The id of the latest event, from which to follow. */
bool latest_event(const char *cluster, int64_t *id, Error **err);
/* Waits a little for events after that one. There may be none. */
json_t *next_events(const char *cluster, int64_t after, Error **err);
/* The same, but prints them, unless the command wants JSON, and moves *after on. */
bool follow_events(const Invocation *call, int64_t *after, Error **err);
void show_event(const json_t *event, bool with_date);
/* Until the upgrade ends or needs a person. Gives the exit status for where it then stands. */
int watch_upgrade(const Invocation *call, int64_t after_event, Error **err);
