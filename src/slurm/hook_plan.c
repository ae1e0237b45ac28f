/* Working out the files as they should be: first as the site would have them without us, and then,
 * to install, with our hooks added to that. */
#include "slurm/hook_parts.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "slurm/hook_conf.h"

/* The first in reverse alphabetical order, which is how Slurm runs a pattern's matches. */
#define DROP_IN "zz-pitcrew"
#define PLAIN_PATH G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+@:,"
#define SET_DIRECTORY                                                                              \
    "Set hooks.directory to a folder that the scheduler and every node share, and that only "      \
    "root can write."

enum {
    DEEPEST_INCLUDE = 8,
    /* From here a reconfigure starts the daemons afresh. Before, slurmctld looked only at its start
     * for whether there is an EpilogSlurmctld. */
    RESTARTS_ITSELF = 2311,
    TAKES_SEVERAL_LINES = 2405,
};

typedef struct {
    const HookSite *site;
    HookPlan *plan;
    char *config; /* what slurmctld is running with */
    char *cluster_name, *conf_folder;
    int version;
} Planner;

/* One of the site's own settings for a hook. */
typedef struct {
    HookFile *file;
    GPtrArray *entries; /* of that file */
    const ConfEntry *entry;
} Setting;

static void setting_clear(Setting *setting)
{
    g_clear_pointer(&setting->entries, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Setting, setting_clear)

static void file_free(void *arg)
{
    HookFile *file = arg;

    g_free(file->path);
    g_free(file->real);
    g_free(file->before);
    g_free(file->after);
    g_free(file);
}

void hook_plan_free(HookPlan *plan)
{
    if (!plan)
        return;
    g_ptr_array_unref(plan->confs);
    g_ptr_array_unref(plan->scripts);
    g_free(plan->folder);
    g_strfreev(plan->old_folders);
    g_free(plan->epilog);
    g_free(plan->controller_epilog);
    g_free(plan->slurm_user);
    g_free(plan);
}

static bool is_ours(const char *value)
{
    return g_str_has_suffix(value, "/" HOOK_FOLDER "/" NODE_HOOK) ||
           g_str_has_suffix(value, "/" HOOK_FOLDER "/" CONTROLLER_HOOK);
}

/* Of `scontrol show config`, where a key with several values is numbered. Never NULL. */
static char **running_values(const char *config, const char *key)
{
    g_auto(GStrv) lines = g_strsplit(config, "\n", -1);
    char **values = g_new0(char *, 1);

    for (char **line = lines; *line; line++) {
        const char *value = strstr(*line, "= ");

        if (value && g_str_has_prefix(*line, key) && strchr(" [", (*line)[strlen(key)]) &&
            !text_equal(value, "= (null)"))
            text_append(&values, value + 2);
    }
    return values;
}

static char *running_value(const char *config, const char *key)
{
    g_auto(GStrv) values = running_values(config, key);

    return g_strdup(*values ? *values : "");
}

static bool is_loaded(const char *config, const char *key, const char *wanted)
{
    g_auto(GStrv) values = running_values(config, key);

    for (char **value = values; *value; value++) {
        if (is_ours(*value) && !text_equal(*value, wanted))
            return false;
    }
    return !wanted || !is_ours(wanted) || text_listed(values, wanted);
}

bool hooks_are_loaded(const HookPlan *plan, const char *config)
{
    return is_loaded(config, "Epilog", plan->epilog) &&
           is_loaded(config, "EpilogSlurmctld", plan->controller_epilog);
}

static HookFile *find_file(const GPtrArray *files, const char *path)
{
    EACH (HookFile, file, files) {
        if (text_equal(file->path, path))
            return file;
    }
    return NULL;
}

/* Adds it to the list, as it is now and as if it were to go. */
static HookFile *read_file(const Planner *planner, GPtrArray *files, const char *path, Error **err)
{
    static const char READ[] = "readlink -m \"$1\"\n"
                               "[ -e \"$1\" ] || { echo absent; exit; }\n"
                               "if [ -x \"$1\" ]; then echo executable; else echo plain; fi\n"
                               "cat \"$1\"";
    HookFile *file = find_file(files, path);
    g_autofree char *said = file ? NULL : hook_ask(planner->site, err, READ, path, NULL);
    g_auto(GStrv) parts = said ? g_strsplit(said, "\n", 3) : NULL;

    if (!said)
        return file;
    if (g_strv_length(parts) != 3) {
        error_set(err, ERR_FAILED, NULL, "the scheduler's copy of %s came cut short", path);
        return NULL;
    }
    file = g_new(HookFile, 1);
    *file =
        (HookFile){g_strdup(path), g_strdup(parts[0]),
                   text_equal(parts[1], "absent") ? NULL : g_strdup(parts[2]),
                   .disabled = files == planner->plan->scripts && text_equal(parts[1], "plain")};
    g_ptr_array_add(files, file);
    return file;
}

/* It may have %c for the cluster's name, and is relative to slurm.conf's folder. NULL for what is
 * no Include, and for a pattern, which Slurm passes over. */
static char *included_path(const Planner *planner, const ConfEntry *entry)
{
    g_auto(GStrv) parts = g_strsplit(entry->value, "%c", -1);
    g_autofree char *path = g_strjoinv(planner->cluster_name, parts);

    if (!text_equal(entry->key, "include") || strchr(path, '*'))
        return NULL;
    return g_build_filename(g_path_is_absolute(path) ? "" : planner->conf_folder, path, NULL);
}

static void note_old_folder(HookPlan *plan, const char *value)
{
    g_autofree char *folder = g_path_get_dirname(value);

    if (is_ours(value) && !text_listed(plan->old_folders, folder))
        text_append(&plan->old_folders, folder);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by the depth */
static bool read_conf(Planner *planner, const char *path, int depth, Error **err)
{
    HookFile *file = read_file(planner, planner->plan->confs, path, err);

    if (file && (!file->before || depth > DEEPEST_INCLUDE)) {
        error_set(err, ERR_FAILED, "Mend the Include that names it.", "%s %s", path,
                  file->before ? "is included too deeply" : "is not on the scheduler");
        return false;
    }
    if (!file || (!file->after && !(file->after = conf_restore(file->before, path, is_ours, err))))
        return false;

    g_autoptr(GPtrArray) with_ours = conf_entries(file->before);
    g_autoptr(GPtrArray) entries = conf_entries(file->after);

    EACH (const ConfEntry, entry, with_ours)
        note_old_folder(planner->plan, entry->value);
    EACH (const ConfEntry, entry, entries) {
        g_autofree char *included = included_path(planner, entry);

        /* Taken for the site's, it would be made to call itself. */
        if (is_ours(entry->value)) {
            error_set(err, ERR_CONFLICT,
                      "Put back the site's own line, which the end of that script names; or "
                      "delete the line, if it names none.",
                      "%s names our hook %s, in a line that is not marked as ours", path,
                      entry->value);
            return false;
        }
        if (included && !read_conf(planner, included, depth + 1, err))
            return false;
    }
    return true;
}

/* The first or the last line with this key, in the order that Slurm reads them. */
/* NOLINTNEXTLINE(misc-no-recursion): read_conf() has bounded it */
static void find_setting(const Planner *planner, HookFile *file, const char *key, bool last,
                         Setting *found)
{
    g_autoptr(GPtrArray) entries = conf_entries(file->after);

    EACH (const ConfEntry, entry, entries) {
        g_autofree char *included = included_path(planner, entry);

        if (included) {
            find_setting(planner, find_file(planner->plan->confs, included), key, last, found);
        } else if (text_equal(entry->key, key) && (last || !found->entry)) {
            setting_clear(found);
            *found = (Setting){file, g_ptr_array_ref(entries), entry};
        }
    }
}

static Setting site_setting(const Planner *planner, const char *key, bool last)
{
    Setting found = {NULL};

    find_setting(planner, planner->plan->confs->pdata[0], key, last, &found);
    return found;
}

/* A name for our file that the pattern matches, if its only wildcard is a star in its last part. */
static char *drop_in_for(const ConfEntry *entry)
{
    const char *pattern = entry ? entry->value : "", *star = strpbrk(pattern, "*?[");

    if (*pattern != '/' || !star || *star != '*' || strpbrk(star + 1, "*?[/") || star[-1] == '\\')
        return NULL;
    return g_strdup_printf("%.*s" DROP_IN "%s", (int)(star - pattern), pattern, star + 1);
}

static bool read_scripts_in(const Planner *planner, const char *folder, Error **err)
{
    g_autofree char *node = g_build_filename(folder, NODE_HOOK, NULL);
    g_autofree char *controller = g_build_filename(folder, CONTROLLER_HOOK, NULL);

    return read_file(planner, planner->plan->scripts, node, err) &&
           read_file(planner, planner->plan->scripts, controller, err);
}

static bool read_scripts(const Planner *planner, Error **err)
{
    HookPlan *plan = planner->plan;

    for (char **folder = plan->old_folders; folder && *folder; folder++) {
        if (!read_scripts_in(planner, *folder, err))
            return false;
    }
    EACH (const HookFile, conf, plan->confs) {
        g_autoptr(GPtrArray) entries = conf_entries(conf->after);

        EACH (const ConfEntry, entry, entries) {
            g_autofree char *drop_in = text_equal(entry->key, "epilog") ? drop_in_for(entry) : NULL;

            if (drop_in && !read_file(planner, plan->scripts, drop_in, err))
                return false;
        }
    }
    return read_scripts_in(planner, plan->folder, err);
}

static bool read_running(Planner *planner, Error **err)
{
    static const char LOOK[] =
        "config=$(scontrol show config) || fail \"Slurm does not answer. $config\"\n"
        "printf '%s\\n' \"$config\"\n"
        "! pgrep -x slurmctld >/dev/null || echo '@controller = here'\n"
        "! systemctl is-active --quiet slurmctld 2>/dev/null || echo '@unit = active'\n"
        "[ ! -e \"$1\" ] || echo '@spool = there'\n"
        "[ ! -f \"$1/ended\" ] || stat -c '@spool_owner = %U' \"$1/ended\"";
    HookPlan *plan = planner->plan;
    const char *config = planner->config =
        hook_ask(planner->site, err, LOOK, planner->site->spool, NULL);

    if (!config)
        return false;

    g_autofree char *version = running_value(config, "SLURM_VERSION");
    g_autofree char *name = running_value(config, "ClusterName");
    g_autofree char *parameters = running_value(config, "SlurmctldParameters");
    g_autofree char *patience = running_value(config, "MessageTimeout");
    g_autofree char *owner = running_value(config, "@spool_owner");
    char *minor = NULL;

    planner->version = 100 * (int)g_ascii_strtoll(version, &minor, 10);
    planner->version += *minor ? (int)g_ascii_strtoll(minor + 1, NULL, 10) : 0;
    planner->cluster_name = g_ascii_strdown(name, -1);
    plan->slurm_user = g_strdelimit(running_value(config, "SlurmUser"), "(", '\0');
    plan->configless = strcasestr(parameters, "enable_configless") != NULL;
    plan->patience_s = (int)g_ascii_strtoll(patience, NULL, 10);
    plan->has_unit = strstr(config, "\n@unit = ") != NULL;
    plan->spool_there = strstr(config, "\n@spool = ") != NULL;
    plan->spool_ready = text_equal(owner, plan->slurm_user);
    return true;
}

static bool read_site(Planner *planner, Error **err)
{
    HookPlan *plan = planner->plan;

    if (!read_running(planner, err))
        return false;

    g_autofree char *path = running_value(planner->config, "SLURM_CONF");
    g_autofree char *running = running_value(planner->config, "EpilogSlurmctld");

    planner->conf_folder = g_path_get_dirname(path);
    note_old_folder(plan, running);
    if (!read_conf(planner, path, 0, err))
        return false;

    /* Behind the link, as on CycleCloud, where /etc/slurm is each machine's own. */
    g_autofree char *beside = g_path_get_dirname(((HookFile *)plan->confs->pdata[0])->real);

    plan->folder = g_build_filename(planner->site->directory ? planner->site->directory : beside,
                                    HOOK_FOLDER, NULL);
    if (!read_scripts(planner, err))
        return false;
    plan->found = plan->old_folders || plan->spool_there;
    EACH (const HookFile, script, plan->scripts)
        plan->found |= script->before != NULL;
    return true;
}

/* Whoever can rename a folder above the scripts can run anything as root on every node. */
static bool may_install(const Planner *planner, Error **err)
{
    static const char FIND_OPEN_FOLDER[] =
        "[ -d \"${1%/*}/\" ] || { echo \"${1%/*} is no folder on the scheduler\"; exit; }\n"
        "for at in \"$1\" \"$(readlink -m \"$1\")\"; do while [ -n \"$at\" ]; do\n"
        "    [ ! -e \"$at\" ] || find -H \"$at\" -maxdepth 0 \\( ! -user 0 ! -user \"$2\" -o \\\n"
        "        ! -perm -1000 \\( -perm -002 -o -perm -020 ! -group 0 ! -group \"$(id -g "
        "\"$2\")\" "
        "\\) \\) \\\n"
        "        -printf 'others than root and SlurmUser can write to %p\\n' || exit\n"
        "    at=${at%/*}\n"
        "done; done";
    const HookPlan *plan = planner->plan;

    if (!strstr(planner->config, "\n@controller = ")) {
        error_set(err, ERR_UNSAFE, "Set scheduler.host to the machine that runs it.",
                  "slurmctld does not run on the scheduler, so its hook would write elsewhere");
        return false;
    }
    if (plan->folder[strspn(plan->folder, PLAIN_PATH)]) {
        error_set(err, ERR_UNSAFE, SET_DIRECTORY,
                  "the path %s has characters that slurm.conf would misread", plan->folder);
        return false;
    }
    g_autofree char *open =
        hook_ask(planner->site, err, FIND_OPEN_FOLDER, plan->folder, plan->slurm_user, NULL);

    if (open && *open)
        error_set(err, ERR_UNSAFE, SET_DIRECTORY, "the hooks cannot go in %s: %.*s", plan->folder,
                  (int)strcspn(open, "\n"), open);
    return open && !*open;
}

static void take_text(HookFile *file, char *text)
{
    g_free(file->after);
    file->after = text;
}

/* CycleCloud writes slurm.conf anew when it reinstalls the scheduler, and keeps this one. */
static HookFile *lasting_conf(const HookPlan *plan)
{
    EACH (HookFile, conf, plan->confs) {
        if (g_str_has_suffix(conf->path, "/site_specific.conf"))
            return conf;
    }
    return plan->confs->pdata[0];
}

/* Names our script in place of the site's, which it is to run, or else in a line of its own. */
static bool put_in_front(const Planner *planner, const Setting *theirs, const char *key,
                         const char *path, Error **err)
{
    HookFile *conf = lasting_conf(planner->plan);

    if (!theirs->entry) {
        take_text(conf, conf_add(conf->after, NULL, key, path));
        return true;
    }
    /* Slurm sends such a script to configless nodes, but only while slurm.conf names it. */
    if (*theirs->entry->value != '/') {
        error_set(err, ERR_UNSAFE, "Give it as an absolute path.",
                  "%s: our hook cannot call the %s \"%s\"", theirs->file->path, key,
                  theirs->entry->value);
        return false;
    }
    take_text(theirs->file, conf_replace(theirs->file->after, theirs->entry, path));
    return true;
}

/* Ours runs first, because Slurm runs no more once one has failed. */
static bool add_node_hook(const Planner *planner, Error **err)
{
    HookPlan *plan = planner->plan;
    bool several = planner->version >= TAKES_SEVERAL_LINES;
    g_auto(Setting) theirs = site_setting(planner, "epilog", !several);
    const char *chained = NULL;

    plan->epilog = planner->site->directory ? NULL : drop_in_for(theirs.entry);
    if (!plan->epilog) {
        plan->epilog = g_build_filename(plan->folder, NODE_HOOK, NULL);
        if (several && theirs.entry)
            take_text(theirs.file,
                      conf_add(theirs.file->after, theirs.entry, "Epilog", plan->epilog));
        else if (put_in_front(planner, &theirs, "Epilog", plan->epilog, err))
            chained = theirs.entry ? theirs.entry->value : NULL;
        else
            return false;
    }
    take_text(find_file(plan->scripts, plan->epilog),
              hook_node_script(planner->site->bin, chained));
    return true;
}

/* Never in a line of its own beside theirs: slurmctld runs those side by side, and lets go of the
 * job when the first has ended. */
static bool add_controller_hook(const Planner *planner, Error **err)
{
    HookPlan *plan = planner->plan;
    g_auto(Setting) theirs = site_setting(planner, "epilogslurmctld", true);

    plan->controller_epilog = g_build_filename(plan->folder, CONTROLLER_HOOK, NULL);
    take_text(
        find_file(plan->scripts, plan->controller_epilog),
        hook_controller_script(planner->site->spool, theirs.entry ? theirs.entry->value : NULL));
    return put_in_front(planner, &theirs, "EpilogSlurmctld", plan->controller_epilog, err);
}

bool hook_file_changes(const HookFile *file)
{
    return !text_equal(file->before, file->after) || (file->after && file->disabled);
}

static void plan_reload(const Planner *planner)
{
    HookPlan *plan = planner->plan;
    g_autofree char *running = running_value(planner->config, "EpilogSlurmctld");
    g_auto(Setting) wanted = site_setting(planner, "epilogslurmctld", true);

    plan->reload = !hooks_are_loaded(plan, planner->config);
    EACH (const HookFile, conf, plan->confs)
        plan->reload |= hook_file_changes(conf);
    plan->restart =
        plan->reload && planner->version < RESTARTS_ITSELF && !*running != !wanted.entry;
}

HookPlan *hooks_plan(const HookSite *site, bool installing, Error **err)
{
    g_autoptr(HookPlan) plan = g_new0(HookPlan, 1);
    Planner planner = {site, plan};

    plan->installing = installing;
    plan->confs = g_ptr_array_new_with_free_func(file_free);
    plan->scripts = g_ptr_array_new_with_free_func(file_free);

    bool planned = read_site(&planner, err) &&
                   (!installing || (may_install(&planner, err) && add_node_hook(&planner, err) &&
                                    add_controller_hook(&planner, err)));

    if (planned)
        plan_reload(&planner);
    g_free(planner.config);
    g_free(planner.cluster_name);
    g_free(planner.conf_folder);
    return planned ? g_steal_pointer(&plan) : NULL;
}
