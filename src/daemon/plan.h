/* plan.h - what an upgrade would do, and whether it may
 *
 * Making a plan reads Azure and Slurm and runs the checks on the nodes. It changes nothing there
 * but to bring our agent up to date. Its document carries its own options and what it rests on, so
 * it can be saved and started later: starting makes it again, and compares.
 */
#pragma once

#include "core/pace.h"
#include "daemon/cluster.h"

enum { PLAN_FORMAT = 1 };

typedef struct {
    const PoolSpec *pool;
    char *image; /* as typed */
    Budget budget;
    Pace pace;
    int64_t max_wait_ms;            /* 0 for the default */
    int64_t deadline_ms, window_ms; /* or 0 */
    char *hours;
    bool allow_mixed, auto_approve;
    int64_t soak_ms;
    char *ticket, *kernel;
    char **waivers, **excluded;
} PlanOptions;

typedef struct {
    Cluster *cluster;
    PlanOptions options;
    ImageInfo *target;  /* NULL if it could not be found */
    GHashTable *survey; /* vmId → Guest */
    json_t *refusals, *warnings;
    int64_t service_ms; /* expected, of one pit stop */
    json_t *forecast;   /* or NULL */
    json_t *document;
} Plan;

/* From a task. Fails only on bad options: whatever else is wrong is among the plan's refusals.
 * `survey` is a recent baseline to use again, or NULL. */
Plan *plan_make(Cluster *cluster, const json_t *options, GHashTable *survey, Error **err);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* How the world has moved since the saved plan, or NULL. For g_free(). */
char *plan_staleness(const Plan *fresh, const json_t *saved);

/* The image that the machine really runs: by its own word, if it gave an exact one. */
const char *plan_image_of(const Plan *plan, const Machine *machine);
/* Whether its VM is being given up, so that its image no longer matters. */
bool plan_omits(const Plan *plan, const Machine *machine);
/* The pool's other machines, in the order of their turns. */
GPtrArray *plan_machines(const Plan *plan);
/* Why the upgrade will never touch this machine, or NULL. */
const char *plan_excuse(const Plan *plan, const Machine *machine);

/* From a task: an image's details. */
ImageInfo *plan_look_up(Cluster *cluster, const char *image, const char *set_id, Error **err);

/* plan_options.c */
bool plan_options_read(PlanOptions *options, const Spec *spec, const json_t *input, Error **err);
void plan_options_clear(PlanOptions *options);
json_t *plan_options_to_json(const PlanOptions *options, const char *pinned_image);
/* A window takes every node at once. */
bool budget_suits_pace(const World *world, const char *pool, Budget budget, Pace pace, Error **err);
/* The "waive" list of a request, each a check that exists and can be waived. */
char **waivers_read(const Spec *spec, const json_t *input, Error **err);

/* plan_forecast.c, from a task: fills in service_ms and forecast. */
void plan_forecast(Plan *plan);

/* plan_document.c: judges the nodes, and writes the document. */
void plan_describe(Plan *plan);

/* plan_promises.c: judges the deadline, the window, the hours and one image per job, for these
 * Nodes that need a pit stop, and adds what it finds to the document. */
void plan_promise(Plan *plan, const GPtrArray *nodes, int budget, json_t *document);
