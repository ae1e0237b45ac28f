/* The queue's updates for a managed pool: more instances for the berths that want one, and the
 * deletion of those that are spent. Each is one write, however many berths it serves. */
#include "core/setqueue_parts.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/scale.h"
#include "core/shortage.h"

/* Growth goes first, unless the spent VMs may hold the room or the quota that it needs. What came
 * of a failed order must be known before the next, or the two could not be told apart. */
int64_t resize_wanted_ms(const Queue *queue, bool *grows)
{
    const World *world = queue->pass->world;
    const Supply *supply = scale_supply(world, queue->set);
    int64_t wanted_ms = INT64_MAX, spent_ms = INT64_MAX;
    bool in_doubt = queue->lock && queue->lock->stuck;
    int vms = 0;

    EACH (const Berth, berth, supply ? world->berths : NULL) {
        if (!berth_is_in(berth, queue->set))
            continue;
        vms += berth->step != BERTH_GONE;
        in_doubt |= berth->step == BERTH_ORDERED && berth->refusal;
        if (berth->step == BERTH_WANTED)
            wanted_ms = MIN(wanted_ms, berth->since_ms);
        else if (berth_is_to_go(berth, queue->pass))
            spent_ms = MIN(spent_ms, berth->since_ms);
    }
    *grows = wanted_ms < INT64_MAX && !in_doubt &&
             (spent_ms == INT64_MAX || (vms <= queue->set->scale->max && !supply->reason &&
                                        wanted_ms - spent_ms < queue->timing->outcome_grace_ms));
    return *grows ? wanted_ms : spent_ms;
}

static void enter(Queue *queue, UpdateStep step)
{
    queue->update->step = step;
    queue->update->since_ms = queue->pass->now_ms;
}

void resize_begin(Queue *queue, bool grows)
{
    SetUpdate *update = row_new(&SET_UPDATE_ROW, ++queue->pass->world->last_id, 0);

    update->set = g_strdup(queue->set->id);
    update->resizes = true;
    update->grows = grows;
    update->deadline_ms = queue->pass->now_ms + queue->timing->cloud_timeout_ms;
    queue->set->update = queue->update = update;
    enter(queue, grows ? UPDATE_READING : UPDATE_GATHERING);
    resize_next(queue);
}

/* Borrowed. */
static GPtrArray *served(const Queue *queue)
{
    GPtrArray *berths = g_ptr_array_new();

    EACH (Berth, berth, queue->pass->world->berths) {
        if (berth->order == queue->update->row.id && !berth->row.retired)
            g_ptr_array_add(berths, berth);
    }
    return berths;
}

static void end(Queue *queue, const char *failure)
{
    g_autoptr(GPtrArray) berths = served(queue);

    EACH (Berth, berth, berths) {
        berth->may_yet_come = queue->update->in_doubt;
        berth_request_ended(berth, queue->pass, failure);
    }
    queue->update->row.retired = true;
}

/* The latest to be wanted are the first to go without. */
static void refuse_beyond(Queue *queue, unsigned kept, const char *refusal)
{
    g_autoptr(GPtrArray) berths = served(queue);

    for (unsigned i = kept; i < berths->len; i++) {
        Berth *berth = berths->pdata[i];

        if (berth->step == BERTH_ORDERED)
            berth_order_refused(berth, queue->pass, refusal);
    }
}

static void take_orders(Queue *queue)
{
    EACH (Berth, berth, queue->pass->world->berths) {
        if (berth->step == BERTH_WANTED && berth_is_in(berth, queue->set))
            berth_order_sent(berth, queue->pass, queue->update->row.id);
    }
}

static void fail(Queue *queue, const char *why)
{
    if (queue->update->grows && queue->update->attempt == 0)
        take_orders(queue);
    if (queue->update->grows && !queue->update->in_doubt)
        refuse_beyond(queue, 0, why);
    end(queue, why);
}

/* A capacity that is too low deletes VMs of Azure's choosing. So it is above what we have just
 * read, and goes only with that reading's ETag; which also keeps it from being raised twice. */
static void grow(Queue *queue)
{
    SetUpdate *update = queue->update;
    const ScaleSet *model = queue->set->model;

    if (update->attempt == 0)
        take_orders(queue);

    g_autoptr(GPtrArray) berths = served(queue);

    if (berths->len == 0) {
        update->row.retired = true;
        return;
    }
    update->attempt++;
    text_set(&update->etag, model->etag);
    update->capacity = model->capacity + (int)berths->len;
    pass_note(queue->pass, "model", NULL, "adding %u instance%s to %s", berths->len,
              berths->len == 1 ? "" : "s", queue->set->name);
    pass_emit(queue->pass, &(Effect){DO_GROW, .set = queue->set->id, .text = model->etag,
                                     .flags = (unsigned)update->capacity});
    queue->set->reply.state = REPLY_AWAITED;
    enter(queue, UPDATE_WRITING);
}

static void step_reading(Queue *queue)
{
    SetUpdate *update = queue->update;
    const SetView *set = queue->set;
    Pass *pass = queue->pass;
    int64_t recent_ms = MAX(update->since_ms, pass->now_ms - 30 * SECOND_MS);

    if (!pass_has_model(pass, set, recent_ms) || set->model->updating) {
        pass_has_model(pass, set, pass->now_ms - queue->timing->guest_poll_ms);
        if ((set->model_error ? pass->now_ms : set->model_asked_ms) >= update->deadline_ms)
            fail(queue,
                 set->model_error ? set->model_error->cause : "it has been busy for too long");
    } else if (update->in_doubt && !text_equal(set->model->etag, update->etag)) {
        /* The capacity cannot tell, as VMs may have gone since. The listing will. */
        end(queue, NULL);
    } else if (queue->lock && !image_equal(set->model->image, queue->lock->resting)) {
        if (update->attempt > 0)
            fail(queue, "its model has changed");
        update->row.retired = true;
    } else if (!set->model->etag) {
        fail(queue, "Azure gives it no ETag, so its capacity cannot be changed safely");
    } else if (update->attempt >= MOST_WRITES) {
        fail(queue, update->failure ? update->failure : "Azure did not take the change");
    } else if (set->can_write) {
        grow(queue);
    }
}

static void hear_refusal(Queue *queue, const Error *error)
{
    g_autoptr(GPtrArray) berths = served(queue);
    SetUpdate *update = queue->update;

    text_set(&update->failure, error->cause);
    if (error->kind == ERR_TRANSIENT || error->kind == ERR_CONFLICT) {
        enter(queue, UPDATE_READING);
    } else if (shortage_of(error->cause) == SHORTAGE_QUOTA && !update->in_doubt) {
        refuse_beyond(queue, (unsigned)shortage_allows(error->cause, (int)berths->len),
                      error->cause);
        enter(queue, UPDATE_READING);
    } else {
        fail(queue, error->cause);
    }
}

/* With no reply at all, we have crashed. */
static void step_writing(Queue *queue)
{
    SetUpdate *update = queue->update;
    Reply *reply = &queue->set->reply;

    if (reply->state == REPLY_AWAITED)
        return;
    text_set(&update->ticket, reply->ticket);
    if (reply->ticket) {
        enter(queue, UPDATE_AWAITING_WRITE);
    } else if (!update->grows) {
        end(queue, reply->error ? reply->error->cause : NULL);
    } else if (reply->error && reply->error->kind != ERR_UNKNOWN) {
        hear_refusal(queue, reply->error);
    } else {
        update->in_doubt = true;
        enter(queue, UPDATE_READING);
    }
    reply_clear(reply);
}

/* Instance ids are reused, so they are taken from a listing made for the purpose. */
static void step_gathering(Queue *queue)
{
    SetUpdate *update = queue->update;
    SetView *set = queue->set;
    Pass *pass = queue->pass;
    g_auto(GStrv) ids = NULL;

    if (!pass_has_listing(pass, set, MAX(update->since_ms, pass->now_ms - MINUTE_MS)) ||
        !set->can_write) {
        update->row.retired = set->list_error && pass->now_ms >= update->deadline_ms;
        return;
    }
    if (!pass_sees_slurm_now(pass)) {
        update->row.retired = pass->world->slurm_error != NULL;
        pass_emit(pass, &(Effect){DO_LOOK_AT_SLURM});
        return;
    }
    EACH (Berth, berth, pass->world->berths) {
        if (!berth_is_in(berth, set) || !berth_may_delete(berth, pass))
            continue;
        berth->order = update->row.id;
        berth->deletions++;
        text_set(&berth->why, "Azure is deleting its VM");
        text_append(&ids, world_machine(pass->world, berth->vm_id)->instance->instance_id);
    }
    if (!ids) {
        update->row.retired = true;
        return;
    }
    g_autofree char *list = g_strjoinv(", ", ids);

    pass_note(pass, "model", NULL, "deleting from %s: instance %s", set->name, list);
    pass_emit(pass, &(Effect){DO_DELETE, .set = set->id, .list = ids});
    set->reply.state = REPLY_AWAITED;
    enter(queue, UPDATE_WRITING);
}

void resize_next(Queue *queue)
{
    switch (queue->update->step) {
    case UPDATE_READING:
        step_reading(queue);
        break;
    case UPDATE_GATHERING:
        step_gathering(queue);
        break;
    case UPDATE_WRITING:
        step_writing(queue);
        break;
    default:
        if (queue->update->failure && queue->set->reply.state == REPLY_NONE)
            g_clear_pointer(&queue->update->failure, g_free);
        if (queue_follow_ticket(queue))
            end(queue, queue->update->failure);
    }
}
