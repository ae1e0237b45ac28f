#include "agent/packages.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "common/each.h"

/* logrotate keeps twelve months. */
enum { OLDEST_DPKG_LOG = 24 };

/* "2026-03-01 09:30:00 install htop:amd64 <none> 3.2.2-2", in local time. */
static void apply_dpkg_line(GHashTable *names, const char *line, int64_t since_s)
{
    struct tm local = {.tm_isdst = -1};
    const char *rest = strptime(line, "%Y-%m-%d %H:%M:%S ", &local);

    if (!rest)
        return;

    g_auto(GStrv) words = g_strsplit(rest, " ", 3);

    if (!words[0] || !words[1])
        return;
    *strchrnul(words[1], ':') = '\0';
    if (g_str_equal(words[0], "install") && mktime(&local) >= since_s)
        g_hash_table_add(names, g_strdup(words[1]));
    else if (g_str_equal(words[0], "remove") || g_str_equal(words[0], "purge"))
        g_hash_table_remove(names, words[1]);
}

static bool apply_dpkg_log(GHashTable *names, const Node *node, const char *path, int64_t since_s,
                           Error **err)
{
    g_autofree char *real = node_path(node, path);
    struct stat status;

    if (stat(real, &status) < 0 || status.st_mtime < since_s)
        return true;

    g_autofree char *text = g_str_has_suffix(path, ".gz")
                                ? node_ask(node, ARGV("gzip", "-dc", "--", real), err)
                                : node_read(node, path, err);
    g_autoptr(GPtrArray) lines = lines_split(text);

    EACH (const char, line, lines)
        apply_dpkg_line(names, line, since_s);
    return text != NULL;
}

static bool read_dpkg(GHashTable *names, const Node *node, int64_t since_s, Error **err)
{
    for (int age = OLDEST_DPKG_LOG; age > 0; age--) {
        g_autofree char *plain = g_strdup_printf("/var/log/dpkg.log.%d", age);
        g_autofree char *packed = g_strconcat(plain, ".gz", NULL);

        if (!apply_dpkg_log(names, node, node_has(node, plain) ? plain : packed, since_s, err))
            return false;
    }
    return apply_dpkg_log(names, node, "/var/log/dpkg.log", since_s, err);
}

static bool read_rpm(GHashTable *names, const Node *node, int64_t since_s, Error **err)
{
    g_autofree char *text = node_ask(node,
                                     ARGV("rpm", "--query", "--all", "--nodigest", "--nosignature",
                                          "--queryformat", "%{INSTALLTIME} %{NAME}\\n"),
                                     err);
    g_autoptr(GPtrArray) lines = lines_split(text);

    EACH (const char, line, lines) {
        char *name = NULL;

        /* Imported signing keys pose as a package. */
        if (g_ascii_strtoll(line, &name, 10) >= since_s && *name == ' ' &&
            !g_str_equal(name + 1, "gpg-pubkey"))
            g_hash_table_add(names, g_strdup(name + 1));
    }
    return text != NULL;
}

GPtrArray *packages_since(const Node *node, int64_t since_ms, Error **err)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool rpm = !node_has(node, "/etc/debian_version") && node_has(node, "/var/lib/rpm");

    if (!(rpm ? read_rpm : read_dpkg)(names, node, since_ms / SECOND_MS, err))
        return NULL;

    GPtrArray *sorted = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter iter;
    void *name = NULL;

    for (g_hash_table_iter_init(&iter, names); g_hash_table_iter_next(&iter, &name, NULL);)
        g_ptr_array_add(sorted, g_strdup(name));
    texts_sort(sorted);
    return sorted;
}
