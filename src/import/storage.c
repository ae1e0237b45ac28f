/* Disks and mounts. A mount without an address comes from the scheduler, in both systems; but
 * CycleCloud's scheduler has a volume for each, where ours has one data disk. */
#include "import/importer.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "spec/draft.h"
#include "spec/managed_forms.h"

#define MOUNTS "cyclecloud.mounts."
#define EXPORTS "cyclecloud.exports."
#define OWN_STORAGE "the scheduler's data disk holds /shared, and /sched is not needed"

enum { LARGEST_OS_DISK_GB = 4095, LARGEST_DATA_DISK_GB = 32767 };

/* The settings under one name, such as cyclecloud.mounts.apps. */
typedef struct {
    Machine *machine;
    const char *family, *name;
} Group;

/* For g_ptr_array_unref(). */
static GPtrArray *group_names(const Machine *machine, const char *family)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = seen_new();

    EACH (const Attribute, attribute, machine->settings ? machine->settings->attributes : NULL) {
        if (g_ascii_strncasecmp(attribute->key, family, strlen(family)) != 0)
            continue;

        const char *name = attribute->key + strlen(family), *dot = strchr(name, '.');

        if (dot && g_hash_table_add(seen, g_ascii_strdown(name, dot - name)))
            g_ptr_array_add(names, g_strndup(name, dot - name));
    }
    return names;
}

static char *group_key(Group group, const char *field)
{
    return g_strconcat(group.family, group.name, ".", field, NULL);
}

static const json_t *group_peek(Group group, const char *field)
{
    g_autofree char *key = group_key(group, field);

    return block_value(group.machine->settings, key);
}

static char *group_take(Group group, const char *field)
{
    g_autofree char *key = group_key(group, field);
    char *text = take_text(group.machine, group.machine->settings, key);

    return text ? g_strstrip(text) : NULL;
}

static bool group_is_off(Group group)
{
    g_autofree char *key = group_key(group, "disabled");

    return take_flag(group.machine, group.machine->settings, key, false);
}

/* Takes all of it, with no more said. Gives its last line. */
static int group_close(Group group)
{
    g_autofree char *prefix = group_key(group, "");
    int line = 0;

    EACH (Attribute, attribute, group.machine->settings->attributes) {
        if (g_ascii_strncasecmp(attribute->key, prefix, strlen(prefix)) == 0) {
            g_hash_table_add(group.machine->taken, attribute);
            line = attribute->line;
        }
    }
    return line;
}

static void group_set_aside(Group group, const char *reason)
{
    g_autofree char *what = g_strconcat(group.family, group.name, NULL);

    group_close(group);
    set_aside(group.machine->importer, reason, what);
}

static bool is_folder(const json_t *value, const char *folder)
{
    const char *text = json_string_value(value);

    return text && path_is_within(text, folder) && strlen(text) <= strlen(folder) + 1;
}

static bool is_stock_folder(const json_t *value)
{
    return is_folder(value, SHARED_FOLDER) || is_folder(value, "/sched") ||
           is_folder(value, "/mnt/exports/shared"); /* where CycleCloud's own recipe keeps it */
}

static Machine *scheduler_of(const Importer *importer)
{
    Machine *first = importer->machines->pdata[0];

    return first->role == ROLE_SCHEDULER ? first : NULL;
}

static bool is_exported(Machine *scheduler, const char *folder)
{
    g_autoptr(GPtrArray) names = scheduler && folder ? group_names(scheduler, EXPORTS) : NULL;

    EACH (const char, name, names) {
        Group export = {scheduler, EXPORTS, name};

        if (!value_is_on(group_peek(export, "disabled")) &&
            is_folder(group_peek(export, "export_path"), folder))
            return true;
    }
    return false;
}

/* Volumes */

static void add_to_data_disk(Machine *machine, int size_gb)
{
    double so_far = 0;

    datum_number(json_at(machine->out, "data_disk_gb"), &so_far);
    if (so_far + size_gb > LARGEST_DATA_DISK_GB)
        note_mark(machine->importer, machine, 0,
                  "The volumes add up to more than one disk's %d GB.", LARGEST_DATA_DISK_GB);
    if (size_gb > 0)
        put_number(machine->out, "data_disk_gb", (int)MIN(so_far + size_gb, LARGEST_DATA_DISK_GB));
}

static void import_boot_volume(Machine *machine, const Block *volume)
{
    int size_gb = take_count(machine, volume, "Size", 0);

    if (size_gb > LARGEST_OS_DISK_GB)
        note_mark(machine->importer, machine, volume->line, "A boot disk cannot have %d GB.",
                  size_gb);
    else if (size_gb > 0)
        put_number(machine->out, "os_disk_gb", size_gb);
}

static void close_block(Machine *machine, const Block *block)
{
    EACH (Attribute, attribute, block->attributes)
        g_hash_table_add(machine->taken, attribute);
}

static void import_volume(Machine *machine, const Block *volume)
{
    g_autofree char *name = take_text(machine, volume, "Mount");
    g_autofree char *what = g_strconcat("volume ", volume->name, NULL);
    Group mount = {machine, MOUNTS, name ? name : ""};
    const json_t *folder = group_peek(mount, "mountpoint");
    int size_gb = take_count(machine, volume, "Size", 0);

    if (take_flag(machine, volume, "Disabled", false) || group_is_off(mount)) {
        close_block(machine, volume);
        set_aside(machine->importer, SWITCHED_OFF, what);
    } else if (machine->role == ROLE_SCHEDULER &&
               (is_stock_folder(folder) || is_exported(machine, json_string_value(folder)))) {
        add_to_data_disk(machine, size_gb);
    } else {
        close_block(machine, volume);
        note_mark(
            machine->importer, machine, volume->line,
            "Volume %s (%d GB, at %s) was left out: only the scheduler has a data disk. Raise "
            "os_disk_gb, or use a mount.",
            volume->name, size_gb, json_is_string(folder) ? json_string_value(folder) : "no path");
    }
}

static bool is_on_volume(Group mount)
{
    EACH (const Block, block, mount.machine->node->blocks) {
        const char *name = json_string_value(block_value(block, "Mount"));

        if (text_equal(block->type, "volume") && name && !g_ascii_strcasecmp(name, mount.name))
            return true;
    }
    return false;
}

/* Mounts */

static void put_field(Group mount, json_t *entry, const char *name, const Form *form,
                      const char *text, const char *field)
{
    g_autofree char *key = group_key(mount, field);
    g_autofree char *why = NULL;
    g_autofree char *fitted = form_fit(form, text, key, &why);

    json_object_set_new(entry, name, json_string(fitted ? fitted : PENDING));
    if (!fitted)
        note_mark(mount.machine->importer, mount.machine, block_line(mount.machine->settings, key),
                  "%s", why);
}

static bool has_path(const json_t *holder, const char *path)
{
    JSON_EACH (entry, json_at(holder, "mounts")) {
        if (text_equal(json_text_at(entry, "path"), path))
            return true;
    }
    return false;
}

/* A scheduler that mounts /shared from elsewhere does not serve it, though its address is yet to
 * be given. */
static bool comes_from_scheduler(Group mount, const char *path, const char *export)
{
    Machine *scheduler = scheduler_of(mount.machine->importer);
    Group theirs = {scheduler, MOUNTS, mount.name};

    if (group_peek(mount, "cluster_name"))
        return false;
    return is_exported(scheduler, export ? export : path) ||
           (text_equal(path, SHARED_FOLDER) && (!scheduler || !group_peek(theirs, "mountpoint") ||
                                                value_is_on(group_peek(theirs, "disabled"))));
}

static void add_own_mount(Group mount, json_t *entry)
{
    Importer *importer = mount.machine->importer;
    const char *path = json_text_at(entry, "path");

    if (path_is_within(path, DATA_FOLDER) || path_is_within(path, "/slurm") ||
        path_is_within(path, "/mysql"))
        note_mark(
            importer, NULL, 0,
            "The scheduler cannot share %s, a path that it needs for itself. Add it to mounts "
            "under another.",
            path);
    else if (!has_path(importer->file, path) &&
             !(text_equal(path, SHARED_FOLDER) && json_object_size(entry) == 1))
        append_to(importer->file, "mounts", json_incref(entry));
    JSON_EACH (kept, json_at(importer->file, "mounts")) {
        if (text_equal(json_text_at(kept, "path"), path) &&
            !text_equal(json_text_at(kept, "options"), json_text_at(entry, "options")))
            note_mark(importer, mount.machine, 0,
                      "The mount at %s has other options here, but what the scheduler serves is "
                      "mounted alike everywhere.",
                      path);
    }
}

static void add_served_mount(Group mount, json_t *entry, int line)
{
    Machine *machine = mount.machine;
    const char *path = json_text_at(entry, "path");

    if (machine->role == ROLE_SCHEDULER && path_is_within(path, DATA_FOLDER))
        note_mark(machine->importer, machine, line,
                  "The mount at %s is left off the scheduler, whose data disk is at " DATA_FOLDER
                  ". Choose another path if it needs it.",
                  path);
    else if (!text_equal(path, PENDING) && has_path(machine->out, path))
        note_mark(machine->importer, machine, line, "Mount %s was left out: %s is mounted already.",
                  mount.name, path);
    else
        append_to(machine->out, "mounts", json_incref(entry));
}

static void import_mount(Group mount)
{
    g_autofree char *type = group_take(mount, "type");
    g_autofree char *path = group_take(mount, "mountpoint");
    g_autofree char *address = group_take(mount, "address");
    g_autofree char *export = group_take(mount, "export_path");
    g_autofree char *options = group_take(mount, "options");
    g_autofree char *key = group_key(mount, "mountpoint");
    g_autoptr(json_t) entry = json_object();
    bool lustre = type && g_ascii_strcasecmp(type, "lustre") == 0;

    if (type && !lustre && g_ascii_strncasecmp(type, "nfs", 3) != 0) {
        note_mark(mount.machine->importer, mount.machine, group_close(mount),
                  "Mount %s is %s, and Pitcrew mounts NFS and Lustre. Mount it from a project.",
                  mount.name, type);
        return;
    }
    put_field(mount, entry, "path", &FORM_MOUNT_POINT, path ? path : export, "mountpoint");
    if (options)
        put_field(mount, entry, "options", &FORM_MOUNT_OPTIONS, options, "options");
    if (!address && !lustre && comes_from_scheduler(mount, json_text_at(entry, "path"), export)) {
        add_own_mount(mount, entry);
        return;
    }
    if (lustre)
        json_object_set_new(entry, "type", json_string("lustre"));
    put_field(mount, entry, "address", &FORM_SERVER, address, "address");
    if (export || !lustre) {
        const char *folder = export ? export : path;

        /* Stock templates build ADDRESS@tcp:/lustrefs/PATH from the two. */
        if (lustre && g_str_has_prefix(folder, "tcp:"))
            folder += strlen("tcp:");
        put_field(mount, entry, "export", &FORM_EXPORT, folder, "export_path");
    }
    add_served_mount(mount, entry, block_line(mount.machine->settings, key));
}

static void import_export(Group export)
{
    const json_t *folder = group_peek(export, "export_path");

    if (group_is_off(export))
        group_set_aside(export, SWITCHED_OFF);
    else if (!folder || is_stock_folder(folder))
        group_set_aside(export, OWN_STORAGE);
    else
        note_mark(
            export.machine->importer, export.machine, group_close(export),
            "Export %s was left out. Only the scheduler shares folders, and only those of the "
            "top-level mounts that have no address; check that it is among them.",
            export.name);
}

void import_storage(Machine *machine)
{
    g_autoptr(GPtrArray) mounts = group_names(machine, MOUNTS);
    g_autoptr(GPtrArray) exports = group_names(machine, EXPORTS);

    EACH (Block, block, machine->node->blocks) {
        if (!text_equal(block->type, "volume"))
            continue;
        g_hash_table_add(machine->taken, block);
        (g_ascii_strcasecmp(block->name, "boot") ? import_volume : import_boot_volume)(machine,
                                                                                       block);
    }
    EACH (const char, name, mounts) {
        Group mount = {machine, MOUNTS, name};
        const json_t *path = group_peek(mount, "mountpoint");
        bool built_in = !path && !group_peek(mount, "address") &&
                        (!g_ascii_strcasecmp(name, "shared") || !g_ascii_strcasecmp(name, "sched"));

        if (group_is_off(mount))
            group_set_aside(mount, SWITCHED_OFF);
        else if (is_on_volume(mount))
            g_free(group_take(mount, "mountpoint")); /* it has met its end with the volume */
        else if (built_in || is_folder(path, "/sched"))
            group_set_aside(mount, OWN_STORAGE);
        else
            import_mount(mount);
    }
    EACH (const char, name, exports)
        import_export((Group){machine, EXPORTS, name});
}
