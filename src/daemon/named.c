#include "daemon/named.h"

#include "common/each.h"
#include "common/text.h"

const Machine *named_machine(const Request *request, const char *name, Error **err)
{
    const Machine *machine = world_machine_of_node(request->cluster->world, name);
    const char *shown = json_string_value(json_object_get(json_at(request->input, "vms"), name));

    if (!machine)
        error_set(err, ERR_INVALID, "`pitcrew status` lists the nodes.",
                  "there is no node named %s with a VM", name);
    else if (shown && !text_equal(shown, machine->vm_id))
        error_set(err, ERR_UNSAFE, "Run the command again, to see the new plan.",
                  "%s has become another VM since the plan was shown", name);
    else
        return machine;
    return NULL;
}

GPtrArray *named_machines(const Request *request, char **names, Error **err)
{
    g_autoptr(GPtrArray) machines = g_ptr_array_new();

    for (char **name = names; *name; name++) {
        const Machine *machine = named_machine(request, *name, err);

        if (!machine)
            return NULL;
        g_ptr_array_add(machines, (void *)machine);
    }
    return g_steal_pointer(&machines);
}

const Machine *named_in_query(const Request *request, Error **err)
{
    const char *name = json_text_at(request->input, "node");

    EACH (const Machine, machine, request->cluster->world->machines) {
        if (text_equal(machine_name(machine), name))
            return machine;
    }
    if (name)
        error_set(err, ERR_NOT_FOUND, NULL, "cluster %s has no VM for a node \"%.80s\"",
                  request->cluster->spec->name, name);
    else
        error_set(err, ERR_INVALID, "Add ?node=NAME.", "no node was named");
    return NULL;
}

json_t *named_plan(const GPtrArray *machines, char **names)
{
    json_t *vms = json_object();

    EACH (const Machine, machine, machines)
        json_object_set_new(vms, machine->node->name, json_text(machine->vm_id));
    return json_pack("{s[] so so}", "changes", "nodes", json_strv(names), "vms", vms);
}
