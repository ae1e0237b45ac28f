#include "daemon/board.h"

#include <string.h>

#include "daemon/api.h"
#include "daemon/cluster.h"

enum { REST_PER_WORK = 4, LONGEST_KEPT_US = 10 * G_USEC_PER_SEC };

struct Board {
    Daemon *daemon;
    GHashTable *postings; /* name of a cluster → Posting */
};

typedef struct {
    Page *page;
    int64_t revision;
    int64_t made_us, work_us;
} Posting;

static void posting_free(void *arg)
{
    g_autofree Posting *posting = arg;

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

static bool is_due(const Posting *posting, const Cluster *cluster)
{
    int64_t age_us = g_get_monotonic_time() - posting->made_us;

    return !posting->page || age_us >= LONGEST_KEPT_US ||
           (posting->revision != cluster->revision && age_us >= REST_PER_WORK * posting->work_us);
}

static void renew(Posting *posting, Cluster *cluster)
{
    int64_t began_us = g_get_monotonic_time();
    g_autoptr(json_t) no_input = json_object();
    Request request = {.daemon = cluster->daemon, .cluster = cluster, .input = no_input};
    g_autoptr(json_t) status = api_status(&request, NULL);
    char *text = json_format(status, false);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));

    /* An unchanged one keeps its compressed form. */
    if (!posting->page || !g_bytes_equal(bytes, posting->page->plain)) {
        page_free(posting->page);
        posting->page = page_new("application/json", g_steal_pointer(&bytes));
    }
    posting->revision = cluster->revision;
    posting->made_us = g_get_monotonic_time();
    posting->work_us = posting->made_us - began_us;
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
    if (is_due(posting, cluster))
        renew(posting, cluster);
    return posting->page;
}
