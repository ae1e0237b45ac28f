/* daemon.h - pitcrew serve
 *
 * For each cluster the daemon observes, decides (src/core), records the intent and acts. It has no
 * other way to start than the way it recovers from a crash, and no other way to handle a store
 * that it cannot use than to stop all work: see standby.h.
 */
#pragma once

#include "daemon/task.h"
#include "store/store.h"
#include "web/listener.h"

typedef struct Cluster Cluster;

typedef struct {
    struct event_base *loop;
    Tasks *tasks;
    Store *store;
    char *home, *ssh_directory;
    int claim_fd, socket_fd; /* the home's lock and the API's Unix socket, or -1 */
    const ListenOptions *listening;
    char *boot_id;
    GPtrArray *agents; /* the programs that nodes get */
    GPtrArray *clusters;
    bool rearranging; /* a task is adopting or releasing */
    bool stopping;
    int64_t revision; /* the latest of any cluster */
} Daemon;

/* Runs until SIGTERM or SIGINT. History is kept for that many days; 0 is for ever. */
bool daemon_serve(const char *home, const ListenOptions *listening, int history_days, Error **err);

Cluster *daemon_cluster(const Daemon *daemon, const char *name);

/* The time, but never the same twice, so that "asked after" always has an answer. */
int64_t daemon_now_ms(void);

/* store_commit(), or standby_enter(). */
void daemon_commit(Daemon *daemon);
