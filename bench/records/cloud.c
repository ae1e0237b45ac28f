/* records-cloud FOLDER NODES SET_SIZE - the sandbox's cloud on loopback, with machines that are
 * only records
 *
 * It writes FOLDER/nodes, with a line "NAME ADDRESS VM_ID" for each; then FOLDER/cloud, which has
 * its URLs and scale sets; and serves until SIGTERM. Its machines cannot be stopped or started.
 */
#include <signal.h>
#include <stdio.h>

#include "cloud/cloud.h"

enum { MOST_NODES = 50000, MOST_IN_A_SET = 1000, IN_A_SUBNET = 250 };

typedef struct {
    Hypervisor hypervisor;
    struct event_base *loop;
    GStringChunk *addresses;
    GString *nodes;
    unsigned count;
} Records;

typedef struct {
    MachineFn *done;
    void *arg;
    const char *failure;
} Answer;

static void on_answer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    g_autofree Answer *answer = arg;

    answer->done(answer->failure, answer->arg);
}

static void answer_soon(Hypervisor *self, MachineFn *done, void *arg, const char *failure)
{
    Answer *answer = g_new(Answer, 1);

    *answer = (Answer){done, arg, failure};
    event_base_once(((Records *)self)->loop, -1, EV_TIMEOUT, on_answer, answer, NULL);
}

static const char *create(Hypervisor *self, const char *vm_id, const char *name G_GNUC_UNUSED)
{
    Records *records = (Records *)self;
    unsigned index = records->count++;
    g_autofree char *address =
        g_strdup_printf("127.1.%u.%u", index / IN_A_SUBNET, 1 + index % IN_A_SUBNET);

    g_string_append_printf(records->nodes, "big-hpc-%u %s %s\n", index + 1, address, vm_id);
    return g_string_chunk_insert(records->addresses, address);
}

static void stop(Hypervisor *self, const char *vm_id G_GNUC_UNUSED, MachineFn *done, void *arg)
{
    answer_soon(self, done, arg, "this machine is only a record");
}

static void start(Hypervisor *self, const char *vm_id G_GNUC_UNUSED,
                  const char *version G_GNUC_UNUSED, MachineFn *done, void *arg)
{
    answer_soon(self, done, arg, NULL);
}

static void destroy(Hypervisor *self G_GNUC_UNUSED, const char *vm_id G_GNUC_UNUSED)
{
}

static char *console(Hypervisor *self G_GNUC_UNUSED, const char *vm_id)
{
    return g_strdup_printf("%s is only a record\n", vm_id);
}

static void on_terminate(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *loop)
{
    event_base_loopbreak(loop);
}

static bool populate(Cloud *cloud, const Records *records, const char *folder, int count,
                     int in_a_set)
{
    g_autofree char *nodes = g_build_filename(folder, "nodes", NULL);
    g_autofree char *about = g_build_filename(folder, "cloud", NULL);
    g_autofree char *prices = cloud_prices_url(cloud);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%s %s %s " CLOUD_SUBSCRIPTION " " CLOUD_GROUP " ", cloud_url(cloud),
                    cloud_metadata_url(cloud), prices);
    cloud_add_vm(cloud, "manager", "00000000-0000-4000-8000-000000000001", "127.0.0.1");
    for (int made = 0; made < count; made += in_a_set) {
        g_autofree char *name = g_strdup_printf("big-hpc-%d", 1 + made / in_a_set);

        cloud_add_scale_set(cloud, name, MIN(count - made, in_a_set), false);
        g_string_append_printf(text, "%s%s", name, made + in_a_set < count ? ", " : "\n");
    }
    return g_file_set_contents(nodes, records->nodes->str, -1, NULL) &&
           g_file_set_contents(about, text->str, -1, NULL);
}

int main(int argc, char **argv)
{
    guint64 count = 0, in_a_set = 0;

    if (argc != 4 || !g_ascii_string_to_unsigned(argv[2], 10, 1, MOST_NODES, &count, NULL) ||
        !g_ascii_string_to_unsigned(argv[3], 10, 1, MOST_IN_A_SET, &in_a_set, NULL)) {
        fprintf(stderr, "usage: records-cloud FOLDER NODES SET_SIZE, up to %d and %d\n", MOST_NODES,
                MOST_IN_A_SET);
        return 2;
    }
    g_autoptr(Error) err = NULL;
    Records records = {{create, stop, start, destroy, console},
                       event_base_new(),
                       g_string_chunk_new(BUFSIZ),
                       g_string_new(NULL)};
    struct event *terminate = evsignal_new(records.loop, SIGTERM, on_terminate, records.loop);
    Cloud *cloud = cloud_new(records.loop, &(CloudConfig){"127.0.0.1", .directory = argv[1]},
                             &records.hypervisor, &err);
    bool ready = cloud && cloud_set(cloud, "page-size", "1000", &err) &&
                 populate(cloud, &records, argv[1], (int)count, (int)in_a_set);

    signal(SIGPIPE, SIG_IGN);
    event_add(terminate, NULL);
    if (ready)
        event_base_dispatch(records.loop);
    else
        fprintf(stderr, "records-cloud: %s\n", err ? err->cause : "cannot write in the folder");
    g_clear_pointer(&cloud, cloud_free);
    event_free(terminate);
    event_base_free(records.loop);
    g_string_chunk_free(records.addresses);
    g_string_free(records.nodes, TRUE);
    return !ready;
}
