/* nhc_fs.c - mounts, and the room on them */
#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/mount.h"
#include "agent/nhc_check.h"
#include "common/text.h"

typedef struct {
    char **paths, **sources, **types, **options; /* all but the paths are patterns */
    bool tolerant;
} MountWish;

static void mount_wish_clear(MountWish *wish)
{
    g_strfreev(wish->paths);
    g_strfreev(wish->sources);
    g_strfreev(wish->types);
    g_strfreev(wish->options);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MountWish, mount_wish_clear)

static GPtrArray *mount_table(NhcCall *call)
{
    g_autofree char *text = nhc_read(call, "/proc/self/mounts");

    return mounts_parse(text);
}

static void set_off_automount(const Node *node, const char *path)
{
    g_autofree char *inside = g_strconcat(path, "/.", NULL);

    node_has(node, inside);
}

static void read_positions(NhcCall *call, MountWish *wish)
{
    char ***lists[] = {&wish->paths, &wish->sources, &wish->types, &wish->options};
    int count = call->variant == NHC_ANY_MODE ? 4 : 3;

    for (int i = 0; i < count; i++) {
        if (*nhc_arg(call, i))
            text_append(lists[i], nhc_arg(call, i));
    }
}

/* -r, -O, -e and -E say how to mount it or what to run, and are passed over. */
static void read_options(NhcCall *call, MountWish *wish)
{
    for (int letter = 0; (letter = nhc_option(call, "0rE:F:O:e:f:o:s:t:"));) {
        wish->tolerant |= letter == '0';
        if (letter == 'F')
            set_off_automount(call->input->node, optarg);
        if (letter == 'f' || letter == 'F')
            text_append(&wish->paths, optarg);
        else if (letter == 's')
            text_append(&wish->sources, optarg);
        else if (letter == 't')
            text_append(&wish->types, optarg);
        else if (letter == 'o')
            text_append(&wish->options, optarg);
    }
    for (int i = 0; *nhc_arg(call, i); i++)
        text_append(&wish->paths, nhc_arg(call, i));
}

static void expect_field(NhcCall *call, const Mount *mount, const char *name, const char *value,
                         char *const *patterns, GString *faults)
{
    for (; patterns && *patterns; patterns++) {
        if (!nhc_matches(call, *patterns, value))
            list_append(faults, "; ", "%s has the %s %s; expected %s", mount->path, name, value,
                        *patterns);
    }
}

static void expect_mode(const NhcCall *call, const Mount *mount, GString *faults)
{
    const char *mode = call->variant == NHC_READ_WRITE ? "rw" : "ro";

    if (call->variant != NHC_ANY_MODE && !mount_has_option(mount, mode))
        list_append(faults, "; ", "%s is not mounted %s", mount->path, mode);
}

Verdict nhc_fs_mount(NhcCall *call)
{
    g_auto(MountWish) wish = {0};
    g_autoptr(GString) faults = g_string_new(NULL);

    if (*nhc_arg(call, 0) == '/')
        read_positions(call, &wish);
    else
        read_options(call, &wish);
    if (!wish.paths)
        return nhc_refuse(call, "it needs a mount point");

    g_autoptr(GPtrArray) mounts = mount_table(call);

    for (char **path = wish.paths; *path; path++) {
        const Mount *mount = mounts_find(mounts, *path);

        if (!mount) {
            list_append(faults, "; ", "%s is not mounted", *path);
            continue;
        }
        expect_mode(call, mount, faults);
        expect_field(call, mount, "source", mount->source, wish.sources, faults);
        expect_field(call, mount, "type", mount->type, wish.types, faults);
        expect_field(call, mount, "options", mount->options, wish.options, faults);
    }
    if (faults->len > 0 && wish.tolerant)
        return verdict(CHECK_PASS, "%s, which -0 allows", faults->str);
    return faults->len > 0 ? verdict(CHECK_FAIL, "%s", faults->str)
                           : verdict(CHECK_PASS, "mounted");
}

/* In kB or inodes, and as df has it: root's reserve is neither used nor free. */
typedef struct {
    int64_t total, used, spare, percent_used;
} Usage;

static Usage usage_of(const struct statvfs *fs, bool inodes)
{
    uint64_t used = inodes ? fs->f_files - fs->f_ffree : fs->f_blocks - fs->f_bfree;
    uint64_t spare = inodes ? fs->f_ffree : fs->f_bavail;
    long double unit = inodes ? 1 : fs->f_frsize / 1024.0L;
    long double percent = used ? 100.0L * used / ((long double)used + spare) : 0;

    return (Usage){
        .total = (int64_t)MIN(unit * (inodes ? fs->f_files : fs->f_blocks), G_MAXINT64),
        .used = (int64_t)MIN(unit * used, G_MAXINT64),
        .spare = (int64_t)MIN(unit * spare, G_MAXINT64),
        .percent_used = (int64_t)percent + (percent > (int64_t)percent),
    };
}

static Verdict judge_usage(NhcCall *call, const Usage *usage)
{
    bool inodes = call->variant & NHC_INODES, spare = call->variant & NHC_FREE;
    int64_t (*amount_of)(NhcCall *, const char *, int64_t) = inodes ? nhc_count : nhc_size;
    const char *limit = nhc_arg(call, 1), *unit = inodes ? "inodes" : "kB";

    if (!(call->variant & (NHC_FREE | NHC_USED))) {
        bool fits = usage->total >= amount_of(call, limit, 0) &&
                    usage->total <= amount_of(call, nhc_arg(call, 2), G_MAXINT64);

        return verdict(fits ? CHECK_PASS : CHECK_FAIL, "%s holds %" G_GINT64_FORMAT " %s",
                       call->args[0], usage->total, unit);
    }
    int64_t amount = spare ? usage->spare : usage->used;
    int64_t percent = spare ? 100 - usage->percent_used : usage->percent_used;
    int64_t percent_limit = nhc_percent(call, limit);
    bool below = percent_limit >= 0 ? percent < percent_limit : amount < amount_of(call, limit, 0);
    bool good = !*limit || below != spare;

    return verdict(good ? CHECK_PASS : CHECK_FAIL, "%s has %" G_GINT64_FORMAT " %s %s (%d%%)%s%s",
                   call->args[0], amount, unit, spare ? "free" : "used", (int)percent,
                   good    ? ""
                   : spare ? "; expected at least "
                           : "; expected less than ",
                   good ? "" : limit);
}

Verdict nhc_fs_space(NhcCall *call)
{
    if (call->count < 1)
        return nhc_refuse(call, "it needs a mount point");

    const char *path = call->args[0];
    g_autofree char *real = node_path(call->input->node, path);
    g_autoptr(GPtrArray) mounts = mount_table(call);
    struct statvfs fs;

    /* NHC lets both of these pass, so files have come to rely on their not failing. */
    if (!mounts_find(mounts, path))
        return verdict(CHECK_SKIP, "%s is not a mount point", path);
    if (statvfs(real, &fs) < 0)
        return nhc_refuse(call, "cannot measure %s: %s", path, strerror(errno));

    Usage usage = usage_of(&fs, call->variant & NHC_INODES);

    if (usage.total == 0)
        return verdict(CHECK_SKIP, "the file system at %s keeps no such count", path);
    return judge_usage(call, &usage);
}
