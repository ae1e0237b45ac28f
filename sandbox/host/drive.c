#include "host/drive.h"

#include "common/clock.h"
#include "common/home.h"
#include "common/text.h"
#include "host/cluster_file.h"
#include "host/control.h"
#include "host/files.h"
#include "host/layout.h"

enum { BOOT_TIMEOUT_MS = 300000, DAEMON_TIMEOUT_MS = 60000, ADOPT_TIMEOUT_MS = 300000 };

Outcome *drive_machine(const char *name, const char *const *argv, int64_t timeout_ms)
{
    const char *const prefix[] = {"/proc/self/exe", "exec", "--on", name, "--"};
    g_autoptr(GArray) words = g_array_new(TRUE, FALSE, sizeof(char *));

    g_array_append_vals(words, prefix, G_N_ELEMENTS(prefix));
    g_array_append_vals(words, argv, g_strv_length((char **)argv));
    return process_run(&(Command){.argv = (const char **)words->data, .timeout_ms = timeout_ms});
}

static bool wait_for_machine(const char *name, const char *idle_nodes, Error **err)
{
    const char *argv[] = {GUEST_PROGRAMS "/wait-until-ready", idle_nodes, NULL};
    g_autoptr(Outcome) outcome = drive_machine(name, argv, BOOT_TIMEOUT_MS);

    if (outcome->status == 0)
        return true;

    g_autofree char *why = outcome_describe(outcome);
    g_autofree char *consoles = state_path("consoles");
    g_autofree char *remedy = g_strdup_printf("Its console is in %s/%s.log.", consoles, name);

    error_set(err, ERR_FAILED, remedy, "%s did not become ready: %s", name, why);
    return false;
}

bool drive_wait_for_cluster(Error **err)
{
    g_autoptr(json_t) sets = control_ask("vms", NULL, err);
    size_t nodes = 0;

    /* The scheduler comes first, since the nodes take their time from it. */
    if (!sets || !wait_for_machine(SCHEDULER_NAME, NULL, err))
        return false;
    JSON_EACH (set, sets) {
        JSON_EACH (instance, json_at(set, "instances")) {
            if (!wait_for_machine(json_text_at(instance, "node"), NULL, err))
                return false;
            nodes++;
        }
    }
    g_autofree char *idle_nodes = g_strdup_printf("%zu", nodes);

    return wait_for_machine(SCHEDULER_NAME, idle_nodes, err);
}

/* Zero if the supervisor cannot say. */
static int count_daemon_deaths(void)
{
    g_autoptr(json_t) history = control_ask("history", NULL, NULL);
    int deaths = 0;

    JSON_EACH (entry, history)
        deaths += text_equal(json_text_at(entry, "event"), "daemon-died");
    return deaths;
}

static bool daemon_failed(const char *what, const Outcome *outcome, Error **err)
{
    g_autofree char *home = home_path();
    g_autofree char *remedy = g_strdup_printf("See %s/daemon.log.", home);
    g_autofree char *why = outcome_describe(outcome);

    error_set(err, ERR_FAILED, remedy, "%s: %s", what, why);
    return false;
}

bool drive_start_daemon(Error **err)
{
    g_autofree char *pitcrew = sibling_program("pitcrew");
    const char *argv[] = {pitcrew, "cluster", "list", NULL};
    int64_t deadline_ms = clock_now_ms() + DAEMON_TIMEOUT_MS;
    int earlier_deaths = count_daemon_deaths();
    g_autoptr(json_t) started = control_ask("start-daemon", NULL, err);

    while (started) {
        g_autoptr(Outcome) outcome =
            process_run(&(Command){.argv = argv, .timeout_ms = DAEMON_TIMEOUT_MS});

        if (outcome->status == 0)
            return true;
        if (count_daemon_deaths() > earlier_deaths)
            return daemon_failed("the daemon died as it started", outcome, err);
        if (clock_now_ms() > deadline_ms)
            return daemon_failed("the daemon does not answer", outcome, err);
        g_usleep(50 * G_TIME_SPAN_MILLISECOND);
    }
    return false;
}

bool drive_adopt_cluster(Error **err)
{
    g_autofree char *pitcrew = sibling_program("pitcrew");
    g_autofree char *file = state_path(CLUSTER_FILE);
    const char *argv[] = {pitcrew, "cluster", "adopt", file, "--yes", NULL};
    g_autoptr(Outcome) outcome =
        process_run(&(Command){.argv = argv, .timeout_ms = ADOPT_TIMEOUT_MS});

    return outcome->status == 0 || daemon_failed("cannot adopt the cluster", outcome, err);
}
