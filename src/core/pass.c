#include "core/pass.h"

#include "common/clock.h"
#include "common/each.h"
#include "core/casualty.h"
#include "core/group_check.h"
#include "core/pitstop.h"
#include "core/repair.h"
#include "core/rollout.h"
#include "core/scale.h"
#include "core/service.h"
#include "core/setqueue.h"
#include "core/shelter.h"

static void effect_free(void *item)
{
    Effect *effect = item;

    g_free((char *)effect->node);
    g_free((char *)effect->vm_id);
    g_free((char *)effect->set);
    g_free((char *)effect->image);
    g_free((char *)effect->name);
    g_free((char *)effect->text);
    g_strfreev((char **)effect->list);
    json_decref(effect->body);
    g_free(effect);
}

Pass *pass_new(World *world, int64_t now_ms)
{
    Pass *pass = g_new(Pass, 1);

    *pass = (Pass){world, now_ms, g_ptr_array_new_with_free_func(effect_free)};
    return pass;
}

void pass_free(Pass *pass)
{
    if (!pass)
        return;
    g_ptr_array_unref(pass->effects);
    g_free(pass);
}

/* Repairs go before the rollout, so that they get the places that have come free. Both go before
 * the queues, so that no disk is wiped in the pass that first sees a reason to stop. */
void pass_run(Pass *pass)
{
    World *world = pass->world;

    closure_remember_drains(pass);
    shelter_claim_gate(world);
    EACH (PitStop, stop, world->stops)
        pitstop_next(stop, pass);
    scale_next(pass);
    health_next(pass);
    casualties_next(pass);
    group_check_next(pass);
    repairs_next(pass);
    service_next(world->service, pass);
    if (world->rollout)
        rollout_next(world->rollout, pass);

    g_autoptr(GPtrArray) clients = setqueue_clients(world);

    EACH (SetView, set, world->sets)
        setqueue_next(set, rollout_lock(world->rollout, set), clients, pass);
    shelter_next(pass);
}

void pass_emit(Pass *pass, const Effect *effect)
{
    Effect *copy = g_new(Effect, 1);

    *copy = (Effect){
        .kind = effect->kind,
        .node = g_strdup(effect->node),
        .vm_id = g_strdup(effect->vm_id),
        .set = g_strdup(effect->set),
        .image = g_strdup(effect->image),
        .name = g_strdup(effect->name),
        .text = g_strdup(effect->text),
        .list = g_strdupv((char **)effect->list),
        .flags = effect->flags,
        .time_ms = effect->time_ms,
        .body = json_incref(effect->body),
    };
    g_ptr_array_add(pass->effects, copy);
}

void pass_note(Pass *pass, const char *kind, const char *node, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    pass_emit(pass, &(Effect){DO_NOTE, .name = kind, .node = node, .text = text});
}

bool pass_sees_slurm(const Pass *pass)
{
    const World *world = pass->world;

    return world->slurm && world->slurm_current && !world->slurm_error &&
           pass->now_ms - world->slurm->taken_ms <= world->timing.slurm_poll_ms + 30 * SECOND_MS;
}

bool pass_sees_slurm_now(const Pass *pass)
{
    return pass_sees_slurm(pass) && pass->now_ms - pass->world->slurm->taken_ms <= 2 * SECOND_MS;
}

bool pass_may_blame(const Pass *pass, int64_t observed_ms)
{
    return observed_ms >= pass->world->slurm_sighted_ms + pass->world->timing.outcome_grace_ms;
}

bool pass_has_model(Pass *pass, const SetView *set, int64_t since_ms)
{
    if (set->model && set->model_asked_ms >= since_ms)
        return true;
    pass_emit(pass, &(Effect){DO_READ_MODEL, .set = set->id});
    return false;
}

bool pass_has_listing(Pass *pass, const SetView *set, int64_t since_ms)
{
    if (set->instances && set->listed_ms >= since_ms)
        return true;
    pass_emit(pass, &(Effect){DO_LIST_INSTANCES, .set = set->id});
    return false;
}

const Guest *pass_visit(Pass *pass, Machine *machine, int64_t since_ms, const Effect *visit)
{
    const Guest *guest = machine->guest;
    Effect effect = *visit;

    if (machine->visiting)
        return NULL;
    /* An answer is shown at least once before the next visit, which may then not be needed. */
    if (guest && guest->asked_ms >= since_ms &&
        (!machine->guest_read ||
         pass->now_ms - guest->asked_ms < pass->world->timing.guest_poll_ms)) {
        machine->guest_read = true;
        return guest;
    }
    effect.kind = DO_VISIT;
    effect.vm_id = machine->vm_id;
    /* A pit stop's node is fenced, so the scheduler may see it whatever the checks find. */
    if (world_stop(pass->world, machine->vm_id))
        effect.flags |= WITH_ADMISSION;
    pass_emit(pass, &effect);
    machine->visiting = true;
    machine->guest_read = false;
    return NULL;
}
