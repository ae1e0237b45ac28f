/* Scaling, draining and the queue. */
#include "cli/cli.h"

#include <string.h>

#include "cli/client.h"
#include "cli/output.h"
#include "common/text.h"

static struct {
    char *total, *min_nodes, *remove, *reason;
    gboolean retry, force, failed;
} own;

typedef enum { WAITING, ARRIVED, STUCK } Progress;
typedef Progress Judge(const json_t *status, const json_t *reply, const json_t *before);

/* Shows events until the status says that it is over. */
static int await(const Invocation *call, const json_t *reply, int64_t after, Judge *judge,
                 Error **err)
{
    g_autoptr(json_t) before = client_get_patiently(call->operands[0], "/status", err);

    while (before) {
        g_autoptr(json_t) status = client_get_patiently(call->operands[0], "/status", err);
        Progress progress = status ? judge(status, reply, before) : STUCK;

        if (!status || !follow_events(call, &after, err))
            break;
        if (progress != WAITING)
            return progress == ARRIVED ? EXIT_DONE : EXIT_FAILED;
    }
    return EXIT_FAILED;
}

static int conclude(const Invocation *call, const char *path, json_t *body,
                    void (*show)(const json_t *preview), Judge *judge, Error **err)
{
    const Options *options = call->options;
    int64_t after = 0;
    g_autoptr(json_t) reply = change_noting(call, path, body, show, &after, err);
    bool acted = reply && !options->dry_run;
    int status = acted && options->wait ? await(call, reply, after, judge, err) : EXIT_DONE;

    if (reply && !*err && options->json)
        say_json(reply);
    else if (acted && !options->wait && !json_bool_at(reply, "needless"))
        say("Follow it with `pitcrew status %s`.", call->operands[0]);
    return status;
}

/* cluster scale */

static void show_scaling(const json_t *preview)
{
    show_changes(preview);
    say_lines("Warning: ", json_at(preview, "warnings"));
}

/* A pool that is short of nodes tries again by itself, but that may take days. */
static Progress judge_pools(const json_t *status, const json_t *reply, const json_t *before)
{
    const json_t *pools = json_at(status, "pools");
    Progress progress = ARRIVED;

    for (size_t i = 0; i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        const json_t *earlier = json_array_get(json_at(before, "pools"), i);
        bool lacking = json_int_at(pool, "up") < json_int_at(pool, "min_nodes");

        if (json_at(reply, "pool") && !text_equal(shown(pool, "name"), shown(reply, "pool")))
            continue;
        if (lacking && json_int_at(pool, "starting") == 0 && json_at(pool, "shortage") &&
            (json_bool_at(pool, "shortage.stopped") ||
             !text_equal(shown(pool, "shortage.since"), shown(earlier, "shortage.since"))))
            return STUCK;
        if (lacking || json_int_at(pool, "leaving") > 0)
            progress = WAITING;
    }
    return text_equal(shown(status, "state"), "Running") ? progress : STUCK;
}

static int command_scale(const Invocation *call, Error **err)
{
    g_autoptr(json_t) body = json_pack(
        "{so so so so sb}", "pool", json_text(call->options->pool), "total", json_text(own.total),
        "min_nodes", json_text(own.min_nodes), "remove", json_text(own.remove), "force", own.force);

    if (own.retry && (own.total || own.min_nodes || own.remove)) {
        error_set(err, ERR_INVALID, "Leave it out: a new size lets the pool try again too.",
                  "--retry was given with a new size");
        return EXIT_USAGE;
    }
    int status =
        conclude(call, own.retry ? "/scale/retry" : "/scale", body, show_scaling, judge_pools, err);

    if (status == EXIT_FAILED && !*err && !call->options->json)
        say("The pool is short of nodes; `pitcrew status %s` says why.", call->operands[0]);
    return status;
}

/* node drain */

static Progress judge_drains(const json_t *status, const json_t *reply,
                             const json_t *before G_GNUC_UNUSED)
{
    g_auto(GStrv) names = json_strv_at(reply, "nodes");
    Progress progress = ARRIVED;

    JSON_EACH (node, json_at(status, "nodes")) {
        const char *state = shown(node, "slurm_state");

        if (!text_listed(names, shown(node, "name")))
            continue;
        if (!text_equal(shown(node, "pit_stop"), "held"))
            return STUCK;
        if (json_int_at(node, "jobs") > 0 || (!strstr(state, "drain") && !strstr(state, "down")))
            progress = WAITING;
    }
    return progress;
}

static int command_drain(const Invocation *call, Error **err)
{
    g_autoptr(json_t) body = json_pack("{so so}", "nodes", json_text(call->operands[1]), "reason",
                                       json_text(own.reason));
    int status = conclude(call, "/nodes/drain", body, show_changes, judge_drains, err);

    if (call->options->wait && !call->options->dry_run && !*err && !call->options->json)
        say(status == EXIT_DONE ? "Closed and empty." : "Somebody has ended a drain meanwhile.");
    return status;
}

/* jobs */

static void show_queue(const json_t *jobs)
{
    if (json_array_size(jobs) == 0) {
        say("The queue is empty.");
        return;
    }
    Table *table =
        table_new("", "JOB\tUSER\tPARTITION\tNAME\tSTATE\tSINCE\tLIMIT\tNODES\tWHERE OR WHY");

    JSON_EACH (job, jobs) {
        g_autofree char *since =
            local_time(job, json_at(job, "started") ? "started" : "submitted", "%F %T");
        g_autofree char *count = g_strdup_printf("%d", (int)json_int_at(job, "node_count"));
        g_autofree char *place =
            g_strconcat(shown(job, json_at(job, "nodes") ? "nodes" : "reason"),
                        json_at(job, "note") ? "; " : NULL, json_text_at(job, "note"), NULL);

        table_row(table, shown(job, "id"), shown(job, "user"), shown(job, "partition"),
                  shown(job, "name"), shown(job, "state"), since, shown(job, "time_limit"), count,
                  place, NULL);
    }
    table_finish(table);
}

static int command_queue(const Invocation *call, Error **err)
{
    if (own.failed)
        return command_jobs(call, err);

    g_autofree char *path = client_query("/queue", "limit", call->options->limit);

    return look(call, path, show_queue, err);
}

/* clang-format off */
static const GOptionEntry SCALE_FLAGS[] = {
    VALUE("nodes", &own.total, "N", "The new total; for a pool that follows the queue, its maximum"),
    VALUE("remove", &own.remove, "NODES", "Scale down by these nodes"),
    VALUE("min-nodes", &own.min_nodes, "N", "How many stay up without work"),
    SWITCH("force", &own.force, "End the listed jobs rather than wait for them"),
    SWITCH("retry", &own.retry, "Start nodes again after a shortage or failed boots"),
    {0},
};

static const GOptionEntry DRAIN_FLAGS[] = {
    VALUE("reason", &own.reason, "TEXT", "Shown in sinfo and in pitcrew status"),
    {0},
};

static const GOptionEntry QUEUE_FLAGS[] = {
    SWITCH("failed", &own.failed, "List failed jobs, whose fault each was, and what became of it"),
    {0},
};

const Command SCALE_COMMANDS[] = {
    {"cluster scale", "CLUSTER", "pool " CHANGING, command_scale,
     "Give a pool more nodes, or fewer once their jobs have ended", "lab --pool hpc --nodes 16 --wait",
     SCALE_FLAGS},
    {"node drain", "CLUSTER NODES", CHANGING, command_drain,
     "Close nodes to new jobs, until `pitcrew node resume`", "prod prod-gpu-7 --reason 'loose cable' --wait",
     DRAIN_FLAGS},
    {"jobs", "CLUSTER", "limit json", command_queue,
     "List the queue, with why jobs wait", "prod", QUEUE_FLAGS},
    {0},
};
/* clang-format on */
