#include "agent/inspect.h"

#include "agent/check.h"
#include "agent/disk.h"
#include "agent/disk_id.h"
#include "agent/events.h"
#include "agent/facts.h"
#include "agent/host_name.h"
#include "agent/metadata.h"
#include "agent/settings.h"
#include "agent/setup.h"
#include "agent/task.h"
#include "common/text.h"

#define METADATA_TIMEOUT_MS (5 * SECOND_MS)
#define METADATA_PAUSE_MS 250

typedef struct {
    const Node *node;
    const Request *request;
} Visit;

static json_t *read_identity(const void *arg, Error **err)
{
    const Visit *visit = arg;
    MetadataQuery query = {visit->request->metadata_url, METADATA_TIMEOUT_MS, METADATA_PAUSE_MS};

    return metadata_fetch(&query, err);
}

static json_t *read_facts(const void *arg, Error **err)
{
    return facts_read(((const Visit *)arg)->node, err);
}

static void add_identity(json_t *reply, Task *task)
{
    g_autoptr(Error) err = NULL;
    g_autoptr(json_t) identity = task_finish(task, &err);

    if (identity) {
        json_object_update(reply, identity);
        return;
    }
    g_autofree char *cause = text_line(err->cause, CHECK_DETAIL_CHARS);

    json_object_set_new(reply, "metadata_error", json_text(cause));
}

static bool add_facts(json_t *reply, const Visit *visit, Error **err)
{
    g_autoptr(Error) problem = NULL;
    g_autoptr(json_t) facts =
        task_finish(task_start(read_facts, visit, visit->node->timeout_ms), &problem);

    if (!facts) {
        error_set(err, ERR_FAILED, NULL, "cannot describe the node: %s", problem->cause);
        return false;
    }
    json_object_update(reply, facts);
    return true;
}

static void add_placement(json_t *reply, const Visit *visit)
{
    const Request *request = visit->request;
    MetadataQuery query = {request->metadata_url, METADATA_TIMEOUT_MS, METADATA_PAUSE_MS};
    g_autofree char *host = host_name_read(visit->node);
    g_autoptr(Error) err = NULL;
    json_t *events = request->scheduled_events ? events_fetch(&query, &err) : NULL;

    if (events && request->approve_events)
        events_approve(&query, events, json_text_at(reply, "resource_name"), &err);
    json_object_set_new(reply, "physical_host", json_text(host));
    json_object_set_new(reply, "events", events ? events : json_null());
    json_object_set_new(reply, "events_error", json_text(err ? err->cause : NULL));
}

/* Without instance metadata, the size that it gave last time is the best guess. */
static char *vm_size_of(const json_t *reply, const Node *node)
{
    const char *size = json_text_at(reply, "vm_size");
    g_autoptr(Settings) saved = size ? NULL : settings_load(node, NULL);

    return g_strdup(saved ? saved->vm_size : size);
}

static void add_checks(json_t *reply, const Visit *visit, const Boot *boot)
{
    const Request *request = visit->request;
    g_autofree char *vm_size = vm_size_of(reply, visit->node);
    g_autoptr(Error) err = NULL;

    /* A full disk must not silence the check that would report it. */
    if (!settings_link_agent(visit->node, &err) ||
        (request->hook && !settings_save(visit->node, request, vm_size, &err)))
        json_object_set_new(reply, "hook_error", json_text(err->cause));

    const json_t *setup = json_at(reply, "setup");
    /* Other checks mean nothing on a machine that has never been set up. */
    json_t *results = setup && !setup_has_ever_passed(visit->node)
                          ? json_array()
                          : checks_run(&(CheckInput){visit->node, boot, request->checks, vm_size,
                                                     request->kernel_cursor});

    if (setup)
        json_array_insert_new(results, 0, check_result_new("setup", setup_verdict(setup)));
    JSON_EACH (result, results) {
        if (json_at(result, "cursor"))
            json_object_set(reply, "kernel_cursor", json_at(result, "cursor"));
        json_object_del(result, "cursor");
    }
    json_object_set_new(reply, "checks", results);
}

json_t *inspect(const Node *node, const Request *request, Error **err)
{
    g_autofree char *disk_id = disk_id_get(node->state_dir, request->renew_disk_id, err);

    if (!disk_id)
        return NULL;

    g_autoptr(json_t) reply = json_pack(
        "{snsnsnsnsnsssos[]}", "vm_id", "image", "vm_size", "resource_name", "metadata_error",
        "disk_id", disk_id, "kernel_cursor", json_text(request->kernel_cursor), "checks");
    Visit visit = {node, request};

    if (request->setup) {
        json_t *report = setup_inspect(node, request->setup, err);

        if (!report)
            return NULL;
        json_object_set_new(reply, "setup", report);
    }
    Task *identity =
        task_start(read_identity, &visit, (METADATA_ATTEMPTS + 1) * METADATA_TIMEOUT_MS);
    g_autoptr(Boot) boot = request->checks || request->disk_report ? boot_read(node) : NULL;

    /* A run restarts daemons and mounts file systems, much as a boot does. */
    if (boot && text_equal(json_text_at(reply, "setup.state"), "running"))
        boot->in_progress = true;
    /* The disk first, so that it does not list what site commands write. */
    if (request->disk_report)
        json_object_set_new(reply, "disk", disk_report(node, boot));

    g_autofree char *slurm_version = facts_slurm_version(node);

    json_object_set_new(reply, "slurm_version", json_text(slurm_version));
    add_identity(reply, identity);
    if (request->checks)
        add_checks(reply, &visit, boot);
    add_placement(reply, &visit);
    /* The facts last, so that the count of job steps is as fresh as it can be. */
    return add_facts(reply, &visit, err) ? g_steal_pointer(&reply) : NULL;
}
