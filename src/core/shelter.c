/* The shelter's row, and the exceptions from power saving. */
#include "core/shelter_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "core/pitstop.h"

static const Field FIELDS[] = {
    FIELD(Shelter, nodes, LIST),
    FIELD(Shelter, gate, TEXT),
    FIELD(Shelter, switched_off, LIST),
    FIELD(Shelter, switched_on, LIST),
    {0},
};

const RowType SHELTER_ROW = {"shelter", sizeof(Shelter), FIELDS};

Shelter *shelter_of(World *world)
{
    if (!world->shelter)
        world_add_row(world, row_new(&SHELTER_ROW, 0, 0));
    return world->shelter;
}

static bool is_empty(char *const *list)
{
    return !list || !*list;
}

/* Every write brings a snapshot and so a pass, which would spin on one that has no effect. */
static void ask(Shelter *shelter, Pass *pass, char *const *wanted, char *const *unwanted)
{
    unsigned hash = 0;

    for (char *const *name = wanted; name && *name; name++)
        hash += g_str_hash(*name);
    for (char *const *name = unwanted; name && *name; name++)
        hash -= g_str_hash(*name);
    if ((!wanted && !unwanted) || (hash == shelter->asked && pass->now_ms - shelter->asked_ms <
                                                                 pass->world->timing.slurm_poll_ms))
        return;
    shelter->asked = hash;
    shelter->asked_ms = pass->now_ms;
    if (wanted)
        pass_emit(pass, &(Effect){DO_SHELTER, .name = SHELTER_SUBJECT, .list = wanted});
    if (unwanted)
        pass_emit(pass, &(Effect){DO_UNSHELTER, .name = SHELTER_SUBJECT, .list = unwanted});
}

/* Forgets those of ours that are neither needed nor excepted, and gives those that are only the
 * latter. `needed` may be NULL. */
static char **review(Shelter *shelter, Pass *pass, GHashTable *needed)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    char **unwanted = NULL;

    for (char **name = shelter->nodes; name && *name; name++) {
        const Node *node = snapshot_node(pass->world->slurm, *name);

        if (needed && g_hash_table_contains(needed, *name)) {
            g_ptr_array_add(kept, *name);
        } else if (node && node->excepted) {
            g_ptr_array_add(kept, *name);
            text_append(&unwanted, *name);
        } else {
            pass_note(pass, "power-saving", *name, "it is subject to power saving again");
            g_free(*name);
        }
    }
    for (unsigned i = 0; shelter->nodes && i <= kept->len; i++)
        shelter->nodes[i] = each_at(kept, i);
    return unwanted;
}

static void keep_exceptions(Pass *pass)
{
    World *world = pass->world;
    g_autoptr(GHashTable) needed = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) wanted = NULL;

    EACH (const PitStop, stop, world->slurm->shelters ? world->stops : NULL) {
        const Node *node = snapshot_node(world->slurm, stop->node);

        if (!node || !node->needs_shelter || stop->step >= STEP_OPENING)
            continue;

        Shelter *shelter = shelter_of(world);

        text_append(&wanted, node->name);
        /* The site's own exception may merely not have reached the file yet. */
        if (!node->excepted && !text_listed(shelter->nodes, node->name)) {
            text_append(&shelter->nodes, node->name);
            pass_note(pass, "power-saving", node->name, "keeping power saving from taking its VM");
        }
    }
    if (!world->shelter)
        return;
    EACH (const PitStop, stop, world->stops)
        g_hash_table_add(needed, stop->node);

    g_auto(GStrv) unwanted = review(world->shelter, pass, needed);

    ask(world->shelter, pass, wanted, unwanted);
}

void shelter_next(Pass *pass)
{
    if (!pass_sees_slurm(pass))
        return;
    keep_exceptions(pass);
    gate_next(pass);
    recalls_next(pass);

    Shelter *shelter = pass->world->shelter;

    /* While there are pit stops it remembers what it has asked for. */
    if (shelter)
        shelter->row.retired = is_empty(shelter->nodes) && !shelter->gate &&
                               is_empty(shelter->switched_off) && pass->world->stops->len == 0;
}

void shelter_abandon(Pass *pass)
{
    Shelter *shelter = pass->world->shelter;
    g_auto(GStrv) unwanted = shelter ? review(shelter, pass, NULL) : NULL;

    if (unwanted)
        pass_emit(pass, &(Effect){DO_UNSHELTER, .name = SHELTER_SUBJECT, .list = unwanted});
    gate_remove(pass);
}
