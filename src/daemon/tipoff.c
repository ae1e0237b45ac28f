#include "daemon/tipoff.h"

#include "common/each.h"
#include "common/text.h"
#include "daemon/cluster.h"
#include "slurm/node_news.h"

#define REVIEW_EVERY_MS (2 * SECOND_MS)
#define LISTENER_LIFE_MS HOUR_MS
/* So long after the last attempt began. Some schedulers have no log that we can read. */
#define RETRY_MS MINUTE_MS
/* One change is several lines. */
#define ECHO_MS 20

enum { MOST_IN_A_BURST = 5, LONGEST_LINE = 4096 };

struct Tipoffs {
    Daemon *daemon;
    const Feed *feed;
    struct event *timer;
    GHashTable *informants; /* name of a cluster → Informant */
};

typedef struct {
    Cluster *cluster; /* good while there is a stream, which ends with it */
    SshStream *stream;
    int64_t began_ms;
    int64_t paid_until_ms; /* each early look puts this off by one slurm_poll */
    int64_t heard_ms;
} Informant;

static void informant_free(void *arg)
{
    g_autofree Informant *informant = arg;

    g_clear_pointer(&informant->stream, ssh_stream_close);
}

static void on_line(const char *line, void *arg)
{
    Informant *informant = arg;
    Cluster *cluster = informant->cluster;
    int64_t now_ms = daemon_now_ms(), poll_ms = cluster->world->timing.slurm_poll_ms;

    if (!text_equal(line, NODE_NEWS) || now_ms - informant->heard_ms < ECHO_MS ||
        informant->paid_until_ms - now_ms > (MOST_IN_A_BURST - 1) * poll_ms)
        return;
    informant->heard_ms = now_ms;
    informant->paid_until_ms = MAX(informant->paid_until_ms, now_ms) + poll_ms;
    cluster->slurm.wanted_ms = now_ms;
    cluster_wake(cluster);
}

static void on_hang_up(const Outcome *outcome G_GNUC_UNUSED, const char *host_key G_GNUC_UNUSED,
                       const Error *err G_GNUC_UNUSED, void *arg)
{
    Informant *informant = arg;

    informant->stream = NULL;
}

static void listen_to(Tipoffs *tipoffs, Cluster *cluster)
{
    const Spec *spec = cluster->spec;
    const char *host = spec->scheduler_host;
    Informant *informant = g_hash_table_lookup(tipoffs->informants, spec->name);

    if (!cluster->world->slurm || cluster->slurm.failed || cluster->leaving ||
        (spec->managed && !host) ||
        (informant && (informant->stream || daemon_now_ms() - informant->began_ms < RETRY_MS)))
        return;

    g_autofree char *script = node_news_listener(spec->slurm_bin, LISTENER_LIFE_MS);
    SshCall call = {.host = host,
                    .host_key = host ? g_hash_table_lookup(cluster->host_keys, host) : NULL,
                    .script = script,
                    .timeout_ms = LISTENER_LIFE_MS + MINUTE_MS,
                    .output_limit = LONGEST_LINE};

    informant = g_new(Informant, 1);
    *informant = (Informant){.cluster = cluster, .began_ms = daemon_now_ms()};
    g_hash_table_insert(tipoffs->informants, g_strdup(spec->name), informant);
    informant->stream = ssh_stream(cluster->ssh, &call, on_line, on_hang_up, informant);
}

static void review(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Tipoffs *tipoffs = arg;
    struct timeval pause = duration_timeval(REVIEW_EVERY_MS);

    if (feed_readers(tipoffs->feed) == 0) {
        g_hash_table_remove_all(tipoffs->informants);
        return;
    }
    EACH (Cluster, cluster, tipoffs->daemon->clusters)
        listen_to(tipoffs, cluster);
    evtimer_add(tipoffs->timer, &pause);
}

void tipoffs_begin(Tipoffs *tipoffs)
{
    review(-1, 0, tipoffs);
}

Tipoffs *tipoffs_new(Daemon *daemon, const Feed *feed)
{
    Tipoffs *tipoffs = g_new(Tipoffs, 1);

    *tipoffs = (Tipoffs){daemon, feed, evtimer_new(daemon->loop, review, tipoffs),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, informant_free)};
    return tipoffs;
}

void tipoffs_free(Tipoffs *tipoffs)
{
    if (!tipoffs)
        return;
    event_free(tipoffs->timer);
    g_hash_table_unref(tipoffs->informants);
    g_free(tipoffs);
}
