#include "daemon/spool.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/log.h"
#include "common/text.h"
#include "core/casualty.h"
#include "daemon/observe.h"
#include "slurm/hook_spool.h"

#define CURSOR_KEY "spool"
/* A listener that has lost us without being told, as when our host dies, ends after this. */
#define LISTENER_LIFE_MS HOUR_MS
#define FIRST_RETRY_MS SECOND_MS
#define LONGEST_RETRY_MS MINUTE_MS
/* A line can be missed while `ended` is emptied, so any job's end leads to a fetch in the end. */
#define LAZY_FETCH_MS (30 * SECOND_MS)

enum { FETCH_GAP_MS = 250, LONGEST_LINE = 1 << 20, OUTPUT_LIMIT = 4 * SPOOL_BATCH_BYTES };

struct Spool {
    Cluster *cluster;
    char *folder;
    bool followed;
    int64_t cursor;

    SshStream *stream;
    bool listening;
    int64_t retry_ms;
    struct event *listen_timer;

    bool fetching;
    int64_t fetch_due_ms, fetched_ms; /* the first is 0 if no fetch is wanted */
    struct event *fetch_timer;
    char *listen_trouble, *fetch_trouble;
};

static void start_in(struct event *timer, int64_t delay_ms)
{
    struct timeval delay = duration_timeval(MAX(delay_ms, 0));

    evtimer_add(timer, &delay);
}

static SshCall call_for(const Spool *spool, const char *script)
{
    const Cluster *cluster = spool->cluster;
    const char *host = cluster->spec->scheduler_host;

    return (SshCall){host, host ? g_hash_table_lookup(cluster->host_keys, host) : NULL, script};
}

/* A trouble is logged when it begins or changes, not at every attempt. */
static void note_trouble(const Spool *spool, char **slot, const Outcome *outcome, const Error *err)
{
    g_autofree char *why = err ? g_strdup(err->cause) : outcome_describe(outcome);

    if (!spool->cluster->closing && !text_equal(*slot, why))
        log_warning("%s: cannot follow the hook's spool: %s", spool->cluster->spec->name, why);
    text_set(slot, why);
}

static void store_cursor(const Spool *spool)
{
    Daemon *daemon = spool->cluster->daemon;
    g_autofree char *text = spool->followed ? g_strdup_printf("%" PRId64, spool->cursor) : NULL;

    store_begin(daemon->store);
    store_put_value(daemon->store, spool->cluster->spec->name, CURSOR_KEY, text);
    daemon_commit(daemon);
}

static void want_fetch(Spool *spool, int64_t within_ms)
{
    int64_t now_ms = g_get_monotonic_time() / 1000;
    int64_t due_ms = MAX(now_ms + within_ms, spool->fetched_ms + FETCH_GAP_MS);

    spool->fetch_due_ms = spool->fetch_due_ms ? MIN(spool->fetch_due_ms, due_ms) : due_ms;
    if (!spool->fetching)
        start_in(spool->fetch_timer, spool->fetch_due_ms - now_ms);
}

static void take_batch(Spool *spool, const SpoolBatch *batch)
{
    Pass *pass = cluster_begin(spool->cluster);

    if (batch->gap)
        pass_note(pass, "hooks", NULL,
                  "the spool has overflowed or been made anew; some failed jobs may be missing");
    if (batch->unreadable > 0)
        pass_note(pass, "hooks", NULL, "%d lines of the spool could not be read",
                  batch->unreadable);
    EACH (const JobReport, report, batch->reports)
        casualty_hint(pass, report->jobs->pdata[0]);
    cluster_commit(spool->cluster, pass);
    spool->cursor = batch->cursor;
    store_cursor(spool);
}

static void on_batch(const Outcome *outcome, const char *host_key G_GNUC_UNUSED, const Error *err,
                     void *arg)
{
    Spool *spool = arg;
    g_autoptr(SpoolBatch) batch =
        outcome && outcome->status == 0
            ? spool_read_batch(outcome->out->str, outcome->out->len, spool->cursor)
            : NULL;

    spool->fetching = false;
    if (!spool->followed)
        return;
    if (batch)
        text_set(&spool->fetch_trouble, NULL);
    else
        note_trouble(spool, &spool->fetch_trouble, outcome, err);
    if (batch && batch->cursor != spool->cursor && !spool->cluster->passive) {
        take_batch(spool, batch);
        want_fetch(spool, 0);
    } else if (!batch || batch->cursor != spool->cursor || spool->fetch_due_ms) {
        want_fetch(spool, LAZY_FETCH_MS);
    }
}

/* A hint is of no use until its nodes can be told from their VMs. */
static bool knows_nodes(const World *world)
{
    EACH (const SetView, set, world->sets) {
        if (!set->instances && !set->list_error)
            return false;
    }
    return world->slurm != NULL;
}

static void fetch(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Spool *spool = arg;
    g_autofree char *script = spool_fetcher(spool->folder, spool->cursor);
    SshCall call = call_for(spool, script);

    spool->fetch_due_ms = 0;
    spool->fetched_ms = g_get_monotonic_time() / 1000;
    if (!knows_nodes(spool->cluster->world)) {
        want_fetch(spool, 0);
        return;
    }
    call.timeout_ms = MINUTE_MS;
    call.output_limit = OUTPUT_LIMIT;
    call.frequent = spool->fetching = true;
    ssh_run(spool->cluster->ssh, &call, on_batch, spool);
}

static void on_line(const char *line, void *arg)
{
    Spool *spool = arg;
    bool failed = false;
    const char *nodes = spool_read_end(line, &failed);

    if (text_equal(line, SPOOL_LISTENING)) {
        spool->listening = true;
        spool->retry_ms = FIRST_RETRY_MS;
        text_set(&spool->listen_trouble, NULL);
        want_fetch(spool, 0);
        if (spool->cluster->spec->managed)
            observe_power_call(spool->cluster); /* one may have gone unheard */
        tasks_wake(spool->cluster->daemon->tasks);
    } else if (text_equal(line, SPOOL_POWER)) {
        observe_power_call(spool->cluster);
    } else if (nodes) {
        want_fetch(spool, failed ? 0 : LAZY_FETCH_MS);
        observe_job_ended(spool->cluster, nodes, failed);
    }
}

static void on_hang_up(const Outcome *outcome, const char *host_key G_GNUC_UNUSED, const Error *err,
                       void *arg)
{
    Spool *spool = arg;

    if (!spool->listening || err)
        note_trouble(spool, &spool->listen_trouble, outcome, err);
    spool->stream = NULL;
    spool->listening = false;
    start_in(spool->listen_timer, spool->retry_ms);
    spool->retry_ms = MIN(2 * spool->retry_ms, LONGEST_RETRY_MS);
}

static void listen_anew(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Spool *spool = arg;
    g_autofree char *script = spool_listener(spool->folder, LISTENER_LIFE_MS);
    SshCall call = call_for(spool, script);

    /* A managed cluster has no scheduler to listen to until its controller has answered. */
    if (spool->cluster->spec->managed && (!spool->cluster->world->slurm || !call.host)) {
        start_in(spool->listen_timer, FIRST_RETRY_MS);
        return;
    }
    call.timeout_ms = LISTENER_LIFE_MS + MINUTE_MS;
    call.output_limit = LONGEST_LINE;
    spool->stream = ssh_stream(spool->cluster->ssh, &call, on_line, on_hang_up, spool);
}

static void begin_or_end(Spool *spool)
{
    g_clear_pointer(&spool->stream, ssh_stream_close);
    evtimer_del(spool->listen_timer);
    evtimer_del(spool->fetch_timer);
    text_set(&spool->listen_trouble, NULL);
    text_set(&spool->fetch_trouble, NULL);
    spool->listening = false;
    spool->fetch_due_ms = 0;
    spool->retry_ms = FIRST_RETRY_MS;
    if (spool->followed)
        start_in(spool->listen_timer, 0);
}

Spool *spool_open(Cluster *cluster, Error **err)
{
    Daemon *daemon = cluster->daemon;
    g_autofree char *cursor = NULL;

    if (!cluster->trial &&
        !store_value(daemon->store, cluster->spec->name, CURSOR_KEY, &cursor, err))
        return NULL;

    Spool *spool = g_new(Spool, 1);

    *spool = (Spool){
        .cluster = cluster,
        .folder = spool_folder(cluster->spec->name),
        .followed = cursor != NULL || (cluster->spec->managed && !cluster->trial),
        .cursor = cursor ? g_ascii_strtoll(cursor, NULL, 10) : 0,
        .listen_timer = evtimer_new(daemon->loop, listen_anew, spool),
        .fetch_timer = evtimer_new(daemon->loop, fetch, spool),
    };
    begin_or_end(spool);
    return spool;
}

void spool_close(Spool *spool)
{
    if (!spool)
        return;
    event_free(spool->listen_timer);
    event_free(spool->fetch_timer);
    g_free(spool->listen_trouble);
    g_free(spool->fetch_trouble);
    g_free(spool->folder);
    g_free(spool);
}

void spool_follow(Spool *spool, bool wanted)
{
    spool->followed = wanted;
    spool->cursor = wanted ? spool->cursor : 0;
    store_cursor(spool);
    begin_or_end(spool);
}

bool spool_is_followed(const Spool *spool)
{
    return spool->followed;
}

bool spool_is_listening(const Spool *spool)
{
    return spool->listening;
}

const char *spool_trouble(const Spool *spool)
{
    return spool->listen_trouble ? spool->listen_trouble : spool->fetch_trouble;
}
