#include "agent/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/options.h"
#include "agent/settings.h"
#include "agent/setup/runner.h"
#include "agent/setup/stages.h"
#include "agent/setup/unit.h"
#include "common/text.h"

#define LONGEST_RUN_MS (6 * HOUR_MS)

enum { CHUNK_BYTES = 1 << 16, DETAIL_LINES = 3 };

typedef struct {
    const Node *node;
    const char *operand;
    FILE *input;
    const json_t *kit;
} Call;

/* Stops a little past the size of the largest kit. */
static GString *read_input(FILE *input)
{
    GString *text = g_string_new(NULL);
    char chunk[CHUNK_BYTES];

    for (size_t count = 0;
         text->len <= KIT_MAX_BYTES && (count = fread(chunk, 1, sizeof chunk, input));)
        g_string_append_len(text, chunk, (gssize)count);
    return text;
}

static json_t *missing_archives(const Call *call)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    json_t *missing = json_array();

    JSON_EACH (project, json_at(call->kit, "projects")) {
        const char *hash = json_text_at(project, "archive");
        g_autofree char *path = g_strconcat(ARCHIVES_DIR "/", hash, NULL);

        if (!node_has(call->node, path) && g_hash_table_add(seen, (char *)hash))
            json_array_append_new(missing, json_string(hash));
    }
    return missing;
}

static json_t *start_and_wait(const Call *call, int64_t wait_ms, Error **err)
{
    g_autoptr(json_t) missing = missing_archives(call);
    bool ready = json_array_size(missing) == 0;

    if (ready && !runner_start(call->node, call->kit, err))
        return NULL;
    runner_wait(call->node, ready ? wait_ms : 0);

    json_t *report = runner_report(call->node);

    json_object_set(report, "missing", missing);
    if (!ready)
        json_object_set_new(report, "state", json_string("wanted"));
    return report;
}

static json_t *do_start(const Call *call, Error **err)
{
    return start_and_wait(call, 0, err);
}

static json_t *do_mend(const Call *call, Error **err)
{
    return start_and_wait(call, LONGEST_RUN_MS, err);
}

static json_t *do_drift(const Call *call, Error **err G_GNUC_UNUSED)
{
    return runner_dry_run(call->node, call->kit);
}

static json_t *do_status(const Call *call, Error **err G_GNUC_UNUSED)
{
    return runner_report(call->node);
}

static json_t *do_boot(const Call *call, Error **err)
{
    return runner_boot(call->node, err) ? json_object() : NULL;
}

static json_t *read_json(FILE *input, const char *what, Error **err)
{
    g_autoptr(GString) text = read_input(input);

    if (text->len <= KIT_MAX_BYTES)
        return json_parse(text->str, text->len, what, err);
    error_set(err, ERR_INVALID, NULL, "%s is larger than %d MiB", what, KIT_MAX_BYTES >> 20);
    return NULL;
}

/* Sets errno on failure. */
static bool copy_and_sum(FILE *input, int fd, GChecksum *sum)
{
    char chunk[CHUNK_BYTES];

    for (size_t count = 0; (count = fread(chunk, 1, sizeof chunk, input));) {
        g_checksum_update(sum, (guchar *)chunk, (gssize)count);
        errno = ENOSPC; /* what a short write means */
        if (write(fd, chunk, count) != (ssize_t)count)
            return false;
    }
    return !ferror(input) && fsync(fd) == 0;
}

static json_t *do_store(const Call *call, Error **err)
{
    if (!kit_is_hash(call->operand)) {
        error_set(err, ERR_INVALID, SEE_HELP, "store needs the archive's SHA-256");
        return NULL;
    }
    g_autofree char *folder = node_path(call->node, ARCHIVES_DIR);
    g_autofree char *path = g_build_filename(folder, call->operand, NULL);
    g_autofree char *draft = g_build_filename(folder, ".XXXXXX", NULL);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    int fd = g_mkdir_with_parents(folder, 0700) == 0 ? g_mkstemp_full(draft, O_WRONLY, 0600) : -1;
    bool copied = fd >= 0 && copy_and_sum(call->input, fd, sum);
    bool whole = copied && g_str_equal(g_checksum_get_string(sum), call->operand);
    bool stored = whole && rename(draft, path) == 0;

    if (copied && !whole)
        error_set(err, ERR_TRANSIENT, NULL, "the archive %s arrived damaged", call->operand);
    else if (!stored)
        error_set(err, ERR_FAILED, "Give the machine a larger OS disk.", "cannot write %s: %s",
                  path, strerror(errno));
    if (fd >= 0)
        close(fd);
    if (!stored)
        unlink(draft);
    return stored ? json_object() : NULL;
}

static bool apply_hosts(const Node *node, json_t *hosts, Error **err)
{
    g_autoptr(json_t) kit = memo_read_json(node, KIT_FILE);
    g_autoptr(Run) run = run_new(node, kit);

    if (!kit_hosts_fit(hosts, err))
        return false;
    /* Nothing of ours comes before cloud-init, which may write the file too. */
    if (node_has(node, CLOUD_INIT_DONE_FILE))
        hosts_apply(run, hosts);
    else
        hosts_store(run, hosts);
    return run_succeeded(run, err);
}

static json_t *do_hosts(const Call *call, Error **err)
{
    g_autoptr(json_t) body = read_json(call->input, "the list of hosts", err);

    return body && apply_hosts(call->node, json_at(body, "hosts"), err) ? json_object() : NULL;
}

static json_t *do_vet(const Call *call, Error **err)
{
    g_autoptr(json_t) body = read_json(call->input, "the list of users", err);
    g_autoptr(Run) run = run_new(call->node, NULL);
    const char *clash = NULL;

    if (!body || !kit_users_fit(json_at(body, "users"), err))
        return NULL;
    JSON_EACH (user, json_at(body, "users"))
        clash = clash ? clash : accounts_clash(run, user);
    return json_pack("{so}", "clash", json_text(clash));
}

json_t *setup_command(const Node *node, const char *verb, const char *operand, FILE *input,
                      Error **err)
{
    static const struct {
        const char *name;
        json_t *(*run)(const Call *call, Error **err);
        bool takes_kit;
    } verbs[] = {
        {"start", do_start, true}, {"mend", do_mend, true}, {"drift", do_drift, true},
        {"store", do_store},       {"hosts", do_hosts},     {"status", do_status},
        {"boot", do_boot},         {"vet", do_vet},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (!text_equal(verb, verbs[i].name))
            continue;

        g_autoptr(GString) text = verbs[i].takes_kit ? read_input(input) : NULL;
        g_autoptr(json_t) kit = text ? kit_parse(text->str, text->len, err) : NULL;

        if ((text && !kit) || !runner_prepare(node, kit, err))
            return NULL;
        return verbs[i].run(&(Call){node, operand, input, kit}, err);
    }
    error_set(err, ERR_INVALID, SEE_HELP,
              "setup needs one of status, start, mend, drift, store, hosts, vet and boot");
    return NULL;
}

static void admit(const Node *node, json_t *report)
{
    g_autoptr(json_t) kit = memo_read_json(node, KIT_FILE);
    g_autoptr(Run) run = run_new(node, kit);

    if (!kit_has_role(kit, "compute"))
        return;
    run->stage = "admission";
    services_admit(run);
    if (run->failure) {
        json_object_set_new(report, "state", json_string("failed"));
        json_object_set(report, "failure", run->failure);
    } else {
        json_object_set_new(report, "admitted", json_true());
    }
}

json_t *setup_inspect(const Node *node, json_t *request, Error **err)
{
    json_t *hosts = json_at(request, "hosts");

    if (!runner_prepare(node, NULL, err) || (hosts && !apply_hosts(node, hosts, err)))
        return NULL;
    /* A new agent has taken the place of the one that the boot unit's link led to. */
    settings_link_agent(node, NULL);
    runner_wait(node, json_int_at(request, "wait_ms"));

    json_t *report = runner_report(node);

    if (!text_equal(json_text_at(report, "hash"), json_text_at(request, "hash"))) {
        json_object_set_new(report, "state", json_string("wanted"));
        json_object_set_new(report, "failure", json_null());
    }
    if (json_bool_at(request, "admit") && text_equal(json_text_at(report, "state"), "passed"))
        admit(node, report);
    return report;
}

bool setup_has_ever_passed(const Node *node)
{
    return node_has(node, PASSED_FILE);
}

char **setup_daemons(const Node *node)
{
    static const char *const gated[] = {"slurmdbd", "slurmctld", "slurmd"};
    g_autoptr(Run) run = run_new(node, NULL);
    char **daemons = NULL;

    text_append(&daemons, node_has(node, KIT_FILE) ? "munge" : "slurmd");
    for (size_t i = 0; i < G_N_ELEMENTS(gated); i++) {
        if (unit_gate_is_open(run, gated[i]))
            text_append(&daemons, gated[i]);
    }
    return daemons;
}

/* The cause, and as many of the last lines as a check's one line has room for. */
static Verdict judge_failure(const json_t *failure)
{
    const json_t *lines = json_at(failure, "lines");
    g_autofree char *cause = text_line(json_text_at(failure, "cause"), CHECK_DETAIL_CHARS);
    g_autoptr(GString) ending = g_string_new(NULL);

    for (size_t i = json_array_size(lines), shown = 0; i-- > 0 && shown < DETAIL_LINES; shown++) {
        const char *line = json_string_value(json_array_get(lines, i));

        if (shown > 0 && strlen(cause) + ending->len + strlen(line) + 5 > CHECK_DETAIL_CHARS)
            break;
        g_string_prepend(ending, shown > 0 ? " | " : "");
        g_string_prepend(ending, line);
    }
    Verdict found = verdict(CHECK_FAIL, "%s%s%s", cause, ending->len ? ": " : "", ending->str);

    found.fault = BLAME_SOFTWARE;
    found.action = ACTION_INSPECT;
    return found;
}

Verdict setup_verdict(const json_t *report)
{
    const char *state = json_text_at(report, "state");
    int64_t total_ms = 0;

    if (text_equal(state, "failed"))
        return judge_failure(json_at(report, "failure"));
    if (text_equal(state, "wanted"))
        return verdict(CHECK_PENDING, "waiting for its configuration");
    if (text_equal(state, "running"))
        return verdict(CHECK_PENDING, "setting up: %s", kit_text(report, "stage", "starting"));
    JSON_EACH (stage, json_at(report, "first_stages"))
        total_ms += json_int_at(stage, "ms");

    g_autofree char *took = duration_format(total_ms);

    return verdict(CHECK_PASS, "set up in %s", took);
}
