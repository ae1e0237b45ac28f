/* records-cloud FOLDER NODES SET_SIZE JOB_SECONDS [SETTING VALUE]... - the sandbox's cloud on
 * loopback, with machines that are only records
 *
 * It makes FOLDER/table; then FOLDER/cloud, which has its URLs and scale sets; and serves until
 * SIGTERM, when it writes its settings, sets and calls to FOLDER/cloud.json. It is the scheduler's
 * clock too: three nodes in four get one job after another while they are open.
 *
 * What a judge needs goes to standard output, each line after the time in milliseconds:
 *   off NODE DRAINED RESERVED JOB     as it was when it was switched off
 *   disk NODE VERSION                 it has started from a new one
 *   open NODE CHECKED PROBED          it takes jobs again; and what it had passed by then
 *   out IN_SERVICE UNAVAILABLE        how many are between those, and how many closed and empty
 */
#include <signal.h>
#include <stdio.h>

#include "cloud/cloud.h"
#include "common/clock.h"
#include "table.h"

enum { MOST_IN_A_SET = 1000, DAY_S = 86400, TICK_MS = 250 };

typedef struct {
    Hypervisor hypervisor;
    struct event_base *loop;
    Table table;
    GHashTable *nodes; /* by vmId */
    GStringChunk *addresses;
    int in_service, unavailable;
} Records;

typedef struct {
    MachineFn *done;
    void *arg;
} Answer;

#define TELL(format, ...) printf("%" G_GINT64_FORMAT " " format "\n", clock_now_ms(), __VA_ARGS__)

static void on_answer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    g_autofree Answer *answer = arg;

    answer->done(NULL, answer->arg);
}

static void answer_soon(const Records *records, MachineFn *done, void *arg)
{
    Answer *answer = g_new(Answer, 1);

    *answer = (Answer){done, arg};
    event_base_once(records->loop, -1, EV_TIMEOUT, on_answer, answer, NULL);
}

static const char *create(Hypervisor *self, const char *vm_id, const char *name G_GNUC_UNUSED)
{
    Records *records = (Records *)self;
    int index = (int)g_hash_table_size(records->nodes);

    if (index == records->table.totals->nodes)
        g_error("the table has no room for a new machine");

    Node *node = &records->table.nodes[index];

    *node = (Node){.in_demand = (index + 1) % 4 != 0};
    g_strlcpy(node->vm_id, vm_id, sizeof node->vm_id);
    g_hash_table_insert(records->nodes, node->vm_id, node);
    return g_string_chunk_insert(records->addresses, node_address(&records->table, node));
}

static void stop(Hypervisor *self, const char *vm_id, MachineFn *done, void *arg)
{
    const Records *records = (Records *)self;
    const Table *table = &records->table;
    Node *node = g_hash_table_lookup(records->nodes, vm_id);

    table_lock(table);
    TELL("off %d %d %d %d", node_number(table, node), node->drained,
         node_is_reserved(table, node, time(NULL)), node->job);
    node->on = node->checked = node->probed = false;
    node->in_service = true;
    node->job = 0;
    table_unlock(table);
    answer_soon(records, done, arg);
}

static void start(Hypervisor *self, const char *vm_id, const char *version, MachineFn *done,
                  void *arg)
{
    const Records *records = (Records *)self;
    const Table *table = &records->table;
    Node *node = g_hash_table_lookup(records->nodes, vm_id);

    table_lock(table);
    if (version) {
        if (node->disks > 0)
            TELL("disk %d %s", node_number(table, node), version);
        node->has_agent = node->disks++ == 0;
        g_strlcpy(node->version, version, sizeof node->version);
    }
    node->on = true;
    node->boots++;
    node->booted_s = MAX(time(NULL), node->booted_s + 1);
    table_unlock(table);
    answer_soon(records, done, arg);
}

static void destroy(Hypervisor *self G_GNUC_UNUSED, const char *vm_id G_GNUC_UNUSED)
{
}

static char *console(Hypervisor *self G_GNUC_UNUSED, const char *vm_id)
{
    return g_strdup_printf("%s is only a record\n", vm_id);
}

/* A job runs for a quarter to a half of its time limit. False if the node is closed and empty. */
static bool schedule(const Table *table, Node *node, int64_t now_s)
{
    int limit_s = table->totals->time_limit_s;
    bool open = !node->drained && !node_is_reserved(table, node, now_s);

    if (node->job && now_s >= node->job_end_s)
        node->job = 0;
    if (node->in_service && open) {
        TELL("open %d %d %d", node_number(table, node), node->checked, node->probed);
        node->in_service = false;
    }
    if (!node->job && node->in_demand && node->on && open &&
        !node_is_reserved(table, node, now_s + limit_s)) {
        node->job = ++table->totals->jobs;
        node->job_start_s = now_s;
        node->job_end_s = now_s + limit_s / 4 + node->job % (limit_s / 4);
    }
    return open || node->job;
}

static void on_tick(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Records *records = arg;
    const Table *table = &records->table;
    int64_t now_s = time(NULL);
    int in_service = 0, unavailable = 0;

    table_lock(table);
    for (int i = 0; i < table->totals->nodes; i++) {
        unavailable += !schedule(table, &table->nodes[i], now_s);
        in_service += table->nodes[i].in_service;
    }
    table_unlock(table);
    if (in_service != records->in_service || unavailable != records->unavailable)
        TELL("out %d %d", in_service, unavailable);
    records->in_service = in_service;
    records->unavailable = unavailable;
    fflush(stdout);
}

static void on_terminate(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *loop)
{
    event_base_loopbreak(loop);
}

static bool save(const char *folder, const char *name, const char *text, Error **err)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);

    if (g_file_set_contents(path, text, -1, NULL))
        return true;
    error_set(err, ERR_FAILED, NULL, "cannot write %s", path);
    return false;
}

static bool populate(Cloud *cloud, Records *records, const char *folder, int in_a_set, Error **err)
{
    int count = records->table.totals->nodes;
    g_autofree char *prices = cloud_prices_url(cloud);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%s %s %s " CLOUD_SUBSCRIPTION " " CLOUD_GROUP " ", cloud_url(cloud),
                    cloud_metadata_url(cloud), prices);
    cloud_add_vm(cloud, "manager", "00000000-0000-4000-8000-000000000001", "127.0.0.1");
    for (int made = 0; made < count; made += in_a_set) {
        g_autofree char *name = g_strdup_printf(NODE_PREFIX "%d", 1 + made / in_a_set);

        cloud_add_scale_set(cloud, name, MIN(count - made, in_a_set), false);
        g_string_append_printf(text, "%s%s", name, made + in_a_set < count ? ", " : "\n");
    }
    on_tick(-1, 0, records);
    return save(folder, "cloud", text->str, err);
}

static bool serve(Records *records, const char *folder, int in_a_set, char **settings, Error **err)
{
    Cloud *cloud = cloud_new(records->loop, &(CloudConfig){"127.0.0.1", .directory = folder},
                             &records->hypervisor, err);
    bool well = cloud != NULL;

    for (; well && *settings; settings += 2)
        well = cloud_set(cloud, settings[0], settings[1], err);
    if (well && (well = populate(cloud, records, folder, in_a_set, err))) {
        event_base_dispatch(records->loop);

        g_autoptr(json_t) all = json_pack("{so so so}", "settings", cloud_settings(cloud), "sets",
                                          cloud_scale_sets(cloud), "calls", cloud_calls(cloud));
        g_autofree char *text = json_format(all, false);

        well = save(folder, "cloud.json", text, err);
    }
    g_clear_pointer(&cloud, cloud_free);
    return well;
}

int main(int argc, char **argv)
{
    guint64 count = 0, in_a_set = 0, limit_s = 0;

    if (argc < 5 || argc % 2 == 0 ||
        !g_ascii_string_to_unsigned(argv[2], 10, 1, MOST_NODES, &count, NULL) ||
        !g_ascii_string_to_unsigned(argv[3], 10, 1, MOST_IN_A_SET, &in_a_set, NULL) ||
        !g_ascii_string_to_unsigned(argv[4], 10, 60, DAY_S, &limit_s, NULL)) {
        fprintf(stderr,
                "usage: records-cloud FOLDER NODES SET_SIZE JOB_SECONDS [SETTING VALUE]...\n"
                "with up to %d nodes, %d in a set, and a time limit of a minute to a day\n",
                MOST_NODES, MOST_IN_A_SET);
        return 2;
    }
    g_autoptr(Error) err = NULL;
    Records records = {{create, stop, start, destroy, console},
                       event_base_new(),
                       table_open(argv[1], (int)count),
                       g_hash_table_new(g_str_hash, g_str_equal),
                       g_string_chunk_new(BUFSIZ)};
    struct event *terminate = evsignal_new(records.loop, SIGTERM, on_terminate, records.loop);
    struct event *tick = event_new(records.loop, -1, EV_PERSIST, on_tick, &records);
    struct timeval interval = duration_timeval(TICK_MS);

    records.table.totals->time_limit_s = (int)limit_s;
    signal(SIGPIPE, SIG_IGN);
    event_add(terminate, NULL);
    event_add(tick, &interval);
    if (!serve(&records, argv[1], (int)in_a_set, argv + 5, &err))
        fprintf(stderr, "records-cloud: %s\n", err->cause);
    event_free(tick);
    event_free(terminate);
    event_base_free(records.loop);
    g_string_chunk_free(records.addresses);
    g_hash_table_unref(records.nodes);
    return err != NULL;
}
