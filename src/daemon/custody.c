#include "daemon/custody.h"

#include "common/clock.h"
#include "common/log.h"
#include "daemon/standby.h"
#include "store/claim.h"
#include "store/restore.h"
#include "store/upkeep.h"

#define PUT_BACK "the database is older than the one that was last in use"

static bool is_intact(const char *path, Error **err)
{
    g_autoptr(Store) store = store_open_to_read(path, err);

    return store && store_verify(store, err);
}

static bool journal_outage(Store *store, const Error *trouble, Error **err)
{
    g_autoptr(json_t) clusters = store_clusters(store, err);
    g_autofree char *text = g_strconcat("all work had stopped: ", trouble->cause, NULL);

    if (!clusters)
        return false;
    store_begin(store);
    JSON_EACH (cluster, clusters)
        store_add_event(store, json_text_at(cluster, "name"), clock_now_ms(), "outage", NULL, text);
    return store_commit(store, err);
}

static bool check_age(Store *store, int64_t serial, Error **err)
{
    if (store_serial(store) >= serial)
        return true;
    log_warning(PUT_BACK ", so it counts as restored, and its tokens are void");
    store_begin(store);
    store_doubt(store, PUT_BACK, serial, clock_now_ms());
    store_forget_callers(store);
    return store_commit(store, err);
}

Store *custody_open(const char *home, bool after_trouble, Error **err)
{
    g_autofree char *path = g_build_filename(home, STORE_FILE, NULL);

    if (!restore_install(home, err))
        return NULL;

    g_auto(Note) note = note_read(home);
    bool exists = g_file_test(path, G_FILE_TEST_EXISTS);

    after_trouble |= note.trouble != NULL;
    if (!exists && note.serial) {
        error_set(err, ERR_FAILED, REMEDY_MISSING, "%s is missing", path);
        return NULL;
    }
    if (exists && after_trouble && !is_intact(path, err))
        return NULL;

    g_autoptr(Store) store = store_open(path, err);

    if (!store || (after_trouble && !store_has_room(store, err)) ||
        !check_age(store, note.serial, err))
        return NULL;
    note_write(home, store_serial(store), note.trouble);
    return g_steal_pointer(&store);
}

bool custody_end_outage(const char *home, Store *store, Error **err)
{
    g_auto(Note) note = note_read(home);

    if (note.trouble && !journal_outage(store, note.trouble, err))
        return false;
    note_write(home, store_serial(store), NULL);
    return true;
}

static int64_t noted_serial;

static void on_tick(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Daemon *daemon = arg;
    g_autoptr(Error) err = NULL;
    int64_t serial = store_serial(daemon->store);

    if (!store_is_sound(daemon->store, &err))
        standby_enter(daemon, err);
    /* As after `.restore` in the sqlite3 shell. The note stays ahead, for check_age(). */
    if (serial < noted_serial)
        standby_enter(daemon,
                      error_new(ERR_FAILED, "Its clusters will only be watched.", PUT_BACK));
    if (serial > noted_serial)
        note_write(daemon->home, noted_serial = serial, NULL);
    if (restore_is_staged(daemon->home))
        standby_enter(daemon, NULL);
}

struct event *custody_watch(Daemon *daemon)
{
    struct event *timer = event_new(daemon->loop, -1, EV_PERSIST, on_tick, daemon);

    noted_serial = store_serial(daemon->store);
    event_add(timer, &(struct timeval){.tv_sec = 1});
    return timer;
}

void custody_note_trouble(const char *home, const Error *trouble)
{
    g_auto(Note) note = note_read(home);

    note_write(home, note.serial, trouble);
}
