#include "core/closure.h"

#include "common/each.h"
#include "common/text.h"
#include "core/health.h"

/* Slurm's tools cut a reason at a quote or a bar. */
char *closure_reason(const char *text, size_t longest)
{
    return g_strdelimit(text_line(text, longest), "\"|", ' ');
}

void closure_init(Closure *closure, int64_t stop_id, const char *node_name)
{
    closure->fence = g_strdup_printf("pitcrew-%" G_GINT64_FORMAT "-%s", stop_id, node_name);
    closure->tag = g_strdup_printf(STOP_REASON "%" G_GINT64_FORMAT ": ", stop_id);
}

static bool out_of_service(const Node *node)
{
    return node->drained || node->down;
}

static bool has_our_reason(const Closure *closure, const Node *node)
{
    return g_str_has_prefix(node->reason, closure->tag);
}

static bool is_fenced(const Closure *closure, const Node *node)
{
    const Reservation *fence = node_reservation(node, closure->fence);

    return fence && fence->fences;
}

bool closure_may_take_over(const Node *node)
{
    return out_of_service(node) &&
           (node->reason_yields || g_str_has_prefix(node->reason, HOOK_REASON));
}

static bool is_theirs(const Node *node)
{
    return out_of_service(node) && !node->reason_yields &&
           !g_str_has_prefix(node->reason, "pitcrew");
}

/* Their own words yield once the site has listed them. */
static void recall_drain(Health *health, Node *node)
{
    if (node && node->drained && node->reason_yields &&
        !text_equal(node->reason, health->their_reason)) {
        node->reason_yields = false;
        node->reworded = true;
    } else if (node ? !is_theirs(node) : health->missing_ms != 0) {
        g_clear_pointer(&health->their_reason, g_free);
    }
}

void closure_remember_drains(Pass *pass)
{
    const World *world = pass->world;

    /* By the node's name, since a drain outlasts its VM. */
    EACH (Health, health, world->slurm ? world->healths : NULL) {
        if (health->their_reason)
            recall_drain(health, snapshot_node(world->slurm, health->node));
    }
    EACH (const Machine, machine, world->machines) {
        if (machine->node && is_theirs(machine->node) && !machine->node->reworded)
            text_set(&health_of(pass, machine)->their_reason, machine->node->reason);
    }
}

void closure_observe(Closure *closure, const Node *node, const Pass *pass)
{
    if (!node || !is_fenced(closure, node))
        closure->fenced_ms = 0;
    else if (!closure->fenced_ms)
        closure->fenced_ms = pass->world->slurm->taken_ms;

    if (!node || !out_of_service(node) || has_our_reason(closure, node))
        g_clear_pointer(&closure->their_reason, g_free);
    else if (!closure->takes_over || !closure_may_take_over(node))
        text_set(&closure->their_reason, node->reason);
    else if (!node->drained) /* it was lifted, and Slurm has set the node down since */
        g_clear_pointer(&closure->their_reason, g_free);
}

char *closure_foreign_mark(const Closure *closure, const Node *node, const Pass *pass)
{
    const Reservation *reservation = node_foreign_reservation(node, closure->fence, pass->now_ms);

    if (closure->their_reason)
        return g_strdup_printf("somebody else has closed it (%s)", closure->their_reason);
    return reservation ? g_strdup_printf("it is in reservation %s", reservation->name) : NULL;
}

bool closure_is_shut(const Closure *closure, const Node *node)
{
    return node && is_fenced(closure, node) && out_of_service(node);
}

bool closure_is_settled(const Closure *closure, const Node *node, const Pass *pass)
{
    const World *world = pass->world;

    /* A snapshot that was slow to come may show a moment as early as when it was asked for. */
    return closure_is_shut(closure, node) && closure->fenced_ms &&
           world->slurm->asked_ms - closure->fenced_ms >= world->timing.closure_settle_ms;
}

static bool fence_exists(const Closure *closure, const Pass *pass)
{
    return snapshot_has_reservation(pass->world->slurm, closure->fence);
}

bool closure_fence(const Closure *closure, const Node *node, Pass *pass)
{
    if (is_fenced(closure, node))
        return true;
    /* One that has been edited into something else is made again. */
    if (fence_exists(closure, pass))
        pass_emit(pass, &(Effect){DO_UNFENCE, .node = node->name, .name = closure->fence});
    pass_emit(pass, &(Effect){DO_FENCE, .node = node->name, .name = closure->fence});
    return false;
}

bool closure_shut(const Closure *closure, const Node *node, const char *reason, Pass *pass)
{
    g_autofree char *text = g_strconcat(closure->tag, reason, NULL);
    bool outdated = has_our_reason(closure, node) && !g_str_has_prefix(node->reason, text);

    closure_fence(closure, node, pass);
    if (!closure->their_reason && (!node->drained || (outdated && !node->misregistered)))
        pass_emit(pass,
                  &(Effect){DO_DRAIN, .node = node->name, .name = node->reason, .text = text});
    return closure_is_shut(closure, node);
}

static bool lift_drain(const Closure *closure, const Node *node, bool revive, Pass *pass)
{
    if (closure->their_reason || !out_of_service(node))
        return true;
    pass_emit(pass, &(Effect){DO_UNDRAIN, .node = node->name, .name = node->reason,
                              .flags = revive ? WITH_REVIVAL : 0});
    return false;
}

bool closure_admit_root(const Closure *closure, const Node *node, Pass *pass)
{
    return closure_fence(closure, node, pass) && lift_drain(closure, node, true, pass);
}

bool closure_open(const Closure *closure, const char *node_name, bool revive, Pass *pass)
{
    const Node *node = snapshot_node(pass->world->slurm, node_name);
    bool open = !node || !has_our_reason(closure, node) || lift_drain(closure, node, revive, pass);

    if (!fence_exists(closure, pass))
        return open;
    pass_emit(pass, &(Effect){DO_UNFENCE, .node = node_name, .name = closure->fence});
    return false;
}
