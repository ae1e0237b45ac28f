/* A pool as a whole: how many of its nodes should be up, and what becomes of those without a VM. */
#include "core/scale_parts.h"

#include <string.h>

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/repair.h"
#include "core/rollout.h"

enum { MOST_SETBACKS_FOR_CANARIES = 3 };

Berth *scale_berth(const World *world, const char *vm_id)
{
    return vm_id ? g_hash_table_lookup(world->berths_by_vm, vm_id) : NULL;
}

static bool has_name(const Berth *berth)
{
    return berth->step < BERTH_SPENT && !berth->abandoned;
}

Berth *scale_berth_of_node(const World *world, const char *node)
{
    EACH (Berth, berth, world->berths) {
        if (has_name(berth) && text_equal(berth->node, node))
            return berth;
    }
    return NULL;
}

bool node_is_off(const Node *node)
{
    return node->powered_down || node->switched_off;
}

bool node_is_claimed(const Node *node)
{
    return (node->drained || node->down) && !closure_may_take_over(node) &&
           !g_str_has_prefix(node->reason, BAR_REASON) &&
           !g_str_has_prefix(node->reason, STOP_REASON);
}

void yard_write(Yard *yard, EffectKind kind, const Node *node, const char *text)
{
    EACH (Effect, effect, yard->pass->effects) {
        if (effect->kind == kind && text_equal(effect->name, node->reason) &&
            text_equal(effect->text, text)) {
            text_append((char ***)&effect->list, node->name);
            return;
        }
    }
    pass_emit(yard->pass, &(Effect){kind, .name = node->reason, .text = text,
                                    .list = (char *[]){node->name, NULL}});
}

void yard_give_up(Yard *yard, const Node *node, const char *reason)
{
    g_autofree char *text = g_strconcat(BAR_REASON, reason, NULL);

    if (!node_is_claimed(node) && !(node->down && node->powering_down))
        yard_write(yard, DO_GIVE_UP, node, text);
}

PitStop *yard_stop(const Yard *yard, const char *node)
{
    EACH (PitStop, stop, yard->world->stops) {
        if (stop->outcome != OUTCOME_GONE && text_equal(stop->node, node))
            return stop;
    }
    return NULL;
}

/* Slurm believes that it runs, and may be sending it jobs. But a VM that we know nothing of may be
 * behind it, as when our state has been restored from a backup. */
static void tend_phantom(Yard *yard, const Node *node)
{
    if (yard->supply->strangers && !node->silent && !node->down)
        return;
    if (pass_sees_slurm_now(yard->pass))
        yard_give_up(yard, node,
                     supply_is_halted(yard->supply, yard->pass->now_ms) ? yard->supply->reason
                                                                        : "no VM is behind it");
    else
        pass_emit(yard->pass, &(Effect){DO_LOOK_AT_SLURM});
}

/* Whatever closed it went with its VM, unless that was a person. */
static void tend_sleeper(Yard *yard, const Node *node, const char *obstacle)
{
    g_autofree char *bar = obstacle ? g_strconcat(BAR_REASON, obstacle, NULL) : NULL;
    bool closed = node->drained || node->down;

    if (node_is_claimed(node))
        return;
    if (bar && !(closed && g_str_has_prefix(node->reason, bar)))
        yard_write(yard, DO_BAR, node, bar);
    else if (!bar && closed && !node->switched_off)
        yard_write(yard, DO_UNBAR, node, NULL);
}

/* Slurm ignores a node that booted before it asked for it, so a berth waits for that moment. */
static void tend_vacancy(Yard *yard, const Node *node)
{
    const char *obstacle = NULL;

    if (!g_hash_table_contains(yard->names, node->name))
        obstacle = "its pool is being removed";
    else if (supply_is_halted(yard->supply, yard->pass->now_ms))
        obstacle = yard->supply->reason;

    if (yard_stop(yard, node->name))
        return;
    if (node_is_off(node))
        tend_sleeper(yard, node, obstacle);
    else if (!node->powering_up || node->down)
        tend_phantom(yard, node);
    else if (obstacle)
        yard_give_up(yard, node, obstacle);
    else if (!node_is_claimed(node))
        g_ptr_array_add(yard->berths, berth_new(yard->pass, yard->set, node->name));
}

static bool is_proving(const World *world, const char *pool)
{
    const Rollout *rollout = world->rollout;

    return rollout_is_live(rollout) && text_equal(rollout->pool, pool) &&
           rollout->halt == HALT_NONE && rollout->phase <= PHASE_SOAK;
}

static bool can_start(const Node *node)
{
    return node->powered_down && !node->powering_up && !node->powering_down && !node->drained &&
           !node->down && node_is_empty(node);
}

/* Whether it has a VM that is to stay, or is about to ask for one. */
static bool is_counted(const Node *node, const Berth *berth)
{
    if (berth)
        return berth->step <= BERTH_UP && !node->powering_down;
    return node->powered_down && (node->powering_up || !node_is_empty(node));
}

static bool has_idled(const Yard *yard, const Berth *berth)
{
    const World *world = yard->world;
    const PoolScale *scale = yard->set->scale;
    const Member *member = berth->vm_id ? rollout_member(world->rollout, berth->vm_id) : NULL;

    return berth->step == BERTH_UP && berth->idle_since_ms && scale->idle_ms >= 0 &&
           world->slurm->asked_ms - berth->idle_since_ms >= scale->idle_ms &&
           !text_listed(scale->keep_alive, berth->node) && !repair_of(world, berth->vm_id) &&
           !(member && member->canary && is_proving(world, yard->set->pool));
}

/* Nodes are started from the first name, and stopped from the last. */
static void keep_bounds(Yard *yard, GHashTable *tenants)
{
    const PoolScale *scale = yard->set->scale;
    g_autoptr(GPtrArray) sleepers = g_ptr_array_new();
    g_autoptr(GPtrArray) idlers = g_ptr_array_new();
    g_auto(GStrv) starting = NULL;
    int least = MAX(scale->min, is_proving(yard->world, yard->set->pool) ? CANARIES : 0), count = 0;
    bool halted = supply_is_halted(yard->supply, yard->pass->now_ms);

    for (char **name = scale->names; *name; name++) {
        Node *node = snapshot_node(yard->world->slurm, *name);
        Berth *berth = g_hash_table_lookup(tenants, *name);

        if (!node)
            continue;
        if (is_counted(node, berth)) {
            count++;
            if (berth && has_idled(yard, berth))
                g_ptr_array_insert(idlers, 0, berth);
        } else if (berth || halted || !can_start(node)) {
            continue;
        } else if (text_listed(scale->keep_alive, *name)) {
            text_append(&starting, *name);
            count++;
        } else {
            g_ptr_array_add(sleepers, node);
        }
    }
    for (unsigned i = 0; i < sleepers->len && count < least; i++, count++)
        text_append(&starting, ((Node *)sleepers->pdata[i])->name);
    for (unsigned i = 0; i < idlers->len && count > least; i++, count--)
        berth_enter(idlers->pdata[i], yard->pass, BERTH_STOPPING, "it is idle; powering it down");

    g_autofree char *range = starting ? hostlist_compress(starting) : NULL;

    if (range)
        pass_emit(yard->pass, &(Effect){DO_SWITCH_ON, .node = range});
}

static void tend_nodes(Yard *yard)
{
    g_autoptr(GHashTable) tenants = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned known = yard->berths->len;

    EACH (Berth, berth, yard->berths) {
        if (has_name(berth))
            g_hash_table_insert(tenants, berth->node, berth);
    }
    for (char **name = yard->set->scale->names; *name; name++) {
        const Node *node = snapshot_node(yard->world->slurm, *name);

        if (node && !g_hash_table_contains(tenants, *name))
            tend_vacancy(yard, node);
    }
    for (unsigned i = known; i < yard->berths->len; i++) {
        Berth *berth = yard->berths->pdata[i];

        g_hash_table_insert(tenants, berth->node, berth);
    }
    if (g_hash_table_size(yard->names) > 0)
        keep_bounds(yard, tenants);
}

static bool is_named_like(const char *name, const char *sibling)
{
    const char *dash = strrchr(sibling, '-');
    size_t stem = dash ? (size_t)(dash + 1 - sibling) : 0;

    return stem && strncmp(name, sibling, stem) == 0 &&
           !name[stem + strspn(name + stem, G_CSET_DIGITS)];
}

/* Until slurm.conf has been rewritten, Slurm may wake a node that the pool has lost. */
static void tend_former_nodes(Yard *yard)
{
    char *const *names = yard->set->scale->names;

    EACH (const Node, node, *names ? yard->world->slurm->nodes : NULL) {
        if (g_hash_table_contains(yard->names, node->name) || !is_named_like(node->name, *names) ||
            text_listed(names, node->name) || scale_berth_of_node(yard->world, node->name))
            continue;
        if (node->powering_up && !node->powered_down)
            yard_give_up(yard, node, "it is being removed");
        else if (node_is_off(node) && node_is_empty(node))
            tend_sleeper(yard, node, "it is being removed");
    }
}

static void tend_set(Pass *pass, SetView *set)
{
    World *world = pass->world;
    g_autoptr(GPtrArray) berths = g_ptr_array_new();
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    Yard yard = {pass, world, set, supply_of(pass, set), berths, names};

    EACH (Berth, berth, world->berths) {
        if (berth_is_in(berth, set))
            g_ptr_array_add(berths, berth);
    }
    for (char **name = set->scale->names; *name && !estate_is_emptying(world->estate, set->pool);
         name++)
        g_hash_table_add(names, *name);

    supply_next(&yard);
    boot_bind(&yard);
    EACH (Berth, berth, berths)
        berth_next(berth, &yard);
    tend_nodes(&yard);
    tend_former_nodes(&yard);
}

/* Rows outlast a scale set that is deleted with its VMs. */
static void forget_lost_sets(World *world)
{
    EACH (Supply, supply, world->supplies) {
        if (world_set(world, supply->set))
            continue;
        supply->row.retired = true;
        EACH (Berth, berth, world->berths)
            berth->row.retired |= g_ascii_strcasecmp(berth->set, supply->set) == 0;
    }
}

void scale_next(Pass *pass)
{
    forget_lost_sets(pass->world);
    EACH (SetView, set, pass_sees_slurm(pass) ? pass->world->sets : NULL) {
        if (set->scale && pass_has_listing(pass, set, 0))
            tend_set(pass, set);
    }
}

void scale_replace(Pass *pass, const char *vm_id)
{
    Berth *old = scale_berth(pass->world, vm_id);

    if (!old)
        return;
    berth_enter(old, pass, BERTH_GONE, "a repair has deleted its VM");
    berth_new(pass, world_set(pass->world, old->set), old->node)->replaces = true;
}

static bool owes_canaries(const World *world, const SetView *set)
{
    const Supply *supply = scale_supply(world, set);
    int up = 0, possible = 0;

    if (supply && (supply->stopped || supply->setbacks >= MOST_SETBACKS_FOR_CANARIES))
        return false;
    for (char **name = set->scale->names; *name && up < CANARIES; name++) {
        const Node *node = snapshot_node(world->slurm, *name);

        if (world_machine_of_node(world, *name))
            up++;
        else
            possible += node && !node_is_claimed(node);
    }
    return up < CANARIES && possible > 0;
}

bool scale_owes_canaries(const World *world, const char *pool)
{
    EACH (const SetView, set, world->sets) {
        if (set->scale && text_equal(set->pool, pool) && !estate_is_emptying(world->estate, pool) &&
            owes_canaries(world, set))
            return true;
    }
    return false;
}

bool scale_is_busy(const World *world)
{
    EACH (const Berth, berth, world->berths) {
        if (berth->step != BERTH_UP && berth->step != BERTH_GONE)
            return true;
    }
    return false;
}

bool scale_is_done(const World *world, const SetView *set)
{
    EACH (const Berth, berth, world->berths) {
        if (berth_is_in(berth, set) && berth->step != BERTH_GONE)
            return false;
    }
    return !set->update;
}

typedef struct {
    const char *name;
    bool kept_alive;
    int64_t empty_by_ms; /* negative without a VM */
} Candidate;

static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;

    if (a->kept_alive != b->kept_alive)
        return a->kept_alive - b->kept_alive;
    if (a->empty_by_ms != b->empty_by_ms)
        return a->empty_by_ms < b->empty_by_ms ? -1 : 1;
    return hostlist_compare(b->name, a->name);
}

char **scale_choose_leavers(const World *world, const PoolScale *scale, int count)
{
    g_autoptr(GArray) line = g_array_new(false, false, sizeof(Candidate));
    char **names = NULL;

    for (char **name = scale->names; *name; name++) {
        const Node *node = snapshot_node(world->slurm, *name);
        Candidate candidate = {*name, text_listed(scale->keep_alive, *name),
                               node ? node_empty_by_ms(node) : 0};

        if (candidate.empty_by_ms == 0 && !scale_berth_of_node(world, *name))
            candidate.empty_by_ms = -1;
        g_array_append_val(line, candidate);
    }
    g_array_sort(line, compare_candidates);
    for (int i = 0; i < MIN(count, (int)line->len); i++)
        text_append(&names, g_array_index(line, Candidate, i).name);
    return names;
}
