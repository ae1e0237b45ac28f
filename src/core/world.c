#include "core/world.h"

#include <string.h>

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/breaker.h"
#include "core/casualty.h"
#include "core/group_check.h"
#include "core/mapping.h"
#include "core/pitstop.h"
#include "core/repair.h"
#include "core/rollout.h"
#include "core/scale.h"
#include "core/service.h"
#include "core/setqueue.h"
#include "core/shelter.h"

void reply_clear(Reply *reply)
{
    error_free(reply->error);
    g_free(reply->ticket);
    g_free(reply->failure);
    *reply = (Reply){REPLY_NONE};
}

static void pool_scale_free(PoolScale *scale)
{
    if (!scale)
        return;
    g_strfreev(scale->names);
    g_strfreev(scale->keep_alive);
    g_free(scale);
}

static void set_view_free(void *item)
{
    SetView *set = item;

    g_free(set->id);
    g_free(set->pool);
    g_free(set->partition);
    pool_scale_free(set->scale);
    scale_set_free(set->model);
    g_clear_pointer(&set->instances, g_ptr_array_unref);
    error_free(set->model_error);
    error_free(set->list_error);
    reply_clear(&set->reply);
    row_free(set->update);
    g_free(set);
}

static void machine_free(void *item)
{
    Machine *machine = item;

    g_free(machine->vm_id);
    g_free(machine->ambiguity);
    g_free(machine->bound_name);
    guest_free(machine->guest);
    g_free(machine->logs);
    guest_free(machine->checkup);
    reply_clear(&machine->report);
    g_free(machine);
}

World *world_new(void)
{
    World *world = g_new0(World, 1);

    world->addresses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    world->refusals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    world->sets = g_ptr_array_new_with_free_func(set_view_free);
    world->machines = g_ptr_array_new();
    world->machines_by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, machine_free);
    world->stops = g_ptr_array_new_with_free_func(row_free);
    world->stops_by_vm = g_hash_table_new(g_str_hash, g_str_equal);
    world->machines_by_node = g_hash_table_new(g_str_hash, g_str_equal);
    world->healths = g_ptr_array_new_with_free_func(row_free);
    world->healths_by_vm = g_hash_table_new(g_str_hash, g_str_equal);
    world->repairs = g_ptr_array_new_with_free_func(row_free);
    world->casualties = g_ptr_array_new_with_free_func(row_free);
    world->casualties_by_run = g_hash_table_new(g_str_hash, g_str_equal);
    world->berths = g_ptr_array_new_with_free_func(row_free);
    world->berths_by_vm = g_hash_table_new(g_str_hash, g_str_equal);
    world->supplies = g_ptr_array_new_with_free_func(row_free);
    return world;
}

void world_free(World *world)
{
    if (!world)
        return;
    row_free(world->group);
    row_free(world->shelter);
    row_free(world->estate);
    row_free(world->service);
    row_free(world->breaker);
    g_ptr_array_unref(world->supplies);
    g_hash_table_unref(world->berths_by_vm);
    g_ptr_array_unref(world->berths);
    g_hash_table_unref(world->casualties_by_run);
    g_ptr_array_unref(world->casualties);
    g_ptr_array_unref(world->repairs);
    g_hash_table_unref(world->healths_by_vm);
    g_ptr_array_unref(world->healths);
    job_report_free(world->jobs);
    g_hash_table_unref(world->machines_by_node);
    g_hash_table_unref(world->stops_by_vm);
    g_ptr_array_unref(world->stops);
    rollout_free(world->rollout);
    g_hash_table_unref(world->machines_by_id);
    g_ptr_array_unref(world->machines);
    g_ptr_array_unref(world->sets);
    g_hash_table_unref(world->refusals);
    g_hash_table_unref(world->addresses);
    error_free(world->slurm_error);
    snapshot_free(world->slurm);
    g_free(world->own_boot_id);
    g_free(world);
}

SetView *world_add_set(World *world, const char *id, const char *pool, const char *partition)
{
    SetView *set = g_new0(SetView, 1);

    set->id = g_strdup(id);
    set->name = strrchr(id, '/') ? strrchr(set->id, '/') + 1 : set->id;
    set->pool = g_strdup(pool);
    set->partition = g_strdup(partition);
    g_ptr_array_add(world->sets, set);
    return set;
}

void world_scale_set(SetView *set, const PoolScale *scale)
{
    PoolScale *copy = g_new(PoolScale, 1);

    *copy = *scale;
    copy->names = g_strdupv(scale->names);
    copy->keep_alive = g_strdupv(scale->keep_alive);
    pool_scale_free(set->scale);
    set->scale = copy;
}

void world_remove_set(World *world, SetView *set)
{
    g_ptr_array_remove(world->sets, set);
}

/* Ids are long and begin alike, so the names go first. */
bool set_has_id(const SetView *set, const char *id)
{
    const char *slash = strrchr(id, '/');

    return g_ascii_strcasecmp(set->name, slash ? slash + 1 : id) == 0 &&
           (strcmp(set->id, id) == 0 || g_ascii_strcasecmp(set->id, id) == 0);
}

SetView *world_set(const World *world, const char *id)
{
    EACH (SetView, set, world->sets) {
        if (id && set_has_id(set, id))
            return set;
    }
    return NULL;
}

Machine *world_machine(const World *world, const char *vm_id)
{
    return vm_id ? g_hash_table_lookup(world->machines_by_id, vm_id) : NULL;
}

Machine *world_machine_of_node(const World *world, const char *node_name)
{
    return node_name ? g_hash_table_lookup(world->machines_by_node, node_name) : NULL;
}

PitStop *world_stop(const World *world, const char *vm_id)
{
    return vm_id && world->stops->len > 0 ? g_hash_table_lookup(world->stops_by_vm, vm_id) : NULL;
}

const char *machine_name(const Machine *machine)
{
    if (machine->node)
        return machine->node->name;
    if (machine->bound_name)
        return machine->bound_name;
    return machine->instance->computer_name ? machine->instance->computer_name : machine->vm_id;
}

static int compare_machines(const void *a, const void *b)
{
    return hostlist_compare(machine_name(*(Machine *const *)a), machine_name(*(Machine *const *)b));
}

static bool is_in_order(const GPtrArray *machines)
{
    for (unsigned i = 1; i < machines->len; i++) {
        if (compare_machines(&machines->pdata[i - 1], &machines->pdata[i]) > 0)
            return false;
    }
    return true;
}

static void remap(World *world)
{
    world->mappings++;
    mapping_join(world);
    if (!is_in_order(world->machines))
        g_ptr_array_sort(world->machines, compare_machines);
    g_hash_table_remove_all(world->machines_by_node);
    EACH (Machine, machine, world->machines) {
        if (machine->node)
            g_hash_table_insert(world->machines_by_node, machine->node->name, machine);
    }
}

void world_map_berth(World *world, const Berth *berth)
{
    Machine *machine = world_machine(world, berth->vm_id);

    if (!machine)
        return;
    if (machine->node)
        g_hash_table_remove(world->machines_by_node, machine->node->name);
    mapping_follow_berth(world, machine);
    if (machine->node)
        g_hash_table_insert(world->machines_by_node, machine->node->name, machine);
}

void world_see_slurm(World *world, Snapshot *snapshot)
{
    if (!world->slurm || world->slurm_error)
        world->slurm_sighted_ms = snapshot->asked_ms;
    g_clear_pointer(&world->slurm_error, error_free);
    snapshot_free(world->slurm);
    world->slurm = snapshot;
    rollout_claim_reservations(world->rollout, snapshot);
    service_claim_fence(world->service, snapshot);
    remap(world);

    EACH (Node, node, snapshot->nodes)
        node->last_job = node_last_job(node);
    EACH (Machine, machine, world->machines) {
        const Node *node = machine->node;

        if (!node || node->drained || node->down || !node_is_empty(node))
            machine->idle_since_ms = 0;
        else if (!machine->idle_since_ms)
            machine->idle_since_ms = snapshot->asked_ms;
    }
}

static Machine *ensure_machine(World *world, const char *vm_id)
{
    Machine *machine = world_machine(world, vm_id);

    if (!machine) {
        machine = g_new0(Machine, 1);
        machine->vm_id = g_strdup(vm_id);
        machine->health = health_find(world, vm_id);
        g_ptr_array_add(world->machines, machine);
        g_hash_table_insert(world->machines_by_id, machine->vm_id, machine);
    }
    return machine;
}

/* Whether the two have the same machines, as far as mapping them to nodes goes. */
static bool map_alike(const GPtrArray *old, const GPtrArray *new)
{
    if (!old || old->len != new->len)
        return false;
    for (unsigned i = 0; i < new->len; i++) {
        const Instance *a = old->pdata[i], *b = new->pdata[i];

        if (!text_equal(a->vm_id, b->vm_id) || !text_equal(a->address, b->address) ||
            !text_equal(a->computer_name, b->computer_name) ||
            (a->state == INSTANCE_DELETING) != (b->state == INSTANCE_DELETING))
            return false;
    }
    return true;
}

void world_see_instances(World *world, SetView *set, GPtrArray *instances, int64_t asked_ms)
{
    /* Mapping the whole cluster at each set's listing would cost the square of its size. */
    bool mapped = !set->scale && map_alike(set->instances, instances);
    unsigned count = world->machines->len;

    EACH (Machine, machine, world->machines) {
        if (machine->set == set)
            machine->instance = NULL;
    }
    EACH (const Instance, instance, instances) {
        if (!instance->vm_id || instance->state == INSTANCE_DELETING)
            continue;

        Machine *machine = ensure_machine(world, instance->vm_id);

        machine->set = set;
        machine->instance = instance;
    }
    for (unsigned i = world->machines->len; i-- > 0;) {
        Machine *machine = world->machines->pdata[i];

        if (!machine->instance) {
            g_ptr_array_remove_index_fast(world->machines, i);
            g_hash_table_remove(world->machines_by_id, machine->vm_id);
        }
    }
    g_clear_pointer(&set->instances, g_ptr_array_unref);
    g_clear_pointer(&set->list_error, error_free);
    set->instances = instances;
    set->listed_ms = asked_ms;
    if (!mapped || world->machines->len != count)
        remap(world);
}

void world_see_model(SetView *set, ScaleSet *model, int64_t asked_ms)
{
    scale_set_free(set->model);
    g_clear_pointer(&set->model_error, error_free);
    set->model = model;
    set->model_asked_ms = asked_ms;
}

void world_see_jobs(World *world, JobReport *report)
{
    job_report_free(world->jobs);
    world->jobs = report;
}

static void place_health(World *world, Health *health)
{
    Machine *machine = world_machine(world, health->vm_id);

    g_ptr_array_add(world->healths, health);
    g_hash_table_insert(world->healths_by_vm, health->vm_id, health);
    if (machine)
        machine->health = health;
}

/* False if the row has no place in this world. */
static bool place_row(World *world, Row *row)
{
    if (row->type == &PIT_STOP_ROW) {
        pitstop_enlist((PitStop *)row, world);
    } else if (row->type == &SET_UPDATE_ROW) {
        SetView *set = world_set(world, ((SetUpdate *)row)->set);

        if (!set || set->update)
            return false;
        set->update = (SetUpdate *)row;
    } else if (row->type == &HEALTH_ROW) {
        place_health(world, (Health *)row);
    } else if (row->type == &REPAIR_ROW) {
        g_ptr_array_add(world->repairs, row);
    } else if (row->type == &CASUALTY_ROW) {
        g_ptr_array_add(world->casualties, row);
        g_hash_table_insert(world->casualties_by_run, ((Casualty *)row)->run, row);
    } else if (row->type == &BERTH_ROW) {
        g_ptr_array_add(world->berths, row);
        if (((Berth *)row)->vm_id)
            g_hash_table_insert(world->berths_by_vm, ((Berth *)row)->vm_id, row);
    } else if (row->type == &SUPPLY_ROW) {
        g_ptr_array_add(world->supplies, row);
    } else if (row->type == &BREAKER_ROW && !world->breaker) {
        world->breaker = (Breaker *)row;
    } else if (row->type == &GROUP_CHECK_ROW && !world->group) {
        world->group = (GroupCheck *)row;
    } else if (row->type == &ESTATE_ROW && !world->estate) {
        world->estate = (Estate *)row;
    } else if (row->type == &SHELTER_ROW && !world->shelter) {
        world->shelter = (Shelter *)row;
    } else if (row->type == &SERVICE_ROW) {
        row_free(world->service);
        world->service = (Service *)row;
    } else if (row->type == &ROLLOUT_ROW) {
        rollout_install((Rollout *)row, world);
    } else if (world->rollout && world->rollout->row.id == row->parent) {
        rollout_add_child(world->rollout, row);
    } else {
        return false;
    }
    return true;
}

void world_add_row(World *world, Row *row)
{
    row->id = ++world->last_id;
    if (!place_row(world, row))
        g_assert_not_reached();
}

bool world_load_row(World *world, const char *kind, int64_t id, int64_t parent, const json_t *body,
                    Error **err)
{
    static const RowType *const TYPES[] = {
        &ROLLOUT_ROW, &MEMBER_ROW,  &MODEL_LOCK_ROW, &PIT_STOP_ROW, &SET_UPDATE_ROW,
        &HEALTH_ROW,  &REPAIR_ROW,  &CASUALTY_ROW,   &BREAKER_ROW,  &GROUP_CHECK_ROW,
        &ESTATE_ROW,  &SHELTER_ROW, &SERVICE_ROW,    &BERTH_ROW,    &SUPPLY_ROW};
    Row *row = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(TYPES) && !row; i++)
        row = text_equal(TYPES[i]->kind, kind) ? row_new(TYPES[i], id, parent) : NULL;
    if (row && !row_from_json(row, body, err)) {
        row_free(row);
        return false;
    }
    if (!row || !place_row(world, row)) {
        error_set(err, ERR_FAILED, "Run `pitcrew restore` with the latest backup.",
                  "stored %s %" G_GINT64_FORMAT " belongs to nothing", kind, id);
        row_free(row);
        return false;
    }
    row_mark_saved(row);
    world->last_id = MAX(world->last_id, id);
    return true;
}

static void add_if_changed(GPtrArray *rows, Row *row)
{
    if (row && row_changed(row))
        g_ptr_array_add(rows, row);
}

GPtrArray *world_changed_rows(const World *world)
{
    const GPtrArray *lists[] = {world->healths, world->repairs, world->casualties,
                                world->stops,   world->berths,  world->supplies};
    GPtrArray *rows = g_ptr_array_new();

    if (world->rollout) {
        add_if_changed(rows, &world->rollout->row);
        EACH (Row, row, world->rollout->locks)
            add_if_changed(rows, row);
        EACH (Row, row, world->rollout->members)
            add_if_changed(rows, row);
    }
    add_if_changed(rows, (Row *)world->breaker);
    add_if_changed(rows, (Row *)world->group);
    add_if_changed(rows, (Row *)world->shelter);
    add_if_changed(rows, (Row *)world->estate);
    add_if_changed(rows, (Row *)world->service);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        EACH (Row, row, lists[i])
            add_if_changed(rows, row);
    }
    EACH (SetView, set, world->sets)
        add_if_changed(rows, (Row *)set->update);
    return rows;
}

/* In order, and in one sweep, since thousands may retire at once. `key` is the offset of the text
 * that `index`, if there is one, has them under. */
static void drop_retired(GPtrArray *rows, GHashTable *index, size_t key)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < rows->len; i++) {
        Row *row = rows->pdata[i];
        const char *name = row->retired && index ? G_STRUCT_MEMBER(char *, row, key) : NULL;

        if (name && g_hash_table_lookup(index, name) == row)
            g_hash_table_remove(index, name);
        if (!row->retired) {
            rows->pdata[i] = rows->pdata[kept];
            rows->pdata[kept++] = row;
        }
    }
    g_ptr_array_set_size(rows, (int)kept);
}

/* What a machine keeps on behalf of a row that has retired. */
static void detach(World *world, const Row *row)
{
    Machine *machine = NULL;

    if (row->type == &HEALTH_ROW && (machine = world_machine(world, ((Health *)row)->vm_id)))
        machine->health = NULL;
    if (row->type == &PIT_STOP_ROW && (machine = world_machine(world, ((PitStop *)row)->vm_id)))
        g_clear_pointer(&machine->guest, guest_free);
}

void world_mark_saved(World *world, GPtrArray *rows)
{
    bool any_retired = false;

    EACH (Row, row, rows) {
        row_mark_saved(row);
        if (row->retired)
            detach(world, row);
        any_retired |= row->retired;
    }
    if (!any_retired)
        return;
    EACH (SetView, set, world->sets) {
        if (set->update && set->update->row.retired)
            g_clear_pointer(&set->update, row_free);
    }
    if (world->group && world->group->row.retired)
        g_clear_pointer(&world->group, row_free);
    if (world->shelter && world->shelter->row.retired)
        g_clear_pointer(&world->shelter, row_free);
    drop_retired(world->stops, world->stops_by_vm, offsetof(PitStop, vm_id));
    drop_retired(world->healths, world->healths_by_vm, offsetof(Health, vm_id));
    drop_retired(world->casualties, world->casualties_by_run, offsetof(Casualty, run));
    drop_retired(world->berths, world->berths_by_vm, offsetof(Berth, vm_id));
    drop_retired(world->repairs, NULL, 0);
    drop_retired(world->supplies, NULL, 0);
}

bool world_is_busy(const World *world)
{
    EACH (const SetView, set, world->sets) {
        if (set->update)
            return true;
    }
    return world->stops->len > 0 || world->repairs->len > 0 || world->group || world->shelter ||
           rollout_is_live(world->rollout) || service_is_live(world->service) ||
           scale_is_busy(world);
}

/* A managed pool's idle time is counted from snapshots, and a call to power up can go unheard. */
int64_t world_slurm_interval_ms(const World *world)
{
    const Timing *timing = &world->timing;

    if (world_is_busy(world))
        return timing->slurm_poll_ms;
    return world->supplies->len > 0 ? MIN(2 * timing->slurm_poll_ms, timing->idle_poll_ms)
                                    : timing->idle_poll_ms;
}
