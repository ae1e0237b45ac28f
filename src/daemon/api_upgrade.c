/* Planning, starting and steering an upgrade. */
#include "daemon/api.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/folded.h"
#include "core/image.h"
#include "core/pool.h"
#include "core/rollout.h"
#include "daemon/findings.h"
#include "daemon/observe.h"
#include "daemon/paces.h"
#include "daemon/plan.h"
#include "daemon/progress.h"
#include "daemon/tally.h"

json_t *api_upgrade_plan(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    bool compare = json_bool_at(request->input, "compare");

    json_object_del(request->input, "compare"); /* it is no option of the plan */

    g_autoptr(Plan) plan = plan_make(cluster, request->input, NULL, err);

    if (!plan)
        return NULL;
    g_clear_pointer(&cluster->survey, g_hash_table_unref);
    cluster->survey = g_hash_table_ref(plan->survey);
    cluster->survey_ms = daemon_now_ms();
    text_set(&cluster->survey_plan, json_text_at(plan->document, "id"));
    if (compare)
        json_object_set_new(plan->document, "forecasts", paces_compare(plan));
    return json_incref(plan->document);
}

/* The core enrols by what Azure lists; the plan also knows what the guests said. */
static void brief_members(Rollout *rollout, const Plan *plan)
{
    EACH (Member, member, rollout->members) {
        const Machine *machine = world_machine(plan->cluster->world, member->vm_id);
        const Guest *guest = g_hash_table_lookup(plan->survey, member->vm_id);
        const char *image = plan_image_of(plan, machine), *excuse = plan_excuse(plan, machine);

        if (guest && !guest->error)
            member->baseline = evidence_folded(guest);
        if (image_equal(image, rollout->image)) {
            member->state = MEMBER_CURRENT;
            continue;
        }
        member->state = excuse ? MEMBER_EXCUSED : MEMBER_WAITING;
        text_set(&member->note, excuse);
        text_set(&member->old_image, image);
    }
}

static void list_evictions(Rollout *rollout, const Plan *plan)
{
    const LongJobs *terms = &plan->cluster->spec->long_jobs;
    const json_t *requeues = json_at(plan->document, "requeues");

    if (!requeues)
        return;
    rollout->long_jobs = *terms;
    rollout->long_jobs.signal = g_strdup(terms->signal);
    rollout->evict_ms = json_int_at(requeues, "at_ms");
    rollout->evictions = json_object();
    JSON_EACH (job, json_at(requeues, "jobs"))
        json_object_set(rollout->evictions, json_text_at(job, "id"), job);
}

/* They are for people, and in a large cluster take 10 MB that a start has better uses for. */
static void drop_lists(json_t *document)
{
    json_object_del(document, "nodes");
    json_object_del(document, "jobs");
}

static void begin_rollout(const Request *request, const Plan *plan)
{
    const PlanOptions *options = &plan->options;
    Pass *pass = cluster_begin(request->cluster);
    Rollout *rollout = row_new(&ROLLOUT_ROW, ++pass->world->last_id, 0);

    rollout->pool = g_strdup(options->pool->name);
    rollout->image = g_strdup(plan->target->image);
    rollout->kernel = g_strdup(options->kernel);
    rollout->excluded = g_strdupv(options->excluded);
    rollout->budget = options->budget;
    rollout->pace = options->pace;
    rollout->max_wait_ms = options->max_wait_ms;
    rollout->service_ms = plan->service_ms;
    rollout->deadline_ms = options->deadline_ms;
    rollout->window_ms = options->window_ms;
    rollout->hours = g_strdup(options->hours);
    rollout->separates = !options->allow_mixed;
    rollout->auto_approve = options->auto_approve;
    rollout->soak_ms = options->soak_ms;
    rollout->ticket = g_strdup(options->ticket);
    rollout->asked_by = g_strdup(request->who);
    rollout->plan =
        json_pack("{sO sO sO}", "options", json_at(plan->document, "options"), "pending_changes",
                  json_at(plan->document, "pending_changes"), "warnings", plan->warnings);
    json_object_set(rollout->plan, "forecast", json_at(plan->document, "forecast"));
    list_evictions(rollout, plan);
    rollout_begin(rollout, pass);
    rollout_waive(rollout, options->waivers, request->who, pass);
    brief_members(rollout, plan);
    g_clear_pointer(&request->cluster->survey, g_hash_table_unref);
    cluster_commit(request->cluster, pass);
}

static bool is_a_plan_for(const json_t *saved, const Cluster *cluster, Error **err)
{
    static const char REMEDY[] = "Make one with `pitcrew upgrade plan --out FILE`.";

    if (json_int_at(saved, "pitcrew_plan") != PLAN_FORMAT ||
        !json_is_object(json_at(saved, "options")))
        error_set(err, ERR_INVALID, REMEDY, "that is not a plan that this release can read");
    else if (!text_equal(json_text_at(saved, "cluster"), cluster->spec->name))
        error_set(err, ERR_INVALID, REMEDY, "the plan is for another cluster than %s",
                  cluster->spec->name);
    else
        return true;
    return false;
}

json_t *api_upgrade_start(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    json_t *saved = json_at(request->input, "plan");

    drop_lists(saved);

    bool recent = text_equal(json_text_at(saved, "id"), cluster->survey_plan) &&
                  json_array_size(json_at(saved, "refusals")) == 0;
    g_autoptr(Plan) plan =
        is_a_plan_for(saved, cluster, err)
            ? plan_make(cluster, json_at(saved, "options"), recent ? cluster->survey : NULL, err)
            : NULL;

    if (!plan)
        return NULL;

    g_autofree char *stale = plan->target ? plan_staleness(plan, saved) : NULL;

    if (stale) {
        error_set(err, ERR_UNSAFE, "Make a new plan.", "the plan has gone stale: %s", stale);
        return NULL;
    }
    if (request->dry_run)
        return json_incref(plan->document);
    if (!finding_refuse(plan->refusals, err) || !plan->target)
        return NULL;
    if (json_bool_at(plan->document, "nothing_to_do"))
        return json_pack("{ss}", "state", "nothing-to-do");
    if (request->daemon->rearranging) {
        error_set(err, ERR_CONFLICT, "Try again when it has finished.",
                  "a cluster or its hooks are being changed");
        return NULL;
    }
    drop_lists(plan->document);
    begin_rollout(request, plan);
    g_clear_pointer(&plan, plan_free);
    return progress_to_json(cluster->world);
}

static bool has_rollout(const Cluster *cluster, Error **err)
{
    if (!cluster->world->rollout)
        error_set(err, ERR_CONFLICT, "Start one with `pitcrew upgrade start`.",
                  "cluster %s has had no upgrade", cluster->spec->name);
    return cluster->world->rollout != NULL;
}

json_t *api_upgrade_status(Request *request, Error **err G_GNUC_UNUSED)
{
    const World *world = request->cluster->world;

    return world->rollout ? progress_to_json(world) : json_pack("{ss}", "state", "none");
}

/* Tallies the nodes that would be restored under their old images, and says which would not. */
static void sort_for_rollback(const World *world, Tally *images, json_t *changes)
{
    const Rollout *rollout = world->rollout;
    g_autoptr(Tally) staying = tally_new();

    EACH (const Member, member, rollout->members) {
        const Machine *machine = world_machine(world, member->vm_id);
        const PitStop *stop = world_stop(world, member->vm_id);
        bool retried = stop && stop->step == STEP_HELD && stop->fault != FAULT_NODE;
        g_autofree char *obstacle = NULL;

        if (!machine || !(retried || image_equal(machine->instance->image, rollout->image)))
            continue;
        if (member->state == MEMBER_CURRENT || !member->old_image)
            obstacle = g_strdup("an earlier upgrade put it there; undo that with `pitcrew upgrade "
                                "start --image OLD`");
        else if (!stop &&
                 pool_obstacle(world, machine, true, daemon_now_ms(), &obstacle) != OBSTACLE_THEIRS)
            g_clear_pointer(&obstacle, g_free);

        g_autofree char *why = obstacle ? g_strdup_printf("will stay on %s, as %s.",
                                                          image_version(rollout->image), obstacle)
                                        : NULL;

        tally_add(why ? staying : images, member->name, why ? why : member->old_image);
    }
    tally_to_sentences(staying, changes);
}

/* A rollback wipes disks too, so the old images must still be there. */
static bool prepare_rollback(Cluster *cluster, json_t *changes, Error **err)
{
    g_autoptr(Tally) images = tally_new();
    g_autoptr(json_t) refusals = json_array();
    const World *world = cluster->world;

    if (!observe_thoroughly(cluster, err))
        return false;

    const Rollout *rollout = world->rollout;
    g_autofree char *set_id = g_strdup(((const ModelLock *)rollout->locks->pdata[0])->set);
    int64_t rollout_id = rollout->row.id;

    EACH (const ModelLock, lock, rollout->locks) {
        const SetView *set = world_set(world, lock->set);

        if (!set) {
            error_set(err, ERR_UNSAFE, "Put it back in the cluster file.",
                      "scale set %s is no longer adopted", lock->set);
            return false;
        }
        findings_of_set(set, refusals, NULL);
        if (!finding_refuse(refusals, err))
            return false;
        json_append_textf(changes, "The model of %s will rest on %s.", set->name,
                          rollout_fallback(rollout, lock, set->model));
    }
    sort_for_rollback(world, images, changes);

    g_autoptr(json_t) list = tally_to_json(images, "image");

    JSON_EACH (item, list) {
        g_autoptr(Error) missing = NULL;
        g_autoptr(ImageInfo) info =
            plan_look_up(cluster, json_text_at(item, "image"), set_id, &missing);

        if (missing) {
            error_set(err, ERR_UNSAFE, missing->remedy, "the rollback image cannot be had: %s",
                      missing->cause);
            return false;
        }
        json_append_textf(changes,
                          "%s: the OS disk will be wiped and get %s, once its jobs have ended.",
                          json_text_at(item, "nodes"), json_text_at(item, "image"));
    }
    if (world->rollout->row.id != rollout_id)
        error_set(err, ERR_CONFLICT, NULL, "another upgrade has just been started");
    return world->rollout->row.id == rollout_id;
}

typedef struct {
    Budget budget;
    char **waivers;
} Amendment;

static bool read_amendment(const Request *request, Amendment *amendment, json_t *changes,
                           Error **err)
{
    const World *world = request->cluster->world;
    const char *text = json_text_at(request->input, "max_unavailable");

    amendment->budget = world->rollout->budget;
    if ((text && !budget_parse(text, &amendment->budget, err)) ||
        !(amendment->waivers = waivers_read(request->cluster->spec, request->input, err)))
        return false;

    int budget = pool_budget(world, world->rollout->pool, amendment->budget);
    int held = pool_held(world, world->rollout->pool);

    if (text && text_equal(request->verb, "resume") &&
        !budget_suits_pace(world, world->rollout->pool, amendment->budget, world->rollout->pace,
                           err))
        return false;
    if (text_equal(request->verb, "resume") && held >= budget) {
        error_set(err, ERR_UNSAFE,
                  "Mend them and run `pitcrew node resume`, or give a larger --max-unavailable.",
                  "held nodes (%d) use up the whole budget (%d)", held, budget);
        return false;
    }
    if (text_equal(request->verb, "resume") && world->rollout->intrusion)
        json_append_textf(changes, "Note that %s.", world->rollout->intrusion);
    if (text)
        json_append_textf(changes, "At most %d nodes will be unavailable.", budget);
    if (json_bool_at(request->input, "allow_mixed"))
        json_append_textf(changes, "A job across several nodes may get both images.");
    for (char **check = amendment->waivers; *check; check++)
        json_append_textf(changes, "The check %s will be waived.", *check);
    return true;
}

static const struct {
    const char *verb;
    bool (*apply)(Rollout *rollout, const char *who, Pass *pass, Error **err);
    const char *meaning;
} CONTROLS[] = {
    {"pause", rollout_pause,
     "No more nodes will start. Untouched ones will reopen, and those under way finish."},
    {"resume", rollout_resume, "The upgrade will go on, without any held node."},
    {"approve", rollout_approve,
     "The scale sets' models will take the new image, and the remaining nodes' OS disks be wiped "
     "in turn."},
    {"cancel", rollout_cancel,
     "The upgrade will end once the nodes under way have finished. Upgraded nodes keep the new "
     "image; the scale sets' models go back to the old one. From then on a job may get both "
     "images."},
    {"rollback", rollout_roll_back, "This upgrade will be undone, inside its budget."},
};

/* Another may have begun since the caller saw the dry run. */
static bool is_the_one_meant(const Request *request, Error **err)
{
    int64_t id = request->cluster->world->rollout->row.id;

    if (!json_at(request->input, "id") || json_int_at(request->input, "id") == id)
        return true;
    error_set(err, ERR_CONFLICT, "See `pitcrew upgrade status`.",
              "the latest upgrade is now number %" G_GINT64_FORMAT, id);
    return false;
}

static json_t *control(Request *request, Amendment *amendment, Error **err)
{
    Cluster *cluster = request->cluster;
    size_t i = 0;

    while (i + 1 < G_N_ELEMENTS(CONTROLS) && !text_equal(CONTROLS[i].verb, request->verb))
        i++;

    g_autoptr(json_t) changes = json_pack("[s]", CONTROLS[i].meaning);

    if (!has_rollout(cluster, err) || !is_the_one_meant(request, err) ||
        !CONTROLS[i].apply(cluster->world->rollout, request->who, NULL, err) ||
        (text_equal(request->verb, "rollback") && !prepare_rollback(cluster, changes, err)) ||
        !is_the_one_meant(request, err) || !read_amendment(request, amendment, changes, err))
        return NULL;
    if (!request->dry_run) {
        Rollout *rollout = cluster->world->rollout;
        Pass *pass = cluster_begin(cluster);
        bool applied = CONTROLS[i].apply(rollout, request->who, pass, err);

        if (applied) {
            g_autofree char *budget = budget_format(amendment->budget);

            if (json_at(request->input, "max_unavailable"))
                pass_note(pass, "budget", NULL, "%s set the budget to %s", request->who, budget);
            rollout->budget = amendment->budget;
            rollout_waive(rollout, amendment->waivers, request->who, pass);
            if (json_bool_at(request->input, "allow_mixed"))
                rollout_allow_mixing(rollout, request->who, pass);
        }
        cluster_commit(cluster, pass);
        if (!applied)
            return NULL;
    }
    json_t *reply = progress_to_json(cluster->world);

    json_object_set(reply, "changes", changes);
    return reply;
}

json_t *api_upgrade_control(Request *request, Error **err)
{
    Amendment amendment = {0};
    json_t *reply = control(request, &amendment, err);

    g_strfreev(amendment.waivers);
    return reply;
}
