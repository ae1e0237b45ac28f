#include "daemon/check_request.h"

#include "agent/timeouts.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"

/* The agent takes null for "as the VM's size has it". */
static json_t *number_or_null(int number)
{
    return number < 0 ? json_null() : json_integer(number);
}

static json_t *hardware_of(const ChecksSpec *checks)
{
    const GpuSpec *gpu = &checks->gpu;
    const InfinibandSpec *fabric = &checks->infiniband;
    json_t *object = json_object();

    json_object_set_new(object, "gpu",
                        json_pack("{so ss? so ss?}", "count", number_or_null(gpu->count), "driver",
                                  gpu->driver, "xids", json_strv(gpu->xids), "kernel_log",
                                  gpu->kernel_log));
    json_object_set_new(object, "infiniband",
                        json_pack("{so so ss?}", "ports", number_or_null(fabric->ports), "rate",
                                  number_or_null(fabric->rate), "link_layer", fabric->link_layer));
    json_object_set_new(
        object, "nhc",
        json_pack("{ss? ss?}", "conf", checks->nhc_conf, "program", checks->nhc_program));
    json_object_set_new(object, "nccl",
                        json_pack("{ss? so}", "program", checks->nccl.program, "min_bandwidth",
                                  number_or_null(checks->nccl.min_bandwidth)));
    json_object_set_new(
        object, "container",
        json_pack("{ss? ss?}", "image", checks->container_image, "run", checks->container_run));
    return object;
}

static int64_t longest_ms(const ChecksSpec *checks, bool deep)
{
    int64_t total_ms = deep ? NCCL_TIMEOUT_MS : 0;

    if (checks->nhc_conf)
        total_ms += deep ? NHC_DEEP_TIMEOUT_MS : NHC_LONGEST_TIMEOUT_MS;
    if (deep && (checks->container_image || checks->container_run))
        total_ms += 2 * CONTAINER_TIMEOUT_MS;
    EACH (const SiteCheck, check, checks->commands)
        total_ms += deep || !check->deep ? check->timeout_ms : 0;
    return total_ms;
}

json_t *check_request(const ChecksSpec *checks, const Visit *request, int64_t *timeout_ms)
{
    const char *kernel =
        request->image ? g_hash_table_lookup(checks->kernels, image_version(request->image)) : NULL;
    bool deep = request->flags & WITH_DEEP_CHECKS;
    json_t *mounts = json_strv(checks->mounts), *commands = json_array();

    for (char *const *mount = request->mounts; mount && *mount; mount++) {
        if (!text_listed(checks->mounts, *mount))
            json_array_append_new(mounts, json_text(*mount));
    }
    /* Deep ones go too: the agent keeps them for `pitcrew-agent check --deep`. */
    EACH (const SiteCheck, check, checks->commands)
        json_array_append_new(
            commands, json_pack("{ss ss sI sb}", "name", check->name, "run", check->run,
                                "timeout_ms", (json_int_t)check->timeout_ms, "deep", check->deep));
    *timeout_ms += longest_ms(checks, deep);

    g_autoptr(json_t) hardware = hardware_of(checks);
    json_t *object =
        json_pack("{so so so so so ss? so sb}", "services", json_strv(checks->services), "mounts",
                  mounts, "dns", json_strv(checks->dns), "users", json_strv(checks->users),
                  "ignore_boot_errors", json_strv(checks->ignore_boot_errors), "kernel",
                  request->kernel ? request->kernel : kernel, "commands", commands, "deep", deep);

    if (checks->cyclecloud)
        json_object_set_new(object, "cyclecloud", json_true());
    json_object_update(object, hardware);
    return object;
}
