#include "agent/setup/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/settings.h"
#include "agent/setup/stages.h"
#include "agent/setup/unit.h"
#include "common/text.h"

#define BUSY_LOCK SETUP_DIR "/busy.lock"
#define TURN_LOCK SETUP_DIR "/turn.lock"
/* There while the stored kit awaits a run. */
#define DUE_FILE SETUP_DIR "/due"
#define REPORT_FILE SETUP_DIR "/report.json"

/* After its deadline, a stage that is stuck in a system call is ended with its runner. */
enum { GRACE_S = 30 };

typedef struct {
    const char *name;
    StageFn *run;
    int minutes;
    bool scheduler_only, at_boot;
} Stage;

static const Stage STAGES[] = {
    {"cloud-init", stage_cloud_init, 60},
    {"host", stage_host, 2, .at_boot = true},
    {"keys", stage_keys, 2},
    {"disk", stage_disk, 5, .scheduler_only = true, .at_boot = true},
    {"mounts", stage_mounts, 5, .at_boot = true},
    {"exports", stage_exports, 15, .scheduler_only = true},
    {"accounts", stage_accounts, 15},
    {"files", stage_files, 2},
    {"slurm", stage_slurm, 30},
    {"munge", stage_munge, 2},
    {"accounting", stage_accounting, 15, .scheduler_only = true},
    {"controller", stage_controller, 5, .scheduler_only = true},
    {"projects", stage_projects, 120},
    {"containers", stage_containers, 15, .at_boot = true},
    {"services", stage_services, 10},
};

static void add_to_path(const char *folder)
{
    g_auto(GStrv) present = g_strsplit(g_getenv("PATH") ? g_getenv("PATH") : "", ":", -1);

    if (!text_listed(present, folder))
        text_append(&present, folder);

    g_autofree char *path = g_strjoinv(":", present);

    g_setenv("PATH", path, TRUE);
}

bool runner_prepare(const Node *node, const json_t *kit, Error **err)
{
    static const char *const usual[] = {"/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                        "/usr/bin",        "/sbin",          "/bin"};
    g_autoptr(Run) run = run_new(node, kit);
    const char *bin = json_text_at(kit, "slurm.bin");

    umask(022);
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        add_to_path(run_path(run, usual[i]));
    if (bin) {
        add_to_path(bin);
        add_to_path(run_text(run, "%s/../sbin", bin));
    }
    ensure_folder(run, SETUP_DIR, 0700, NULL);
    return run_succeeded(run, err);
}

static int lock_open(const Node *node, const char *path)
{
    g_autofree char *real = node_path(node, path);

    return open(real, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

/* Not flock(), which cannot be tested without being taken. */
static bool is_busy(const Node *node)
{
    struct flock probe = {.l_type = F_WRLCK};
    int fd = lock_open(node, BUSY_LOCK);
    bool busy = fd >= 0 && fcntl(fd, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;

    if (fd >= 0)
        close(fd);
    return busy;
}

static char *boot_id(const Node *node)
{
    return node_attribute(node, "/proc/sys/kernel/random", "boot_id");
}

static json_t *report_new(const json_t *kit)
{
    return json_pack("{ss? ss sn s[] s[] s[] s[] sn}", "hash", json_text_at(kit, "hash"), "state",
                     "wanted", "slurm_version", "missing", "stages", "first_stages", "changes",
                     "failure");
}

static void report_note(json_t *report, const Run *run, const char *state)
{
    json_object_set_new(report, "state", json_string(state));
    json_object_set_new(report, "stage", json_text(run->stage));
    json_object_set(report, "changes", run->changes);
    json_object_set(report, "failure", run->failure ? run->failure : json_null());
    if (run->slurm_version)
        json_object_set_new(report, "slurm_version", json_text(run->slurm_version));
}

/* A run that has failed writes nothing, so this takes a run of its own. */
static void save(const Node *node, const char *path, const json_t *value)
{
    g_autoptr(Run) scribe = run_new(node, NULL);

    memo_write_json(scribe, path, value);
}

static bool stage_applies(const Stage *stage, const json_t *kit)
{
    return !stage->scheduler_only || kit_has_role(kit, "scheduler");
}

/* Returns how long it took. */
static int64_t stage_run(const Stage *stage, Run *run)
{
    int64_t started_us = g_get_monotonic_time();

    run->stage = stage->name;
    run->deadline_us = started_us + stage->minutes * MINUTE_MS * 1000;
    alarm(stage->minutes * 60 + GRACE_S);
    stage->run(run);
    alarm(0);
    return (g_get_monotonic_time() - started_us) / 1000;
}

static void run_stages(Run *run, json_t *report)
{
    for (size_t i = 0; i < G_N_ELEMENTS(STAGES) && !run->failure; i++) {
        if (!stage_applies(&STAGES[i], run->kit))
            continue;
        run->stage = STAGES[i].name;
        report_note(report, run, "running");
        if (!run->dry)
            save(run->node, REPORT_FILE, report);

        json_int_t took_ms = stage_run(&STAGES[i], run);

        json_array_append_new(json_at(report, "stages"),
                              json_pack("{ss sI}", "name", run->stage, "ms", took_ms));
    }
    run->stage = NULL;
    report_note(report, run, run->failure ? "failed" : "passed");
}

/* What the disk's boot has cost: the stages of every run up to the first that passed. */
static json_t *stages_summed(const json_t *earlier, const json_t *latest)
{
    json_t *sum =
        json_deep_copy(json_array_size(earlier) > json_array_size(latest) ? earlier : latest);

    for (size_t i = 0; i < MIN(json_array_size(earlier), json_array_size(latest)); i++)
        json_object_set_new(json_array_get(sum, i), "ms",
                            json_integer(json_int_at(json_array_get(earlier, i), "ms") +
                                         json_int_at(json_array_get(latest, i), "ms")));
    return sum;
}

static void serve(const Node *node)
{
    g_autofree char *due = node_path(node, DUE_FILE), *boot = boot_id(node);

    /* In this order, so that a kit that arrives between the two is still due. */
    if (unlink(due) < 0)
        return;

    g_autoptr(json_t) kit = memo_read_json(node, KIT_FILE),
                      earlier = memo_read_json(node, REPORT_FILE);
    g_autoptr(json_t) report = report_new(kit);
    g_autoptr(Run) run = run_new(node, kit);

    if (!kit)
        return;
    json_object_set_new(report, "boot_id", json_text(boot));
    if (earlier) {
        json_object_set(report, "first_stages", json_object_get(earlier, "first_stages"));
        json_object_set(report, "slurm_version", json_object_get(earlier, "slurm_version"));
    }
    run_stages(run, report);
    if (!node_has(node, PASSED_FILE)) {
        json_object_set_new(
            report, "first_stages",
            stages_summed(json_at(earlier, "first_stages"), json_at(report, "stages")));
        memo_write(run, PASSED_FILE, "");
    }
    save(node, REPORT_FILE, report);
}

/* Forks twice, so that the runner is nobody's child, and keeps none of the session's streams. */
static bool detach_and_serve(const Node *node)
{
    pid_t child = fork();
    int status = 0;

    if (child != 0)
        return child > 0 && waitpid(child, &status, 0) == child && status == 0;
    setsid();
    if ((child = fork()) != 0)
        _exit(child < 0);

    int null = open("/dev/null", O_RDWR | O_CLOEXEC), turn = lock_open(node, TURN_LOCK);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    if (chdir("/") == 0 && flock(turn, LOCK_EX) == 0)
        serve(node);
    _exit(0);
}

bool runner_start(const Node *node, const json_t *kit, Error **err)
{
    g_autoptr(Run) run = run_new(node, kit);

    /* jetpack and the boot unit call the agent through its link. */
    if (!settings_link_agent(node, err))
        return false;

    int busy = lock_open(node, BUSY_LOCK);

    if (busy < 0 || fcntl(busy, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) < 0)
        run_fail(run, NULL, NULL, "cannot lock " BUSY_LOCK ": %s", strerror(errno));
    hosts_store(run, json_at(kit, "hosts"));
    memo_write_json(run, KIT_FILE, kit);
    memo_write(run, DUE_FILE, "");
    if (!run->failure && !detach_and_serve(node))
        run_fail(run, NULL, NULL, "cannot start a process for set-up");
    if (busy >= 0)
        close(busy);
    return run_succeeded(run, err);
}

void runner_wait(const Node *node, int64_t timeout_ms)
{
    int64_t end_us = g_get_monotonic_time() + timeout_ms * 1000;

    while (is_busy(node) && g_get_monotonic_time() < end_us)
        g_usleep(25 * 1000);
}

static void report_death(json_t *report, const Node *node)
{
    g_autoptr(Run) run = run_new(node, NULL);

    run->stage = json_text_at(report, "stage");
    run_fail(run, NULL,
             "Check that the machine's mounts answer and its disk has room, then reconfigure.",
             "set-up hung or was killed");
    json_object_set(report, "failure", run->failure);
    json_object_set_new(report, "state", json_string("failed"));
}

json_t *runner_report(const Node *node)
{
    g_autoptr(Run) run = run_new(node, NULL);
    g_autofree char *boot = boot_id(node);
    /* Asked on both sides of reading, since a run may begin or end meanwhile. */
    bool busy = is_busy(node);
    g_autoptr(json_t) kit = memo_read_json(node, KIT_FILE);
    json_t *report = memo_read_json(node, REPORT_FILE);
    bool current = report && !node_has(node, DUE_FILE) &&
                   text_equal(json_text_at(report, "hash"), json_text_at(kit, "hash"));

    report = report ? report : report_new(NULL);
    busy |= is_busy(node);

    const char *state = json_text_at(report, "state");
    bool same_boot = text_equal(json_text_at(report, "boot_id"), boot);

    if (busy || !current || (!text_equal(state, "passed") && !same_boot)) {
        json_object_set_new(report, "state", json_string(busy ? "running" : "wanted"));
        json_object_set_new(report, "failure", json_null());
    } else if (text_equal(state, "running")) {
        report_death(report, node);
    }
    json_object_set_new(report, "hash", json_text(json_text_at(kit, "hash")));
    json_object_set_new(report, "admitted", json_boolean(unit_gate_is_open(run, "slurmd")));
    json_object_del(report, "boot_id");
    return report;
}

json_t *runner_dry_run(const Node *node, const json_t *kit)
{
    g_autoptr(Run) run = run_new(node, kit);
    json_t *report = report_new(kit);

    run->dry = true;
    run_stages(run, report);
    json_object_set_new(report, "admitted", json_boolean(unit_gate_is_open(run, "slurmd")));
    return report;
}

bool runner_boot(const Node *node, Error **err)
{
    g_autoptr(json_t) kit = memo_read_json(node, KIT_FILE);
    g_autoptr(Run) run = run_new(node, kit);

    if (!runner_prepare(node, kit, err))
        return false;

    int turn = lock_open(node, TURN_LOCK);

    /* A run that got in first does all this, and its daemons are waiting for us to end. */
    if (kit && flock(turn, LOCK_EX | LOCK_NB) == 0) {
        for (size_t i = 0; i < G_N_ELEMENTS(STAGES) && !run->failure; i++) {
            if (STAGES[i].at_boot && stage_applies(&STAGES[i], kit))
                stage_run(&STAGES[i], run);
        }
    }
    /* The daemon then starts a whole run, and shows how that fares. */
    if (run->failure)
        save(node, DUE_FILE, json_null());
    if (turn >= 0)
        close(turn);
    return run_succeeded(run, err);
}
