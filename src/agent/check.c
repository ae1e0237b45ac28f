#include "agent/check.h"

#include "agent/nhc.h"
#include "agent/probe.h"
#include "agent/task.h"
#include "common/each.h"
#include "common/text.h"

/* The daemon asks again soon while a node boots, so nothing is worth a long wait then. */
#define BOOTING_TIMEOUT_MS (2 * SECOND_MS)

/* A check's deadline, as a multiple of one program's. */
enum { TIMEOUTS_PER_CHECK = 3 };

typedef struct {
    const char *name;
    CheckFn *run;
    Action remedy;   /* for a failure that blames nobody, which is taken to be the software's */
    bool after_boot; /* it means nothing until the boot has finished */
    bool quick;      /* the Epilog hook runs it */
    int more_timeouts;
} Check;

static const Check CHECKS[] = {
    {"systemd", check_systemd, ACTION_INSPECT},
    {"boot-errors", check_boot_errors, ACTION_INSPECT, .after_boot = true},
    {"cloud-init", check_cloud_init, ACTION_INSPECT},
    {"mounts", check_mounts, ACTION_REBOOT},
    {"dns", check_dns, ACTION_INSPECT},
    {"time-sync", check_time_sync, ACTION_INSPECT, .after_boot = true},
    {"users", check_users, ACTION_INSPECT},
    {"services", check_services, ACTION_REBOOT},
    {"kernel", check_kernel, ACTION_INSPECT},
    {"cpu", check_cpu, ACTION_INSPECT},
    {"memory", check_memory, ACTION_INSPECT},
    {"disks", check_disks, ACTION_INSPECT},
    /* It makes two probes, and may first have to wait for another run's. */
    {"gpu", check_gpu, ACTION_INSPECT, .quick = true, .more_timeouts = 2 * PROBE_TIMEOUTS},
    {"xid", check_xid, ACTION_INSPECT, .quick = true},
    {"infiniband", check_infiniband, ACTION_INSPECT, .quick = true},
};

/* It keeps its own deadline, and so runs in no task. */
static const Check NHC_CHECK = {"nhc", check_nhc, ACTION_INSPECT, .after_boot = true};

/* Likewise. */
static const Check DEEP_CHECKS[] = {
    {"nccl", check_nccl, ACTION_INSPECT, .after_boot = true},
    {"container", check_container, ACTION_INSPECT, .after_boot = true},
};

/* It goes first: the others mean little while it is pending. */
static const Check CYCLECLOUD_CHECK = {"cyclecloud", check_cyclecloud, ACTION_REBOOT};

typedef struct {
    const Check *check;
    const CheckInput *input;
} Attempt;

G_GNUC_PRINTF(2, 0)
static Verdict with_detail(Verdict found, const char *format, va_list args)
{
    g_autofree char *detail = g_strdup_vprintf(format, args);

    found.detail = text_line(detail, CHECK_DETAIL_CHARS);
    return found;
}

Verdict verdict(CheckStatus status, const char *detail_format, ...)
{
    va_list args;

    va_start(args, detail_format);
    Verdict found = with_detail((Verdict){.status = status}, detail_format, args);
    va_end(args);
    return found;
}

Verdict verdict_doubt(const char *detail_format, ...)
{
    Verdict found = {CHECK_FAIL, .fault = BLAME_UNKNOWN, .action = ACTION_INSPECT};
    va_list args;

    va_start(args, detail_format);
    found = with_detail(found, detail_format, args);
    va_end(args);
    return found;
}

Verdict verdict_from(const GPtrArray *findings, const char *healthy)
{
    const Finding *worst = each_at(findings, 0);
    g_autoptr(GString) evidence = g_string_new(NULL);

    if (!worst)
        return verdict(CHECK_PASS, "%s", healthy);
    EACH (const Finding, finding, findings)
        list_append(evidence, "; ", "%s", finding->evidence);

    Verdict found =
        verdict(worst->action >= ACTION_INSPECT ? CHECK_FAIL : CHECK_PASS, "%s", evidence->str);

    found.fault = worst->fault;
    found.action = worst->action;
    found.category = worst->category;
    return found;
}

const char *check_status_name(CheckStatus status)
{
    static const char *const names[] = {
        [CHECK_PASS] = "pass",
        [CHECK_FAIL] = "fail",
        [CHECK_PENDING] = "pending",
        [CHECK_SKIP] = "skip",
    };

    return names[status];
}

static Verdict too_early(void)
{
    return verdict(CHECK_PENDING, "waiting for the boot to finish");
}

json_t *check_result_new(const char *name, Verdict found)
{
    g_autofree char *detail = found.detail;
    g_autofree char *cursor = found.cursor;
    json_t *result = json_pack("{ssssss}", "name", name, "status", check_status_name(found.status),
                               "detail", detail);

    if (found.fault != BLAME_NONE) {
        json_object_set_new(result, "fault", json_string(FINDING_BLAMES[found.fault]));
        json_object_set_new(result, "action", json_string(FINDING_ACTIONS[found.action]));
        json_object_set_new(result, "category", json_text(found.category));
    }
    if (found.value > 0)
        json_object_set_new(result, "value", json_real(found.value));
    if (cursor)
        json_object_set_new(result, "cursor", json_text(cursor));
    return result;
}

static bool is_booting(const CheckInput *input)
{
    return input->boot && input->boot->in_progress;
}

/* Consumes the verdict. */
static json_t *conclude(const Check *check, const CheckInput *input, Verdict found)
{
    if (found.status == CHECK_FAIL && is_booting(input)) {
        /* The cursor stays behind, so that the same events are judged again. */
        g_free(found.cursor);
        found = (Verdict){CHECK_PENDING, found.detail};
    }
    if (found.status == CHECK_FAIL && found.fault == BLAME_NONE) {
        found.fault = BLAME_SOFTWARE;
        found.action = check->remedy;
    }
    return check_result_new(check->name, found);
}

static json_t *attempt_run(const void *arg, Error **err G_GNUC_UNUSED)
{
    const Check *check = ((const Attempt *)arg)->check;
    const CheckInput *input = ((const Attempt *)arg)->input;
    bool early = check->after_boot && is_booting(input);

    return conclude(check, input, early ? too_early() : check->run(input));
}

static json_t *attempt_finish(Task *task, const Check *check, const CheckInput *input, bool quick)
{
    g_autoptr(Error) err = NULL;
    json_t *result = task_finish(task, &err);

    if (result)
        return result;
    return conclude(check, input,
                    quick ? verdict(CHECK_PENDING, "%s", err->cause)
                          : verdict_doubt("could not check: %s", err->cause));
}

static json_t *run_side_by_side(const CheckInput *input, bool quick, int64_t timeout_ms)
{
    Task *tasks[G_N_ELEMENTS(CHECKS)] = {NULL};
    json_t *results = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(CHECKS); i++) {
        int64_t more_ms = quick ? 0 : CHECKS[i].more_timeouts * input->node->timeout_ms;

        if (CHECKS[i].quick || !quick)
            tasks[i] = task_start(attempt_run, &(Attempt){&CHECKS[i], input}, timeout_ms + more_ms);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(CHECKS); i++) {
        if (tasks[i])
            json_array_append_new(results, attempt_finish(tasks[i], &CHECKS[i], input, quick));
    }
    return results;
}

json_t *checks_run_quick(const CheckInput *input, int64_t timeout_ms)
{
    return run_side_by_side(input, true, timeout_ms);
}

static json_t *run_site_command(const SiteCommand *command, const CheckInput *input)
{
    Verdict found;

    if (is_booting(input))
        found = too_early();
    else if (!command->deep || !check_must_wait(input->node, &found))
        found = check_site_command(command);
    return conclude(&(Check){command->name, .remedy = ACTION_REBOOT}, input, found);
}

/* CycleCloud's set-up outlasts the boot. While it runs, `input` is given a boot that goes on. */
static json_t *await_cyclecloud(CheckInput *input, Boot *longer_boot)
{
    Task *task = task_start(attempt_run, &(Attempt){&CYCLECLOUD_CHECK, input},
                            TIMEOUTS_PER_CHECK * input->node->timeout_ms);
    json_t *result = attempt_finish(task, &CYCLECLOUD_CHECK, input, false);

    if (input->boot && text_equal(json_text_at(result, "status"), "pending")) {
        *longer_boot = *input->boot;
        longer_boot->in_progress = true;
        input->boot = longer_boot;
    }
    return result;
}

json_t *checks_run(const CheckInput *given)
{
    Node node = *given->node;
    CheckInput input = *given;
    Boot longer_boot;
    json_t *cyclecloud =
        given->settings->cyclecloud ? await_cyclecloud(&input, &longer_boot) : NULL;

    input.node = &node;
    if (is_booting(&input))
        node.timeout_ms = MIN(node.timeout_ms, BOOTING_TIMEOUT_MS);

    json_t *results = run_side_by_side(&input, false, TIMEOUTS_PER_CHECK * node.timeout_ms);

    if (cyclecloud)
        json_array_insert_new(results, 0, cyclecloud);
    /* One at a time and last: they may be benchmarks, or depend on one another. */
    json_array_append_new(results, attempt_run(&(Attempt){&NHC_CHECK, &input}, NULL));
    for (size_t i = 0; input.settings->deep && i < G_N_ELEMENTS(DEEP_CHECKS); i++)
        json_array_append_new(results, attempt_run(&(Attempt){&DEEP_CHECKS[i], &input}, NULL));
    EACH (const SiteCommand, command, input.settings->commands) {
        if (input.settings->deep || !command->deep)
            json_array_append_new(results, run_site_command(command, &input));
    }
    return results;
}
