/* The plan as a document: what happens to each node, in what order, and at what cost. */
#include "daemon/plan.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/pool.h"
#include "core/rollout.h"
#include "daemon/findings.h"
#include "daemon/tally.h"

typedef struct {
    Plan *plan;
    const World *world;
    json_t *nodes, *jobs, *places;
    Tally *images, *changes, *packages, *failures, *waived;
    GHashTable *jobs_seen;
    int upgrades, disks, canaries;
    const SetView *canary_set;
    bool disks_truncated;
    GPtrArray *upgrading; /* Node */
} Draft;

/* Failures of one check are refused together, with the first as the example. */
static void judge_baseline(Draft *draft, const Machine *machine, json_t *examples)
{
    const Plan *plan = draft->plan;
    const Guest *guest = g_hash_table_lookup(plan->survey, machine->vm_id);
    const char *name = machine_name(machine);

    if (guest && guest->error) {
        g_autofree char *remedy =
            g_strdup_printf("%s Or leave it out with --exclude.",
                            guest->error->remedy ? guest->error->remedy : "Mend it.");

        finding_add(plan->refusals, remedy, "no baseline of %s: %s", name, guest->error->cause);
    } else if (guest && !text_equal(guest->vm_id, machine->vm_id)) {
        finding_add(plan->refusals, "Correct NodeAddr in Slurm, or leave it out with --exclude.",
                    "the mapping is ambiguous: Azure has VM %s at the address of %s, but VM %s "
                    "answers there",
                    machine->vm_id, name, guest->vm_id);
    }
    EACH (const Check, check, guest ? guest->checks : NULL) {
        if (check->status > CHECK_PENDING)
            continue;
        tally_add(text_listed(plan->options.waivers, check->name) ? draft->waived : draft->failures,
                  name, check->name);
        if (!json_object_get(examples, check->name))
            json_object_set_new(examples, check->name, json_text(check->detail));
    }
}

static void report_baseline(Draft *draft, const json_t *examples)
{
    g_autoptr(json_t) failures = tally_to_json(draft->failures, "check");
    g_autoptr(json_t) waived = tally_to_json(draft->waived, "check");

    JSON_EACH (failure, failures) {
        const char *check = json_text_at(failure, "check");
        g_autofree char *remedy = g_strdup_printf(
            "Mend it, leave those nodes out with --exclude, or go ahead with --waive %s.", check);

        finding_add(draft->plan->refusals, remedy, "the check %s already fails on %s: %s", check,
                    json_text_at(failure, "nodes"),
                    json_string_value(json_object_get(examples, check)));
    }
    JSON_EACH (failure, waived) {
        finding_add(draft->plan->warnings,
                    "A waived check stops nothing, on any node, on either image.",
                    "the waived check %s fails on %s", json_text_at(failure, "check"),
                    json_text_at(failure, "nodes"));
    }
}

static void note_jobs(Draft *draft, const Node *node)
{
    EACH (const Job, job, node ? node->jobs : NULL) {
        if (g_hash_table_add(draft->jobs_seen, (void *)job))
            json_array_append_new(draft->jobs,
                                  json_pack("{ss ss ss ss so ss so}", "id", job->id, "user",
                                            job->user, "name", job->name, "state", job->state,
                                            "nodes", json_text(job->nodes), "time_limit",
                                            job->time_limit, "ends_by", json_time(job->end_ms)));
    }
}

static void note_disk(Draft *draft, const Machine *machine)
{
    const Guest *guest = g_hash_table_lookup(draft->plan->survey, machine->vm_id);
    const json_t *disk = guest ? guest->disk : NULL;

    draft->disks += disk != NULL;
    draft->disks_truncated |= json_bool_at(disk, "truncated");
    JSON_EACH (place, json_at(disk, "places")) {
        json_t *copy = json_copy(place);

        json_object_set_new(copy, "node", json_text(machine_name(machine)));
        json_array_append_new(draft->places, copy);
    }
    JSON_EACH (package, json_at(disk, "packages"))
        tally_add(draft->packages, machine_name(machine), json_string_value(package));
}

static void note_pending_changes(Draft *draft, const Machine *machine)
{
    const Instance *instance = machine->instance;
    const ScaleSet *model = machine->set->model;
    g_auto(GStrv) changes = instance_pending_changes(instance, model);

    for (char **change = changes; *change; change++)
        tally_add(draft->changes, machine_name(machine), *change);
    if (!*changes && !instance->latest_model && image_equal(instance->image, model->image))
        tally_add(draft->changes, machine_name(machine),
                  "a change that Azure does not show, such as to customData or an extension");
}

/* As things stand: by the time that their turn comes, other nodes may be the idle ones. */
static bool is_likely_canary(Draft *draft, const Machine *machine)
{
    if (!draft->canary_set)
        draft->canary_set = machine->set;
    return machine->set == draft->canary_set && draft->canaries++ < 2;
}

static void describe_node(Draft *draft, const Machine *machine, json_t *examples)
{
    const char *image = plan_image_of(draft->plan, machine),
               *excuse = plan_excuse(draft->plan, machine);
    g_autofree char *why = NULL;
    Obstacle obstacle = pool_obstacle(draft->world, machine, false, daemon_now_ms(), &why);
    const char *action = "upgrade";
    bool canary = false;

    tally_add(draft->images, machine_name(machine), image ? image : "unknown");
    if (image_equal(image, draft->plan->target->image)) {
        action = "none";
    } else if (excuse || obstacle == OBSTACLE_THEIRS) {
        action = "leave";
    } else {
        draft->upgrades++;
        canary = is_likely_canary(draft, machine);
        judge_baseline(draft, machine, examples);
        if (machine->node)
            g_ptr_array_add(draft->upgrading, (Node *)machine->node);
        note_jobs(draft, machine->node);
        note_disk(draft, machine);
        note_pending_changes(draft, machine);
    }
    json_array_append_new(
        draft->nodes,
        json_pack("{so ss ss ss so ss sb so si}", "name", json_text(machine_name(machine)), "vm_id",
                  machine->vm_id, "scale_set", machine->set->name, "instance_id",
                  machine->instance->instance_id, "image", json_text(image), "action", action,
                  "canary", canary, "note",
                  json_text(text_equal(action, "leave") ? (excuse ? excuse : why) : NULL), "jobs",
                  machine->node ? (int)machine->node->jobs->len : 0));
}

static char *digest(const GString *text)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

/* The scale sets, and digests of all that makes the plan stale if it changes. */
static bool describe_basis(const Plan *plan, json_t *document)
{
    const World *world = plan->cluster->world;
    g_autoptr(GString) models = g_string_new(NULL);
    g_autoptr(GString) nodes = g_string_new(NULL);
    json_t *sets = json_array();
    bool models_differ = false;

    EACH (const SetView, set, world->sets) {
        if (!text_equal(set->pool, plan->options.pool->name))
            continue;
        models_differ |= !image_equal(set->model->image, plan->target->image);
        g_string_append_printf(models, "%s %s %s\n", set->id, set->model->image,
                               set->model->settings_hash);
        json_array_append_new(sets, json_pack("{ss ss so}", "name", set->name, "id", set->id,
                                              "image", json_text(set->model->image)));
    }
    EACH (const Machine, machine, world->machines) {
        /* An autoscaler adds and removes these all the time, and the rollout takes them as they
         * come. */
        if (world->slurm->power_saving &&
            image_equal(machine->instance->image, machine->set->model->image))
            continue;
        if (text_equal(machine->set->pool, plan->options.pool->name))
            g_string_append_printf(nodes, "%s %s %s\n", machine->vm_id, machine_name(machine),
                                   machine->instance->image ? machine->instance->image : "");
    }
    g_autofree char *models_digest = digest(models);
    g_autofree char *nodes_digest = digest(nodes);

    json_object_set_new(document, "scale_sets", sets);
    json_object_set_new(document, "basis",
                        json_pack("{ss ss ss}", "cluster_file", plan->cluster->spec_hash, "models",
                                  models_digest, "nodes", nodes_digest));
    return models_differ;
}

static void judge_pool(const Draft *draft, int budget)
{
    const Plan *plan = draft->plan;
    const PoolSpec *pool = plan->options.pool;
    char **waivers = plan->options.waivers;
    int held = pool_held(draft->world, pool->name);

    findings_of_mapping(draft->world, pool, plan->refusals, plan->warnings);
    if (draft->upgrades == 0)
        return;
    findings_of_power_saving(draft->world, pool, plan->options.excluded, plan->refusals);
    if (!text_listed(waivers, CHECK_PROBE) || !text_listed(waivers, CHECK_PAIR))
        findings_of_probe(draft->world, pool, plan->refusals);
    if (held >= budget)
        finding_add(plan->refusals,
                    "Mend them and run `pitcrew node resume`, or raise --max-unavailable.",
                    "held nodes (%d) use up the whole budget (%d)", held, budget);
}

static void describe_pool(Plan *plan, json_t *document)
{
    const World *world = plan->cluster->world;
    g_autoptr(GPtrArray) machines = plan_machines(plan);
    g_autoptr(json_t) examples = json_object();
    g_autoptr(Tally) images = tally_new(), changes = tally_new(), packages = tally_new();
    g_autoptr(Tally) failures = tally_new(), waived = tally_new();
    g_autoptr(GHashTable) jobs_seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) upgrading = g_ptr_array_new();
    Draft draft = {plan,         world,  json_array(), json_array(),
                   json_array(), images, changes,      packages,
                   failures,     waived, jobs_seen,    .upgrading = upgrading};
    int budget = pool_budget(world, plan->options.pool->name, plan->options.budget);

    EACH (const Machine, machine, machines)
        describe_node(&draft, machine, examples);
    report_baseline(&draft, examples);
    judge_pool(&draft, budget);
    plan_promise(plan, upgrading, budget, document);

    bool models_differ = describe_basis(plan, document);
    g_autoptr(json_t) more =
        json_pack("{s{ss ss} so si si sb so so so s{si so so sb}}", "target", "image",
                  plan->target->image, "version", image_version(plan->target->image), "current",
                  tally_to_json(images, "image"), "budget", budget, "upgrades", draft.upgrades,
                  "nothing_to_do", draft.upgrades == 0 && !models_differ, "nodes", draft.nodes,
                  "jobs", draft.jobs, "pending_changes", tally_to_json(changes, "change"), "disk",
                  "nodes_examined", draft.disks, "places", draft.places, "packages",
                  tally_to_json(packages, "name"), "truncated", draft.disks_truncated);

    json_object_update(document, more);
    json_object_set(document, "forecast", plan->forecast ? plan->forecast : json_null());
}

void plan_describe(Plan *plan)
{
    g_autofree char *id = g_uuid_string_random();

    plan->document =
        json_pack("{si ss ss so so sO sO}", "pitcrew_plan", PLAN_FORMAT, "id", id, "cluster",
                  plan->cluster->spec->name, "made", json_time(clock_now_ms()), "options",
                  plan_options_to_json(&plan->options, plan->target ? plan->target->image : NULL),
                  "refusals", plan->refusals, "warnings", plan->warnings);
    if (plan->target)
        describe_pool(plan, plan->document);
}
