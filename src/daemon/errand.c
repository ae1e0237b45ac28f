#include "daemon/errand.h"

#include <string.h>

#include "common/clock.h"

#define OUTPUT_MARK "@pitcrew"
#define TIMEOUT_MS (5 * MINUTE_MS)

enum { OUTPUT_LIMIT = 64 << 20 };

typedef struct {
    Cluster *cluster;
    const char *address;
    Error **err;
    char *output;
    bool answered;
} Errand;

static void on_answer(const Outcome *outcome, const char *host_key G_GNUC_UNUSED, const Error *err,
                      void *arg)
{
    Errand *errand = arg;
    const char *mark = outcome ? strstr(outcome->out->str, "\n" OUTPUT_MARK "\n") : NULL;
    g_autofree char *why = outcome ? outcome_describe(outcome) : NULL;

    if (mark && outcome->status == 0)
        errand->output = g_strdup(mark + strlen("\n" OUTPUT_MARK "\n"));
    else if (err)
        error_set(errand->err, err->kind, err->remedy, "%s", err->cause);
    else
        error_set(errand->err, ERR_FAILED, NULL, "on %s: %s", errand->address, why);
    errand->answered = true;
    cluster_wake(errand->cluster);
}

char *errand_run(Cluster *cluster, const char *address, const char *machine, const char *script,
                 Error **err)
{
    g_autofree char *host = g_strdup(address ? address : "no address");
    char *text = g_strdup_printf("main() {\n%s\n}\nmain </dev/null\n", script);
    g_autoptr(GBytes) input = g_bytes_new_take(text, strlen(text));
    Errand errand = {cluster, host, err};

    ssh_run(
        cluster->ssh,
        &(SshCall){.host = host,
                   .host_key = machine ? g_hash_table_lookup(cluster->host_keys, machine) : NULL,
                   .script = "echo; echo " OUTPUT_MARK "; exec /bin/sh -s",
                   .input = input,
                   .timeout_ms = TIMEOUT_MS,
                   .output_limit = OUTPUT_LIMIT},
        on_answer, &errand);
    while (!errand.answered)
        task_wait();
    return errand.output;
}

char *errand_on_scheduler(Cluster *cluster, const char *script, Error **err)
{
    const Spec *spec = cluster->spec;
    g_autofree char *bin = spec->slurm_bin ? g_shell_quote(spec->slurm_bin) : NULL;
    g_autofree char *whole = g_strdup_printf(
        "PATH=%s%s$PATH; export LC_ALL=C\n"
        "unset SLURM_CLUSTERS SLURM_TIME_FORMAT $(env | grep -oE '^(SQUEUE|SINFO)_[A-Z0-9_]*')\n%s",
        bin ? bin : "", bin ? ":" : "", script);

    return errand_run(cluster, spec->scheduler_host, spec->scheduler_host, whole, err);
}
