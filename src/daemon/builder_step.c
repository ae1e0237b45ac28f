/* builder_step.c - making or deleting one resource
 *
 * A step looks, judges, and only then writes; its attempts, deadline and ticket are stored first.
 * A resource is in the estate's list before the request that makes it leaves, so that whatever
 * happens next, termination will look for it.
 */
#include "daemon/builder_parts.h"

#include "common/text.h"
#include "daemon/await.h"

/* A refusal is put to the test twice more, as Azure's resources are slow to learn of each other. */
enum { MOST_REFUSALS = 3, MOST_ATTEMPTS = 10 };

typedef struct {
    Cluster *cluster;
    Estate *estate;
    ResourceKind kind;
    const char *id;
    const Resource *wanted; /* NULL to delete it */
    char *name;             /* as the estate stores it: "make ID" */
    char *title;
    Error *trouble; /* the latest */
} Step;

static json_t *entry_of(const json_t *resources, const char *id, size_t *index)
{
    for (*index = 0; *index < json_array_size(resources); (*index)++) {
        json_t *entry = json_array_get(resources, *index);

        if (g_ascii_strcasecmp(json_text_at(entry, "id"), id) == 0)
            return entry;
    }
    return NULL;
}

/* Takes the entry. NULL removes it. */
static void enter(Estate *estate, const char *id, json_t *entry)
{
    json_t *resources = estate->resources ? json_copy(estate->resources) : json_array();
    size_t index = 0;

    if (entry_of(resources, id, &index))
        json_array_remove(resources, index);
    if (entry)
        json_array_insert_new(resources, index, entry);
    row_set_json(&estate->resources, resources);
}

static void enlist(const Step *step, bool made)
{
    enter(step->estate, step->id,
          json_pack("{ss ss sb}", "kind", RESOURCE_KIND_NAMES[step->kind], "id", step->id, "made",
                    made));
}

void step_keep(Cluster *cluster, const char *id, const char *why)
{
    size_t index = 0;
    json_t *entry = json_deep_copy(entry_of(cluster->world->estate->resources, id, &index));

    json_object_set_new(entry, "kept", json_text(why));
    enter(cluster->world->estate, id, entry);
}

static bool is_begun(const Step *step)
{
    return text_equal(step->estate->step, step->name);
}

static void forget_step(Estate *estate)
{
    text_set(&estate->step, NULL);
    text_set(&estate->ticket, NULL);
    estate->attempt = 0;
    estate->deadline_ms = 0;
}

static void begin(const Step *step)
{
    Estate *estate = step->estate;

    if (is_begun(step))
        return;
    forget_step(estate);
    text_set(&estate->step, step->name);
    text_setf(&estate->why, "%s %s", step->wanted ? "making" : "deleting", step->title);
    estate->deadline_ms = daemon_now_ms() + step->cluster->world->timing.cloud_timeout_ms;
}

/* Gives NULL with no error if it does not exist. */
static json_t *fetch(const Step *step, const char *id, Error **err)
{
    g_autoptr(Error) failure = NULL;
    json_t *found = await_get(step->cluster->azure, id, &failure);

    if (failure && failure->kind != ERR_NOT_FOUND)
        *err = g_steal_pointer(&failure);
    return found;
}

static json_t *look(const Step *step, Sighting *sighting, Error **err)
{
    g_autoptr(json_t) found = fetch(step, step->id, err);
    g_autofree char *parent = resource_parent(step->id);
    g_autoptr(json_t) network =
        found && step->kind == RESOURCE_SUBNET ? fetch(step, parent, err) : NULL;
    size_t index = 0;

    *sighting = (Sighting){
        .found = found,
        .ours = resource_is_ours(step->kind, network ? network : found, step->estate->id),
        .made = json_bool_at(entry_of(step->estate->resources, step->id, &index), "made"),
        .built = step->estate->built,
    };
    return g_steal_pointer(&found);
}

static void note_trouble(Step *step, Error *trouble)
{
    error_free(step->trouble);
    step->trouble = trouble;
}

static void rest(const Step *step)
{
    task_pause(step->cluster->world->timing.guest_poll_ms * MAX(step->estate->attempt, 1) / 2);
}

/* Keeps a pool's queue from writing meanwhile. False while that has a write of its own. */
static bool hold_set(const Step *step, bool held)
{
    SetWatch *watch = cluster_watch(step->cluster, step->id);

    if (watch && held && !watch->held && watch->view->update && !cluster_is_resting(step->cluster))
        return false;
    if (watch && watch->held && !held)
        watch->model.wanted_ms = watch->instances.wanted_ms = daemon_now_ms();
    if (watch)
        watch->held = held;
    return true;
}

static void send_write(Step *step, Verdict verdict, const json_t *found)
{
    Estate *estate = step->estate;
    const char *method = verdict == VERDICT_SCRAP ? "DELETE" : "PUT";
    const char *verb = verdict == VERDICT_SCRAP ? "delete" : found ? "update" : "create";
    g_autofree char *what = g_strconcat(verb, " ", step->title, NULL), *ticket = NULL;
    g_autoptr(json_t) body = NULL;

    if (step->wanted && verdict == VERDICT_MAKE)
        body = json_incref(step->wanted->body);
    else if (step->wanted && verdict == VERDICT_REVISE)
        body = resource_revise(step->wanted, found, estate->tag_names, &method);

    AzureRequest request = {what, method, step->id, .body = body, .if_absent = !found};
    Error *refusal = NULL;

    if (verdict == VERDICT_MAKE) {
        enlist(step, false);
        text_set(&estate->unanswered, step->id);
        estate->sent_ms = daemon_now_ms();
    }
    estate->attempt++;
    cluster_save(step->cluster, estate->attempt == 1 ? "building" : NULL, what);
    json_decref(await_request(step->cluster->azure, &request, &ticket, &refusal));
    if (verdict == VERDICT_MAKE && !(refusal && refusal->kind == ERR_UNKNOWN))
        text_set(&estate->unanswered, NULL);
    /* Clearing away a failure belongs to the attempt that follows. */
    if (verdict == VERDICT_SCRAP && step->wanted && !refusal)
        estate->attempt--;
    text_set(&estate->ticket, ticket);
    cluster_save(step->cluster, NULL, NULL);
    if (refusal) {
        note_trouble(step, refusal);
        rest(step);
    }
}

/* If the operation cannot be followed, the resource itself will tell. */
static void follow_ticket(Step *step)
{
    g_autoptr(Error) failure = NULL;
    bool finished = false;

    if (await_poll(step->cluster->azure, step->estate->ticket, &finished, &failure) && !finished)
        return;
    text_set(&step->estate->ticket, NULL);
    if (failure && finished) {
        note_trouble(step,
                     error_new(ERR_FAILED, failure->remedy, "%s: %s", step->title, failure->cause));
        rest(step);
    }
}

static Error *reason_to_stop(const Step *step)
{
    const Estate *estate = step->estate;
    const Error *trouble = step->trouble;
    bool refused = trouble && trouble->kind != ERR_TRANSIENT && trouble->kind != ERR_UNKNOWN &&
                   trouble->kind != ERR_CONFLICT;

    if (!estate->ticket && estate->attempt >= (refused ? MOST_REFUSALS : MOST_ATTEMPTS))
        return trouble ? error_copy(trouble)
                       : error_new(ERR_FAILED, "See whether an Azure Policy undoes the change.",
                                   "%s is not as it should be after %d attempts", step->title,
                                   estate->attempt);
    if (daemon_now_ms() >= estate->deadline_ms)
        return error_new(ERR_FAILED, "See Azure Service Health for the region.",
                         "Azure has not finished with %s in time", step->title);
    return NULL;
}

static Verdict judge(const Step *step, const Sighting *sighting)
{
    return step->wanted ? resource_judge(step->wanted, sighting)
                        : resource_judge_end(step->kind, sighting);
}

static Error *in_the_way(const Step *step)
{
    if (!step->wanted)
        return error_new(ERR_UNSAFE, NULL, "others have put subnets or peerings in it");
    return error_new(ERR_UNSAFE, "Choose another name or azure.resource_group.",
                     "%s exists, and is not this cluster's", step->title);
}

static bool is_interrupted(const Step *step)
{
    return step->cluster->leaving || (step->wanted && step->estate->state >= CLUSTER_TERMINATING);
}

/* One round. True once the step is over, well or badly. */
static bool advance(Step *step, Error **err)
{
    Sighting sighting = {0};
    Error *unseen = NULL;

    if (is_begun(step) && step->estate->ticket && daemon_now_ms() < step->estate->deadline_ms) {
        hold_set(step, true);
        follow_ticket(step);
        return false;
    }

    g_autoptr(json_t) found = look(step, &sighting, &unseen);
    Verdict verdict = unseen ? VERDICT_WAIT : judge(step, &sighting);

    if (verdict == VERDICT_DONE && step->wanted && sighting.ours)
        enlist(step, true);
    else if (verdict == VERDICT_DONE)
        enter(step->estate, step->id, NULL);
    else if (verdict == VERDICT_FOREIGN)
        *err = in_the_way(step);
    else if (verdict == VERDICT_LOST)
        *err = error_new(ERR_FAILED, "Restore it under the same name, with its tags.", "%s is gone",
                         step->title);
    if (verdict == VERDICT_DONE || *err)
        return true;

    begin(step);
    if (unseen) {
        note_trouble(step, unseen);
        step->estate->attempt++;
    }
    if ((*err = reason_to_stop(step)))
        return true;
    if (verdict == VERDICT_WAIT || !hold_set(step, true))
        rest(step);
    else if (!is_interrupted(step))
        send_write(step, verdict, found);
    return false;
}

static bool run(Cluster *cluster, ResourceKind kind, const char *id, const Resource *wanted,
                Error **err)
{
    g_autofree char *name = g_strconcat(wanted ? "make " : "delete ", id, NULL);
    g_autofree char *title = resource_title(kind, id);
    Step step = {cluster, cluster->world->estate, kind, id, wanted, name, title, NULL};
    Error *failure = NULL;
    bool over = false;

    while (!over && !is_interrupted(&step))
        over = advance(&step, &failure);
    if (!over)
        failure = error_new(ERR_CONFLICT, NULL, "the work on %s was interrupted", title);
    else if (is_begun(&step))
        forget_step(step.estate);
    hold_set(&step, false);
    error_free(step.trouble);
    cluster_save(cluster, NULL, NULL);
    if (err)
        *err = failure;
    else
        error_free(failure);
    return !failure;
}

bool step_ensure(Cluster *cluster, const Resource *resource, Error **err)
{
    return run(cluster, resource->kind, resource->id, resource, err);
}

bool step_delete(Cluster *cluster, ResourceKind kind, const char *id, Error **err)
{
    return run(cluster, kind, id, NULL, err);
}

void step_settle(Cluster *cluster)
{
    Estate *estate = cluster->world->estate;
    const Timing *timing = &cluster->world->timing;

    while (estate->unanswered && daemon_now_ms() < estate->sent_ms + timing->outcome_grace_ms) {
        g_autoptr(json_t) found = await_get(cluster->azure, estate->unanswered, NULL);

        if (found)
            break;
        task_pause(timing->guest_poll_ms);
    }
    text_set(&estate->unanswered, NULL);
}
