#include "agent/request.h"

#include "agent/form.h"
#include "common/clock.h"
#include "common/json.h"

#define REMEDY "See \"pitcrew-agent --help\" for the form of a request."
#define DEFAULT_COMMAND_TIMEOUT_MS MINUTE_MS

static const Form FORM = {"request", REMEDY, REQUEST_MAX_ITEMS};

static const Field COMMAND_FIELDS[] = {
    {"name", is_text, "a name", true},
    {"run", is_text, "a shell command", true},
    {"timeout_ms", is_timeout, "a whole number of milliseconds, from 1 to a year"},
    {"deep", is_flag, "true or false"},
    {NULL},
};

static const Field GPU_FIELDS[] = {
    {"count", is_count, "a whole number"},
    {"driver", is_text, "a glob"},
    {"xids", is_texts, "a list of rules such as \"79 hardware reboot\""},
    {"kernel_log", is_path, "an absolute path"},
    {NULL},
};

static const Field INFINIBAND_FIELDS[] = {
    {"ports", is_count, "a whole number"},
    {"rate", is_count, "a whole number of Gb/s"},
    {"link_layer", is_text, "a name"},
    {NULL},
};

static const Field NHC_FIELDS[] = {
    {"conf", is_path, "an absolute path"},
    {"program", is_text, "a program"},
    {NULL},
};

static const Field NCCL_FIELDS[] = {
    {"program", is_text, "a program"},
    {"min_bandwidth", is_count, "a whole number of GB/s"},
    {NULL},
};

static const Field CONTAINER_FIELDS[] = {
    {"image", is_text, "an image"},
    {"run", is_text, "a shell command"},
    {NULL},
};

static const Field CHECK_FIELDS[] = {
    {"services", is_texts, "a list of names"},
    {"mounts", is_paths, "a list of absolute paths"},
    {"dns", is_texts, "a list of names"},
    {"users", is_texts, "a list of names"},
    {"ignore_boot_errors", is_texts, "a list of globs"},
    {"kernel", is_text, "a glob"},
    {"commands", is_objects, "a list of objects", .inner = COMMAND_FIELDS},
    {"gpu", is_object, "an object", .inner = GPU_FIELDS},
    {"infiniband", is_object, "an object", .inner = INFINIBAND_FIELDS},
    {"nhc", is_object, "an object", .inner = NHC_FIELDS},
    {"nccl", is_object, "an object", .inner = NCCL_FIELDS},
    {"container", is_object, "an object", .inner = CONTAINER_FIELDS},
    {"cyclecloud", is_flag, "true or false"},
    {"deep", is_flag, "true or false"},
    {NULL},
};

static const Field HOOK_FIELDS[] = {
    {"drain", is_flag, "true or false"},
    {NULL},
};

static const Field SETUP_FIELDS[] = {
    {"hash", is_text, "a kit's hash", true},
    {"hosts", is_objects, "a list of objects", .any_length = true},
    {"admit", is_flag, "true or false"},
    {"wait_ms", is_count, "a whole number of milliseconds"},
    {NULL},
};

static const Field REQUEST_FIELDS[] = {
    {"metadata_url", is_text, "a URL", true},
    {"renew_disk_id", is_flag, "true or false"},
    {"disk_report", is_flag, "true or false"},
    {"kernel_cursor", is_text, "a cursor from an earlier reply"},
    {"scheduled_events", is_flag, "true or false"},
    {"approve_events", is_flag, "true or false"},
    {"hook", is_object, "an object", .inner = HOOK_FIELDS},
    {"setup", is_object, "an object", .inner = SETUP_FIELDS},
    {"checks", is_object, "an object"},
    {NULL},
};

static void site_command_free(void *data)
{
    SiteCommand *command = data;

    g_free(command->name);
    g_free(command->run);
    g_free(command);
}

static SiteCommand *site_command_new(const json_t *object)
{
    SiteCommand *command = g_new0(SiteCommand, 1);
    int64_t timeout_ms = json_int_at(object, "timeout_ms");

    command->name = g_strdup(json_text_at(object, "name"));
    command->run = g_strdup(json_text_at(object, "run"));
    command->timeout_ms = timeout_ms ? timeout_ms : DEFAULT_COMMAND_TIMEOUT_MS;
    command->deep = json_bool_at(object, "deep");
    return command;
}

static Count count_at(const json_t *object, const char *path)
{
    return (Count){json_at(object, path) != NULL, (int)json_int_at(object, path)};
}

static void read_hardware(CheckSettings *settings, const json_t *object)
{
    settings->gpu.count = count_at(object, "gpu.count");
    settings->gpu.driver = g_strdup(json_text_at(object, "gpu.driver"));
    settings->gpu.xids = json_strv_at(object, "gpu.xids");
    settings->gpu.kernel_log = g_strdup(json_text_at(object, "gpu.kernel_log"));
    settings->infiniband.ports = count_at(object, "infiniband.ports");
    settings->infiniband.rate = count_at(object, "infiniband.rate");
    settings->infiniband.link_layer = g_strdup(json_text_at(object, "infiniband.link_layer"));
    settings->nhc.conf = g_strdup(json_text_at(object, "nhc.conf"));
    settings->nhc.program = g_strdup(json_text_at(object, "nhc.program"));
    settings->nccl.program = g_strdup(json_text_at(object, "nccl.program"));
    settings->nccl.min_bandwidth = count_at(object, "nccl.min_bandwidth");
    settings->container.image = g_strdup(json_text_at(object, "container.image"));
    settings->container.run = g_strdup(json_text_at(object, "container.run"));
}

CheckSettings *check_settings_parse(json_t *object, Error **err)
{
    if (!form_fits(&FORM, object, "checks.", CHECK_FIELDS, err))
        return NULL;

    CheckSettings *settings = g_new0(CheckSettings, 1);
    const json_t *commands = json_at(object, "commands");

    settings->services = json_strv_at(object, "services");
    settings->mounts = json_strv_at(object, "mounts");
    settings->dns = json_strv_at(object, "dns");
    settings->users = json_strv_at(object, "users");
    settings->ignore_boot_errors = json_strv_at(object, "ignore_boot_errors");
    settings->kernel = g_strdup(json_text_at(object, "kernel"));
    settings->commands = g_ptr_array_new_with_free_func(site_command_free);
    JSON_EACH (command, commands)
        g_ptr_array_add(settings->commands, site_command_new(command));
    read_hardware(settings, object);
    settings->cyclecloud = json_bool_at(object, "cyclecloud");
    settings->deep = json_bool_at(object, "deep");
    settings->source = json_incref(object);
    return settings;
}

void check_settings_free(CheckSettings *settings)
{
    if (!settings)
        return;
    g_strfreev(settings->services);
    g_strfreev(settings->mounts);
    g_strfreev(settings->dns);
    g_strfreev(settings->users);
    g_strfreev(settings->ignore_boot_errors);
    g_free(settings->kernel);
    g_ptr_array_unref(settings->commands);
    g_free(settings->gpu.driver);
    g_strfreev(settings->gpu.xids);
    g_free(settings->gpu.kernel_log);
    g_free(settings->infiniband.link_layer);
    g_free(settings->nhc.conf);
    g_free(settings->nhc.program);
    g_free(settings->nccl.program);
    g_free(settings->container.image);
    g_free(settings->container.run);
    json_decref(settings->source);
    g_free(settings);
}

Request *request_parse(const char *text, size_t length, Error **err)
{
    if (length > REQUEST_MAX_BYTES) {
        error_set(err, ERR_INVALID, "Move long site commands into scripts on the node.",
                  "the request is larger than %d MiB", REQUEST_MAX_BYTES >> 20);
        return NULL;
    }
    g_autoptr(json_t) root = json_parse(text, length, "the request", err);

    if (!root || !form_fits(&FORM, root, "", REQUEST_FIELDS, err))
        return NULL;

    g_autoptr(Request) request = g_new0(Request, 1);
    json_t *checks = json_at(root, "checks");

    request->metadata_url = g_strdup(json_text_at(root, "metadata_url"));
    request->renew_disk_id = json_bool_at(root, "renew_disk_id");
    request->disk_report = json_bool_at(root, "disk_report");
    request->kernel_cursor = g_strdup(json_text_at(root, "kernel_cursor"));
    request->scheduled_events = json_bool_at(root, "scheduled_events");
    request->approve_events = json_bool_at(root, "approve_events");
    request->hook = json_at(root, "hook") != NULL;
    request->hook_drains = json_bool_at(root, "hook.drain");
    request->setup = json_incref(json_at(root, "setup"));
    request->checks = checks ? check_settings_parse(checks, err) : NULL;
    return checks && !request->checks ? NULL : g_steal_pointer(&request);
}

void request_free(Request *request)
{
    if (!request)
        return;
    g_free(request->metadata_url);
    g_free(request->kernel_cursor);
    json_decref(request->setup);
    check_settings_free(request->checks);
    g_free(request);
}
