#include "daemon/feed.h"

#include <event2/buffer.h>

#include "common/each.h"
#include "common/text.h"
#include "daemon/cluster.h"

#define PING_EVERY_MS (10 * SECOND_MS)

enum { TICK_MS = 50, MOST_READERS = 128, MOST_BACKLOG_BYTES = 64 << 10, ENTRIES_AT_ONCE = 200 };

struct Feed {
    Daemon *daemon;
    Board *board;
    const Keyring *keyring;
    struct event *timer;
    GQueue readers;
    json_t *marks;   /* cluster's name → a text that changes whenever the cluster does */
    int64_t last_id; /* in any cluster's journal */
};

typedef struct {
    Feed *feed;
    Http *http;
    char *credential, *hash;
    json_t *marks; /* as it was last told */
    int64_t last_id, pinged_ms;
} Reader;

static int64_t last_entry(const Cluster *cluster)
{
    EventQuery query = {.after_id = -1, .limit = 1};
    g_autoptr(json_t) last =
        store_events(cluster->daemon->store, cluster->spec->name, &query, NULL);

    return json_int_at(json_array_get(last, 0), "id");
}

/* One job can take another's place and leave the status as it was. */
static unsigned sum_of_jobs(const Snapshot *slurm)
{
    unsigned sum = 0;

    EACH (const Job, job, slurm ? slurm->jobs : NULL)
        sum += g_str_hash(job->id) * (g_str_hash(job->state) | 1);
    return sum;
}

/* While somebody watches, Slurm is looked at as often as during a pit stop. */
static void keep_fresh(Cluster *cluster)
{
    Look *look = &cluster->slurm;

    if (!look->busy && clock_now_ms() - look->answered_ms >= cluster->world->timing.slurm_poll_ms)
        look->wanted_ms = daemon_now_ms();
}

static void survey(Feed *feed)
{
    json_t *marks = json_object();

    EACH (Cluster, cluster, feed->daemon->clusters) {
        const char *name = cluster->spec->name;
        const Page *status = board_status(feed->board, name);
        int64_t last_id = last_entry(cluster);

        keep_fresh(cluster);
        feed->last_id = MAX(feed->last_id, last_id);
        json_object_set_new(marks, name,
                            json_textf("%s %" G_GINT64_FORMAT " %u %d", status ? status->etag : "",
                                       last_id, sum_of_jobs(cluster->world->slurm),
                                       cluster->version));
    }
    json_decref(feed->marks);
    feed->marks = marks;
}

/* JSON has no raw line ends, so nobody's text can begin a field or an event. */
static void add_event(struct evbuffer *out, const char *name, const json_t *data)
{
    g_autofree char *text = json_format(data, false);

    evbuffer_add_printf(out, "event: %s\ndata: %s\n\n", name, text);
}

static int by_id(const void *a, const void *b)
{
    int64_t first = json_int_at(*(json_t *const *)a, "id"),
            second = json_int_at(*(json_t *const *)b, "id");

    return (first > second) - (first < second);
}

static void drop_entry(void *entry)
{
    json_decref(entry);
}

static void add_entries(Reader *reader, struct evbuffer *out)
{
    const Feed *feed = reader->feed;
    EventQuery query = {.after_id = reader->last_id, .limit = ENTRIES_AT_ONCE};
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(drop_entry);

    EACH (const Cluster, cluster, feed->daemon->clusters) {
        g_autoptr(json_t) own =
            store_events(feed->daemon->store, cluster->spec->name, &query, NULL);

        if (!own)
            return;
        JSON_EACH (entry, own) {
            json_object_set_new(entry, "cluster", json_text(cluster->spec->name));
            g_ptr_array_add(entries, json_incref(entry));
        }
    }
    g_ptr_array_sort(entries, by_id);
    g_ptr_array_set_size(entries, (int)MIN(entries->len, ENTRIES_AT_ONCE));
    reader->last_id = feed->last_id;
    EACH (const json_t, entry, entries) {
        reader->last_id = json_int_at(entry, "id");
        evbuffer_add_printf(out, "id: %" G_GINT64_FORMAT "\n", reader->last_id);
        add_event(out, "journal", entry);
    }
}

static void add_changes(Reader *reader, struct evbuffer *out)
{
    json_t *marks = reader->feed->marks, *mark = NULL;
    g_autoptr(json_t) past_and_present = json_copy(marks);
    const char *name = NULL;

    json_object_update(past_and_present, reader->marks);
    json_object_foreach (past_and_present, name, mark) {
        g_autoptr(json_t) data = json_pack("{ss}", "cluster", name);

        if (!json_equal(json_object_get(marks, name), json_object_get(reader->marks, name)))
            add_event(out, "changed", data);
    }
    json_decref(reader->marks);
    reader->marks = json_incref(marks);
}

static void bring_up_to_date(Reader *reader, int64_t now_ms)
{
    struct evbuffer *out = evbuffer_new();

    if (reader->last_id < reader->feed->last_id)
        add_entries(reader, out);
    add_changes(reader, out);
    if (now_ms - reader->pinged_ms >= PING_EVERY_MS) {
        g_autoptr(json_t) data = json_pack("{so}", "time", json_time(now_ms));

        add_event(out, "ping", data);
        reader->pinged_ms = now_ms;
    }
    evhttp_send_reply_chunk(reader->http, out);
    evbuffer_free(out);
}

/* By its hash, since a new token may have taken the name. */
static const char *hash_of(const Feed *feed, const char *name)
{
    const Credential *credential = keyring_named(feed->keyring, name, clock_now_ms());

    return credential ? credential->hash : NULL;
}

static void on_tick(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Feed *feed = arg;

    survey(feed);
    for (GList *link = feed->readers.head, *next = NULL; link; link = next) {
        Reader *reader = link->data;

        next = link->next;
        if (reader->credential &&
            !(reader->hash && text_equal(hash_of(feed, reader->credential), reader->hash)))
            server_hang_up(reader->http);
        else if (server_backlog(reader->http) < MOST_BACKLOG_BYTES)
            bring_up_to_date(reader, clock_now_ms());
    }
}

static void on_left(void *arg)
{
    g_autofree Reader *reader = arg;
    Feed *feed = reader->feed;

    g_queue_remove(&feed->readers, reader);
    if (feed->readers.length == 0)
        event_del(feed->timer);
    json_decref(reader->marks);
    g_free(reader->credential);
    g_free(reader->hash);
}

bool feed_join(Feed *feed, Server *server, Http *http, const char *credential, Error **err)
{
    const char *place = http_header(http, "Last-Event-ID");
    struct timeval tick = duration_timeval(TICK_MS);
    gint64 last_id = G_MAXINT64;

    if (place && !g_ascii_string_to_signed(place, 10, 0, G_MAXINT64, &last_id, NULL)) {
        error_set(err, ERR_INVALID, NULL, "Last-Event-ID must be a whole number, not \"%.40s\"",
                  place);
        return false;
    }
    if (feed->readers.length >= MOST_READERS) {
        error_set(err, ERR_TRANSIENT, "Close a console that nobody is using.",
                  "the daemon already has %d event streams", MOST_READERS);
        return false;
    }
    Reader *reader = g_new(Reader, 1);

    survey(feed);
    *reader = (Reader){.feed = feed,
                       .http = http,
                       .credential = g_strdup(credential),
                       .hash = g_strdup(hash_of(feed, credential)),
                       .marks = json_object(),
                       .last_id = MIN(last_id, feed->last_id)};
    if (feed->readers.length == 0)
        event_add(feed->timer, &tick);
    g_queue_push_tail(&feed->readers, reader);
    reply_begin(http, "text/event-stream");
    reply_header(http, "X-Accel-Buffering", "no"); /* for nginx */
    server_begin_stream(server, http, on_left, reader);
    bring_up_to_date(reader, clock_now_ms());
    return true;
}

unsigned feed_readers(const Feed *feed)
{
    return feed->readers.length;
}

Feed *feed_new(Daemon *daemon, Board *board, const Keyring *keyring)
{
    Feed *feed = g_new(Feed, 1);

    *feed = (Feed){daemon, board, keyring, event_new(daemon->loop, -1, EV_PERSIST, on_tick, feed)};
    return feed;
}

void feed_free(Feed *feed)
{
    if (!feed)
        return;
    event_free(feed->timer);
    json_decref(feed->marks);
    g_free(feed);
}
