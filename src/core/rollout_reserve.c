/* The rollout's reservations: one that keeps each job on one image, and one for each curfew.
 *
 * The first holds the nodes of one image, for as long as there are two. It is magnetic and open to
 * all, so the scheduler tries each job inside it and outside it, and never across. A node changes
 * sides when its disk is wiped, and stays closed until that shows.
 *
 * Backfill keeps no place for a wide job inside a magnetic reservation, so small jobs overtake it
 * there. That is why it holds the smaller share, and changes over, in one write, midway.
 *
 * Every pass works out what should stand, and mends what does. A name is stored before it is used,
 * and let go of once the scheduler has had time to save its removal.
 */
#include "core/rollout_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"

/* Slurm takes a job without a time limit to need a year. */
#define RENEW_WITHIN_MS (400 * DAY_MS)

enum { POLLS_BETWEEN_TRIES = 2, POLLS_AFTER_REFUSAL = 6 };

typedef struct {
    int64_t start_ms; /* of a curfew */
    GPtrArray *nodes; /* their names, borrowed */
    int present;      /* how many of them it has */
} Wanted;

typedef struct {
    char *gist; /* the nodes, or "" for a removal; NULL once nothing is amiss */
    int64_t first_ms, last_ms;
} Request;

typedef struct {
    Rollout *rollout;
    Pass *pass;
    char *image_name;
    GHashTable *wanted;   /* by name */
    GHashTable *standing; /* name → Reservation */
    char *refusal;
    bool images_unsettled; /* the reservation that separates them is not as it should be */
} Ledger;

static void wanted_free(void *item)
{
    g_ptr_array_unref(((Wanted *)item)->nodes);
    g_free(item);
}

static void request_free(void *item)
{
    g_free(((Request *)item)->gist);
    g_free(item);
}

void rollout_claim_reservations(const Rollout *rollout, Snapshot *snapshot)
{
    EACH (Reservation, reservation,
          rollout && rollout->reservations ? snapshot->reservations : NULL)
        reservation->ours = text_listed(rollout->reservations, reservation->name);
}

const char *rollout_queue(const Rollout *rollout, const World *world)
{
    const ModelLock *lock = rollout_is_live(rollout) ? each_at(rollout->locks, 0) : NULL;
    const SetView *set = lock ? world_set(world, lock->set) : NULL;

    return set ? set->partition : NULL;
}

/* Or will have it when it is reopened. */
static bool has_target(const Rollout *rollout, const Member *member, const Machine *machine,
                       const PitStop *stop)
{
    /* If Azure refuses a first request, the node may be reopened at once, on the side it was on. */
    bool may_be_refused = stop && stop->step == STEP_APPLYING && !stop->was_touched;

    if (stop && rollout_owns(rollout, stop) && !may_be_refused &&
        (stop->outcome == OUTCOME_NONE ? stop->touched || stop->step > STEP_QUEUED
                                       : stop->outcome == OUTCOME_VERIFIED))
        return image_equal(stop->image, rollout->image);
    if (member->state == MEMBER_SKIPPED || member->state == MEMBER_HELD)
        return image_equal(machine->instance->image, rollout->image);
    return member->state != MEMBER_WAITING && member->state != MEMBER_EXCUSED;
}

static void want(Ledger *ledger, const char *name, int64_t start_ms, const Node *node)
{
    Wanted *wanted = g_hash_table_lookup(ledger->wanted, name);

    if (!wanted) {
        wanted = g_new(Wanted, 1);
        *wanted = (Wanted){start_ms, g_ptr_array_new()};
        g_hash_table_insert(ledger->wanted, g_strdup(name), wanted);
    }
    g_ptr_array_add(wanted->nodes, node->name);
    wanted->present += node_reservation(node, name) != NULL;
}

/* A curfew that has begun would keep its nodes idle whatever the budget. So it lasts only until the
 * pit stop that it made way for has its fence. */
static bool keeps_curfew(const Ledger *ledger, const Member *member, const PitStop *stop)
{
    const Rollout *rollout = ledger->rollout;
    bool closing = stop && stop->step == STEP_CLOSING;

    if (rollout->halt != HALT_NONE || rollout->phase == PHASE_ROLLBACK || rollout->ending ||
        member->state != MEMBER_WAITING || member->claimed)
        return false;
    if (closing && stop->order != ORDER_WITHDRAW)
        return !stop->closure.fenced_ms;
    return member->curfew_ms > ledger->pass->now_ms && !(stop && stop->touched);
}

static void work_out(Ledger *ledger)
{
    const Rollout *rollout = ledger->rollout;
    const World *world = ledger->pass->world;
    bool separates = rollout->separates && !rollout->ending;
    g_autoptr(GPtrArray) on_target = g_ptr_array_new();
    g_autoptr(GPtrArray) others = g_ptr_array_new();

    EACH (Member, member, rollout->members) {
        const Machine *machine =
            separates || member->curfew_ms ? world_machine(world, member->vm_id) : NULL;
        const PitStop *stop = machine ? world_stop(world, member->vm_id) : NULL;

        if (!machine || !machine->node || !keeps_curfew(ledger, member, stop) ||
            node_foreign_reservation(machine->node, stop ? stop->closure.fence : NULL,
                                     ledger->pass->now_ms))
            member->curfew_ms = 0;
        if (!machine || !machine->node)
            continue;
        if (member->curfew_ms) {
            int64_t seconds = member->curfew_ms / SECOND_MS;
            g_autofree char *name = g_strdup_printf(
                "pitcrew-%" G_GINT64_FORMAT "-curfew-%" G_GINT64_FORMAT, rollout->row.id, seconds);

            want(ledger, name, seconds * SECOND_MS, machine->node);
        }
        if (separates)
            g_ptr_array_add(has_target(rollout, member, machine, stop) ? on_target : others,
                            (Node *)machine->node);
    }
    EACH (const Node, node, on_target->len <= others->len ? on_target : others) {
        if (!node_exclusive_reservation(node))
            want(ledger, ledger->image_name, 0, node);
    }
}

static Request *request_for(Ledger *ledger, const char *name)
{
    Rollout *rollout = ledger->rollout;

    if (!rollout->requests)
        rollout->requests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, request_free);
    if (!g_hash_table_contains(rollout->requests, name))
        g_hash_table_insert(rollout->requests, g_strdup(name), g_new0(Request, 1));
    return g_hash_table_lookup(rollout->requests, name);
}

/* Whether to ask now. A write that has not worked is repeated slowly, or it would crowd out the
 * rest, and is reported. */
static bool is_due(Ledger *ledger, const char *name, const char *gist)
{
    const World *world = ledger->pass->world;
    int64_t now_ms = ledger->pass->now_ms;
    Request *request = request_for(ledger, name);
    const char *refusal = g_hash_table_lookup(world->refusals, name);

    if (!text_equal(request->gist, gist)) {
        text_set(&request->gist, gist);
        request->first_ms = request->last_ms = now_ms;
        return true;
    }
    bool lasting = now_ms - request->first_ms >= world->timing.outcome_grace_ms &&
                   request->last_ms > request->first_ms;

    if (refusal || lasting)
        text_setf(&ledger->refusal, "Slurm will not %s reservation %s: %s",
                  *gist ? "set up" : "remove", name,
                  refusal ? refusal : "the change does not show");
    if (lasting && *gist && text_equal(name, ledger->image_name)) {
        g_autofree char *trouble = g_strdup_printf(
            "%s. Mend that and resume, or resume with --allow-mixed", ledger->refusal);

        rollout_halt(ledger->rollout, ledger->pass, HALT_PAUSED, trouble);
    }
    if (now_ms - request->last_ms <
        (refusal ? POLLS_AFTER_REFUSAL : POLLS_BETWEEN_TRIES) * world->timing.slurm_poll_ms)
        return false;
    request->last_ms = now_ms;
    return true;
}

/* True if nothing is amiss with it, and nothing has been for so long. */
static bool has_rested(Ledger *ledger, const char *name, int64_t duration_ms)
{
    Request *request = request_for(ledger, name);

    if (request->gist || !request->last_ms)
        request->last_ms = ledger->pass->now_ms;
    g_clear_pointer(&request->gist, g_free);
    return ledger->pass->world->slurm->taken_ms - request->last_ms >= duration_ms;
}

static bool has_right_terms(const Reservation *reservation, const Wanted *wanted, int64_t now_ms)
{
    if (wanted->start_ms)
        return reservation->maintenance && reservation->start_ms == wanted->start_ms;
    return reservation->separates && reservation->end_ms - now_ms >= RENEW_WITHIN_MS;
}

static void reserve(Ledger *ledger, const char *name, const Wanted *wanted)
{
    Rollout *rollout = ledger->rollout;
    Pass *pass = ledger->pass;
    const World *world = pass->world;
    const Reservation *found = g_hash_table_lookup(ledger->standing, name);
    bool sound = found && has_right_terms(found, wanted, pass->now_ms);
    /* Jobs that would reach into a curfew are kept off, so it need only outlast our absence. */
    int64_t length_ms = CLAMP(rollout->service_ms, 5 * MINUTE_MS, HOUR_MS);
    Effect effect = {DO_RESERVE, .name = name, .time_ms = wanted->start_ms,
                     .flags = (unsigned)(length_ms / MINUTE_MS)};
    int count = (int)wanted->nodes->len;

    if (!text_listed(rollout->reservations, name))
        text_append(&rollout->reservations, name);
    g_ptr_array_add(wanted->nodes, NULL);
    effect.list = (char **)wanted->nodes->pdata;

    if (sound && wanted->present == count && found->nodes == count) {
        /* Writing it anew also releases the jobs that the scheduler has held on its account. */
        if (has_rested(ledger, name, POLLS_AFTER_REFUSAL * world->timing.slurm_poll_ms) &&
            !wanted->start_ms && world->slurm->stranded_jobs > 0) {
            request_for(ledger, name)->last_ms = pass->now_ms;
            pass_emit(pass, &effect);
        }
        return;
    }
    g_autofree char *gist = g_strjoinv(",", (char **)effect.list);

    ledger->images_unsettled |= !wanted->start_ms;
    /* Slurm makes no reservation in the past. */
    if ((!sound && wanted->start_ms && wanted->start_ms <= pass->now_ms) ||
        !is_due(ledger, name, gist))
        return;
    if (found && !sound && wanted->start_ms)
        pass_emit(pass, &(Effect){DO_UNRESERVE, .name = name});
    pass_emit(pass, &effect);
}

static void remove_unwanted(Ledger *ledger)
{
    Rollout *rollout = ledger->rollout;
    g_auto(GStrv) names = g_steal_pointer(&rollout->reservations);

    for (char **name = names; name && *name; name++) {
        if (g_hash_table_contains(ledger->wanted, *name)) {
            /* It stays. */
        } else if (g_hash_table_contains(ledger->standing, *name)) {
            if (is_due(ledger, *name, ""))
                pass_emit(ledger->pass, &(Effect){DO_UNRESERVE, .name = *name});
        } else if (has_rested(ledger, *name, ledger->pass->world->timing.closure_settle_ms)) {
            g_hash_table_remove(rollout->requests, *name);
            continue;
        }
        text_append(&rollout->reservations, *name);
    }
}

static void detain(const Ledger *ledger)
{
    const Rollout *rollout = ledger->rollout;
    bool waits = ledger->images_unsettled && !(rollout->halt == HALT_CANCELLED && ledger->refusal);

    EACH (PitStop, stop, ledger->pass->world->stops) {
        if (!rollout_owns(rollout, stop))
            continue;
        stop->detained = waits && stop->step >= STEP_PROBING && stop->step <= STEP_READY;
        if (stop->detained && stop->step == STEP_READY && ledger->refusal)
            text_set(&stop->why, ledger->refusal);
    }
}

static bool asks_for_both_sides(const WideJob *job, const char *name)
{
    unsigned inside = 0;

    EACH (const Node, node, job->required)
        inside += node_reservation(node, name) != NULL;
    return inside > 0 && inside < job->required->len;
}

/* The widest job that the partition has room for, and neither side of the reservation. */
static const WideJob *find_starved(const Ledger *ledger, int *width)
{
    const World *world = ledger->pass->world;
    const char *partition = rollout_queue(ledger->rollout, world);
    const WideJob *starved = NULL;
    int all = 0, inside = 0;

    if (!g_hash_table_contains(ledger->standing, ledger->image_name))
        return NULL;
    EACH (const Node, node, world->slurm->wide_jobs->len > 0 ? world->slurm->nodes : NULL) {
        if (!text_listed(node->partitions, partition) ||
            ((node->drained || node->down) && !g_str_has_prefix(node->reason, "pitcrew")))
            continue;
        all++;
        inside += node_reservation(node, ledger->image_name) != NULL;
    }
    EACH (const WideJob, job, world->slurm->wide_jobs) {
        int needs = asks_for_both_sides(job, ledger->image_name) ? all : job->nodes;

        if (needs > MAX(MAX(inside, all - inside), *width) && needs <= all) {
            *width = needs;
            starved = job;
        }
    }
    return starved;
}

/* Tells of it when it begins or changes. */
static void report(Pass *pass, char **slot, const char *kind, const char *text)
{
    if (text && !text_equal(*slot, text))
        pass_note(pass, kind, NULL, "%s", text);
    text_set(slot, text);
}

static void watch_for_starvation(const Ledger *ledger)
{
    Rollout *rollout = ledger->rollout;

    rollout->starved_nodes = 0;

    const WideJob *job = find_starved(ledger, &rollout->starved_nodes);
    g_autofree char *text =
        job ? g_strdup_printf("job %s of %s cannot start until its %d nodes have one image",
                              job->id, job->user, job->nodes)
            : NULL;

    report(ledger->pass, &rollout->starved, "wide-job", text);
}

void reservations_keep(Rollout *rollout, Pass *pass)
{
    g_autofree char *image_name =
        g_strdup_printf("pitcrew-%" G_GINT64_FORMAT "-image", rollout->row.id);
    g_autoptr(GHashTable) wanted =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, wanted_free);
    g_autoptr(GHashTable) standing = g_hash_table_new(g_str_hash, g_str_equal);
    Ledger ledger = {rollout, pass, image_name, wanted, standing};
    GHashTableIter iter;
    void *name = NULL, *one = NULL;

    EACH (Reservation, reservation, pass->world->slurm->reservations) {
        if (reservation->ours)
            g_hash_table_insert(standing, reservation->name, reservation);
    }
    work_out(&ledger);
    /* A node that moves between curfews is in both for a moment, and never in none. */
    for (g_hash_table_iter_init(&iter, wanted); g_hash_table_iter_next(&iter, &name, &one);)
        reserve(&ledger, name, one);
    remove_unwanted(&ledger);
    detain(&ledger);
    watch_for_starvation(&ledger);
    report(pass, &rollout->refusal, "reservation", ledger.refusal);
    g_free(ledger.refusal);
}
