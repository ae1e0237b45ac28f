/* The daemon's disk: the real store, in memory.
 *
 * SQLite costs more than all the rest, and only a crash reads it. So unless the setup asks for a
 * transaction at each commit, the latest version of each row waits here until the next crash.
 */
#include "parts.h"

#include "store/store.h"

#define CLUSTER "demo"

struct Storage {
    Store *store;         /* opened when first needed */
    GHashTable *unstored; /* id → Row */
};

Storage *storage_new(void)
{
    Storage *storage = g_new0(Storage, 1);

    storage->unstored = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, row_free);
    return storage;
}

void storage_free(Storage *storage)
{
    store_close(storage->store);
    g_hash_table_unref(storage->unstored);
    g_free(storage);
}

static bool flush(Storage *storage, Error **err)
{
    GHashTableIter rows;
    void *row = NULL;

    if (!storage->store && !(storage->store = store_open(":memory:", err)))
        return false;
    store_begin(storage->store);
    for (g_hash_table_iter_init(&rows, storage->unstored);
         g_hash_table_iter_next(&rows, NULL, &row);)
        store_put_row(storage->store, CLUSTER, row);
    g_hash_table_remove_all(storage->unstored);
    return store_commit(storage->store, err);
}

void storage_commit(Sim *sim, const GPtrArray *rows)
{
    g_autoptr(Error) err = NULL;

    EACH (Row, row, rows) {
        row_mark_saved(row);

        Row *copy = g_steal_pointer(&row->saved);

        g_hash_table_replace(sim->storage->unstored, &copy->id, copy);
    }
    if (sim->setup.stores_each_commit && !flush(sim->storage, &err))
        judge_breach(sim, RULE_CRASHES, "%s", err->cause);
}

void storage_load(Sim *sim)
{
    g_autoptr(Error) err = NULL;

    if (!flush(sim->storage, &err) ||
        !store_load_world(sim->storage->store, CLUSTER, sim->world, &err))
        judge_breach(sim, RULE_CRASHES, "%s", err->cause);
}
