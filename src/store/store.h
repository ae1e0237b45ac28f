/* store.h - the daemon's memory, in SQLite
 *
 * Changes are made between store_begin() and store_commit(), and are on disk, all or none, when
 * the commit returns. Writers report nothing: the first failure is kept, and the commit gives it.
 */
#pragma once

#include "core/world.h"

typedef struct Store Store;

/* Refuses, untouched, a database that a later release has written. */
Store *store_open(const char *path, Error **err);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

void store_begin(Store *store);
bool store_commit(Store *store, Error **err);

void store_put_cluster(Store *store, const char *name, const char *path, const char *text);
/* Its history stays. */
void store_drop_cluster(Store *store, const char *name);
/* Its history goes too. */
void store_erase_cluster(Store *store, const char *name);
/* A cluster that has a definition is a managed one, and its `text` is not read. */
void store_add_definition(Store *store, const char *cluster, int version, int64_t time_ms,
                          const char *who, const char *why, const json_t *definition);
void store_put_row(Store *store, const char *cluster, const Row *row);
/* A NULL key removes it. */
void store_put_host_key(Store *store, const char *cluster, const char *machine, const char *key);
/* For small things that are no row, such as a cursor. NULL removes the key, as does dropping the
 * cluster. */
void store_put_value(Store *store, const char *cluster, const char *key, const char *value);
void store_add_event(Store *store, const char *cluster, int64_t time_ms, const char *kind,
                     const char *node, const char *text);

/* [{"name","path","text","version"}], with the latest definition's version, or 0. */
json_t *store_clusters(Store *store, Error **err);
/* [{"version","time","who","why"}], oldest first. */
json_t *store_definitions(Store *store, const char *cluster, Error **err);
json_t *store_definition(Store *store, const char *cluster, int version, Error **err);
/* Fills a table of machine → key. */
bool store_load_host_keys(Store *store, const char *cluster, GHashTable *keys, Error **err);
/* *value is for g_free(), and NULL if there is no such key. */
bool store_value(Store *store, const char *cluster, const char *key, char **value, Error **err);
/* Every row that has not retired, but for earlier rollouts and their members and locks. */
bool store_load_world(Store *store, const char *cluster, World *world, Error **err);
/* One rollout with all its pit stops, past ones too; 0 is the latest. world->rollout stays NULL if
 * there is no such rollout. */
bool store_load_history(Store *store, const char *cluster, int64_t rollout_id, World *world,
                        Error **err);

/* What is 0 or NULL does not narrow it. */
typedef struct {
    int64_t id, parent;
    const char *field; /* of the body: vm_id, node, host, job or culprit */
    const char *text;  /* what that must be */
    int64_t before_id; /* for the next page: the last id of this one */
    int limit;
} RowQuery;

/* The bodies of a kind's rows, past ones too, each with "id", "parent" and "retired"; newest
 * first. It takes as long in a long history as in a short one. */
json_t *store_rows(Store *store, const char *cluster, const char *kind, const RowQuery *query,
                   Error **err);

typedef struct {
    int64_t after_id;          /* the first `limit` after this one; if negative, the last `limit` */
    int64_t from_ms, until_ms; /* 0 for no bound */
    int limit;
    const char *node; /* NULL for all events */
} EventQuery;

/* [{"id","time","kind","node","text"}], oldest first. */
json_t *store_events(Store *store, const char *cluster, const EventQuery *query, Error **err);
