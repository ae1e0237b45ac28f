#include "agent/node.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "common/each.h"

/* The mount table of a host full of containers is the largest file we read. */
enum { LARGEST_FILE = 16 << 20 };

char *node_path(const Node *node, const char *path)
{
    return g_strconcat(node->root, path, NULL);
}

bool node_has(const Node *node, const char *path)
{
    g_autofree char *real = node_path(node, path);

    return access(real, F_OK) == 0;
}

/* Returns 0 or an errno. */
static int read_all(int fd, GString *text)
{
    char chunk[16384];
    ssize_t count = 0;

    while ((count = read(fd, chunk, sizeof chunk)) > 0) {
        if (text->len + count > LARGEST_FILE)
            return EFBIG;
        for (ssize_t i = 0; i < count; i++)
            g_string_append_c(text, chunk[i] ? chunk[i] : ' ');
    }
    return count < 0 ? errno : 0;
}

char *node_read(const Node *node, const char *path, Error **err)
{
    g_autofree char *real = node_path(node, path);
    g_autoptr(GString) text = g_string_new(NULL);
    int fd = open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int problem = fd < 0 ? errno : read_all(fd, text);

    if (fd >= 0)
        close(fd);
    if (problem) {
        error_set(err, problem == ENOENT ? ERR_NOT_FOUND : ERR_FAILED, NULL, "cannot read %s: %s",
                  real, strerror(problem));
        return NULL;
    }
    return g_string_free(g_steal_pointer(&text), FALSE);
}

char *node_attribute(const Node *node, const char *folder, const char *name)
{
    g_autofree char *path = g_strconcat(folder, "/", name, NULL);
    char *text = node_read(node, path, NULL);

    return text ? g_strstrip(text) : NULL;
}

static void add_matches(const Node *node, const char *folder, const char *glob, GPtrArray *paths)
{
    g_autofree char *real = g_strconcat(node->root, folder, "/", NULL);
    /* g_dir_open() would word its error, and convert character sets to do so. */
    DIR *dir = opendir(real);

    for (const struct dirent *entry = NULL; dir && (entry = readdir(dir));) {
        if (fnmatch(glob, entry->d_name, FNM_PERIOD) == 0)
            g_ptr_array_add(paths, g_strconcat(folder, "/", entry->d_name, NULL));
    }
    if (dir)
        closedir(dir);
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Not glob(3), which can look up users and so cannot be linked statically. */
GPtrArray *node_glob(const Node *node, const char *pattern)
{
    g_auto(GStrv) parts = g_strsplit(pattern + 1, "/", -1);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(paths, g_strdup(""));
    for (char **part = parts; *part; part++) {
        if (!**part)
            continue;

        g_autoptr(GPtrArray) folders = paths;

        paths = g_ptr_array_new_with_free_func(g_free);
        EACH (const char, folder, folders)
            add_matches(node, folder, *part, paths);
    }
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}

Outcome *node_run(const Node *node, const char *const *argv, size_t output_limit)
{
    return process_run(&(Command){
        .argv = argv,
        .env = ARGV("LC_ALL=C", "SYSTEMD_COLORS=0", "SYSTEMD_PAGER="),
        .timeout_ms = node->timeout_ms,
        .output_limit = output_limit,
    });
}

char *node_run_failure(const char *tool, const Outcome *outcome)
{
    g_autofree char *why = outcome_describe(outcome);

    return outcome->problem ? g_steal_pointer(&why) : g_strdup_printf("%s failed: %s", tool, why);
}

char *node_ask(const Node *node, const char *const *argv, Error **err)
{
    g_autoptr(Outcome) outcome = node_run(node, argv, LARGEST_FILE);

    if (outcome->status != 0) {
        g_autofree char *why = node_run_failure(argv[0], outcome);

        error_set(err, ERR_FAILED, NULL, "%s", why);
        return NULL;
    }
    return g_strdup(outcome->out->str);
}

static char *process_file(const Node *node, const char *pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%s/%s", pid, name);
    char *text = node_read(node, path, NULL);

    return text ? g_strchomp(text) : NULL;
}

static bool process_is_live(const Node *node, const char *pid, const char *name)
{
    g_autofree char *comm = process_file(node, pid, "comm");

    if (g_strcmp0(comm, name) != 0)
        return false;

    g_autofree char *status = process_file(node, pid, "status");
    g_autofree char *state = field_text(status, "State", ':');

    return state && *state != 'Z' && *state != 'X';
}

GPtrArray *node_processes(const Node *node, const char *name, Error **err)
{
    g_autofree char *proc = node_path(node, "/proc");
    g_autoptr(GError) open_error = NULL;
    g_autoptr(GDir) dir = g_dir_open(proc, 0, &open_error);

    if (!dir) {
        error_set(err, ERR_FAILED, NULL, "cannot list processes: %s", open_error->message);
        return NULL;
    }
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);

    for (const char *pid = NULL; (pid = g_dir_read_name(dir));) {
        if (!g_ascii_isdigit(*pid) || !process_is_live(node, pid, name))
            continue;

        char *command_line = process_file(node, pid, "cmdline");

        if (command_line)
            g_ptr_array_add(found, command_line);
    }
    return found;
}
