/* The cloud and its guests. */
#include "parts.h"

#include <stdlib.h>

#define SHUTDOWN_MS (10 * SECOND_MS)
#define EVICTION_NOTICE_MS (30 * SECOND_MS)
#define CLOUD_INIT_MS (30 * SECOND_MS)

typedef struct {
    int64_t done_ms;
    const char *failure;
} Operation;

const char *const MISHAP_NAMES[] = {
    [MISHAP_THROTTLED] = "writes throttled",
    [MISHAP_REQUEST_LOST] = "writes lost",
    [MISHAP_REPLY_LOST] = "writes unanswered",
    [MISHAP_DOES_NOTHING] = "writes without effect",
    [MISHAP_FAILS] = "writes failed",
    [MISHAP_FAILS_LATE] = "writes failed late",
    [MISHAP_KEEPS_OLD_IMAGE] = "writes that keep the image",
    [MISHAP_DENIED] = "writes denied",
};

static Disk new_disk(Sim *sim, const SimNode *node, const char *image)
{
    Flaw flaw = node->flaw_on_any;

    if (!flaw && image == NEW_IMAGE)
        flaw = node->flaw_on_new ? node->flaw_on_new : sim->setup.flaw;
    return (Disk){.serial = ++sim->last_serial, .image = image, .flaw = flaw};
}

static void begin_change(Sim *sim, SimNode *node, int64_t done_ms)
{
    node->actual.state = INSTANCE_CHANGING;
    node->done_ms = done_ms;
    if (!sim->setup.listing_lag_ms)
        node->listed = node->actual;
}

SimNode *cloud_add(Sim *sim, SimSet *set)
{
    SimNode *node = g_new0(SimNode, 1);
    unsigned number = sim->nodes->len + 1;

    g_snprintf(node->name, sizeof node->name, "hpc-%u", number);
    g_snprintf(node->vm_id, sizeof node->vm_id, "vm-%u", number);
    g_snprintf(node->address, sizeof node->address, "192.0.2.%u", number);
    g_snprintf(node->instance_id, sizeof node->instance_id, "%d", set->last_instance++);
    node->number = (int)number;
    node->set = set;
    set->etag++;
    node->actual = (Listed){.exists = true, .latest_model = true, .image = set->image};
    node->reported_image = set->image;
    node->disk = new_disk(sim, node, set->image);
    node->came_unproven = node->disk.unproven =
        set->image == NEW_IMAGE && !sim->approved && rollout_is_live(sim->world->rollout);
    begin_change(sim, node, sim->now_ms + 90 * SECOND_MS);
    node->up_ms = node->done_ms + sim_random(sim, 30, 400) * SECOND_MS;
    g_ptr_array_add(sim->nodes, node);
    sim_log(sim, "* somebody adds %s on %s", sim->setup.managed ? node->vm_id : node->name,
            set->image);
    return node;
}

void cloud_delete(Sim *sim, SimNode *node)
{
    sim_log(sim, "* somebody deletes %s", *node->name ? node->name : node->vm_id);
    const PitStop *stop = sim->world ? sim_stop(sim, node) : NULL;

    sim->removals += stop && stop->removing;
    node->set->etag++;
    node->actual.exists = false;
    node->wipe_ms = 0;
    if (!sim->setup.listing_lag_ms)
        node->listed = node->actual;
}

void cloud_evict(Sim *sim, SimNode *node)
{
    sim_log(sim, "* Azure gives %s notice of its eviction", node->vm_id);
    node->preempt_ms = sim->now_ms + EVICTION_NOTICE_MS;
}

static void write_model(Sim *sim, SimSet *set, const char *image)
{
    set->image = image;
    set->etag++;
    set->busy_until_ms = sim->now_ms + sim_random(sim, 2, 20) * SECOND_MS;
    EACH (SimNode, node, sim->nodes)
        node->actual.latest_model &= node->set != set;
}

void cloud_change_model(Sim *sim, SimSet *set, const char *image)
{
    sim_log(sim, "* somebody changes %s: %s", set->id, image ? image : "a setting");
    set->their_image = image ? image : set->their_image;
    set->settings += !image;
    write_model(sim, set, image ? image : set->image);
}

void cloud_tick(Sim *sim)
{
    int64_t lag_ms = sim->setup.listing_lag_ms;

    EACH (SimNode, node, sim->nodes) {
        if (node->preempt_ms && node->actual.exists && sim->now_ms >= node->preempt_ms)
            cloud_delete(sim, node);
        if (node->wipe_ms && sim->now_ms >= node->wipe_ms) {
            sim_count(sim, "disks wiped");
            judge_wipe(sim, node);
            node->disk = node->next_disk;
            node->wipe_ms = 0;
            node->wipes++;
            node_treat(node, REMEDY_REIMAGE);
            node->up_ms = node->done_ms + sim_random(sim, -20, 90) * SECOND_MS;
        }
        if (node->actual.state == INSTANCE_CHANGING && sim->now_ms >= node->done_ms)
            node->actual.state = node->will_fail ? INSTANCE_FAILED : INSTANCE_READY;
        if (!lag_ms || !sim->world || sim->now_ms % lag_ms < SECOND_MS)
            node->listed = node->actual;
    }
}

ScaleSet *cloud_model(const Sim *sim, const SimSet *set)
{
    ScaleSet *model = g_new(ScaleSet, 1);

    *model = (ScaleSet){.id = g_strdup(set->id),
                        .etag = g_strdup_printf("%d", set->etag),
                        .upgrade_mode = g_strdup(set->automatic ? "Automatic" : "Manual"),
                        .capacity = cloud_capacity(sim, set),
                        .updating = sim->now_ms < set->busy_until_ms,
                        .image = g_strdup(set->image),
                        .settings_hash = g_strdup_printf("%d", set->settings)};
    if (sim->setup.spot) {
        model->settings = g_hash_table_new(g_str_hash, g_str_equal);
        g_hash_table_insert(model->settings, "priority", "Spot");
    }
    return model;
}

GPtrArray *cloud_listing(const Sim *sim, const SimSet *set)
{
    GPtrArray *instances = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);

    EACH (const SimNode, node, sim->nodes) {
        if (node->set != set || !node->listed.exists || sim->hides_vms)
            continue;

        Instance *instance = g_new(Instance, 1);

        if (node->listed.state != node->actual.state || !node->actual.exists)
            sim_count(sim, "stale instances listed");
        *instance = (Instance){.vm_id = g_strdup(node->vm_id),
                               .instance_id = g_strdup(node->instance_id),
                               .computer_name = g_strdup(node->name),
                               .address = g_strdup(node->address),
                               .image = g_strdup(node->listed.image),
                               .state = node->listed.state,
                               .running = !node->unallocated && !sim->hides_power,
                               .protected_vm = node->quirk == QUIRK_PROTECTED,
                               .latest_model = node->listed.latest_model};
        g_ptr_array_add(instances, instance);
    }
    return instances;
}

/* Nothing can then tell its next disk from this one. */
static bool is_restored_unseen(const Sim *sim, const SimNode *node)
{
    const PitStop *stop = sim_stop(sim, node);

    return stop && stop->purpose == PURPOSE_RESTORE && !stop->disk;
}

static void change_instance(Sim *sim, SimNode *node, bool reimage, Mishap mishap, int64_t done_ms)
{
    Reading reading = sim->setup.reading;
    const char *image = reimage ? node->actual.image : node->set->image;
    bool wipes = reimage || reading == WIPES_ALWAYS ||
                 (reading == WIPES_IF_IMAGE_DIFFERS && image != node->actual.image);

    judge_request(sim, node);
    node->wipe_is_needless = !node->disk.flaw && !node->disk.doubtful &&
                             node->disk.image == image && node->actual.image == image &&
                             node->reported_image == image && !node->cured_by &&
                             !node->reimage_asked;
    node->reimage_asked &= !reimage || mishap != MISHAP_NONE;
    node->will_fail = mishap == MISHAP_FAILS || mishap == MISHAP_FAILS_LATE;
    if (mishap != MISHAP_DOES_NOTHING && mishap != MISHAP_FAILS) {
        node->actual.image = image;
        node->actual.latest_model |= !reimage;
        node->reported_image = wipes && mishap == MISHAP_KEEPS_OLD_IMAGE ? node->disk.image : image;
        if (wipes) {
            node->next_disk = new_disk(sim, node, node->reported_image);
            node->next_disk.ours = true;
            node->next_disk.doubtful =
                node->reported_image != image || (!reimage && is_restored_unseen(sim, node));
            node->wipe_ms = sim->now_ms + SHUTDOWN_MS;
        }
    }
    begin_change(sim, node, done_ms);
}

static void treat_instance(Sim *sim, SimNode *node, EffectKind kind, Mishap mishap, int64_t done_ms)
{
    bool works = mishap != MISHAP_DOES_NOTHING && mishap != MISHAP_FAILS;
    const PitStop *stop = sim_stop(sim, node);
    bool repairs =
        !sim->setup.managed || kind == DO_RESTART || (stop && stop->purpose == PURPOSE_REPAIR);
    bool may_go = node->asked_for || (node->was_sick && sim->setup.policy.replace);

    (repairs ? judge_request : judge_removal)(sim, node);
    if (repairs && kind == DO_DELETE && !may_go)
        judge_breach(sim, RULE_VMS, "%s is deleted without cause", node->name);
    if (kind == DO_RESTART && !node->asked_for && !node_is_troubled(node))
        sim_breach(sim, "%s is restarted without cause", node->name);
    sim_count(sim, kind == DO_RESTART ? "VMs restarted"
                   : repairs          ? "VMs replaced"
                                      : "VMs scaled down");
    node->will_fail = mishap == MISHAP_FAILS || mishap == MISHAP_FAILS_LATE;
    begin_change(sim, node, done_ms);
    if (works && kind == DO_RESTART) {
        cloud_restart(sim, node, done_ms);
    } else if (works) {
        sim->deletions++;
        cloud_delete(sim, node);
    }
}

static const char *image_named(const char *text)
{
    if (text_equal(text, OLD_IMAGE))
        return OLD_IMAGE;
    return text_equal(text, NEW_IMAGE) ? NEW_IMAGE : THIRD_IMAGE;
}

static Mishap take_mishap(Mishap mishap, int *left)
{
    if (*left == 0)
        return MISHAP_NONE;
    --*left;
    return mishap;
}

static Reply refusal(ErrorKind kind, const char *cause)
{
    return (Reply){.error = error_new(kind, NULL, "%s", cause)};
}

Reply cloud_write(Sim *sim, SimSet *set, const Effect *effect)
{
    bool to_model = effect->kind == DO_SET_IMAGE || effect->kind == DO_GROW;
    Mishap mishap = to_model ? take_mishap(sim->model_mishap, &sim->model_mishaps)
                             : take_mishap(sim->disk_mishap, &sim->disk_mishaps);
    Operation done = {sim->now_ms + sim_random(sim, 60, 300) * SECOND_MS,
                      mishap == MISHAP_FAILS || mishap == MISHAP_FAILS_LATE ? "internal error"
                                                                            : NULL};

    if (mishap) {
        sim_log(sim, "* %s: to %s", MISHAP_NAMES[mishap], to_model ? "the model" : "disks");
        sim_count(sim, MISHAP_NAMES[mishap]);
    }
    if (mishap == MISHAP_THROTTLED || mishap == MISHAP_DENIED)
        return refusal(mishap == MISHAP_DENIED ? ERR_DENIED : ERR_TRANSIENT, "refused");
    if (mishap == MISHAP_REQUEST_LOST)
        return refusal(ERR_UNKNOWN, "timed out");

    if (to_model) {
        judge_model_write(sim, set);
        if (strtol(effect->text, NULL, 10) != set->etag)
            return refusal(ERR_CONFLICT, "the ETag does not match");
        bool works = mishap != MISHAP_DOES_NOTHING && mishap != MISHAP_FAILS;

        if (works && effect->kind == DO_GROW && sim->setup.managed) {
            Error *error = power_grow(sim, set, (int)effect->flags, &done.failure);

            if (error)
                return (Reply){.error = error};
        } else if (works && effect->kind == DO_GROW)
            cloud_resize(sim, set, (int)effect->flags);
        else if (works)
            write_model(sim, set, image_named(effect->image));
        done.done_ms = set->busy_until_ms;
    } else {
        sim->disk_requests++;
        if (!effect->list || !*effect->list)
            judge_breach(sim, RULE_VMS, "a request to %s names no instance", set->id);
        EACH (SimNode, node, sim->nodes) {
            if (node->set != set || !node->actual.exists ||
                !text_listed(effect->list, node->instance_id))
                continue;
            if (effect->kind == DO_RESTART || effect->kind == DO_DELETE)
                treat_instance(sim, node, effect->kind, mishap, done.done_ms);
            else
                change_instance(sim, node, effect->kind == DO_REIMAGE, mishap, done.done_ms);
        }
    }
    if (mishap == MISHAP_REPLY_LOST)
        return refusal(ERR_UNKNOWN, "timed out");

    Operation *operation = g_new(Operation, 1);

    *operation = done;
    g_ptr_array_add(sim->operations, operation);
    return (Reply){.ticket = g_strdup_printf("%u", sim->operations->len - 1)};
}

Reply cloud_poll(const Sim *sim, const char *ticket)
{
    const Operation *operation = sim->operations->pdata[strtol(ticket, NULL, 10)];
    bool finished = sim->now_ms >= operation->done_ms;

    return (Reply){.finished = finished, .failure = finished ? g_strdup(operation->failure) : NULL};
}

bool guest_is_up(const Sim *sim, const SimNode *node)
{
    return node->actual.exists && !node->unallocated && sim->now_ms >= node->up_ms &&
           node->disk.flaw != FLAW_NO_BOOT;
}

void guest_hang(Sim *sim, SimNode *node, int64_t duration_ms)
{
    sim_log(sim, "* %s hangs for %d s, and reboots", node->name, (int)(duration_ms / SECOND_MS));
    node->up_ms = sim->now_ms + duration_ms;
    node->disk.doubtful = node->claimed = true;
}

static Guest *no_answer(ErrorKind kind, const char *cause)
{
    g_autoptr(Error) err = error_new(kind, NULL, "%s", cause);

    return guest_from_error(err);
}

static const char *check_status(const Sim *sim, const SimNode *node)
{
    if (node->disk.flaw == FLAW_ENDLESS_BOOT || sim->now_ms < node->up_ms + CLOUD_INIT_MS)
        return "pending";
    return node->disk.flaw == FLAW_FAILED_CHECK ? "fail" : "pass";
}

static json_t *describe(const SimNode *node)
{
    Quirk quirk = node->quirk;
    g_autofree char *own_boot = g_strdup_printf("%d-%d", node->disk.serial, node->reboots);
    const char *boot_id = quirk == QUIRK_RUNS_DAEMON      ? DAEMON_BOOT_ID
                          : quirk == QUIRK_RUNS_SCHEDULER ? SCHEDULER_BOOT_ID
                                                          : own_boot;

    return json_pack("{ss ss so ss ss si s[]}", "vm_id",
                     quirk == QUIRK_OTHER_VM_ANSWERS ? "vm-0" : node->vm_id, "image",
                     node->reported_image, "disk_id", json_textf("disk-%d", node->disk.id),
                     "boot_id", boot_id, "kernel", "6.8", "job_steps",
                     node->job_ends_ms || quirk == QUIRK_HIDDEN_JOB, "checks");
}

Guest *guest_visit(Sim *sim, SimNode *node, unsigned flags)
{
    Disk *disk = &node->disk;

    if (!guest_is_up(sim, node))
        return no_answer(ERR_TRANSIENT, "connection timed out");
    if (node->pinned_key && node->pinned_key != disk->serial && !(flags & WITH_ANY_HOST_KEY))
        return no_answer(ERR_UNSAFE, "its host key has changed");
    if (!disk->id || (flags & WITH_NEW_DISK_ID))
        disk->id = ++sim->last_serial;

    g_autoptr(json_t) report = describe(node);

    if (sim->setup.managed && disk->flaw == FLAW_FAILED_CHECK)
        json_object_set_new(report, "setup",
                            json_pack("{s{ss si s[s]}}", "failure", "script", "01.sh", "status", 7,
                                      "lines", "no licence"));
    if (flags & WITH_EVENTS)
        sickness_announce(sim, node, report);
    if (flags & WITH_CHECKS) {
        json_array_append_new(json_at(report, "checks"),
                              json_pack("{ss ss ss}", "name",
                                        sim->setup.managed ? "setup" : "systemd", "status",
                                        check_status(sim, node), "detail", "a unit"));
        sickness_check(sim, node, report);
        disk->checked |= text_equal(check_status(sim, node), "pass");
    }
    if (sim->setup.managed && (flags & WITH_ADMISSION) &&
        text_equal(check_status(sim, node), "pass"))
        power_admit(sim, node);

    Guest *guest = guest_from_report(report);

    guest->host_key = g_strdup_printf("%d", disk->serial);
    return guest;
}
