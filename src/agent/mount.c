#include "agent/mount.h"

#include <string.h>

#include "common/each.h"

static const char *const NETWORK_TYPES[] = {
    "nfs",    "nfs4",  "aznfs",     "cifs",      "smb3",  "lustre", "beegfs",   "gpfs",      "ceph",
    "wekafs", "panfs", "glusterfs", "ceph-fuse", "sshfs", "daos",   "blobfuse", "blobfuse2", NULL,
};

static void mount_free(void *data)
{
    Mount *mount = data;

    g_free(mount->source);
    g_free(mount->path);
    g_free(mount->type);
    g_free(mount->options);
    g_free(mount);
}

/* The byte that "\040" stands for, or 0. */
static int escape_value(const char *text)
{
    if (text[0] != '\\' || strspn(text + 1, "01234567") < 3 || text[1] > '3')
        return 0;
    return (text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0');
}

/* Reads one blank-separated field and moves past it. */
static char *take_field(const char **cursor)
{
    GString *field = g_string_new(NULL);
    const char *p = *cursor + strspn(*cursor, " \t\r");

    while (*p && !strchr(" \t\r", *p)) {
        int escaped = escape_value(p);

        g_string_append_c(field, escaped ? escaped : *p);
        p += escaped ? 4 : 1;
    }
    *cursor = p;
    return g_string_free(field, FALSE);
}

static void drop_spare_slashes(char *path)
{
    char *out = path + 1;

    for (const char *in = out; *in; in++) {
        if (*in != '/' || out[-1] != '/')
            *out++ = *in;
    }
    if (out > path + 1 && out[-1] == '/')
        out--;
    *out = '\0';
}

static Mount *mount_parse(const char *line)
{
    Mount *mount = g_new0(Mount, 1);

    mount->source = take_field(&line);
    mount->path = take_field(&line);
    mount->type = take_field(&line);
    mount->options = take_field(&line);
    if (*mount->source == '#' || *mount->path != '/' || !*mount->type) {
        mount_free(mount);
        return NULL;
    }
    drop_spare_slashes(mount->path);
    return mount;
}

GPtrArray *mounts_parse(const char *text)
{
    g_autoptr(GPtrArray) lines = lines_split(text);
    GPtrArray *mounts = g_ptr_array_new_with_free_func(mount_free);

    EACH (const char, line, lines) {
        Mount *mount = mount_parse(line);

        if (mount)
            g_ptr_array_add(mounts, mount);
    }
    return mounts;
}

GPtrArray *mounts_read(const Node *node, Error **err)
{
    g_autofree char *text = node_read(node, "/proc/self/mounts", err);

    return text ? mounts_parse(text) : NULL;
}

GPtrArray *mounts_read_fstab(const Node *node, Error **err)
{
    g_autofree char *text =
        node_has(node, "/etc/fstab") ? node_read(node, "/etc/fstab", err) : g_strdup("");

    return text ? mounts_parse(text) : NULL;
}

const Mount *mounts_find(const GPtrArray *mounts, const char *path)
{
    const Mount *topmost = NULL;

    EACH (const Mount, mount, mounts) {
        if (g_str_equal(mount->path, path))
            topmost = mount;
    }
    return topmost;
}

bool mount_has_option(const Mount *mount, const char *option)
{
    g_auto(GStrv) options = g_strsplit(mount ? mount->options : "", ",", -1);

    return g_strv_contains((const char *const *)options, option);
}

/* _netdev is no sign of one: cloud-init puts it on Azure's local temporary disk. */
bool mount_is_network(const Mount *mount)
{
    const char *type = mount->type;

    if (g_str_equal(type, "auto"))
        return strstr(mount->source, ":/") || g_str_has_prefix(mount->source, "//");
    if (g_str_equal(type, "fuse"))
        return strstr(mount->source, "blobfuse") != NULL;
    if (g_str_has_prefix(type, "fuse."))
        type += strlen("fuse.");
    return g_strv_contains(NETWORK_TYPES, type);
}

bool mount_is_required(const Mount *entry)
{
    if (g_str_equal(entry->type, "swap") || g_str_equal(entry->type, "ignore"))
        return false;
    /* systemd.mount(5): noauto has no effect on an automount. */
    if (mount_has_option(entry, "noauto") && !mount_has_option(entry, "x-systemd.automount"))
        return false;
    return !mount_has_option(entry, "nofail") || mount_is_network(entry);
}

static bool is_automounted(const GPtrArray *mounted, const char *path)
{
    EACH (const Mount, mount, mounted) {
        size_t length = strlen(mount->path);

        if (g_str_equal(mount->type, "autofs") && strncmp(path, mount->path, length) == 0 &&
            (path[length] == '\0' || path[length] == '/'))
            return true;
    }
    return false;
}

char **mounts_network_paths(const GPtrArray *mounted, const GPtrArray *fstab)
{
    GPtrArray *paths = g_ptr_array_new();

    EACH (const Mount, mount, mounted) {
        const Mount *entry = mounts_find(fstab, mount->path);
        bool network = (entry && mount_is_network(entry)) ||
                       (mount_is_network(mount) && !is_automounted(mounted, mount->path));

        if (network && mounts_find(mounted, mount->path) == mount)
            g_ptr_array_add(paths, g_strdup(mount->path));
    }
    g_ptr_array_add(paths, NULL);
    return (char **)g_ptr_array_free(paths, FALSE);
}
