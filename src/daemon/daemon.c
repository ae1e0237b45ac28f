#include "daemon/daemon.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/each.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/agents.h"
#include "daemon/cluster.h"
#include "daemon/custody.h"
#include "daemon/front.h"
#include "daemon/ready.h"
#include "daemon/retention.h"
#include "daemon/standby.h"
#include "daemon/timekeeper.h"
#include "store/claim.h"
#include "store/tree.h"
#include "store/upkeep.h"

int64_t daemon_now_ms(void)
{
    return timekeeper_now_ms();
}

/* Memory is now ahead of the disk, and acting on it could repeat a wipe after a crash. */
void daemon_commit(Daemon *daemon)
{
    g_autoptr(Error) err = NULL;

    timekeeper_save(daemon->store);
    if (!store_commit(daemon->store, &err))
        standby_enter(daemon, err);
}

Cluster *daemon_cluster(const Daemon *daemon, const char *name)
{
    EACH (Cluster, cluster, daemon->clusters) {
        if (text_equal(cluster->spec->name, name))
            return cluster;
    }
    return NULL;
}

static bool clear_scratch(const Daemon *daemon, Error **err)
{
    if (g_mkdir_with_parents(daemon->ssh_directory, 0700) != 0)
        return tree_failed("make", daemon->ssh_directory, err);
    ssh_sweep(daemon->ssh_directory);
    return true;
}

/* A reader of one stored value does not know where that came from. */
static bool blame_state(const Daemon *daemon, const char *cluster, Error **err)
{
    g_autoptr(Error) found = g_steal_pointer(err);

    if (strstr(found->cause, STORE_FILE))
        *err = g_steal_pointer(&found);
    else
        error_set(err, ERR_FAILED, found->remedy ? found->remedy : REMEDY_DAMAGED,
                  "cannot load cluster %s from %s/" STORE_FILE ": %s", cluster, daemon->home,
                  found->cause);
    return false;
}

static bool load_clusters(Daemon *daemon, Error **err)
{
    g_autoptr(json_t) stored = store_clusters(daemon->store, err);

    if (!stored)
        return false;
    for (size_t i = 0; i < json_array_size(stored); i++) {
        const json_t *item = json_array_get(stored, i);
        int version = (int)json_int_at(item, "version");
        Cluster *cluster =
            version ? cluster_open_managed(daemon, json_text_at(item, "name"), version, err)
                    : cluster_open(daemon, json_text_at(item, "text"), json_text_at(item, "path"),
                                   false, err);

        if (!cluster)
            return blame_state(daemon, json_text_at(item, "name"), err);
        g_ptr_array_add(daemon->clusters, cluster);
    }
    return true;
}

static void on_signal(evutil_socket_t number G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Daemon *daemon = arg;

    daemon->stopping = true;
    tasks_wake(daemon->tasks);
    event_base_loopexit(daemon->loop, &(struct timeval){.tv_usec = 100000});
}

static void run_loop(Daemon *daemon, int history_days)
{
    struct event *watch = custody_watch(daemon);
    Retention *retention = retention_new(daemon, history_days);
    struct event *terminate = evsignal_new(daemon->loop, SIGTERM, on_signal, daemon);
    struct event *interrupt = evsignal_new(daemon->loop, SIGINT, on_signal, daemon);

    event_add(terminate, NULL);
    event_add(interrupt, NULL);
    log_info("serving %u cluster%s from %s", daemon->clusters->len,
             daemon->clusters->len == 1 ? "" : "s", daemon->home);
    ready_announce();
    event_base_dispatch(daemon->loop);
    log_info("stopping");
    if (store_is_sound(daemon->store, NULL))
        note_write(daemon->home, store_serial(daemon->store), NULL);
    /* A request that is half-way cannot be unwound, and need not be: this is just a crash. */
    if (tasks_count(daemon->tasks) > 0)
        _exit(0);
    event_free(terminate);
    event_free(interrupt);
    retention_free(retention);
    event_free(watch);
}

/* Trouble with the state ends a first start, which a person or a service manager is there to see.
 * A daemon that has been running waits for it to pass. True with no store if told to stop. */
static bool load_state(Daemon *daemon, Error **err)
{
    bool has_run = standby_inherit(daemon);

    if (!has_run && (daemon->claim_fd = claim_take(daemon->home, err)) < 0)
        return false;
    daemon->store = has_run ? standby_wait(daemon) : custody_open(daemon->home, false, err);
    if (has_run && !daemon->store)
        return true;
    if (daemon->store)
        timekeeper_resume(daemon->store, daemon->boot_id);
    if (daemon->store && clear_scratch(daemon, err) && load_clusters(daemon, err) &&
        custody_end_outage(daemon->home, daemon->store, err))
        return true;
    if (has_run)
        standby_enter(daemon, *err);
    custody_note_trouble(daemon->home, *err);
    return false;
}

bool daemon_serve(const char *home, const ListenOptions *listening, int history_days, Error **err)
{
    Daemon daemon = {
        .loop = event_base_new(),
        .home = g_strdup(home),
        .ssh_directory = g_build_filename(home, "ssh", NULL),
        .claim_fd = -1,
        .socket_fd = -1,
        .listening = listening,
        .clusters = g_ptr_array_new_with_free_func((GDestroyNotify)cluster_close),
    };
    Api *api = NULL;

    umask(077);
    daemon.tasks = tasks_new(daemon.loop);
    if (g_file_get_contents("/proc/sys/kernel/random/boot_id", &daemon.boot_id, NULL, NULL))
        g_strchomp(daemon.boot_id);

    bool started = (daemon.agents = agents_load(NULL, err)) && load_state(&daemon, err) &&
                   (!daemon.store || (api = api_open(&daemon, listening, err)));

    if (daemon.socket_fd >= 0)
        close(daemon.socket_fd);
    if (api) {
        daemon.socket_fd = api->socket_fd;
        run_loop(&daemon, history_days);
    }
    api_close(api);
    g_ptr_array_unref(daemon.clusters);
    store_close(daemon.store);
    tasks_free(daemon.tasks);
    event_base_free(daemon.loop);
    g_clear_pointer(&daemon.agents, g_ptr_array_unref);
    g_free(daemon.boot_id);
    g_free(daemon.ssh_directory);
    g_free(daemon.home);
    return started;
}
