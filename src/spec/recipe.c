/* What machines are made of: the cluster's settings first, then a role's or a pool's own. */
#include "spec/draft.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "spec/hints.h"

bool path_is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

static bool settle_own_storage(MountSpec *mount, const Value *written, bool everywhere, Error **err)
{
    if (mount->type != MOUNT_NFS)
        return refuse(err, written->place, HINT_NO_STORAGE, "the %s mount has no address",
                      MOUNT_TYPE_NAMES[mount->type]);
    if (mount->export)
        return refuse(
            err, written->place,
            "Add the server's address; or remove export, to keep the folder on the scheduler.",
            "the mount has an export but no address");
    if (!everywhere)
        return refuse(err, written->place,
                      "Move it to the mounts at the top level, or add its server's address.",
                      "a mount from the scheduler is for the whole cluster");
    if (!mount->path)
        return true;
    if (path_is_within(mount->path, "/slurm") || path_is_within(mount->path, "/mysql"))
        return refuse(err, written->place, "Choose another path.",
                      "the scheduler keeps its own state in " DATA_FOLDER "%s", mount->path);
    mount->export = g_strconcat(DATA_FOLDER, mount->path, NULL);
    return true;
}

static bool settle_mounts(GPtrArray *mounts, const Value *list, bool everywhere, Error **err)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);

    for (unsigned i = 0; i < mounts->len; i++) {
        MountSpec *mount = mounts->pdata[i];
        const Value *written = value_entry(list, i);

        if (mount->path && !g_hash_table_add(paths, mount->path))
            return refuse(err, written->place, "Keep one of them.", "%s is mounted twice",
                          mount->path);
        if (!value_is_given(written, "address")) {
            if (!settle_own_storage(mount, written, everywhere, err))
                return false;
        } else if (!value_is_given(written, "export")) {
            if (mount->type != MOUNT_LUSTRE && !value_is_pending(written, "type"))
                return refuse(err, written->place,
                              "Add \"export:\", with the folder's path on the server.",
                              "the mount has an address but no export");
            mount->export = g_strdup("/lustrefs");
        }
    }
    return true;
}

static bool check_projects(const GPtrArray *projects, const Value *list, Error **err)
{
    for (unsigned i = 0; i < projects->len; i++) {
        const Value *written = value_entry(list, i);
        bool folder = value_is_given(written, "folder");

        if (folder == value_is_given(written, "name"))
            return refuse(
                err, written->place,
                "Give the name of an uploaded project, or the folder that holds its project.ini.",
                folder ? "the project has both name and folder"
                       : "the project has neither name nor folder");
        if (folder && value_is_given(written, "version"))
            return refuse(err, written->place,
                          "Remove it: the folder's project.ini gives the version.",
                          "the project has both folder and version");
    }
    return true;
}

static bool has_mount(const Recipe *recipe, const char *path)
{
    EACH (const MountSpec, mount, recipe->mounts) {
        if (text_equal(mount->path, path))
            return true;
    }
    return false;
}

static void insert_mount(Recipe *recipe, int index, const MountSpec *mount)
{
    MountSpec *copy = g_new(MountSpec, 1);

    *copy = (MountSpec){g_strdup(mount->path), mount->type, g_strdup(mount->address),
                        g_strdup(mount->export), g_strdup(mount->options)};
    g_ptr_array_insert(recipe->mounts, index, copy);
}

/* A folder must be mounted before those within it. */
static int by_path(const void *a, const void *b)
{
    return g_strcmp0((*(MountSpec *const *)a)->path, (*(MountSpec *const *)b)->path);
}

bool recipe_settle_everywhere(Recipe *everywhere, const Value *root, Error **err)
{
    if (!settle_mounts(everywhere->mounts, value_get(root, "mounts"), true, err) ||
        !check_projects(everywhere->projects, value_get(root, "projects"), err))
        return false;
    if (!has_mount(everywhere, SHARED_FOLDER))
        insert_mount(everywhere, -1,
                     &(MountSpec){SHARED_FOLDER, .export = DATA_FOLDER SHARED_FOLDER});
    return true;
}

static void inherit_lists(Recipe *recipe, const Recipe *everywhere)
{
    GHashTableIter entries;
    void *key = NULL, *text = NULL;
    int inherited = 0;

    EACH (const MountSpec, mount, everywhere->mounts) {
        if (!has_mount(recipe, mount->path))
            insert_mount(recipe, -1, mount);
    }
    g_ptr_array_sort(recipe->mounts, by_path);
    EACH (const ProjectRef, project, everywhere->projects) {
        ProjectRef *copy = g_new(ProjectRef, 1);

        *copy = (ProjectRef){g_strdup(project->name), g_strdup(project->spec),
                             g_strdup(project->version), g_strdup(project->folder)};
        g_ptr_array_insert(recipe->projects, inherited++, copy);
    }
    g_hash_table_iter_init(&entries, everywhere->config);
    while (g_hash_table_iter_next(&entries, &key, &text)) {
        if (!g_hash_table_contains(recipe->config, key))
            g_hash_table_insert(recipe->config, g_strdup(key), g_strdup(text));
    }
}

bool recipe_settle(Recipe *recipe, const Value *written, const Recipe *everywhere,
                   const Value *root, Error **err)
{
    if (!settle_mounts(recipe->mounts, value_get(written, "mounts"), false, err) ||
        !check_projects(recipe->projects, value_get(written, "projects"), err))
        return false;
    if (!value_is_given(written, "image") && !value_is_given(root, "image"))
        return refuse(
            err, written->place,
            "Add \"image:\" here, or at the top level for all machines: a URN or an image's id.",
            "these machines have no image");
    if (!value_is_given(written, "image"))
        recipe->image = g_strdup(everywhere->image);
    if (recipe->os_disk_gb < 0)
        recipe->os_disk_gb = MAX(everywhere->os_disk_gb, 0);
    if (!recipe->cloud_init)
        recipe->cloud_init = g_strdup(everywhere->cloud_init);
    if (!value_get(written, "test_projects"))
        recipe->test_projects = everywhere->test_projects;
    inherit_lists(recipe, everywhere);
    return true;
}
