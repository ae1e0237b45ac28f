#include "project/locker.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"

static char *path_of(const char *home, const char *name, const char *stem, const char *suffix)
{
    return g_strconcat(home, "/projects/", name, "/", stem, suffix, NULL);
}

static json_t *read_record(const char *home, const char *name, const char *version)
{
    g_autofree char *path = path_of(home, name, version, ".json");

    return json_load_file(path, 0, NULL);
}

static bool fail(const char *path, Error **err)
{
    error_set(err, ERR_FAILED, "Check that the daemon's home has space.", "cannot write %s: %s",
              path, g_strerror(errno));
    return false;
}

static bool sync_path(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;

    if (fd >= 0)
        close(fd);
    return synced;
}

static bool write_record(const char *home, const json_t *record, Error **err)
{
    const char *name = json_text_at(record, "name");
    g_autofree char *path = path_of(home, name, json_text_at(record, "version"), ".json");
    g_autofree char *draft = path_of(home, name, ".record", "");
    g_autofree char *folder = g_path_get_dirname(path);

    return (json_dump_file(record, draft, JSON_INDENT(2)) == 0 && sync_path(draft) &&
            g_rename(draft, path) == 0 && sync_path(folder)) ||
           fail(path, err);
}

static char *store_archive(const char *home, const Project *project, const Upload *upload,
                           Error **err)
{
    g_autofree char *draft = path_of(home, project->name, ".archive-", "XXXXXX");
    g_autofree char *folder = g_path_get_dirname(draft);
    int fd = g_mkdir_with_parents(folder, 0700) == 0
                 ? g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600)
                 : -1;

    if (fd < 0) {
        fail(folder, err);
        return NULL;
    }
    g_autofree char *hash = project_pack(project, fd, upload->breathe, upload->arg, err);
    g_autofree char *path = hash ? path_of(home, project->name, hash, ".tar") : NULL;
    bool stored = hash && (g_rename(draft, path) == 0 || fail(path, err));

    close(fd);
    g_unlink(draft);
    return stored ? g_steal_pointer(&hash) : NULL;
}

static void drop_if_unnamed(const char *home, const char *name, const char *hash)
{
    g_autoptr(json_t) records = locker_list(home);
    g_autofree char *path = path_of(home, name, hash, ".tar");

    JSON_EACH (record, records) {
        if (text_equal(json_text_at(record, "name"), name) &&
            text_equal(json_text_at(record, "archive"), hash))
            return;
    }
    g_unlink(path);
}

json_t *locker_upload(const char *home, const Project *project, const Upload *upload, Error **err)
{
    g_autofree char *hash = upload->dry_run
                                ? project_pack(project, -1, upload->breathe, upload->arg, err)
                                : store_archive(home, project, upload, err);

    if (!hash)
        return NULL;

    g_autoptr(json_t) old = read_record(home, project->name, project->version);

    if (text_equal(json_text_at(old, "archive"), hash)) {
        json_object_set_new(old, "outcome", json_string("unchanged"));
        return g_steal_pointer(&old);
    }
    if (json_bool_at(old, "in_use")) {
        if (!upload->dry_run)
            drop_if_unnamed(home, project->name, hash);
        error_set(err, ERR_UNSAFE, "Raise the version in its project.ini.",
                  "%s differs from version %s of %s, which a cluster has used and so cannot change",
                  project->folder, project->version, project->name);
        return NULL;
    }
    g_autoptr(json_t) record =
        json_pack("{ss ss ss sI so so so so sb}", "name", project->name, "version",
                  project->version, "archive", hash, "bytes", (json_int_t)project->bytes, "specs",
                  json_strv(project->specs), "blobs", json_strv(project->blobs), "time",
                  json_time(clock_now_ms()), "who", json_text(upload->who), "in_use", false);

    if (!upload->dry_run && !write_record(home, record, err))
        return NULL;
    if (!upload->dry_run && json_text_at(old, "archive"))
        drop_if_unnamed(home, project->name, json_text_at(old, "archive"));
    json_object_set_new(record, "outcome", json_string(old ? "replaced" : "added"));
    return g_steal_pointer(&record);
}

static int compare_versions(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* The names in a folder that have the suffix, less it, in order. */
static GPtrArray *stems_in(const char *folder, const char *suffix)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    GPtrArray *stems = g_ptr_array_new_with_free_func(g_free);

    for (const char *name = NULL; dir && (name = g_dir_read_name(dir));) {
        if (g_str_has_suffix(name, suffix))
            g_ptr_array_add(stems, g_strndup(name, strlen(name) - strlen(suffix)));
    }
    g_ptr_array_sort(stems, compare_versions);
    return stems;
}

static GPtrArray *versions_of(const char *home, const char *name)
{
    g_autofree char *folder = path_of(home, name, "", "");

    return stems_in(folder, ".json");
}

json_t *locker_list(const char *home)
{
    g_autofree char *folder = path_of(home, "", "", "");
    g_autoptr(GPtrArray) names = stems_in(folder, "");
    json_t *records = json_array();

    EACH (const char, name, names) {
        g_autoptr(GPtrArray) versions = versions_of(home, name);

        EACH (const char, version, versions)
            json_array_append_new(records, read_record(home, name, version));
    }
    return records;
}

json_t *locker_find(const char *home, const char *name, const char *version, Error **err)
{
    g_autoptr(GPtrArray) versions = project_is_name(name) ? versions_of(home, name) : NULL;
    const char *highest = versions ? each_at(versions, versions->len - 1) : NULL;
    const char *wanted = version ? version : highest;
    json_t *record = highest && project_is_name(wanted) ? read_record(home, name, wanted) : NULL;
    const char *remedy = "Upload it with `pitcrew project upload FOLDER`.";

    if (!record && highest)
        error_set(err, ERR_NOT_FOUND, remedy, "the project %s has no version %s; its latest is %s",
                  name, wanted, highest);
    else if (!record)
        error_set(err, ERR_NOT_FOUND, remedy, "there is no project named \"%s\"", name);
    return record;
}

bool locker_mark_used(const char *home, const char *name, const char *version, Error **err)
{
    g_autoptr(json_t) record = locker_find(home, name, version, err);

    if (!record || json_bool_at(record, "in_use"))
        return record != NULL;
    json_object_set_new(record, "in_use", json_true());
    return write_record(home, record, err);
}

GBytes *locker_archive(const char *home, const char *name, const char *hash, Error **err)
{
    g_autofree char *path = path_of(home, name, hash, ".tar");
    g_autoptr(GError) error = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &error);

    if (!file)
        error_set(err, ERR_FAILED, "Upload that version again.",
                  "the archive of the project %s is lost: %s", name, error->message);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}
