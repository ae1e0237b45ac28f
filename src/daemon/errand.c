#include "daemon/errand.h"

#include <string.h>

#include "common/clock.h"
#include "daemon/answer.h"

#define OUTPUT_MARK "@pitcrew"
#define TIMEOUT_MS (5 * MINUTE_MS)

enum { OUTPUT_LIMIT = 64 << 20 };

void errand_start(Cluster *cluster, SshCall call, const char *script, SshFn *done, void *arg)
{
    char *text = g_strdup_printf("main() {\n%s\n}\nmain </dev/null\n", script);
    g_autoptr(GBytes) input = g_bytes_new_take(text, strlen(text));

    call.script = "echo; echo " OUTPUT_MARK "; exec /bin/sh -s";
    call.input = input;
    ssh_run(cluster->ssh, &call, done, arg);
}

static char *output_of(const Outcome *outcome, Error **err)
{
    const char *mark = strstr(outcome->out->str, "\n" OUTPUT_MARK "\n");
    g_autofree char *why = outcome_describe(outcome);

    if (mark && outcome->status == 0)
        return g_strdup(mark + strlen("\n" OUTPUT_MARK "\n"));
    error_set(err, ERR_FAILED, NULL, "on the scheduler: %s", why);
    return NULL;
}

char *errand_on_scheduler(Cluster *cluster, const char *script, Error **err)
{
    const Spec *spec = cluster->spec;
    g_autofree char *bin = spec->slurm_bin ? g_shell_quote(spec->slurm_bin) : NULL;
    g_autofree char *whole = g_strdup_printf(
        "PATH=%s%s$PATH; export LC_ALL=C\n"
        "unset SLURM_CLUSTERS SLURM_TIME_FORMAT $(env | grep -oE '^(SQUEUE|SINFO)_[A-Z0-9_]*')\n%s",
        bin ? bin : "", bin ? ":" : "", script);
    const char *host = spec->scheduler_host ? spec->scheduler_host : "no address";
    SshCall call = {host, g_hash_table_lookup(cluster->host_keys, host), .timeout_ms = TIMEOUT_MS,
                    .output_limit = OUTPUT_LIMIT};
    Answer answer = {0};

    errand_start(cluster, call, whole, answer_give_outcome, &answer);

    g_autoptr(Outcome) outcome = answer_await(&answer, err);

    return outcome ? output_of(outcome, err) : NULL;
}
