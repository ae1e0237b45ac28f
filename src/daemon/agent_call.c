#include "daemon/agent_call.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "daemon/agents.h"

enum { AGENT_MISSING = 97, OUTPUT_LIMIT = 2 << 20 };

typedef struct {
    Cluster *cluster;
    char *address, *host_key, *script;
    GBytes *input;
    int64_t timeout_ms;
    bool may_install, frequent;
    SshFn *done;
    void *arg;
} AgentCall;

static char *agent_path(const Agent *agent)
{
    return g_strdup_printf(AGENT_HOME "/agent-%.16s", agent->hash);
}

/* Runs whichever of ours the machine has, or else says which it needs. */
static char *calling_script(const GPtrArray *agents, const char *command)
{
    GString *script = g_string_new(NULL);

    EACH (const Agent, agent, agents) {
        g_autofree char *path = agent_path(agent);

        g_string_append_printf(script, "[ -x %s ] && exec %s %s; ", path, path, command);
    }
    g_string_append_printf(script, "echo; uname -m; exit %d", AGENT_MISSING);
    return g_string_free(script, FALSE);
}

/* The last line, since a login script may print before we do. */
static const Agent *agent_wanted(const AgentCall *call, const Outcome *outcome, Error **err)
{
    g_autofree char *said = g_strchomp(g_strdup(outcome->out->str));
    const char *end = strrchr(said, '\n');

    return agents_choose(call->cluster->daemon->agents, end ? end + 1 : said, call->address, err);
}

static void finish(AgentCall *call, const Outcome *outcome, const char *host_key, const Error *err)
{
    call->done(outcome, host_key, err, call->arg);
    g_free(call->address);
    g_free(call->host_key);
    g_free(call->script);
    g_bytes_unref(call->input);
    g_free(call);
}

static void dial(AgentCall *call, const char *script, GBytes *input, SshFn *done)
{
    ssh_run(call->cluster->ssh,
            &(SshCall){.host = call->address,
                       .host_key = call->host_key,
                       .script = script,
                       .input = input,
                       .timeout_ms = call->timeout_ms,
                       .output_limit = OUTPUT_LIMIT,
                       .frequent = call->frequent},
            done, call);
}

static void on_answer(const Outcome *outcome, const char *host_key, const Error *err, void *arg);

static void on_installed(const Outcome *outcome, const char *host_key, const Error *err, void *arg)
{
    AgentCall *call = arg;

    if (outcome && outcome->status == 0) {
        dial(call, call->script, call->input, on_answer);
        return;
    }
    g_autofree char *why = outcome ? outcome_describe(outcome) : NULL;
    g_autoptr(Error) failure =
        err ? error_copy(err)
            : error_new(ERR_FAILED, "Check that /var/lib has space and allows programs.",
                        "cannot install the agent on %s: %s", call->address, why);

    finish(call, NULL, host_key, failure);
}

static void on_answer(const Outcome *outcome, const char *host_key, const Error *err, void *arg)
{
    AgentCall *call = arg;

    if (!outcome || outcome->status != AGENT_MISSING || !call->may_install) {
        finish(call, outcome, host_key, err);
        return;
    }
    g_autoptr(Error) lacking = NULL;
    const Agent *agent = agent_wanted(call, outcome, &lacking);

    if (!agent) {
        finish(call, NULL, host_key, lacking);
        return;
    }
    g_autofree char *path = agent_path(agent);
    g_autofree char *script = g_strdup_printf(
        "umask 077; mkdir -p " AGENT_HOME " && cd " AGENT_HOME
        " && trap \"rm -f agent.$$\" EXIT && "
        "cat >agent.$$ && echo \"%s  agent.$$\" | sha256sum -c --quiet && chmod 700 agent.$$ && "
        "sync agent.$$ && mv agent.$$ %s && for old in " AGENT_HOME
        "/agent-*; do [ $old = %s ] || rm $old; done",
        agent->hash, path, path);

    /* Whoever answered first must be the one who answers next. */
    text_set(&call->host_key, host_key);
    call->may_install = false;
    dial(call, script, agent->program, on_installed);
}

void agent_call(Cluster *cluster, const Target *target, const AgentOrder *order, SshFn *done,
                void *arg)
{
    AgentCall *call = g_new(AgentCall, 1);

    *call = (AgentCall){
        .cluster = cluster,
        .address = g_strdup(target->address ? target->address : "no address"),
        .host_key = g_strdup(target->host_key),
        .script = calling_script(cluster->daemon->agents, order->command),
        .input = order->input ? g_bytes_ref(order->input) : NULL,
        .timeout_ms = order->timeout_ms,
        .may_install = !order->without_installing,
        .frequent = target->is_head,
        .done = done,
        .arg = arg,
    };
    dial(call, call->script, call->input, on_answer);
}

/* A login script may print before the agent does. */
json_t *agent_reply(const Outcome *outcome, Error **err)
{
    const char *text = outcome->out->str, *later = strstr(text, "\n{");
    const char *start = *text != '{' && later ? later + 1 : text;
    g_autofree char *why = outcome_describe(outcome);

    if (outcome->status == 0)
        return json_parse(start, strlen(start), "the agent's reply", err);
    if (outcome->status == AGENT_MISSING)
        error_set(err, ERR_NOT_FOUND, NULL, "the agent is not installed");
    else
        error_set(err, ERR_FAILED, NULL, "the agent failed: %s", why);
    return NULL;
}

GBytes *agent_input(const json_t *body)
{
    char *text = json_format(body, false);

    return g_bytes_new_take(text, strlen(text));
}
