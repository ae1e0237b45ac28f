#include "daemon/act.h"

#include "common/each.h"
#include "common/log.h"
#include "common/text.h"
#include "core/health.h"
#include "core/pitstop.h"
#include "daemon/evidence.h"
#include "daemon/inquire.h"
#include "daemon/observe.h"
#include "daemon/owner.h"
#include "daemon/visit.h"
#include "slurm/group_job.h"

ProbeSettings probe_settings(const Cluster *cluster, const char *partition)
{
    return (ProbeSettings){.partition = partition,
                           .options = cluster->spec->checks.probe_options,
                           .timeout_ms = cluster->spec->timing.probe_timeout_ms};
}

/* Adds to `options` what the script needs of sbatch. */
static char *group_script(const Cluster *cluster, const Effect *effect, char ***options)
{
    const ChecksSpec *checks = &cluster->spec->checks;
    const Machine *machine = world_machine_of_node(cluster->world, effect->node);
    const PitStop *stop = machine ? world_stop(cluster->world, machine->vm_id) : NULL;
    int gpus = stop && !text_listed(stop->waivers, "nccl") ? machine->node->gpus : 0;
    g_autofree char *gres = g_strdup_printf("--gres=gpu:%d", gpus);

    if (gpus > 0) {
        text_append(options, "--exclusive");
        text_append(options, gres);
    }
    return slurm_group_job(&(GroupJob){
        checks->mpi_program, checks->mpi_options, gpus, checks->nccl.program,
        checks->nccl.min_bandwidth_across,
        machine && machine->set->model ? machine->set->model->size : NULL, checks->pair_job});
}

static void submit_probe(Cluster *cluster, const Effect *effect)
{
    const ChecksSpec *checks = &cluster->spec->checks;
    ProbeSettings probe =
        probe_settings(cluster, world_set(cluster->world, effect->set)->partition);

    g_auto(GStrv) options = g_strdupv(checks->probe_options);
    g_autofree char *script = NULL;

    if (effect->flags & WITH_SITE_SCRIPT)
        script =
            effect->list[1] ? group_script(cluster, effect, &options) : g_strdup(checks->probe_job);
    probe.site_script = script;
    probe.options = options;
    slurm_write(observe_slurm_writes(cluster), effect, &probe);
}

static void on_visit(Cluster *cluster, const char *vm_id, Guest *guest, void *arg G_GNUC_UNUSED)
{
    Machine *machine = world_machine(cluster->world, vm_id);

    if (machine) {
        guest_free(machine->guest);
        machine->guest = g_steal_pointer(&guest);
        machine->visiting = false;
    }
    guest_free(guest);
    cluster_wake(cluster);
}

/* Nobody asked for it, and it has found nothing. */
static bool is_no_news(const Health *health, const Guest *guest)
{
    return health && health->wanted_ms <= health->checked_ms && !health->trouble && !guest->error &&
           !guest_worst(guest, health->waivers) && !each_at(guest->events, 0);
}

static void on_checkup(Cluster *cluster, const char *vm_id, Guest *guest, void *arg G_GNUC_UNUSED)
{
    Machine *machine = world_machine(cluster->world, vm_id);
    bool routine = is_no_news(health_find(cluster->world, vm_id), guest);

    if (machine) {
        guest_free(machine->checkup);
        machine->checkup = g_steal_pointer(&guest);
        machine->checking_up = false;
    }
    guest_free(guest);
    (routine ? cluster_nudge : cluster_wake)(cluster);
}

typedef struct {
    Cluster *cluster;
    char *vm_id;
} Reporter;

static void on_reported(const Error *err, void *arg)
{
    g_autofree Reporter *reporter = arg;
    g_autofree char *vm_id = reporter->vm_id;
    Machine *machine = world_machine(reporter->cluster->world, vm_id);

    if (machine) {
        reply_clear(&machine->report);
        machine->report = (Reply){REPLY_ARRIVED, error_copy(err)};
    }
    cluster_wake(reporter->cluster);
}

static void report_host(Cluster *cluster, const Effect *effect)
{
    const Machine *machine = world_machine(cluster->world, effect->vm_id);
    Reporter *reporter = g_new(Reporter, 1);

    *reporter = (Reporter){cluster, g_strdup(effect->vm_id)};
    azure_report_host(cluster->azure,
                      &(HostReport){effect->name, machine->set->id, machine->instance->instance_id,
                                    effect->vm_id, json_text_at(effect->body, "category"),
                                    json_text_at(effect->body, "description"),
                                    json_text_at(effect->body, "host"), effect->time_ms},
                      on_reported, reporter);
}

static Reply *arrive(SetWatch *watch, const Error *err)
{
    Reply *reply = &watch->view->reply;

    reply_clear(reply);
    reply->state = REPLY_ARRIVED;
    reply->error = error_copy(err);
    if (err && !watch->cluster->closing)
        log_warning("%s: %s", watch->cluster->spec->name, err->cause);
    cluster_wake(watch->cluster);
    return reply;
}

static void on_ticket(char *ticket, const Error *err, void *arg)
{
    arrive(arg, err)->ticket = ticket;
}

static void on_poll(bool finished, const char *failure, const Error *err, void *arg)
{
    Reply *reply = arrive(arg, err);

    reply->finished = finished;
    reply->failure = g_strdup(failure);
}

void act(Cluster *cluster, const Effect *effect)
{
    SetWatch *watch = effect->set ? cluster_watch(cluster, effect->set) : NULL;
    /* One that is under way may do; if not, the next pass asks again. */
    Look *look = NULL;

    switch (effect->kind) {
    case DO_NOTE:
    case DO_PIN_KEY:
    case DO_TELL:
        break;
    case DO_LOOK_AT_JOBS:
        look = &cluster->jobs;
        break;
    case DO_LOOK_AT_SLURM:
        look = &cluster->slurm;
        break;
    case DO_READ_MODEL:
        look = watch ? &watch->model : NULL;
        break;
    case DO_LIST_INSTANCES:
        look = watch ? &watch->instances : NULL;
        break;
    case DO_VISIT:
    case DO_CHECK_UP:
        visit(cluster, world_machine(cluster->world, effect->vm_id),
              &(Visit){.flags = effect->flags | WITH_HOOK_SETTINGS,
                       .image = effect->image,
                       .kernel = effect->text,
                       .mounts = effect->list},
              effect->kind == DO_VISIT ? on_visit : on_checkup, NULL);
        break;
    case DO_SAVE_LOGS:
        evidence_save(cluster, world_machine(cluster->world, effect->vm_id), effect->name,
                      effect->flags);
        break;
    case DO_SUBMIT_PROBE:
        submit_probe(cluster, effect);
        break;
    case DO_FENCE:
    case DO_UNFENCE:
    case DO_DRAIN:
    case DO_UNDRAIN:
    case DO_CANCEL_PROBE:
    case DO_RESERVE:
    case DO_UNRESERVE:
    case DO_WARN_JOB:
    case DO_SIGNAL_JOB:
    case DO_EVICT_JOB:
    case DO_END_JOB:
    case DO_SHELTER:
    case DO_UNSHELTER:
    case DO_SWITCH_OFF:
    case DO_SWITCH_ON:
    case DO_POWER_DOWN:
    case DO_GIVE_UP:
    case DO_BAR:
    case DO_UNBAR:
        slurm_write(observe_slurm_writes(cluster), effect, NULL);
        break;
    case DO_SET_IMAGE:
        azure_set_image(cluster->azure, effect->set, effect->image, effect->text, on_ticket, watch);
        break;
    case DO_APPLY_MODEL:
        azure_apply_model(cluster->azure, effect->set, effect->list, on_ticket, watch);
        break;
    case DO_REIMAGE:
        azure_reimage(cluster->azure, effect->set, effect->list, on_ticket, watch);
        break;
    case DO_POLL:
        azure_poll(cluster->azure, effect->text, on_poll, watch);
        break;
    case DO_RESTART:
        azure_restart(cluster->azure, effect->set, effect->list, on_ticket, watch);
        break;
    case DO_DELETE:
        if (cluster->world->owner_makes_vms)
            owner_delete(cluster, effect, on_ticket, watch);
        else
            azure_delete(cluster->azure, effect->set, effect->list, on_ticket, watch);
        break;
    case DO_GROW:
        azure_grow(cluster->azure, effect->set, (int)effect->flags, effect->text, on_ticket, watch);
        break;
    case DO_REPORT_HOST:
        report_host(cluster, effect);
        break;
    case DO_HOLD_JOB:
    case DO_RELEASE_JOB:
    case DO_COMMENT_JOB:
    case DO_KEEP_AWAKE:
        inquire_write(cluster, effect);
        break;
    }
    if (look && !look->busy)
        look->wanted_ms = look->asked_ms + 1;
}
