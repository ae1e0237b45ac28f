#include "core/guest.h"

#include "common/each.h"
#include "common/text.h"

enum { LONGEST_NAME = 100, LONGEST_TEXT = 500, MOST_ITEMS = 300, MOST_DISK_ITEMS = 40 };

static const char *const STATUS_NAMES[] = {"fail", "pending", "pass", "skip", NULL};

const char *const BLAME_NAMES[] = {"none", "application", "unknown", "software", "hardware", NULL};
const char *const REMEDY_NAMES[] = {"none",   "watch",   "rerun",   "inspect",
                                    "reboot", "reimage", "replace", NULL};

static char *clean_at(const json_t *object, const char *key, size_t max_chars)
{
    const char *text = json_text_at(object, key);

    return text && *text ? text_line(text, max_chars) : NULL;
}

static char **clean_list_at(const json_t *object, const char *key, size_t most)
{
    g_auto(GStrv) raw = json_strv_at(object, key);
    size_t count = MIN(g_strv_length(raw), most);
    char **list = g_new0(char *, count + 1);

    for (size_t i = 0; i < count; i++)
        list[i] = text_line(raw[i], LONGEST_TEXT);
    return list;
}

static void check_free(void *item)
{
    Check *check = item;

    g_free(check->name);
    g_free(check->detail);
    g_free(check->category);
    g_free(check);
}

static int index_at(const json_t *item, const char *key, const char *const *names)
{
    for (int i = 0; names[i]; i++) {
        if (text_equal(json_text_at(item, key), names[i]))
            return i;
    }
    return 0;
}

static Check *check_from_report(const json_t *item)
{
    Check *check = g_new0(Check, 1);

    check->name = text_line(json_text_at(item, "name"), LONGEST_NAME);
    check->detail = text_line(json_text_at(item, "detail"), LONGEST_TEXT);
    check->status = (CheckStatus)index_at(item, "status", STATUS_NAMES);
    check->blame = (Blame)index_at(item, "fault", BLAME_NAMES);
    check->remedy = (Remedy)index_at(item, "action", REMEDY_NAMES);
    check->category = clean_at(item, "category", LONGEST_NAME);
    check->bandwidth = CLAMP(json_number_value(json_at(item, "value")), 0, 1e6);
    if (check->status == CHECK_FAILED) {
        check->blame = check->blame ? check->blame : BLAME_UNKNOWN;
        check->remedy = MAX(check->remedy, REMEDY_INSPECT);
    }
    return check;
}

static void event_free(void *item)
{
    CloudEvent *event = item;

    g_free(event->id);
    g_free(event->type);
    g_strfreev(event->resources);
    g_free(event);
}

static GPtrArray *events_from_report(const json_t *items)
{
    GPtrArray *events = g_ptr_array_new_with_free_func(event_free);

    for (size_t i = 0; i < MIN(json_array_size(items), MOST_ITEMS); i++) {
        const json_t *item = json_array_get(items, i);
        CloudEvent *event = g_new(CloudEvent, 1);

        *event = (CloudEvent){text_line(json_text_at(item, "id"), LONGEST_NAME),
                              text_line(json_text_at(item, "type"), LONGEST_NAME),
                              clean_list_at(item, "resources", MOST_ITEMS),
                              CLAMP(json_int_at(item, "not_before_ms"), 0, INT64_MAX / 2)};
        g_ptr_array_add(events, event);
    }
    return events;
}

static void stage_free(void *item)
{
    SetupStage *stage = item;

    g_free(stage->name);
    g_free(stage);
}

static void read_stages(const json_t *items, GPtrArray *stages)
{
    for (size_t i = 0; i < MIN(json_array_size(items), MOST_ITEMS); i++) {
        const json_t *item = json_array_get(items, i);
        SetupStage *stage = g_new(SetupStage, 1);

        *stage = (SetupStage){text_line(json_text_at(item, "name"), LONGEST_NAME),
                              CLAMP(json_int_at(item, "ms"), 0, INT32_MAX)};
        g_ptr_array_add(stages, stage);
    }
}

static json_t *script_from_report(const json_t *failure)
{
    g_autofree char *name = clean_at(failure, "script", LONGEST_TEXT);
    g_auto(GStrv) lines = clean_list_at(failure, "lines", MOST_DISK_ITEMS);

    if (!name)
        return NULL;
    return json_pack("{ss sI so}", "name", name, "status",
                     (json_int_t)json_int_at(failure, "status"), "lines", json_strv(lines));
}

static json_t *disk_from_report(const json_t *disk)
{
    const json_t *reported = json_at(disk, "places");
    g_auto(GStrv) packages = clean_list_at(disk, "packages", MOST_DISK_ITEMS);
    json_t *places = json_array();

    for (size_t i = 0; i < MIN(json_array_size(reported), MOST_DISK_ITEMS); i++) {
        const json_t *place = json_array_get(reported, i);
        g_autofree char *path = text_line(json_text_at(place, "path"), LONGEST_TEXT);

        json_array_append_new(places, json_pack("{ss sI sI}", "path", path, "files",
                                                (json_int_t)json_int_at(place, "files"), "bytes",
                                                (json_int_t)json_int_at(place, "bytes")));
    }
    return json_pack("{sI sI so so sb}", "files", (json_int_t)json_int_at(disk, "files"), "bytes",
                     (json_int_t)json_int_at(disk, "bytes"), "places", places, "packages",
                     json_strv(packages), "truncated", json_bool_at(disk, "truncated"));
}

static Error *identity_problem(const Guest *guest, const json_t *report)
{
    g_autofree char *said = clean_at(report, "metadata_error", LONGEST_TEXT);

    if (guest->vm_id && guest->image && guest->disk_id)
        return NULL;
    return error_new(ERR_FAILED, "Check azure.metadata_url, and that the node can reach it.",
                     "it cannot say which VM and image it is: %s",
                     said ? said : "its reply is incomplete");
}

Guest *guest_from_report(const json_t *report)
{
    const json_t *checks = json_at(report, "checks");
    const json_t *first_stages = json_at(report, "setup.first_stages");
    Guest *guest = guest_from_error(NULL);

    guest->vm_id = clean_at(report, "vm_id", LONGEST_NAME);
    guest->image = clean_at(report, "image", LONGEST_TEXT);
    guest->disk_id = clean_at(report, "disk_id", LONGEST_NAME);
    guest->boot_id = clean_at(report, "boot_id", LONGEST_NAME);
    guest->os_release = clean_at(report, "os_release", LONGEST_NAME);
    guest->kernel = clean_at(report, "kernel", LONGEST_NAME);
    guest->architecture = clean_at(report, "architecture", LONGEST_NAME);
    guest->slurm_version = clean_at(report, "slurm_version", LONGEST_NAME);
    guest->runs_jobs = json_int_at(report, "job_steps") > 0;
    guest->mounts = clean_list_at(report, "mounts", MOST_ITEMS);
    guest->disk = json_at(report, "disk") ? disk_from_report(json_at(report, "disk")) : NULL;
    guest->kernel_cursor = clean_at(report, "kernel_cursor", LONGEST_NAME);
    guest->physical_host = clean_at(report, "physical_host", LONGEST_NAME);
    guest->resource_name = clean_at(report, "resource_name", LONGEST_NAME);
    if (json_is_array(json_at(report, "events")))
        guest->events = events_from_report(json_at(report, "events"));
    read_stages(json_array_size(first_stages) ? first_stages : json_at(report, "setup.stages"),
                guest->stages);
    guest->failed_script = script_from_report(json_at(report, "setup.failure"));
    guest->error = identity_problem(guest, report);

    if (!guest->error && json_array_size(checks) > MOST_ITEMS)
        guest->error = error_new(ERR_FAILED, NULL, "it reported more than %d checks", MOST_ITEMS);
    for (size_t i = 0; !guest->error && i < json_array_size(checks); i++)
        g_ptr_array_add(guest->checks, check_from_report(json_array_get(checks, i)));
    return guest;
}

Guest *guest_from_error(const Error *err)
{
    Guest *guest = g_new0(Guest, 1);

    guest->error = error_copy(err);
    guest->checks = g_ptr_array_new_with_free_func(check_free);
    guest->stages = g_ptr_array_new_with_free_func(stage_free);
    return guest;
}

void guest_free(Guest *guest)
{
    if (!guest)
        return;
    error_free(guest->error);
    json_decref(guest->failed_script);
    g_free(guest->host_key);
    g_free(guest->vm_id);
    g_free(guest->image);
    g_free(guest->disk_id);
    g_free(guest->boot_id);
    g_free(guest->os_release);
    g_free(guest->kernel);
    g_free(guest->architecture);
    g_free(guest->slurm_version);
    g_strfreev(guest->mounts);
    g_ptr_array_unref(guest->checks);
    json_decref(guest->disk);
    g_free(guest->kernel_cursor);
    g_free(guest->physical_host);
    g_free(guest->resource_name);
    g_clear_pointer(&guest->events, g_ptr_array_unref);
    g_ptr_array_unref(guest->stages);
    g_free(guest);
}

const Check *guest_check(const Guest *guest, CheckStatus status, char *const *waivers)
{
    EACH (const Check, check, guest->checks) {
        if (check->status == status && !text_listed(waivers, check->name))
            return check;
    }
    return NULL;
}

const Check *guest_worst(const Guest *guest, char *const *waivers)
{
    const Check *worst = NULL;

    EACH (const Check, check, guest->checks) {
        if (check->status != CHECK_FAILED || text_listed(waivers, check->name))
            continue;
        if (!worst || check->remedy > worst->remedy ||
            (check->remedy == worst->remedy && check->blame > worst->blame))
            worst = check;
    }
    return worst;
}

static json_t *check_evidence(const Check *check)
{
    json_t *item = json_pack("{ss ss ss}", "name", check->name, "status",
                             STATUS_NAMES[check->status], "detail", check->detail);

    if (check->blame) {
        json_object_set_new(item, "fault", json_string(BLAME_NAMES[check->blame]));
        json_object_set_new(item, "action", json_string(REMEDY_NAMES[check->remedy]));
    }
    if (check->bandwidth > 0)
        json_object_set_new(item, "value", json_real(check->bandwidth));
    return item;
}

json_t *guest_stages(const Guest *guest)
{
    json_t *stages = json_array();

    EACH (const SetupStage, stage, guest->stages)
        json_array_append_new(
            stages, json_pack("{ss sI}", "name", stage->name, "ms", (json_int_t)stage->took_ms));
    return stages;
}

json_t *guest_evidence(const Guest *guest)
{
    json_t *checks = json_array();

    EACH (const Check, check, guest->checks)
        json_array_append_new(checks, check_evidence(check));
    return json_pack("{so ss? ss? ss? ss? ss? ss? ss? so}", "time", json_time(guest->asked_ms),
                     "host", guest->physical_host, "vm_id", guest->vm_id, "image", guest->image,
                     "os_release", guest->os_release, "kernel", guest->kernel, "disk_id",
                     guest->disk_id, "slurm_version", guest->slurm_version, "checks", checks);
}
