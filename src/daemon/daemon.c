#include "daemon/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/agents.h"
#include "daemon/api.h"
#include "daemon/cluster.h"
#include "daemon/ready.h"

int64_t daemon_now_ms(void)
{
    static int64_t last_ms;
    int64_t now_ms = clock_now_ms();

    last_ms = MAX(now_ms, last_ms + 1);
    return last_ms;
}

/* Memory is now ahead of the disk, and acting on it could repeat a wipe after a crash. */
void daemon_commit(Daemon *daemon)
{
    g_autoptr(Error) err = NULL;

    if (store_commit(daemon->store, &err))
        return;
    error_print("pitcrew", err);
    _exit(1);
}

Cluster *daemon_cluster(const Daemon *daemon, const char *name)
{
    EACH (Cluster, cluster, daemon->clusters) {
        if (text_equal(cluster->spec->name, name))
            return cluster;
    }
    return NULL;
}

/* The lock lasts as long as the process. */
static bool claim_home(Daemon *daemon, Error **err)
{
    g_autofree char *path = g_build_filename(daemon->home, "daemon.lock", NULL);
    int fd = g_mkdir_with_parents(daemon->ssh_directory, 0700) == 0
                 ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                 : -1;

    if (fd < 0) {
        error_set(err, ERR_FAILED, "Set PITCREW_HOME to a folder that you can write.",
                  "cannot use %s: %s", daemon->home, g_strerror(errno));
        return false;
    }
    if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        close(fd);
        error_set(err, ERR_FAILED, "Stop that one first, or set another PITCREW_HOME.",
                  "another daemon is using %s", daemon->home);
        return false;
    }
    ssh_sweep(daemon->ssh_directory);
    return true;
}

static bool load_clusters(Daemon *daemon, Error **err)
{
    g_autofree char *path = g_build_filename(daemon->home, "state.db", NULL);
    g_autoptr(json_t) stored = NULL;

    if (!(daemon->store = store_open(path, err)) || !(stored = store_clusters(daemon->store, err)))
        return false;
    for (size_t i = 0; i < json_array_size(stored); i++) {
        const json_t *item = json_array_get(stored, i);
        int version = (int)json_int_at(item, "version");
        Cluster *cluster =
            version ? cluster_open_managed(daemon, json_text_at(item, "name"), version, err)
                    : cluster_open(daemon, json_text_at(item, "text"), json_text_at(item, "path"),
                                   false, err);

        if (!cluster)
            return false;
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

static void run_loop(Daemon *daemon)
{
    struct event *terminate = evsignal_new(daemon->loop, SIGTERM, on_signal, daemon);
    struct event *interrupt = evsignal_new(daemon->loop, SIGINT, on_signal, daemon);

    event_add(terminate, NULL);
    event_add(interrupt, NULL);
    log_info("serving %u cluster%s from %s", daemon->clusters->len,
             daemon->clusters->len == 1 ? "" : "s", daemon->home);
    ready_announce();
    event_base_dispatch(daemon->loop);
    log_info("stopping");
    /* A request that is half-way cannot be unwound, and need not be: this is just a crash. */
    if (tasks_count(daemon->tasks) > 0)
        _exit(0);
    event_free(terminate);
    event_free(interrupt);
}

bool daemon_serve(const char *home, const ListenOptions *listening, Error **err)
{
    Daemon daemon = {
        .loop = event_base_new(),
        .home = g_strdup(home),
        .ssh_directory = g_build_filename(home, "ssh", NULL),
        .clusters = g_ptr_array_new_with_free_func((GDestroyNotify)cluster_close),
    };
    Api *api = NULL;

    umask(077);
    daemon.tasks = tasks_new(daemon.loop);
    if (g_file_get_contents("/proc/sys/kernel/random/boot_id", &daemon.boot_id, NULL, NULL))
        g_strchomp(daemon.boot_id);

    bool started = claim_home(&daemon, err) && (daemon.agents = agents_load(NULL, err)) &&
                   load_clusters(&daemon, err) && (api = api_open(&daemon, listening, err));

    if (started)
        run_loop(&daemon);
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
