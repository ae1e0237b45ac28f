/* projects.c - CycleCloud's cluster-init
 *
 * The marks of what has run are on the OS disk. CycleCloud kept them on the temporary disk, which a
 * reimage leaves alone, so that its fresh nodes went without their scripts. A mark holds its
 * script's hash: a project's new version runs the scripts that it adds or changes.
 */
#include <string.h>
#include <sys/stat.h>

#include "agent/jetpack.h"
#include "agent/setup/stages.h"
#include "common/each.h"
#include "common/text.h"

#define CLUSTER_INIT_DIR "/mnt/cluster-init"
#define UNPACKED_DIR SETUP_DIR "/projects"

/* Output goes straight to the log, so a script may leave a daemon behind that goes on printing.
 * bash runs a script that has no #! line itself. */
#define LOGGED "exec >\"$1\" 2>&1 </dev/null; shift; exec \"$@\""

typedef struct {
    const json_t *project;
    const char *name; /* PROJECT/SPEC */
    const char *path;
} Spec;

const char *project_folder(Run *run, const json_t *project)
{
    return run_text(run, UNPACKED_DIR "/%s", json_text_at(project, "archive"));
}

static void ensure_unpacked(Run *run, const json_t *project)
{
    const char *draft = run_path(run, UNPACKED_DIR "/.new");

    if (node_has(run->node, project_folder(run, project)))
        return;
    run_tool(run, ARGV("rm", "-rf", draft));
    run_tool(run, ARGV("mkdir", "-p", draft));
    run_tool(run, ARGV("tar", "--extract", "--no-same-owner", "--no-same-permissions",
                       "--directory", draft, "--file",
                       run_path(run, run_text(run, ARCHIVES_DIR "/%s",
                                              json_text_at(project, "archive")))));
    run_tool(run, ARGV("mv", "-T", draft, run_path(run, project_folder(run, project))));
}

/* Scripts write in their own folders, so what is there is not compared with the archive. */
static void ensure_placed(Run *run, const Spec *spec)
{
    const char *archive = json_text_at(spec->project, "archive");
    const char *mark = run_text(run, SETUP_DIR "/ran/%s/archive", spec->name);
    const char *source = run_text(run, "%s/specs/%s", project_folder(run, spec->project),
                                  json_text_at(spec->project, "spec"));
    const char *contents = run_text(run, "%s/cluster-init", source),
               *real = run_path(run, spec->path);

    if (text_equal(memo_read(run, mark), archive) && node_has(run->node, spec->path))
        return;
    if (!run_change(run, "unpack %s %s", spec->name, json_text_at(spec->project, "version")))
        return;
    if (!node_has(run->node, source))
        run_fail(run, NULL, "Name one of the folders in the project's specs/.",
                 "there is no spec %s", spec->name);
    memo_remove(run, mark);
    run_tool(run, ARGV("rm", "-rf", "--one-file-system", real));
    run_tool(run, ARGV("mkdir", "-p", run_text(run, "%s/scripts", real),
                       run_text(run, "%s/files", real), run_text(run, "%s/tests", real)));
    if (node_has(run->node, contents))
        run_tool(run, ARGV("cp", "-RT", run_path(run, contents), real));
    memo_write(run, mark, archive);
}

static Outcome *execute(Run *run, const Spec *spec, const char *script, const char *log)
{
    const char *real = run_path(run, script), *name = json_text_at(spec->project, "name");
    g_autofree char *folder = g_path_get_dirname(real), *file = g_path_get_basename(real);
    g_autoptr(GPtrArray) argv = g_ptr_array_new();

    words_add(argv, ARGV("bash", "-c", LOGGED, "bash", run_path(run, log)));
    if (g_str_has_suffix(script, ".py"))
        words_add(argv,
                  ARGV("python3", "-m",
                       run_ask(run, ARGV("python3", "-c", "import pytest")) ? "pytest" : "unittest",
                       file));
    else
        words_add(argv, ARGV(real));
    g_ptr_array_add(argv, NULL);
    chmod(real, 0755);
    return run_program(
        run,
        (Command){
            (const char *const *)argv->pdata,
            ARGV("HOME=/root", run_text(run, "CYCLECLOUD_HOME=%s", run_path(run, JETPACK_HOME)),
                 run_text(run, "CYCLECLOUD_BOOTSTRAP=%s", run_path(run, JETPACK_BOOTSTRAP)),
                 run_text(run, "CYCLECLOUD_PROJECT_NAME=%s", name),
                 run_text(run, "CYCLECLOUD_PROJECT_VERSION=%s",
                          json_text_at(spec->project, "version")),
                 run_text(run, "CYCLECLOUD_PROJECT_PATH=%s/%s", run_path(run, CLUSTER_INIT_DIR),
                          name),
                 run_text(run, "CYCLECLOUD_SPEC_NAME=%s", json_text_at(spec->project, "spec")),
                 run_text(run, "CYCLECLOUD_SPEC_PATH=%s", run_path(run, spec->path)),
                 run_text(run, "PATH=%s/bin:%s", run_path(run, JETPACK_HOME), g_getenv("PATH"))),
            folder});
}

/* `inside` is "scripts/01-hello.sh". */
static void ensure_ran(Run *run, const Spec *spec, const char *inside, const char *hash)
{
    const char *name = run_text(run, "%s/%s", spec->name, inside);
    const char *mark = run_text(run, SETUP_DIR "/ran/%s", name);
    const char *log = run_text(run, JETPACK_HOME "/logs/cluster-init/%s.out", name);

    if (!hash || text_equal(memo_read(run, mark), hash) || !run_change(run, "run %s", name))
        return;
    memo_write(run, log, "");
    if (run->failure)
        return;

    g_autoptr(Outcome) outcome =
        execute(run, spec, run_text(run, "%s/%s", spec->path, inside), log);

    if (outcome->status == 0) {
        memo_write(run, mark, hash);
        return;
    }
    run_fail(run, memo_read_tail(run, log), run_text(run, "See %s on the machine.", log), "%s %s",
             name,
             !outcome->problem       ? run_text(run, "exited with status %d", outcome->status)
             : run_left_ms(run) <= 0 ? "did not finish in time"
                                     : outcome->problem);
    json_object_set_new(run->failure, "script", json_text(name));
    if (!outcome->problem)
        json_object_set_new(run->failure, "status", json_integer(outcome->status));
}

/* The archive's copy says what there is to run: a script may edit or remove its neighbours. */
static void ensure_all_ran(Run *run, const Spec *spec, const char *kind)
{
    const char *source =
        run_text(run, "%s/specs/%s/cluster-init/", project_folder(run, spec->project),
                 json_text_at(spec->project, "spec"));
    g_autoptr(GPtrArray) paths = node_glob(run->node, run_text(run, "%s%s/*", source, kind));

    texts_sort(paths);
    EACH (const char, path, paths) {
        const char *inside = path + strlen(source);
        bool is_test = g_pattern_match_simple("tests/test*.py", inside) ||
                       g_pattern_match_simple("tests/*_test.py", inside);

        if (g_str_has_suffix(path, ".sh") || is_test)
            ensure_ran(run, spec, inside, memo_hash(run, path));
    }
}

static Spec spec_of(Run *run, const json_t *project)
{
    const char *name =
        run_text(run, "%s/%s", json_text_at(project, "name"), json_text_at(project, "spec"));

    return (Spec){project, name, run_text(run, CLUSTER_INIT_DIR "/%s", name)};
}

/* An archive that was never unpacked stays: it may be the next kit's. */
static void discard_unused(Run *run)
{
    g_autoptr(GPtrArray) folders = node_glob(run->node, UNPACKED_DIR "/*");

    EACH (const char, folder, folders) {
        bool used = false;

        JSON_EACH (project, json_at(run->kit, "projects"))
            used |= g_str_equal(folder, project_folder(run, project));
        if (!used)
            run_tool(run,
                     ARGV("rm", "-rf", run_path(run, folder),
                          run_path(run, run_text(run, ARCHIVES_DIR "%s", strrchr(folder, '/')))));
    }
}

void stage_projects(Run *run)
{
    const json_t *projects = json_at(run->kit, "projects");

    jetpack_install(run);
    /* All first, since one spec's scripts may use another's files and blobs. */
    JSON_EACH (project, projects) {
        Spec spec = spec_of(run, project);

        ensure_unpacked(run, project);
        ensure_placed(run, &spec);
    }
    JSON_EACH (project, projects) {
        Spec spec = spec_of(run, project);

        ensure_all_ran(run, &spec, "scripts");
    }
    JSON_EACH (project, json_bool_at(run->kit, "test_projects") ? projects : NULL) {
        Spec spec = spec_of(run, project);

        ensure_all_ran(run, &spec, "tests");
    }
    discard_unused(run);
}
