#include "agent/logs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/boot.h"
#include "agent/task.h"
#include "common/each.h"
#include "common/text.h"

#define CUT_NOTE "[earlier lines left out]\n"
#define JOURNALCTL(...) ARGV("journalctl", "--boot", "--output=short-iso", __VA_ARGS__)

enum { KB = 1000, MOST_FILES = 4, MOST_UNITS = 20, COMMAND_OUTPUT_LIMIT = 16 << 20 };

typedef struct Section Section;
typedef void GatherFn(const Node *node, const Section *section, GString *out);

struct Section {
    const char *title;
    size_t max_bytes;
    GatherFn *gather;
    const char *const *what; /* a command, or globs */
};

typedef struct {
    const Node *node;
    const Section *section;
} Gathering;

/* Appends the end of some bytes as at most max_bytes of whole, printable lines. */
static void append_end(GString *out, const char *bytes, size_t length, size_t max_bytes)
{
    size_t room = max_bytes - sizeof CUT_NOTE;
    g_autoptr(GString) raw = g_string_new(NULL);

    for (size_t i = length - MIN(length, max_bytes); i < length; i++)
        g_string_append_c(raw, bytes[i] ? bytes[i] : ' ');

    g_autofree char *text = text_printable(raw->str);
    const char *start = text;

    if (length > room || strlen(text) > room) {
        start = g_utf8_find_next_char(text + strlen(text) - MIN(strlen(text), room), NULL);

        const char *newline = strchr(start, '\n');

        start = newline && newline[1] ? newline + 1 : start;
        g_string_append(out, CUT_NOTE);
    }
    g_string_append(out, start);
    if (*start && !g_str_has_suffix(start, "\n"))
        g_string_append_c(out, '\n');
}

static void append_command(GString *out, const Node *node, const char *const *argv)
{
    g_autoptr(Outcome) outcome = node_run(node, argv, COMMAND_OUTPUT_LIMIT);

    g_string_append_len(out, outcome->out->str, (gssize)outcome->out->len);
    g_string_append_len(out, outcome->err->str, (gssize)outcome->err->len);
    if (outcome->problem)
        g_string_append_printf(out, "[%s]\n", outcome->problem);
}

/* Links are refused: some log folders belong to other accounts, and we are root. */
static void append_file(GString *out, const char *path, size_t max_bytes)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    g_autofree char *bytes = g_malloc(max_bytes);
    struct stat status;
    ssize_t count = -1;

    if (fd >= 0 && fstat(fd, &status) == 0)
        count = pread(fd, bytes, max_bytes, MAX(status.st_size - (off_t)max_bytes, 0));
    if (count < 0)
        g_string_append_printf(out, "[cannot read it: %s]\n", strerror(errno));
    else
        append_end(out, bytes, count, max_bytes);
    if (fd >= 0)
        close(fd);
}

static int compare_newest_first(const void *a, const void *b)
{
    struct stat first = {0}, second = {0};

    lstat(*(char *const *)a, &first);
    lstat(*(char *const *)b, &second);
    return (first.st_mtime < second.st_mtime) - (first.st_mtime > second.st_mtime);
}

/* The newest files that match under a folder, with equal shares of the space. */
static void append_files(GString *out, const char *folder, const char *const *globs,
                         size_t max_bytes)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    for (; *globs; globs++) {
        g_autoptr(GPtrArray) found = node_glob(&(Node){.root = folder}, *globs);

        EACH (const char, path, found)
            g_ptr_array_add(paths, g_strconcat(folder, path, NULL));
    }
    g_ptr_array_sort(paths, compare_newest_first);
    g_ptr_array_set_size(paths, MIN(paths->len, MOST_FILES));
    EACH (const char, path, paths) {
        g_string_append_printf(out, "--- %s\n", path);
        append_file(out, path, max_bytes / paths->len - KB);
    }
}

static void gather_command(const Node *node, const Section *section, GString *out)
{
    append_command(out, node, section->what);
}

static void gather_files(const Node *node, const Section *section, GString *out)
{
    append_files(out, node->root, section->what, section->max_bytes);
}

static void gather_own_files(const Node *node, const Section *section, GString *out)
{
    append_files(out, node->state_dir, section->what, section->max_bytes);
}

/* Files that are small, and may be links or have no size. */
static void gather_tables(const Node *node, const Section *section, GString *out)
{
    for (const char *const *path = section->what; *path; path++) {
        g_autofree char *text = node_read(node, *path, NULL);

        if (text)
            g_string_append_printf(out, "--- %s\n%s\n", *path, g_strchomp(text));
    }
}

static void gather_failed_units(const Node *node, const Section *section, GString *out)
{
    g_autoptr(Error) err = NULL;
    g_autoptr(GPtrArray) units = boot_failed_units(node, &err);

    if (!units) {
        g_string_append_printf(out, "[%s]\n", err->cause);
        return;
    }
    for (unsigned i = 0; i < MIN(units->len, MOST_UNITS); i++) {
        g_autoptr(GString) status = g_string_new(NULL);
        const char *unit = units->pdata[i];

        append_command(status, node,
                       ARGV("systemctl", "status", "--full", "--lines=30", "--", unit));
        g_string_append_printf(out, "--- %s\n", unit);
        append_end(out, status->str, status->len,
                   section->max_bytes / MIN(units->len, MOST_UNITS) - KB);
    }
    for (unsigned i = MOST_UNITS; i < units->len; i++)
        g_string_append_printf(out, "--- %s\n", (const char *)units->pdata[i]);
}

/* slurm.conf is read last, because it is often on the very mount that has failed. */
static void gather_slurmd_log(const Node *node, const Section *section, GString *out)
{
    const char *const *configs = ARGV("/run/slurm/conf/slurm.conf", "/etc/slurm/slurm.conf");

    gather_files(node, section, out);
    for (; out->len == 0 && *configs; configs++) {
        g_autofree char *config = node_read(node, *configs, NULL);
        g_autofree char *path = field_text(config, "SlurmdLogFile", '=');

        if (!path || !g_path_is_absolute(path))
            continue;
        path[strcspn(path, " \t#")] = '\0';
        /* %h and %n stand for the node's names. */
        for (char *mark = path; (mark = strchr(mark, '%')) && mark[1];)
            mark[0] = mark[1] = '*';
        append_files(out, node->root, ARGV(path), section->max_bytes);
    }
}

static const Section SECTIONS[] = {
    {"System state", KB, gather_command, ARGV("systemctl", "is-system-running")},
    {"Failed units", 120 * KB, gather_failed_units},
    {"Unfinished systemd jobs", 10 * KB, gather_command, ARGV("systemctl", "list-jobs", "--full")},
    {"Errors of this boot", 120 * KB, gather_command, JOURNALCTL("--priority=err", "--lines=1000")},
    {"Probe jobs", 100 * KB, gather_own_files, ARGV("/probe-*.out")},
    {"slurmd's journal", 40 * KB, gather_command, JOURNALCTL("--unit=slurmd", "--lines=300")},
    {"slurmd's log", 100 * KB, gather_slurmd_log,
     ARGV("/var/log/slurm*/slurmd*.log", "/var/log/slurmd*.log")},
    {"cloud-init's status", 20 * KB, gather_tables, ARGV("/run/cloud-init/status.json")},
    {"cloud-init's logs", 180 * KB, gather_files, ARGV("/var/log/cloud-init*.log")},
    {"Mounts", 50 * KB, gather_tables, ARGV("/proc/self/mounts", "/etc/fstab")},
    {"End of this boot's journal", 250 * KB, gather_command, JOURNALCTL("--lines=2000")},
};

static json_t *gathering_run(const void *arg, Error **err G_GNUC_UNUSED)
{
    const Gathering *gathering = arg;
    g_autoptr(GString) raw = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);

    gathering->section->gather(gathering->node, gathering->section, raw);
    append_end(text, raw->str, raw->len, gathering->section->max_bytes);
    return json_text(text->len > 0 ? text->str : "[none]\n");
}

char *logs_collect(const Node *node)
{
    GString *bundle = g_string_new(NULL);
    Task *tasks[G_N_ELEMENTS(SECTIONS)];

    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++)
        tasks[i] =
            task_start(gathering_run, &(Gathering){node, &SECTIONS[i]}, 2 * node->timeout_ms);
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++) {
        g_autoptr(Error) err = NULL;
        g_autoptr(json_t) text = task_finish(tasks[i], &err);

        list_append(bundle, "\n", "===== %s =====\n", SECTIONS[i].title);
        if (text)
            g_string_append(bundle, json_string_value(text));
        else
            g_string_append_printf(bundle, "[%s]\n", err->cause);
    }
    g_assert(bundle->len <= LOGS_MAX_BYTES);
    return g_string_free(bundle, FALSE);
}
