#include "daemon/glance.h"

#include "common/clock.h"
#include "common/text.h"
#include "daemon/answer.h"
#include "daemon/named.h"
#include "daemon/visit.h"

#define GPU_TIMEOUT_MS (20 * SECOND_MS)
#define GPU_SCRIPT                                                                                 \
    "command -v nvidia-smi >/dev/null || exit 0; exec timeout 15 nvidia-smi "                      \
    "--query-gpu=index,name,utilization.gpu,memory.used,memory.total,temperature.gpu "             \
    "--format=csv,noheader,nounits"

enum { MOST_AT_ONCE = 4, MOST_GPUS = 64, GPU_OUTPUT_LIMIT = 64 << 10, LONGEST_GPU_NAME = 80 };

static const char *const GPU_FIELDS[] = {
    "index", "name", "utilization", "memory_used_mib", "memory_total_mib", "temperature"};

static unsigned under_way;

static void on_text(char *text, const Error *err, void *arg)
{
    answer_give(arg, text, err);
}

static void on_outcome(const Outcome *outcome, const char *host_key G_GNUC_UNUSED, const Error *err,
                       void *arg)
{
    if (outcome && outcome->status == 0) {
        answer_give(arg, g_strdup(outcome->out->str), NULL);
        return;
    }
    g_autofree char *why = outcome ? outcome_describe(outcome) : g_strdup(err->cause);
    g_autoptr(Error) failure = error_new(ERR_TRANSIENT, NULL, "the node did not answer: %s", why);

    answer_give(arg, NULL, failure);
}

static char *await_text(Answer *answer, Error **err)
{
    under_way++;

    char *text = answer_await(answer, err);

    under_way--;
    return text;
}

static const Machine *machine_to_glance_at(const Request *request, Error **err)
{
    if (under_way < MIN(MOST_AT_ONCE, (unsigned)(request->cluster->spec->ssh.fan_out + 1) / 2))
        return named_in_query(request, err);
    error_set(err, ERR_TRANSIENT, "Try again shortly.", "other nodes are being looked at");
    return NULL;
}

json_t *api_node_logs(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    const Machine *machine = machine_to_glance_at(request, err);
    Answer agent = {0}, console = {0};
    g_autoptr(Error) unreachable = NULL;

    if (!machine)
        return NULL;
    visit_for_logs(cluster, machine, WITHOUT_INSTALLING, on_outcome, &agent);

    g_autofree char *text = await_text(&agent, &unreachable);

    if (!text && (machine = named_in_query(request, err))) {
        azure_boot_log(cluster->azure, machine->set->id, machine->instance->instance_id, on_text,
                       &console);
        text = await_text(&console, err);
    }
    if (!text)
        return NULL;

    g_autofree char *clean = text_printable(text);

    return json_pack("{ss ss}", "source", unreachable ? "boot-diagnostics" : "agent", "text",
                     clean);
}

static json_t *gpu_value(const char *field, char *text)
{
    g_autofree char *line = text_line(g_strstrip(text), LONGEST_GPU_NAME);
    gint64 number = 0;

    if (text_equal(field, "name"))
        return json_text(line);
    return g_ascii_string_to_signed(line, 10, 0, G_MAXINT32, &number, NULL) ? json_integer(number)
                                                                            : json_null();
}

json_t *gpus_read(const char *csv)
{
    g_auto(GStrv) lines = g_strsplit(csv, "\n", -1);
    json_t *gpus = json_array();

    for (char **line = lines; *line && json_array_size(gpus) < MOST_GPUS; line++) {
        g_auto(GStrv) values = g_strsplit(*line, ",", -1);

        if (g_strv_length(values) != G_N_ELEMENTS(GPU_FIELDS))
            continue;

        json_t *gpu = json_object();

        for (size_t i = 0; i < G_N_ELEMENTS(GPU_FIELDS); i++)
            json_object_set_new(gpu, GPU_FIELDS[i], gpu_value(GPU_FIELDS[i], values[i]));
        json_array_append_new(gpus, gpu);
    }
    return gpus;
}

json_t *api_node_gpus(Request *request, Error **err)
{
    const Cluster *cluster = request->cluster;
    const Machine *machine = machine_to_glance_at(request, err);
    Answer answer = {0};

    if (!machine)
        return NULL;
    if (!machine->instance->address) {
        error_set(err, ERR_TRANSIENT, NULL, "%s has no address yet", machine_name(machine));
        return NULL;
    }
    ssh_run(cluster->ssh,
            &(SshCall){.host = machine->instance->address,
                       .host_key = g_hash_table_lookup(cluster->host_keys, machine->vm_id),
                       .script = GPU_SCRIPT,
                       .timeout_ms = GPU_TIMEOUT_MS,
                       .output_limit = GPU_OUTPUT_LIMIT},
            on_outcome, &answer);

    g_autofree char *csv = await_text(&answer, err);

    return csv ? json_pack("{so}", "gpus", gpus_read(csv)) : NULL;
}
