#include "daemon/board.h"

#include "daemon/api_status.h"

enum {
    REST_PER_WORK = 9,
    LONGEST_KEPT_US = 10 * G_USEC_PER_SEC,
    LONGEST_STALE_US = 2 * G_USEC_PER_SEC,
    QUICKLY_PACKED_BYTES = 80 << 10,
};

struct Board {
    Daemon *daemon;
    GHashTable *postings; /* name of a cluster → Posting */
};

typedef struct {
    Page *page;
    int64_t revision, taken_us, work_us; /* of the latest status, which may be with the printer */
    int64_t current_us;                  /* when the page was last known to be right */

    GThread *printer; /* gives the next page */
    GBytes *text;     /* the printer's */
    int printed;      /* atomic */
} Posting;

static void *print(void *arg)
{
    Posting *posting = arg;
    Page *page = page_new("application/json", posting->text);

    page_compress(page);
    g_atomic_int_set(&posting->printed, true);
    return page;
}

static void collect(Posting *posting)
{
    page_free(posting->page);
    posting->page = g_thread_join(g_steal_pointer(&posting->printer));
    posting->current_us = posting->taken_us;
}

static void posting_free(void *arg)
{
    g_autofree Posting *posting = arg;

    if (posting->printer)
        collect(posting);
    page_free(posting->page);
}

Board *board_new(Daemon *daemon)
{
    Board *board = g_new(Board, 1);

    *board = (Board){daemon, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, posting_free)};
    return board;
}

void board_free(Board *board)
{
    if (!board)
        return;
    g_hash_table_unref(board->postings);
    g_free(board);
}

static void take_status(Posting *posting, Cluster *cluster)
{
    posting->revision = cluster->revision;
    posting->taken_us = g_get_monotonic_time();

    g_autoptr(GBytes) text = status_text(cluster, false);
    bool small = g_bytes_get_size(text) <= QUICKLY_PACKED_BYTES;

    posting->work_us = g_get_monotonic_time() - posting->taken_us;
    if (posting->page && g_bytes_equal(text, posting->page->plain)) {
        posting->current_us = posting->taken_us;
        return;
    }
    posting->text = g_steal_pointer(&text);
    posting->printed = false;
    posting->printer = g_thread_new("status", print, posting);
    if (small)
        collect(posting);
}

static void refresh(Posting *posting, Cluster *cluster)
{
    int64_t now_us = g_get_monotonic_time(), age_us = now_us - posting->taken_us;
    bool same = posting->page && posting->revision == cluster->revision;

    if (posting->printer && g_atomic_int_get(&posting->printed))
        collect(posting);
    if (same && !posting->printer)
        posting->current_us = now_us;

    bool too_old = !posting->page || now_us - posting->current_us >= LONGEST_STALE_US;

    if (!posting->printer &&
        (too_old || age_us >= (same ? LONGEST_KEPT_US : REST_PER_WORK * posting->work_us)))
        take_status(posting, cluster);
    if (posting->printer && too_old)
        collect(posting);
}

static gboolean is_gone(void *name, void *posting G_GNUC_UNUSED, void *daemon)
{
    return !daemon_cluster(daemon, name);
}

Page *board_status(Board *board, const char *name)
{
    Cluster *cluster = daemon_cluster(board->daemon, name);
    Posting *posting = g_hash_table_lookup(board->postings, name);

    if (!cluster || cluster->leaving)
        return NULL;
    if (!posting) {
        g_hash_table_foreach_remove(board->postings, is_gone, board->daemon);
        posting = g_new0(Posting, 1);
        g_hash_table_insert(board->postings, g_strdup(name), posting);
    }
    refresh(posting, cluster);
    return posting->page;
}
