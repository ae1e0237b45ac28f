#include "core/setqueue_parts.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/pitstop.h"
#include "core/shelter.h"

/* A POST takes no precondition, so the model that it will apply must have been read recently. */
#define RECENT_MS (30 * SECOND_MS)
/* What was observed for a node's baseline serves its update too, if it is no older than this. */
#define JUST_NOW_MS (2 * SECOND_MS)

static const char *const UPDATE_STEP_NAMES[] = {"reading",   "writing", "awaiting-write",
                                                "gathering", "sending", "awaiting-disks",
                                                "observing", NULL};

static const Field UPDATE_FIELDS[] = {
    FIELD(SetUpdate, set, TEXT),
    FIELD(SetUpdate, image, TEXT),
    FIELD(SetUpdate, model_only, BOOL),
    FIELD(SetUpdate, reimage, BOOL),
    FIELD_OF(SetUpdate, remedy, REMEDY_NAMES),
    FIELD(SetUpdate, grows, BOOL),
    FIELD(SetUpdate, resizes, BOOL),
    FIELD(SetUpdate, in_doubt, BOOL),
    FIELD(SetUpdate, capacity, INT),
    FIELD(SetUpdate, etag, TEXT),
    FIELD_OF(SetUpdate, step, UPDATE_STEP_NAMES),
    FIELD(SetUpdate, attempt, INT),
    FIELD(SetUpdate, since_ms, INT64),
    FIELD(SetUpdate, deadline_ms, INT64),
    FIELD(SetUpdate, ticket, TEXT),
    FIELD(SetUpdate, failure, TEXT),
    FIELD(SetUpdate, outcome_known, BOOL),
    {0},
};

const RowType SET_UPDATE_ROW = {"set-update", sizeof(SetUpdate), UPDATE_FIELDS};

static void enter(Queue *queue, UpdateStep step)
{
    bool nothing_written = step == UPDATE_GATHERING && queue->update->attempt == 0;

    queue->update->step = step;
    if (!nothing_written || queue->pass->now_ms - queue->update->since_ms > JUST_NOW_MS)
        queue->update->since_ms = queue->pass->now_ms;
}

static bool in_set(const PitStop *stop, const SetView *set)
{
    return set_has_id(set, stop->set);
}

static const Instance *instance_of(const Queue *queue, const PitStop *stop)
{
    const Machine *machine = world_machine(queue->pass->world, stop->vm_id);

    return machine ? machine->instance : NULL;
}

/* Applying the model may or may not replace the disk of an instance whose own model already names
 * the image. A reimage does, and then gives that image whichever model it follows. */
static bool needs_reimage(const Queue *queue, const PitStop *stop)
{
    const Instance *instance = instance_of(queue, stop);

    if (stop->remedy)
        return stop->remedy == REMEDY_REIMAGE;
    return instance && image_equal(instance->image, stop->image);
}

/* A restart is the same whatever the model names. A deletion is not: a new VM is to follow. */
static bool uses_model(Remedy remedy)
{
    return remedy != REMEDY_REBOOT;
}

static PitStop *awaiting_growth(const Queue *queue)
{
    EACH (PitStop, stop, queue->stops) {
        if (stop->regrow && in_set(stop, queue->set) &&
            (!queue->update || queue->update->row.parent == stop->row.parent))
            return stop;
    }
    return NULL;
}

static bool wants_this_update(const Queue *queue, const PitStop *stop)
{
    return in_set(stop, queue->set) && stop->step == STEP_QUEUED && stop->order == ORDER_NONE &&
           !queue->update->model_only && !queue->update->grows &&
           stop->remedy == queue->update->remedy &&
           image_equal(stop->image, queue->update->image) &&
           needs_reimage(queue, stop) == queue->update->reimage;
}

static void fail(Queue *queue, const char *why)
{
    SetUpdate *update = queue->update;
    PitStop *bereft = update->grows ? awaiting_growth(queue) : NULL;

    pass_note(queue->pass, "model", NULL, "cannot update scale set %s: %s", queue->set->name, why);
    EACH (PitStop, stop, queue->stops) {
        if (wants_this_update(queue, stop))
            pitstop_fail(stop, queue->pass, CHECK_CLOUD, "%s", why);
    }
    if (update->model_only)
        text_set(&queue->lock->stuck, why);
    if (bereft) {
        text_set(&bereft->cloud_failure, why);
        bereft->regrow = false;
    }
    update->row.retired = true;
}

static bool overdue(const Queue *queue, int64_t observed_ms, const Error *error)
{
    return (error ? queue->pass->now_ms : observed_ms) >= queue->update->deadline_ms;
}

/* Something went wrong that leaves us free to start over. */
static void retry(Queue *queue, const Error *error)
{
    bool may_pass =
        error->kind == ERR_TRANSIENT || error->kind == ERR_CONFLICT || error->kind == ERR_UNKNOWN;

    text_set(&queue->update->failure, error->cause);
    if (may_pass)
        enter(queue, UPDATE_READING);
    else
        fail(queue, error->cause);
}

static bool may_write(Queue *queue)
{
    SetUpdate *update = queue->update;

    if (update->attempt >= MOST_WRITES || queue->pass->now_ms >= update->deadline_ms) {
        fail(queue, update->failure ? update->failure : "Azure did not take the change in time");
        return false;
    }
    if (!queue->set->can_write)
        return false;
    update->attempt++;
    queue->set->reply.state = REPLY_AWAITED;
    return true;
}

/* Whether no VM that somebody else makes from the image could take a job. */
static bool is_gated(Queue *queue)
{
    g_autofree char *obstacle =
        shelter_model_obstacle(queue->pass, queue->set, queue->update->image);

    if (obstacle && queue->pass->now_ms >= queue->update->deadline_ms)
        fail(queue, obstacle);
    return !obstacle;
}

static bool anyone_wants_it(const Queue *queue)
{
    EACH (const PitStop, stop, queue->stops) {
        if (wants_this_update(queue, stop))
            return true;
    }
    if (queue->update->grows)
        return awaiting_growth(queue) != NULL;
    return queue->update->model_only && image_equal(queue->update->image, queue->lock->resting);
}

/* Capacity is written as a number, and a number that is too low deletes VMs of Azure's choosing.
 * So it is one more than we have just read, and goes only with that reading's ETag. */
static void grow(Queue *queue)
{
    SetUpdate *update = queue->update;
    const ScaleSet *model = queue->set->model;
    PitStop *stop = awaiting_growth(queue);

    /* Somebody else's deletion can hide our growth, so one that may have been taken is not repeated
     * once the set has changed. */
    bool may_have_grown = update->in_doubt && !text_equal(update->etag, model->etag);

    if (update->capacity && (model->capacity >= update->capacity || may_have_grown)) {
        if (model->capacity < update->capacity && update->outcome_known)
            text_set(&stop->cloud_failure, update->failure);
        stop->regrow = false;
        update->row.retired = true;
    } else if (!model->etag) {
        fail(queue, "Azure gives it no ETag, so its capacity cannot be changed safely");
    } else if (may_write(queue)) {
        update->capacity = model->capacity + 1;
        update->outcome_known = false;
        text_set(&update->etag, model->etag);
        pass_note(queue->pass, "model", stop->node, "adding an instance to %s", queue->set->name);
        pass_emit(queue->pass, &(Effect){DO_GROW, .set = queue->set->id, .text = model->etag,
                                         .flags = (unsigned)update->capacity});
        enter(queue, UPDATE_WRITING);
    }
}

/* A write that never showed may yet arrive, and its ETag would still match. */
static bool write_may_yet_land(const Queue *queue)
{
    const ModelLock *lock = queue->lock;

    return lock->writing && !image_equal(lock->writing, queue->update->image) &&
           queue->set->model_asked_ms < lock->changed_ms + queue->timing->outcome_grace_ms;
}

static void step_reading(Queue *queue)
{
    SetUpdate *update = queue->update;
    const SetView *set = queue->set;
    Pass *pass = queue->pass;

    if (!anyone_wants_it(queue)) {
        update->row.retired = true;
        return;
    }
    if (!pass_has_model(pass, set, MAX(update->since_ms, pass->now_ms - RECENT_MS)) ||
        set->model->updating) {
        pass_has_model(pass, set, pass->now_ms - queue->timing->guest_poll_ms);
        if (overdue(queue, set->model_asked_ms, set->model_error))
            fail(queue,
                 set->model_error ? set->model_error->cause : "it has been busy for too long");
    } else if (update->remedy || update->grows) {
        if (uses_model(update->remedy) && !image_equal(set->model->image, update->image))
            fail(queue, "its model now names another image than the node has");
        else if (update->grows)
            grow(queue);
        else
            enter(queue, UPDATE_GATHERING);
    } else if (write_may_yet_land(queue)) {
        pass_has_model(pass, set, pass->now_ms - queue->timing->guest_poll_ms);
    } else if (image_equal(set->model->image, update->image)) {
        g_clear_pointer(&queue->lock->writing, g_free);
        update->row.retired = update->model_only;
        enter(queue, UPDATE_GATHERING);
    } else if (g_ascii_strcasecmp(set->model->upgrade_mode ? set->model->upgrade_mode : "",
                                  "Manual") != 0) {
        fail(queue, "its upgrade mode is no longer Manual, so a new model would reach busy nodes");
    } else if (is_gated(queue) && may_write(queue)) {
        text_set(&queue->lock->writing, update->image);
        queue->lock->changed_ms = pass->now_ms;
        pass_emit(pass, &(Effect){DO_SET_IMAGE, .set = set->id, .image = update->image,
                                  .text = set->model->etag});
        enter(queue, UPDATE_WRITING);
    }
}

static void step_writing(Queue *queue)
{
    Reply *reply = &queue->set->reply;

    if (reply->state == REPLY_AWAITED)
        return;
    text_set(&queue->update->ticket, reply->ticket);
    queue->update->in_doubt |= !reply->error || reply->error->kind == ERR_UNKNOWN;
    if (reply->error)
        retry(queue, reply->error);
    else
        enter(queue, reply->ticket ? UPDATE_AWAITING_WRITE : UPDATE_READING);
    reply_clear(reply);
}

bool queue_follow_ticket(Queue *queue)
{
    SetUpdate *update = queue->update;
    Reply *reply = &queue->set->reply;

    if (reply->state == REPLY_AWAITED)
        return false;

    bool lost =
        reply->error && reply->error->kind != ERR_TRANSIENT && reply->error->kind != ERR_UNKNOWN;
    bool late = reply->state == REPLY_ARRIVED && queue->pass->now_ms >= update->deadline_ms;
    bool over = reply->finished || lost || late;

    update->outcome_known = reply->finished;
    if (reply->finished)
        text_set(&update->failure, reply->failure);
    else if (late)
        text_set(&update->failure, "Azure did not finish the operation in time");
    reply_clear(reply);
    if (!over) {
        reply->state = REPLY_AWAITED;
        pass_emit(queue->pass, &(Effect){DO_POLL, .set = queue->set->id, .text = update->ticket});
    }
    return over;
}

static void step_awaiting_write(Queue *queue)
{
    if (queue_follow_ticket(queue))
        enter(queue, UPDATE_READING);
}

static EffectKind request_kind(const SetUpdate *update)
{
    if (update->remedy == REMEDY_REBOOT || update->remedy == REMEDY_REPLACE)
        return update->remedy == REMEDY_REBOOT ? DO_RESTART : DO_DELETE;
    return update->reimage ? DO_REIMAGE : DO_APPLY_MODEL;
}

static void send_request(Queue *queue, GPtrArray *batch)
{
    SetUpdate *update = queue->update;
    g_autoptr(GPtrArray) ids = g_ptr_array_new();

    EACH (PitStop, stop, batch) {
        g_ptr_array_add(ids, instance_of(queue, stop)->instance_id);
        pitstop_request_sent(stop, queue->pass, update->reimage);
    }
    g_ptr_array_add(ids, NULL);
    pass_emit(queue->pass,
              &(Effect){request_kind(update), .set = queue->set->id, .list = (char **)ids->pdata});
    update->deadline_ms = queue->pass->now_ms + queue->timing->cloud_timeout_ms;
    g_clear_pointer(&update->failure, g_free);
    enter(queue, UPDATE_SENDING);
}

static void step_gathering(Queue *queue)
{
    SetUpdate *update = queue->update;
    const SetView *set = queue->set;
    Pass *pass = queue->pass;
    const Snapshot *slurm = pass->world->slurm;
    int64_t recent_ms = pass->now_ms - RECENT_MS;
    g_autoptr(GPtrArray) batch = g_ptr_array_new();
    bool listing_lags = false;

    if (!set->model_error && !pass_has_model(pass, set, recent_ms))
        return;
    if (!set->model || set->model_asked_ms < recent_ms ||
        (uses_model(update->remedy) && !image_equal(set->model->image, update->image))) {
        enter(queue, UPDATE_READING);
        return;
    }
    /* Listings are repeated for as long as an update lasts, however long each one takes. */
    if (!pass_has_listing(pass, set, update->since_ms) || set->list_error) {
        if (overdue(queue, 0, set->list_error))
            fail(queue, set->list_error->cause);
        return;
    }
    if (!pass_sees_slurm_now(pass) || slurm->asked_ms < update->since_ms) {
        /* Without sight of Slurm nothing can be sent, so the model need not stay as it is. */
        update->row.retired = pass->world->slurm_error != NULL;
        pass_emit(pass, &(Effect){DO_LOOK_AT_SLURM});
        return;
    }
    EACH (PitStop, stop, queue->stops) {
        if (wants_this_update(queue, stop) && pitstop_may_wipe(stop, pass)) {
            listing_lags |=
                request_kind(update) == DO_APPLY_MODEL && instance_of(queue, stop)->latest_model;
            g_ptr_array_add(batch, stop);
        }
    }
    if (batch->len == 0)
        update->row.retired = true;
    else if (listing_lags &&
             set->listed_ms < queue->lock->changed_ms + queue->timing->outcome_grace_ms)
        pass_has_listing(pass, set, pass->now_ms - queue->timing->guest_poll_ms);
    else if (may_write(queue))
        send_request(queue, batch);
}

static void step_sending(Queue *queue)
{
    Reply *reply = &queue->set->reply;

    if (reply->state == REPLY_AWAITED)
        return;
    text_set(&queue->update->ticket, reply->ticket);
    queue->update->outcome_known = false;
    if (reply->error && reply->error->kind != ERR_UNKNOWN) {
        EACH (PitStop, stop, queue->stops) {
            if (in_set(stop, queue->set) && stop->step == STEP_APPLYING)
                pitstop_request_refused(stop, queue->pass);
        }
        retry(queue, reply->error);
    } else if (reply->ticket) {
        enter(queue, UPDATE_AWAITING_DISKS);
    } else {
        pass_note(queue->pass, "model", NULL,
                  "the outcome of a request to %s is unknown; watching its instances",
                  queue->set->name);
        enter(queue, UPDATE_OBSERVING);
    }
    reply_clear(reply);
}

static void step_awaiting_disks(Queue *queue)
{
    if (queue_follow_ticket(queue))
        enter(queue, UPDATE_OBSERVING);
}

/* Whether the listing shows the request at an end, for this node. */
static bool shows_outcome(const Queue *queue, const PitStop *stop)
{
    const SetUpdate *update = queue->update;
    const Instance *instance = instance_of(queue, stop);

    if (!instance)
        return true;
    if (instance->state == INSTANCE_CHANGING)
        return false;
    if (queue->set->listed_ms >= update->since_ms + queue->timing->outcome_grace_ms)
        return true;
    if (update->reimage || update->remedy)
        return update->outcome_known;
    return instance->latest_model && image_equal(instance->image, update->image);
}

static void step_observing(Queue *queue)
{
    SetUpdate *update = queue->update;
    const SetView *set = queue->set;
    Pass *pass = queue->pass;
    bool shown = pass_has_listing(pass, set, update->since_ms);

    EACH (const PitStop, stop, queue->stops) {
        if (in_set(stop, set) && stop->step == STEP_APPLYING)
            shown = shown && shows_outcome(queue, stop);
    }
    if (!shown &&
        !overdue(queue, set->listed_ms - queue->timing->outcome_grace_ms, set->list_error)) {
        pass_has_listing(pass, set, pass->now_ms - queue->timing->guest_poll_ms);
        return;
    }
    EACH (PitStop, stop, queue->stops) {
        if (in_set(stop, set) && stop->step == STEP_APPLYING)
            pitstop_request_ended(stop, pass, update->since_ms, update->outcome_known,
                                  update->failure);
    }
    update->row.retired = true;
}

/* A request takes minutes and nothing can join it, so one that is about to be ready is worth a
 * short wait. */
static bool is_about_to_be_ready(const PitStop *stop, const Pass *pass)
{
    const Node *node = snapshot_node(pass->world->slurm, stop->node);

    if (stop->step == STEP_QUEUED)
        return node && node_is_empty(node) && !closure_is_settled(&stop->closure, node, pass);
    return stop->step == STEP_BASELINE || stop->step == STEP_REHEARSING ||
           stop->step == STEP_SAVING_LOGS || stop->order == ORDER_RESTORE;
}

/* The stop that decides the next update: the longest queued; repairs first, then restores. */
static const PitStop *choose_leader(const Queue *queue)
{
    const PitStop *leader = NULL;
    bool company_coming = false;

    EACH (const PitStop, stop, queue->stops) {
        if (!in_set(stop, queue->set) || (!queue->lock && !stop->remedy))
            continue;
        if (!pitstop_may_wipe(stop, queue->pass))
            company_coming |= is_about_to_be_ready(stop, queue->pass);
        else if (!leader || stop->purpose > leader->purpose ||
                 (stop->purpose == leader->purpose && stop->since_ms < leader->since_ms))
            leader = stop;
    }
    if (leader && company_coming &&
        queue->pass->now_ms - leader->since_ms < queue->timing->outcome_grace_ms)
        return NULL;
    return leader;
}

static void start_update(Queue *queue)
{
    const PitStop *bereft = awaiting_growth(queue);
    const PitStop *leader = bereft ? bereft : choose_leader(queue);
    bool rests = !queue->lock || model_lock_is_resting(queue->lock) || queue->lock->stuck;
    Pass *pass = queue->pass;
    bool grows = false;
    int64_t resize_ms = queue->set->scale ? resize_wanted_ms(queue, &grows) : INT64_MAX;

    /* Whoever has waited longest goes first. New instances take the model, so it must rest. */
    if (resize_ms < (leader ? leader->since_ms : INT64_MAX)) {
        leader = bereft = NULL;
        if (rests || !grows) {
            resize_begin(queue, grows);
            return;
        }
    }
    /* A repair must not meet an image that is in the model only for another's update. */
    if (!rests && (bereft || (leader && leader->remedy >= REMEDY_REIMAGE)))
        leader = bereft = NULL;
    if (!leader && rests)
        return;

    SetUpdate *update = row_new(&SET_UPDATE_ROW, ++pass->world->last_id,
                                leader ? leader->row.parent : queue->lock->row.parent);

    update->set = g_strdup(queue->set->id);
    update->image = g_strdup(leader ? leader->image : queue->lock->resting);
    /* An upgrade may have been approved since the VM was deleted. */
    if (bereft && queue->lock)
        text_set(&update->image, queue->lock->resting);
    update->model_only = !leader;
    update->grows = bereft != NULL;
    update->remedy = leader && !bereft ? leader->remedy : REMEDY_NONE;
    update->reimage = leader && needs_reimage(queue, leader);
    update->since_ms = pass->now_ms;
    if (leader && leader->emptied_ms)
        update->since_ms =
            MAX(MAX(leader->emptied_ms, queue->set->updated_ms), pass->now_ms - JUST_NOW_MS);
    update->deadline_ms = pass->now_ms + queue->timing->cloud_timeout_ms;
    queue->set->update = update;
}

/* The time for which the daemon was away is not the cloud's. Half steps spare the disk. */
static void excuse_absence(Queue *queue)
{
    SetUpdate *update = queue->update;
    int64_t timeout_ms = queue->timing->cloud_timeout_ms;

    if (update->step < UPDATE_SENDING && update->deadline_ms - queue->pass->now_ms < timeout_ms / 2)
        update->deadline_ms = queue->pass->now_ms + timeout_ms;
}

GPtrArray *setqueue_clients(const World *world)
{
    GPtrArray *stops = g_ptr_array_new();

    EACH (PitStop, stop, world->stops) {
        if (stop->regrow || stop->order == ORDER_RESTORE ||
            (stop->step > STEP_CLOSING && stop->step < STEP_LEAVING))
            g_ptr_array_add(stops, stop);
    }
    return stops;
}

void setqueue_next(SetView *set, ModelLock *lock, const GPtrArray *stops, Pass *pass)
{
    static void (*const STEPS[])(Queue *) = {
        [UPDATE_READING] = step_reading,
        [UPDATE_WRITING] = step_writing,
        [UPDATE_AWAITING_WRITE] = step_awaiting_write,
        [UPDATE_GATHERING] = step_gathering,
        [UPDATE_SENDING] = step_sending,
        [UPDATE_AWAITING_DISKS] = step_awaiting_disks,
        [UPDATE_OBSERVING] = step_observing,
    };
    Queue queue = {set, set->update, lock, pass, &pass->world->timing, stops};

    if (set->update && !set->model && !set->model_error)
        excuse_absence(&queue);
    if (set->update) {
        set->updated_ms = pass->now_ms;
        (set->update->resizes ? resize_next : STEPS[set->update->step])(&queue);
    } else {
        start_update(&queue);
    }
}
