#include "host/fleet.h"

#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/log.h"
#include "common/process.h"
#include "common/text.h"
#include "host/files.h"
#include "host/layout.h"

enum { ADDRESSES_PER_OCTET = 250, DEMO_CPUS = 2 };

#define HOSTS RUN_DIRECTORY "/site/hosts"
#define NODES_CONF RUN_DIRECTORY "/slurm/nodes.conf"

/* One of Slurm's nodes, and the last VM that it had. */
typedef struct {
    char *name, *computer_name, *address;
    bool by_address; /* sites write NodeAddr both as a name and as an address */
} Node;

struct Fleet {
    Hypervisor hypervisor;
    struct event_base *loop;
    json_t *history;
    MachineRole node_role;
    int gpus;
    GPtrArray *machines;
    Disks *disks;
    Machine *scheduler;
    GPtrArray *nodes; /* demo-hpc-1, -2, ... */
    unsigned addresses_issued;
    bool has_news;       /* Slurm has yet to hear of a change */
    GPtrArray *replaced; /* "NODE:TIME" for each node, among that, which had another VM before */
    Process *announcement;
    NameFn *name_vm; /* or NULL */
    void *owner;
};

const GPtrArray *fleet_machines(const Fleet *fleet)
{
    return fleet->machines;
}

Machine *fleet_find(const Fleet *fleet, const char *name, Error **err)
{
    EACH (Machine, machine, fleet->machines) {
        const MachineSpec *spec = machine_spec(machine);

        if (text_equal(name, spec->vm_id) || text_equal(name, spec->computer_name) ||
            text_equal(name, machine_name(machine)))
            return machine;
    }
    error_set(err, ERR_NOT_FOUND,
              "Name " SCHEDULER_NAME ", or a node that '" PROGRAM " vms' lists.",
              "there is no machine \"%s\"", name);
    return NULL;
}

static void announce_nodes(Fleet *fleet);

static void on_announced(const Outcome *outcome, void *arg)
{
    Fleet *fleet = arg;

    if (outcome->status != 0) {
        g_autofree char *why = outcome_describe(outcome);

        log_warning("cannot tell Slurm of new nodes: %s", why);
    }
    fleet->announcement = NULL;
    announce_nodes(fleet);
}

/* One at a time; nodes that arrive meanwhile share the next. */
static void announce_nodes(Fleet *fleet)
{
    static const char script[] = GUEST_PROGRAMS "/reload-nodes";

    if (!fleet->scheduler || fleet->announcement || !fleet->has_news)
        return;

    g_autofree char *init = g_strdup_printf("--target=%d", machine_init_pid(fleet->scheduler));
    const char *const prefix[] = {"nsenter", "--all", init, "/usr/bin/env", "-i", script};
    g_autoptr(GArray) argv = g_array_new(TRUE, FALSE, sizeof(char *));

    g_array_append_vals(argv, prefix, G_N_ELEMENTS(prefix));
    g_array_append_vals(argv, fleet->replaced->pdata, fleet->replaced->len);

    Command command = {.argv = (const char **)argv->data, .timeout_ms = 2 * MINUTE_MS};

    fleet->has_news = false;
    fleet->announcement = process_start(fleet->loop, &command, on_announced, fleet);
    g_ptr_array_set_size(fleet->replaced, 0);
}

/* Replaces `old`, so that a test's own edits to the file stay. Without it, adds a line. */
static void put_text(const char *path, const char *old, const char *text)
{
    g_autoptr(Error) err = NULL;
    g_autofree char *before = NULL;
    char *found =
        old && g_file_get_contents(path, &before, NULL, NULL) ? strstr(before, old) : NULL;

    if (found) {
        g_autofree char *after =
            g_strdup_printf("%.*s%s%s", (int)(found - before), before, text, found + strlen(old));

        file_write(path, after, 0644, &err);
    } else {
        g_autofree char *line = g_strconcat(text, "\n", NULL);

        file_append(path, line, &err);
    }
    if (err)
        log_warning("%s", err->cause);
}

/* Only computer names resolve, as in an Azure virtual network. NULL before its first VM. */
static char *hosts_line(const Node *node)
{
    return node->address ? g_strconcat(node->address, " ", node->computer_name, NULL) : NULL;
}

static char *slurm_line(const Node *node)
{
    if (!node->address)
        return NULL;
    return g_strdup_printf("NodeName=%s NodeHostname=%s NodeAddr=%s", node->name,
                           node->computer_name,
                           node->by_address ? node->address : node->computer_name);
}

static void node_free(void *arg)
{
    Node *node = arg;

    g_free(node->name);
    g_free(node->computer_name);
    g_free(node->address);
    g_free(node);
}

static Node *choose_node(Fleet *fleet, const char *computer_name)
{
    EACH (Node, node, fleet->nodes) {
        if (text_equal(node->computer_name, computer_name))
            return node;
    }
    EACH (Node, node, fleet->nodes) {
        if (!fleet_find(fleet, node->name, NULL))
            return node;
    }
    Node *added = g_new0(Node, 1);

    added->name = g_strdup_printf("demo-hpc-%u", fleet->nodes->len + 1);
    added->by_address = fleet->nodes->len % 2;
    g_ptr_array_add(fleet->nodes, added);
    return added;
}

static void give_address(Fleet *fleet, Node *node, const char *host_name)
{
    g_autofree char *old_host = hosts_line(node);
    unsigned index = fleet->addresses_issued++;

    text_set(&node->computer_name, host_name);
    text_setf(&node->address, NETWORK_PREFIX ".%u.%u", 1 + index / ADDRESSES_PER_OCTET,
              1 + index % ADDRESSES_PER_OCTET);

    g_autofree char *new_host = hosts_line(node);

    put_text(HOSTS, old_host, new_host);
}

/* Its guest will take the node's name as its host name, so that is the one that resolves. */
static Node *place_owned_node(Fleet *fleet, const char *name)
{
    Node *found = NULL;

    EACH (Node, node, fleet->nodes) {
        if (text_equal(node->name, name))
            found = node;
    }
    if (!found) {
        found = g_new0(Node, 1);
        found->name = g_strdup(name);
        g_ptr_array_add(fleet->nodes, found);
    }
    give_address(fleet, found, name);
    return found;
}

static void move_node(Fleet *fleet, Node *node, const char *computer_name)
{
    g_autofree char *old_node = slurm_line(node);

    give_address(fleet, node, computer_name);

    g_autofree char *new_node = slurm_line(node);

    put_text(NODES_CONF, old_node, new_node);
    if (old_node)
        g_ptr_array_add(fleet->replaced, g_strdup_printf("%s:%" G_GINT64_FORMAT, node->name,
                                                         clock_now_ms() / SECOND_MS));
    fleet->has_news = true;
    announce_nodes(fleet);
}

static const char *create(Hypervisor *self, const char *vm_id, const char *computer_name)
{
    Fleet *fleet = (Fleet *)self;
    Node *node = fleet->name_vm ? place_owned_node(fleet, fleet->name_vm(fleet->owner, vm_id))
                                : choose_node(fleet, computer_name);

    if (!fleet->name_vm && !text_equal(node->computer_name, computer_name))
        move_node(fleet, node, computer_name);

    MachineSpec spec = {
        .vm_id = vm_id,
        .name = node->name,
        .computer_name = computer_name,
        .address = node->address,
        .prefix_length = NETWORK_PREFIX_LENGTH,
        .role = fleet->node_role,
        .devices = {DEMO_CPUS, fleet->gpus, fleet->gpus},
    };
    Machine *machine = machine_new(fleet->loop, &spec, fleet->history);

    g_ptr_array_add(fleet->machines, machine);
    return machine_spec(machine)->address;
}

static void take_order(Hypervisor *self, const MachineOrder *order)
{
    Fleet *fleet = (Fleet *)self;
    Machine *machine = fleet_find(fleet, order->vm_id, NULL);
    MachineSpec spec = {
        .vm_id = order->vm_id,
        .name = order->computer_name,
        .computer_name = order->computer_name,
        .address = order->address,
        .prefix_length = order->prefix_length,
        .role = ROLE_ORDERED,
        .devices = {order->cpus, order->gpus, order->rdma ? MAX(order->gpus, 1) : 0},
    };

    if (!machine) {
        machine = machine_new(fleet->loop, &spec, fleet->history);
        g_ptr_array_add(fleet->machines, machine);
    }
    machine_take_order(machine, order, fleet->disks);
}

static void delete_disk(Hypervisor *self, const char *disk_id)
{
    disks_delete(((Fleet *)self)->disks, disk_id);
}

static Machine *known_machine(Hypervisor *self, const char *vm_id)
{
    Machine *machine = fleet_find((Fleet *)self, vm_id, NULL);

    g_assert(machine);
    return machine;
}

static void stop(Hypervisor *self, const char *vm_id, MachineFn *done, void *arg)
{
    machine_stop(known_machine(self, vm_id), done, arg);
}

static void start(Hypervisor *self, const char *vm_id, const char *version, MachineFn *done,
                  void *arg)
{
    machine_start(known_machine(self, vm_id), version, done, arg);
}

static void destroy(Hypervisor *self, const char *vm_id)
{
    Machine *machine = known_machine(self, vm_id);

    machine_delete(machine);
    g_ptr_array_remove(((Fleet *)self)->machines, machine);
}

static char *console(Hypervisor *self, const char *vm_id)
{
    return machine_console(known_machine(self, vm_id));
}

Fleet *fleet_new(struct event_base *loop, bool cloud_init, int gpus, json_t *history)
{
    Fleet *fleet = g_new0(Fleet, 1);

    *fleet = (Fleet){
        .hypervisor = {create, stop, start, destroy, console, take_order, delete_disk},
        .loop = loop,
        .history = history,
        .node_role = cloud_init ? ROLE_CLOUD_INIT_NODE : ROLE_NODE,
        .machines = g_ptr_array_new_with_free_func((GDestroyNotify)machine_free),
        .disks = disks_new(),
        .gpus = gpus,
        .nodes = g_ptr_array_new_with_free_func(node_free),
        .replaced = g_ptr_array_new_with_free_func(g_free),
    };
    return fleet;
}

void fleet_free(Fleet *fleet)
{
    if (!fleet)
        return;
    g_clear_pointer(&fleet->announcement, process_cancel);
    g_ptr_array_unref(fleet->machines);
    disks_free(fleet->disks);
    g_ptr_array_unref(fleet->nodes);
    g_ptr_array_unref(fleet->replaced);
    g_free(fleet);
}

Hypervisor *fleet_hypervisor(Fleet *fleet)
{
    return &fleet->hypervisor;
}

void fleet_yield(Fleet *fleet, NameFn *name_vm, void *owner)
{
    fleet->name_vm = name_vm;
    fleet->owner = owner;
}

const Machine *fleet_start_scheduler(Fleet *fleet)
{
    g_autofree char *vm_id = g_uuid_string_random();
    MachineSpec spec = {
        .vm_id = vm_id,
        .name = SCHEDULER_NAME,
        .computer_name = SCHEDULER_NAME,
        .address = SCHEDULER_ADDRESS,
        .prefix_length = NETWORK_PREFIX_LENGTH,
        .role = ROLE_SCHEDULER,
        .devices = {DEMO_CPUS},
    };

    fleet->scheduler = machine_new(fleet->loop, &spec, fleet->history);
    g_ptr_array_add(fleet->machines, fleet->scheduler);
    put_text(HOSTS, NULL, SCHEDULER_ADDRESS " " SCHEDULER_NAME);
    fleet->has_news = false;
    machine_start(fleet->scheduler, "1.0.0", NULL, NULL);
    return fleet->scheduler;
}
