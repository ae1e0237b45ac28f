#include "core/mapping.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "core/scale.h"

const char *mapping_address(const World *world, const Node *node)
{
    if (!node->address || node->powered_down)
        return NULL;
    if (g_hostname_is_ip_address(node->address))
        return node->address;

    const char *resolved = g_hash_table_lookup(world->addresses, node->address);

    return resolved && *resolved ? resolved : NULL;
}

static char *short_name(const char *host_name)
{
    return g_ascii_strdown(host_name, (gssize)strcspn(host_name, "."));
}

static void index_machines(World *world, GHashTable *by_address, GHashTable *by_name)
{
    EACH (Machine, machine, world->machines) {
        machine->node = NULL;
        g_clear_pointer(&machine->ambiguity, g_free);
    }
    EACH (Machine, machine, world->machines) {
        if (machine->set->scale)
            continue;

        const Instance *instance = machine->instance;
        Machine *twin =
            instance->address ? g_hash_table_lookup(by_address, instance->address) : NULL;

        if (twin) {
            text_setf(&machine->ambiguity, "VMs %s and %s both have the address %s", twin->vm_id,
                      machine->vm_id, instance->address);
            text_set(&twin->ambiguity, machine->ambiguity);
        } else if (instance->address) {
            g_hash_table_insert(by_address, instance->address, machine);
        }
        if (instance->computer_name) {
            char *name = short_name(instance->computer_name);

            /* Sets may share a name prefix. A name that two VMs have says nothing. */
            g_hash_table_insert(by_name, name,
                                g_hash_table_contains(by_name, name) ? NULL : machine);
        }
    }
}

static void claim(Machine *machine, const Node *node, const char *address, Machine *namesake)
{
    if (machine->node) {
        text_setf(&machine->ambiguity, "nodes %s and %s both have the address %s",
                  machine->node->name, node->name, address);
    } else if (namesake && namesake != machine) {
        text_setf(&machine->ambiguity,
                  "node %s has the address of instance %s of %s, but the host name of instance %s "
                  "of %s",
                  node->name, machine->instance->instance_id, machine->set->name,
                  namesake->instance->instance_id, namesake->set->name);
    }
    machine->node = node;
}

void mapping_follow_berth(const World *world, Machine *machine)
{
    const Berth *berth = scale_berth(world, machine->vm_id);

    text_set(&machine->bound_name, berth && berth_is_bound(berth) ? berth->node : NULL);
    machine->node =
        berth && berth_is_in_service(berth) ? snapshot_node(world->slurm, berth->node) : NULL;
}

void mapping_join(World *world)
{
    g_autoptr(GHashTable) by_address = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    index_machines(world, by_address, by_name);
    EACH (const Node, node, world->slurm ? world->slurm->nodes : NULL) {
        const char *address = mapping_address(world, node);
        Machine *machine = address ? g_hash_table_lookup(by_address, address) : NULL;
        g_autofree char *name = short_name(node->host_name ? node->host_name : "");

        if (machine)
            claim(machine, node, address, g_hash_table_lookup(by_name, name));
    }
    EACH (Machine, machine, world->machines) {
        if (machine->set->scale)
            mapping_follow_berth(world, machine);
        else if (machine->ambiguity)
            machine->node = NULL;
    }
}
