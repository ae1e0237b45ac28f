#include "project/project.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "common/each.h"
#include "common/file.h"
#include "common/text.h"
#include "project/ini.h"

#define NAME_RULE "Use up to 64 letters, digits and . _ -, starting with a letter or digit."
#define NO_CHEF                                                                                    \
    "Chef is not part of Pitcrew. Do that work in cluster-init scripts, or put it in the image."

enum { LONGEST_NAME = 64, MOST_INI_BYTES = 1 << 20, DEEPEST = 32, MOST_NAMED = 10 };

bool project_is_name(const char *text)
{
    size_t length = text ? strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-") : 0;

    return length > 0 && length <= LONGEST_NAME && !text[length] && g_ascii_isalnum(*text);
}

static void file_free(void *item)
{
    ProjectFile *file = item;

    g_free(file->path);
    g_free(file);
}

void project_free(Project *project)
{
    if (!project)
        return;
    g_free(project->folder);
    g_free(project->name);
    g_free(project->version);
    g_strfreev(project->specs);
    g_strfreev(project->blobs);
    g_strfreev(project->warnings);
    g_ptr_array_unref(project->files);
    g_free(project);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *names_in(const char *folder, Error **err)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) dir = g_dir_open(folder, 0, &error);

    if (!dir) {
        error_set(err, ERR_INVALID, "The daemon's account must be able to read it.", "%s",
                  error->message);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

    for (const char *name = NULL;
         names->len <= PROJECT_MOST_FILES && (name = g_dir_read_name(dir));)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    return names;
}

static bool fits(const Project *project, const char *path, int depth, Error **err)
{
    const char *remedy = "Put large software in the image, or on a shared mount.";

    if (depth > DEEPEST)
        error_set(err, ERR_INVALID, "Look for a link that leads in a circle.",
                  "%s lies more than %d folders deep", path, DEEPEST);
    else if (project->files->len > PROJECT_MOST_FILES)
        error_set(err, ERR_INVALID, remedy, "%s has more than the limit of %d files",
                  project->folder, PROJECT_MOST_FILES);
    else if (project->bytes > PROJECT_MOST_BYTES)
        error_set(err, ERR_INVALID, remedy, "with %s the project passes the limit of 2 GiB", path);
    else
        return true;
    return false;
}

static bool add_tree(Project *project, const char *within, int depth, Error **err)
{
    g_autofree char *path = g_build_filename(project->folder, within, NULL);
    GStatBuf status;
    int problem = g_stat(path, &status) == 0 ? 0 : errno;

    if (problem == ENOENT && depth == 0)
        return true;
    if (problem || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))) {
        error_set(err, ERR_INVALID, "Mend it or remove it.", "cannot read %s: %s", path,
                  problem ? g_strerror(problem) : "it is neither a file nor a folder");
        return false;
    }
    ProjectFile *file = g_new(ProjectFile, 1);
    bool is_folder = S_ISDIR(status.st_mode);

    *file = (ProjectFile){g_strdup(within), status.st_mode & 0755, is_folder ? 0 : status.st_size,
                          is_folder};
    g_ptr_array_add(project->files, file);
    project->bytes += file->bytes;
    if (!fits(project, path, depth, err))
        return false;

    g_autoptr(GPtrArray) names = is_folder ? names_in(path, err) : NULL;

    EACH (const char, name, names) {
        g_autofree char *child = g_build_filename(within, name, NULL);

        if (!text_equal(name, ".git") && !add_tree(project, child, depth + 1, err))
            return false;
    }
    return names || !is_folder;
}

/* CycleCloud's own `project init` leaves empty folders for it. */
static bool lacks_chef(const Project *project, const char *spec, Error **err)
{
    g_autofree char *within = g_build_filename("specs", spec, "chef", NULL);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(file_free);

    if (!add_tree(&(Project){project->folder, .files = files}, within, 0, err))
        return false;
    EACH (const ProjectFile, file, files) {
        const char *name = strrchr(file->path, '/') + 1;

        if (file->is_folder || *name == '.' || g_str_has_prefix(name, "README"))
            continue;
        error_set(err, ERR_INVALID, NO_CHEF, "the spec %s uses Chef: %s", spec, file->path);
        return false;
    }
    return true;
}

static bool add_specs(Project *project, Error **err)
{
    g_autofree char *specs = g_build_filename(project->folder, "specs", NULL);
    bool has_specs = g_file_test(specs, G_FILE_TEST_IS_DIR);
    g_autoptr(GPtrArray) names = has_specs ? names_in(specs, err) : NULL;

    if (has_specs && !names)
        return false;
    EACH (const char, name, names) {
        g_autofree char *path = g_build_filename(specs, name, NULL);
        g_autofree char *within = g_build_filename("specs", name, "cluster-init", NULL);

        if (*name == '.' || !g_file_test(path, G_FILE_TEST_IS_DIR))
            continue;
        if (!project_is_name(name)) {
            error_set(err, ERR_INVALID, NAME_RULE, "%s cannot be the name of a spec", path);
            return false;
        }
        if (!lacks_chef(project, name, err) || !add_tree(project, within, 0, err))
            return false;
        text_append(&project->specs, name);
    }
    if (!project->specs)
        error_set(err, ERR_INVALID, "Put its scripts in specs/default/cluster-init/scripts.",
                  "%s has no spec", project->folder);
    return project->specs != NULL;
}

static bool read_names(Project *project, GHashTable *ini, const char *path, Error **err)
{
    const char *version = g_hash_table_lookup(ini, "project/version");

    project->name = g_strdup(g_hash_table_lookup(ini, "project/name"));
    project->version = g_strdup(version && *version ? version : "1.0.0");
    if (!project->name)
        error_set(err, ERR_INVALID, "Add a line such as name = tools under [project].",
                  "%s does not name the project", path);
    else if (!project_is_name(project->name))
        error_set(err, ERR_INVALID, NAME_RULE, "%s: \"%.80s\" cannot be a project's name", path,
                  project->name);
    else if (!project_is_name(project->version))
        error_set(err, ERR_INVALID, NAME_RULE, "%s: \"%.80s\" cannot be a version", path, version);
    else
        return true;
    return false;
}

static bool lacks_run_list(GHashTable *ini, const char *path, Error **err)
{
    GHashTableIter each;
    char *key = NULL, *value = NULL;

    g_hash_table_iter_init(&each, ini);
    while (g_hash_table_iter_next(&each, (void **)&key, (void **)&value)) {
        if (!g_pattern_match_simple("spec */run_list", key) || !*value)
            continue;
        error_set(err, ERR_INVALID, NO_CHEF, "%s: [%.*s] has a Chef run_list", path,
                  (int)strcspn(key, "/"), key);
        return false;
    }
    return true;
}

static bool find_blobs(Project *project, const char *listed, const char *path, Error **err)
{
    g_auto(GStrv) names = g_strsplit_set(listed ? listed : "", ",\n", -1);

    EACH (const ProjectFile, file, project->files) {
        if (!file->is_folder && g_str_has_prefix(file->path, "blobs/"))
            text_append(&project->blobs, file->path + strlen("blobs/"));
    }
    for (char **name = names; *name; name++) {
        if (!*g_strstrip(*name) || text_listed(project->blobs, *name))
            continue;
        error_set(err, ERR_INVALID, "Put it in blobs/, or take it off the list.",
                  "%s lists the blob \"%.200s\", which is missing", path, *name);
        return false;
    }
    return true;
}

/* Only the first lines count: an installer may carry an archive behind them. */
static const char *script_flaw(const char *path)
{
    char start[1024] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, start, sizeof start - 1);

    if (fd >= 0)
        close(fd);
    if (length >= 2 && (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0 ||
                        !start[0] != !start[1]))
        return "is in UTF-16";
    if (strstr(start, "\r\n"))
        return "has CRLF line endings";
    if (strchr(start, '\r') && !strchr(start, '\n'))
        return "has CR line endings";
    return g_str_has_prefix(start, "\xef\xbb\xbf") ? "begins with a byte order mark" : NULL;
}

static bool check_scripts(Project *project, Error **err)
{
    g_autoptr(GString) flaws = g_string_new(NULL);
    int count = 0;

    EACH (const ProjectFile, file, project->files) {
        g_auto(GStrv) parts = g_strsplit(file->path, "/", 6);
        g_autofree char *path = g_build_filename(project->folder, file->path, NULL);
        bool in_spec = text_equal(parts[0], "specs") && g_strv_length(parts) >= 5;
        bool in_scripts = in_spec && !parts[5] && text_equal(parts[3], "scripts");
        bool is_shell = !file->is_folder && g_str_has_suffix(file->path, ".sh");
        const char *flaw = is_shell ? script_flaw(path) : NULL;
        g_autofree char *warning = NULL;

        if (flaw && in_spec && !text_equal(parts[3], "files")) {
            if (count++ < MOST_NAMED)
                g_string_append_printf(flaws, "%s%s %s", count > 1 ? "; " : "", file->path, flaw);
        } else if (flaw) {
            warning = g_strdup_printf("%s %s, so a shell could not run it.", file->path, flaw);
        } else if (in_scripts && !is_shell && !file->is_folder && *parts[4] != '.' &&
                   !g_str_has_prefix(parts[4], "README")) {
            warning = g_strdup_printf("%s will not run: only .sh files do.", file->path);
        }
        if (warning)
            text_append(&project->warnings, warning);
    }
    if (count > MOST_NAMED)
        g_string_append_printf(flaws, "; and so have %d more", count - MOST_NAMED);
    if (count > 0)
        error_set(err, ERR_INVALID,
                  "A shell cannot run such a script. Save it as plain UTF-8 with LF line endings, "
                  "as dos2unix does.",
                  "in %s, %s", project->folder, flaws->str);
    return count == 0;
}

Project *project_read(const char *folder, Error **err)
{
    g_autofree char *path = g_build_filename(folder, "project.ini", NULL);

    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        error_set(err, ERR_INVALID, "Name the project's folder; `pitcrew project init` makes one.",
                  "%s has no project.ini that can be read", folder);
        return NULL;
    }
    g_autofree char *text = file_read_text(path, MOST_INI_BYTES, err);
    g_autoptr(GHashTable) ini = text ? ini_parse(text, path, err) : NULL;
    g_autoptr(Project) project = g_new0(Project, 1);

    project->folder = g_strdup(folder);
    project->files = g_ptr_array_new_with_free_func(file_free);
    if (!ini || !read_names(project, ini, path, err) || !lacks_run_list(ini, path, err) ||
        !add_tree(project, "blobs", 0, err) || !add_specs(project, err) ||
        !find_blobs(project, g_hash_table_lookup(ini, "blobs/files"), path, err) ||
        !check_scripts(project, err))
        return NULL;
    return g_steal_pointer(&project);
}

static bool put_file(const char *folder, const char *within, const char *text, Error **err)
{
    g_autofree char *path = g_build_filename(folder, within, NULL);
    g_autofree char *parent = g_path_get_dirname(path);

    if (g_mkdir_with_parents(text ? parent : path, 0777) == 0 &&
        (!text || g_file_set_contents(path, text, -1, NULL)))
        return true;
    error_set(err, ERR_FAILED, NULL, "cannot write %s: %s", path, g_strerror(errno));
    return false;
}

bool project_init(const char *folder, Error **err)
{
    static const char SCRIPT[] =
        "#!/bin/bash\n"
        "# Runs as root, once for each OS disk, in lexical order with the other .sh files here.\n"
        "# ../files is $CYCLECLOUD_SPEC_PATH/files, and `jetpack download NAME` fetches a blob.\n"
        "set -euo pipefail\n"
        "\n"
        "echo \"Setting up $(jetpack config cyclecloud.node.name)\"\n";
    g_autofree char *name = g_path_get_basename(folder);
    g_autofree char *ini = g_strdup_printf("[project]\nname = %s\nversion = 1.0.0\n", name);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

    if (!project_is_name(name)) {
        error_set(err, ERR_INVALID, NAME_RULE, "\"%s\" cannot be a project's name", name);
        return false;
    }
    if (dir && g_dir_read_name(dir)) {
        error_set(err, ERR_INVALID, "Name a new folder.", "%s is not empty", folder);
        return false;
    }
    return put_file(folder, "project.ini", ini, err) && put_file(folder, "blobs", NULL, err) &&
           put_file(folder, "specs/default/cluster-init/files", NULL, err) &&
           put_file(folder, "specs/default/cluster-init/tests", NULL, err) &&
           put_file(folder, "specs/default/cluster-init/scripts/10-example.sh", SCRIPT, err);
}
