/* Gathering what a plan rests on: fresh observations, the images, and a baseline of every node. */
#include "daemon/plan.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/actions.h"
#include "core/image.h"
#include "core/pool.h"
#include "core/release.h"
#include "core/rollout.h"
#include "core/scale.h"
#include "daemon/await.h"
#include "daemon/findings.h"
#include "daemon/releases.h"
#include "daemon/visit.h"

enum { MOST_SURVEYS = 4 };

ImageInfo *plan_look_up(Cluster *cluster, const char *image, const char *set_id, Error **err)
{
    const SetView *set = world_set(cluster->world, set_id);
    g_autofree char *location = set ? g_strdup(set->model->location) : NULL;

    if (set)
        return await_image(cluster->azure, image, location, err);
    error_set(err, ERR_CONFLICT, NULL, "the pool has been removed meanwhile");
    return NULL;
}

static bool in_pool(const Plan *plan, const SetView *set)
{
    return text_equal(set->pool, plan->options.pool->name);
}

/* What was typed, as a whole image. A bare version must mean the same in every set. */
static char *choose_target(const Plan *plan, Error **err)
{
    g_autofree char *chosen = NULL;

    EACH (const SetView, set, plan->cluster->world->sets) {
        if (!in_pool(plan, set))
            continue;

        g_autofree char *image = image_choose(plan->options.image, set->model->image, err);

        if (!image)
            return NULL;
        if (chosen && !image_equal(chosen, image)) {
            error_set(err, ERR_INVALID, "Give --image a whole URN or resource id.",
                      "\"%s\" could be %s or %s, as the pool's scale sets differ",
                      plan->options.image, chosen, image);
            return NULL;
        }
        text_set(&chosen, image);
    }
    return g_steal_pointer(&chosen);
}

static void find_target(Plan *plan, const char *image)
{
    g_autoptr(Error) err = NULL;

    plan->target = plan_look_up(plan->cluster, image, plan->options.pool->scale_sets[0], &err);
    if (err)
        finding_add(plan->refusals, err->remedy, "%s", err->cause);
    else if (plan->target->deprecation)
        finding_add(plan->warnings, NULL, "Azure marks %s as %s", plan->target->image,
                    plan->target->deprecation);
}

/* Of an image that no machine has booted, the canary will tell. */
static void judge_release(Plan *plan)
{
    g_autofree char *version = releases_of_image(plan->cluster, plan->target->image);
    g_autofree char *why = release_forbids_node(version, plan->cluster->world->slurm->version);

    if (why)
        finding_add(plan->refusals, "The scheduler goes first, and never too far ahead of a node.",
                    "cannot use %s: %s", plan->target->image, why);
}

static bool differ(const char *a, const char *b)
{
    return a && b && g_ascii_strcasecmp(a, b) != 0;
}

const char *plan_image_of(const Plan *plan, const Machine *machine)
{
    const Guest *guest = g_hash_table_lookup(plan->survey, machine->vm_id);
    bool exact = guest && !guest->error && text_equal(guest->vm_id, machine->vm_id) &&
                 image_kind(guest->image) != IMAGE_INVALID && !image_floats(guest->image);

    return exact ? guest->image : machine->instance->image;
}

bool plan_omits(const Plan *plan, const Machine *machine)
{
    const Berth *berth = scale_berth(plan->cluster->world, machine->vm_id);

    return berth && (berth->step >= BERTH_STOPPING || berth->abandoned);
}

GPtrArray *plan_machines(const Plan *plan)
{
    g_autoptr(GPtrArray) all = pool_in_order(plan->cluster->world, plan->options.pool->name);
    GPtrArray *machines = g_ptr_array_new();

    EACH (Machine, machine, all) {
        if (!plan_omits(plan, machine))
            g_ptr_array_add(machines, machine);
    }
    return machines;
}

const char *plan_excuse(const Plan *plan, const Machine *machine)
{
    const Guest *guest = g_hash_table_lookup(plan->survey, machine->vm_id);
    const World *world = plan->cluster->world;

    if (text_listed(plan->options.excluded, machine_name(machine)))
        return "it is excluded";
    if (guest && guest->boot_id && text_equal(guest->boot_id, world->own_boot_id))
        return "Pitcrew itself runs on it";
    if (guest && guest->boot_id && text_equal(guest->boot_id, world->slurm->boot_id))
        return "it is the scheduler";
    return NULL;
}

static void judge_fit(Plan *plan, const SetView *set)
{
    const ImageInfo *target = plan->target;
    const char *disk =
        g_hash_table_lookup(set->model->settings, "storageProfile.osDisk.diskSizeGB");
    const char *generation = NULL, *architecture = NULL;

    EACH (const Instance, instance, set->instances) {
        const Guest *guest = g_hash_table_lookup(plan->survey, instance->vm_id);

        generation = instance->generation ? instance->generation : generation;
        architecture = guest && guest->architecture ? guest->architecture : architecture;
    }
    if (differ(generation, target->generation))
        finding_add(plan->refusals, "Choose the image's sku for that generation.",
                    "%s is for generation %s, but the VMs of %s are %s", target->image,
                    target->generation, set->name, generation);
    if (differ(architecture, target->architecture))
        finding_add(plan->refusals, "Choose the image's sku for that architecture.",
                    "%s is for the architecture %s, but the VMs of %s are %s", target->image,
                    target->architecture, set->name, architecture);
    if (!target->generation || !target->architecture)
        finding_add(plan->warnings, NULL,
                    "Azure does not say which generation and architecture %s is for",
                    target->image);
    if (disk && target->disk_gb > g_ascii_strtoll(disk, NULL, 10))
        finding_add(plan->refusals, "Raise storageProfile.osDisk.diskSizeGB in the model first.",
                    "%s needs a disk of %d GB, but %s gives %s GB", target->image, target->disk_gb,
                    set->name, disk);
    if ((image_kind(target->image) == IMAGE_MARKETPLACE) !=
        (image_kind(set->model->image) == IMAGE_MARKETPLACE))
        finding_add(plan->refusals, "That takes a new scale set.",
                    "Azure does not let scale set %s change between marketplace and custom images",
                    set->name);
    if (image_floats(set->model->image))
        finding_add(plan->warnings, "The upgrade pins it; a rollback puts it back as it is.",
                    "the model of %s follows \"latest\", so new instances can get an image that no "
                    "canary has run",
                    set->name);
}

/* Nothing is wiped unless it can be put back. */
static void judge_ways_back(Plan *plan)
{
    g_autoptr(GHashTable) set_of_image =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GHashTableIter iter;
    void *image = NULL, *set_id = NULL;

    EACH (const Machine, machine, plan->cluster->world->machines) {
        const char *old = plan_image_of(plan, machine);

        if (!in_pool(plan, machine->set) || plan_omits(plan, machine) ||
            plan_excuse(plan, machine) || image_equal(old, plan->target->image))
            continue;
        if (old && !image_floats(old))
            g_hash_table_insert(set_of_image, g_strdup(old), g_strdup(machine->set->id));
        else
            finding_add(
                plan->refusals, "Leave it out with --exclude.",
                "Azure does not say which exact image %s runs, so it could not be rolled back",
                machine_name(machine));
    }
    for (g_hash_table_iter_init(&iter, set_of_image);
         g_hash_table_iter_next(&iter, &image, &set_id);) {
        g_autoptr(Error) err = NULL;
        g_autoptr(ImageInfo) info = plan_look_up(plan->cluster, image, set_id, &err);

        if (err && err->kind == ERR_NOT_FOUND)
            finding_add(plan->refusals,
                        "Publish or replicate that version again. If that cannot be done, move the "
                        "nodes by hand to an image that exists, or leave them out with --exclude.",
                        "the rollback image %s is gone: %s", (char *)image, err->cause);
        else if (err)
            finding_add(plan->refusals, err->remedy, "cannot confirm the rollback image: %s",
                        err->cause);
        else if (info->deprecation)
            finding_add(plan->warnings, "A rollback will work only while Azure still deploys it.",
                        "Azure marks the rollback image %s as %s", info->image, info->deprecation);
    }
}

/* Those not yet surveyed, or with checks that are still to settle. */
static char **to_survey(const Plan *plan)
{
    g_autoptr(GPtrArray) machines = plan_machines(plan);
    GPtrArray *vm_ids = g_ptr_array_new();

    EACH (const Machine, machine, machines) {
        const Guest *guest = g_hash_table_lookup(plan->survey, machine->vm_id);

        if (machine->node && machine->instance->running && !machine->node->down &&
            !plan_excuse(plan, machine) &&
            (!guest || guest_check(guest, CHECK_PENDING, plan->options.waivers)))
            g_ptr_array_add(vm_ids, g_strdup(machine->vm_id));
    }
    g_ptr_array_add(vm_ids, NULL);
    return (char **)g_ptr_array_free(vm_ids, FALSE);
}

static void take_baseline(Plan *plan)
{
    for (int round = 0; round < MOST_SURVEYS; round++) {
        g_auto(GStrv) vm_ids = to_survey(plan);

        if (!*vm_ids)
            return;
        for (int64_t resume_ms = clock_now_ms() + round * SECOND_MS; clock_now_ms() < resume_ms;)
            task_wait();
        survey_take(plan->cluster, plan->survey, vm_ids, WITH_CHECKS | WITH_DISK_REPORT);
    }
}

static bool excludes_only_known_nodes(const Plan *plan, Error **err)
{
    const World *world = plan->cluster->world;

    for (char **name = plan->options.excluded; name && *name; name++) {
        bool known = snapshot_node(world->slurm, *name) != NULL;

        EACH (const Machine, machine, known ? NULL : world->machines)
            known |= text_equal(machine_name(machine), *name);
        if (!known) {
            error_set(err, ERR_INVALID, "`pitcrew status` lists the nodes.",
                      "--exclude names %s, which is not a node", *name);
            return false;
        }
    }
    return true;
}

static bool gather(Plan *plan, Error **err)
{
    Cluster *cluster = plan->cluster;
    g_autoptr(Error) blindness = NULL;

    if (!observe_with_probe_trials(cluster, &blindness)) {
        finding_add(plan->refusals, blindness->remedy, "%s", blindness->cause);
        return true;
    }
    if (!spec_pool(cluster->spec, plan->options.pool->name))
        finding_add(plan->refusals, NULL, "the pool has been removed meanwhile");
    EACH (const SetView, set, cluster->world->sets) {
        if (in_pool(plan, set))
            findings_of_set(set, plan->refusals, plan->warnings);
    }
    if (json_array_size(plan->refusals) > 0)
        return true;

    g_autofree char *chosen = choose_target(plan, err);

    if (!chosen || !excludes_only_known_nodes(plan, err) ||
        !budget_suits_pace(cluster->world, plan->options.pool->name, plan->options.budget,
                           plan->options.pace, err))
        return false;
    find_target(plan, chosen);
    if (!plan->target)
        return true;
    judge_release(plan);
    take_baseline(plan);
    plan_forecast(plan);
    judge_ways_back(plan);
    EACH (const SetView, set, cluster->world->sets) {
        if (in_pool(plan, set))
            judge_fit(plan, set);
    }
    return true;
}

Plan *plan_make(Cluster *cluster, const json_t *options, GHashTable *survey, Error **err)
{
    g_autoptr(Plan) plan = g_new0(Plan, 1);
    /* Anybody may plan, also during other work, but only for a cluster that runs. */
    Standing standing = {.state = estate_state(cluster->world->estate)};

    plan->cluster = cluster;
    plan->survey = survey ? g_hash_table_ref(survey) : survey_new();
    plan->refusals = json_array();
    plan->warnings = json_array();
    if (!action_is_available(ACTION_UPGRADE, &standing, ROLE_ADMIN, err) ||
        !plan_options_read(&plan->options, cluster->spec, options, err) || !gather(plan, err))
        return NULL;

    const Rollout *rollout = cluster->world->rollout;

    if (rollout_is_live(rollout))
        finding_add(plan->refusals,
                    "See `pitcrew upgrade status`, and finish, cancel or roll back that one first.",
                    "an upgrade to %s is under way (%s)", image_version(rollout->image),
                    rollout_state(rollout));
    plan_describe(plan);
    return g_steal_pointer(&plan);
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    plan_options_clear(&plan->options);
    image_info_free(plan->target);
    g_hash_table_unref(plan->survey);
    json_decref(plan->refusals);
    json_decref(plan->warnings);
    json_decref(plan->forecast);
    json_decref(plan->document);
    g_free(plan);
}

char *plan_staleness(const Plan *fresh, const json_t *saved)
{
    static const struct {
        const char *path, *meaning;
    } BASES[] = {
        {"basis.cluster_file", "the cluster file has changed"},
        {"basis.models", "a scale set's model has changed"},
        {"basis.nodes", "nodes have come, gone or changed image"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(BASES); i++) {
        if (!text_equal(json_text_at(fresh->document, BASES[i].path),
                        json_text_at(saved, BASES[i].path)))
            return g_strdup(BASES[i].meaning);
    }
    g_autoptr(json_t) listed = json_object();

    JSON_EACH (job, json_at(saved, "requeues.jobs"))
        json_object_set(listed, json_text_at(job, "id"), job);
    JSON_EACH (job, json_at(fresh->document, "requeues.jobs")) {
        const json_t *known = json_object_get(listed, json_text_at(job, "id"));

        if (!known || json_int_at(known, "start_ms") != json_int_at(job, "start_ms"))
            return g_strdup_printf("job %s would be requeued, and it does not list that run",
                                   json_text_at(job, "id"));
        if (json_int_at(fresh->document, "requeues.at_ms") <
            json_int_at(saved, "requeues.at_ms") - 10 * MINUTE_MS)
            return g_strdup("jobs would be requeued sooner than it says");
    }
    return NULL;
}
