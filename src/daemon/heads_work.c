#include "daemon/heads_work.h"

#include "common/clock.h"
#include "common/text.h"
#include "core/image.h"
#include "core/release.h"
#include "daemon/await.h"
#include "daemon/builder.h"
#include "daemon/errand.h"
#include "daemon/heads.h"
#include "daemon/kit.h"
#include "daemon/observe.h"
#include "daemon/releases.h"

/* Each saves its state as it stops, and the cloud may simply cut the power. */
#define QUIESCE                                                                                    \
    "for unit in slurmctld slurmdbd mariadb; do systemctl stop $unit 2>/dev/null; done; sync"
#define REVIVE                                                                                     \
    "for unit in mariadb slurmdbd slurmctld; do "                                                  \
    "if systemctl --quiet is-enabled $unit 2>/dev/null; then systemctl start $unit; fi; done"

enum { MOST_REQUESTS = 3 };

typedef struct {
    Cluster *cluster;
    Service *service; /* the World keeps it for as long as it is live */
    const Timing *timing;
    int64_t id;
    char *name; /* of the head in hand */
    bool scheduler;
} Work;

static bool is_wanted(const Cluster *cluster)
{
    const Service *service = cluster->world->service;

    return !cluster->leaving && !cluster->daemon->stopping && service &&
           (service->step == SERVICE_SCHEDULER || service->step == SERVICE_LOGIN);
}

/* After any wait, the row may be touched only if this holds. */
static bool goes_on(const Work *work)
{
    return is_wanted(work->cluster) && work->cluster->world->service->row.id == work->id;
}

/* Stores the row, with this as what it is doing. */
G_GNUC_PRINTF(2, 3) static void tell(const Work *work, const char *format, ...)
{
    Pass *pass = cluster_begin(work->cluster);
    va_list args;

    va_start(args, format);
    g_autofree char *why = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = g_strconcat(work->name, ": ", why, NULL);

    if (!text_equal(line, work->service->why))
        pass_note(pass, "service", work->name, "%s", why);
    text_set(&work->service->why, line);
    cluster_commit(work->cluster, pass);
}

static bool rest(const Work *work)
{
    task_pause(work->timing->guest_poll_ms);
    return goes_on(work);
}

/* NULL in a restart. */
static const char *wanted_image(const Service *service)
{
    return service->turned ? service->old_image : service->image;
}

static Guest *ask(const Work *work, unsigned flags)
{
    Head head = {0};

    if (!heads_find(work->cluster, work->name, &head)) {
        g_autoptr(Error) missing = error_new(ERR_NOT_FOUND, NULL, "Azure does not list its VM");

        return guest_from_error(missing);
    }
    g_autofree char *vm_id = g_strdup(head.vm_id);
    Guest *guest = kits_visit_head(work->cluster, vm_id, flags);

    if (!guest->error && !text_equal(guest->vm_id, vm_id))
        guest->error = error_new(ERR_UNSAFE, NULL, "VM %s answers at its address", guest->vm_id);
    return guest;
}

/* Of its VM in the cloud, for g_free(); NULL if a login node has gone. */
static char *resource_id(const Work *work)
{
    Head head = {0};

    if (work->scheduler)
        return builder_resource_id(work->cluster, RESOURCE_SCHEDULER);
    if (!heads_find(work->cluster, work->name, &head))
        return NULL;
    return g_strconcat(work->cluster->spec->managed->login_set, "/virtualMachines/",
                       head.instance_id, NULL);
}

static bool cloud_is_at_rest(const Work *work)
{
    g_autofree char *id = resource_id(work);
    g_autoptr(Error) err = NULL;
    g_autoptr(json_t) vm = id ? await_get(work->cluster->azure, id, &err) : NULL;
    const char *state = json_text_at(vm, "properties.provisioningState");

    return err ? err->kind == ERR_NOT_FOUND
               : !vm || text_equal(state, "Succeeded") || text_equal(state, "Failed");
}

/* False if it is to be left alone after all. Jobs that are listed in `doomed` hold nothing up. */
static bool await_attached_jobs(const Work *work)
{
    for (int64_t blind_ms = 0; !work->service->cancelled || work->service->turned;) {
        g_autoptr(Error) err = NULL;
        g_autoptr(json_t) jobs = heads_attached_jobs(work->cluster, work->name, &err);
        const json_t *blocker = NULL;

        if (!goes_on(work))
            return false;
        JSON_EACH (job, jobs)
            blocker = text_listed(work->service->doomed, json_text_at(job, "id")) ? blocker : job;
        if (jobs ? !blocker : work->service->blind)
            return true;
        blind_ms = jobs ? 0 : blind_ms ? blind_ms : clock_now_ms();
        if (blind_ms && clock_now_ms() - blind_ms >= work->timing->blind_timeout_ms) {
            Pass *pass = cluster_begin(work->cluster);

            service_fail(work->service, pass, err->cause);
            cluster_commit(work->cluster, pass);
            return false;
        }
        if (blocker)
            tell(work, "waiting for job %s of %s, whose srun or salloc runs there",
                 json_text_at(blocker, "id"), json_text_at(blocker, "user"));
        else
            tell(work, "cannot ask Slurm which jobs need it: %s", err->cause);
        if (!rest(work))
            return false;
    }
    return false;
}

/* Notes what it must no longer show afterwards. That it does not answer may be the very reason. */
static bool take_in_hand(const Work *work, Error **err)
{
    Service *service = work->service;
    g_autoptr(Guest) guest = ask(work, WITH_NEW_DISK_ID);
    Head head = {0};

    if (!goes_on(work))
        return false;
    if (guest->error && guest->error->kind == ERR_UNSAFE && !service->turned) {
        *err = error_copy(guest->error);
        return false;
    }
    if (!guest->error && text_equal(guest->boot_id, work->cluster->world->own_boot_id)) {
        error_set(err, ERR_UNSAFE, NULL, "Pitcrew itself runs on it");
        return false;
    }
    heads_find(work->cluster, work->name, &head);
    text_set(&service->vm_id, head.vm_id);
    text_set(&service->mark, guest->error ? "" : service->image ? guest->disk_id : guest->boot_id);
    service->requests = 0;
    service->sent_ms = 0;
    return true;
}

static bool replace_scheduler(const Work *work, Error **err)
{
    Cluster *cluster = work->cluster;
    g_autofree char *old_vm = g_strdup(work->service->vm_id);
    Head head = {0};
    bool is_old = heads_find(cluster, work->name, &head) && text_equal(head.vm_id, old_vm);

    return (!is_old || builder_delete(cluster, RESOURCE_SCHEDULER, err)) && goes_on(work) &&
           builder_ensure(cluster, RESOURCE_SCHEDULER, err);
}

/* As for a compute node, only a reimage replaces a disk whose own model names the image already. */
static bool ask_cloud(const Work *work, Error **err)
{
    const char *image = wanted_image(work->service);
    g_autofree char *id = resource_id(work);
    Head head = {0};

    if (work->scheduler && image)
        return replace_scheduler(work, err);
    if (!id || !heads_find(work->cluster, work->name, &head)) {
        error_set(err, ERR_NOT_FOUND, NULL, "Azure does not list its VM");
        return false;
    }
    bool applies_model = image && !image_equal(head.image, image);
    g_autofree char *what = g_strconcat(image ? "update " : "restart ", work->name, NULL);
    g_autofree char *path =
        applies_model ? g_strconcat(work->cluster->spec->managed->login_set, "/manualupgrade", NULL)
                      : g_strconcat(id, image ? "/reimage" : "/restart", NULL);
    g_autoptr(json_t) body =
        applies_model ? json_pack("{s[s]}", "instanceIds", head.instance_id) : NULL;

    return await_change(work->cluster->azure,
                        &(AzureRequest){.what = what, .method = "POST", .path = path, .body = body},
                        clock_now_ms() + work->timing->cloud_timeout_ms, err);
}

static void send_request(const Work *work, Error **refusal)
{
    Service *service = work->service;
    const char *image = wanted_image(service);

    service->requests++;
    service->sent_ms = daemon_now_ms();
    if (!text_listed(service->touched, work->name))
        text_append(&service->touched, work->name);
    tell(work, image ? "putting it on %s" : "restarting it", image_version(image));
    if (work->scheduler)
        g_free(errand_on_scheduler(work->cluster, QUIESCE, NULL));
    g_clear_pointer(refusal, error_free);
    if (goes_on(work))
        ask_cloud(work, refusal);
    builder_see_heads(work->cluster, NULL);
    if (!goes_on(work))
        return;
    service->sent_ms = daemon_now_ms();
    tell(work, "%s", *refusal ? (*refusal)->cause : "waiting for it to come back");
}

/* Whether the last request can be seen to have done nothing. */
static bool request_is_spent(const Work *work, const Guest *guest)
{
    const Service *service = work->service;
    Head head = {0};

    if (guest->asked_ms < service->sent_ms + work->timing->outcome_grace_ms)
        return false;
    if (!guest->error)
        return true;
    /* Its VM was deleted, or never was, and the new one has yet to be made. */
    if (work->scheduler && service->image)
        return !heads_find(work->cluster, work->name, &head) ||
               text_equal(head.vm_id, service->vm_id);
    return service->image && heads_find(work->cluster, work->name, &head) &&
           !image_equal(head.image, wanted_image(service));
}

/* The cloud has left it as it was, so there is nothing to undo but our own stopping of Slurm. It is
 * the last that was touched, unless we are on the way back. */
static void leave_untouched(const Work *work)
{
    if (work->scheduler)
        g_free(errand_on_scheduler(work->cluster, REVIVE, NULL));
    if (!goes_on(work) || work->service->turned || !text_listed(work->service->touched, work->name))
        return;

    char **touched = work->service->touched;

    g_clear_pointer(&touched[g_strv_length(touched) - 1], g_free);
}

/* The guest, once it has shown another disk or boot. */
static Guest *await_renewal(const Work *work, Error **err)
{
    Service *service = work->service;
    int64_t watching_ms = daemon_now_ms();
    g_autoptr(Error) refusal = NULL;

    if (!service->requests)
        send_request(work, &refusal);
    while (goes_on(work)) {
        g_autoptr(Guest) guest = ask(work, service->image ? WITH_ANY_HOST_KEY : 0);

        guest->asked_ms = daemon_now_ms();
        if (!goes_on(work))
            break;
        if (!guest->error &&
            !text_equal(service->image ? guest->disk_id : guest->boot_id, service->mark))
            return g_steal_pointer(&guest);

        bool overdue =
            guest->asked_ms - MAX(service->sent_ms, watching_ms) >= work->timing->boot_timeout_ms;

        if (builder_see_heads(work->cluster, NULL) && goes_on(work) &&
            request_is_spent(work, guest) && cloud_is_at_rest(work) && goes_on(work)) {
            overdue = service->requests >= MOST_REQUESTS;
            if (!overdue)
                send_request(work, &refusal);
        }
        if (overdue) {
            error_set(err, ERR_FAILED, NULL, "%s%s%s",
                      guest->error ? "it does not answer: " : "Azure's work has had no effect",
                      guest->error ? guest->error->cause
                      : refusal    ? ": "
                                   : "",
                      !guest->error && refusal ? refusal->cause : "");
            if (!guest->error)
                leave_untouched(work);
            break;
        }
        rest(work);
    }
    return NULL;
}

/* Before set-up, since a newer Slurm converts what the scheduler has saved, and for good. */
static bool is_as_wanted(const Work *work, const Guest *guest, Error **err)
{
    Service *service = work->service;
    const char *image = wanted_image(service);

    releases_note(work->cluster, guest);
    if (image && !image_equal(guest->image, image)) {
        error_set(err, ERR_FAILED, NULL, "it runs %s, not %s", guest->image, image);
        return false;
    }
    if (!image || service->turned || service->converting)
        return true;

    g_autofree char *why = releases_objection(work->cluster, work->scheduler, guest->slurm_version,
                                              service->controller);

    if (why) {
        error_set(err, ERR_UNSAFE, NULL, "%s", why);
        return false;
    }
    service->converting =
        work->scheduler && releases_differ(guest->slurm_version, service->controller);
    return true;
}

/* What is wrong with it, or NULL. For g_free(). *lasting: waiting is unlikely to help. */
static char *ailment(const Work *work, bool *lasting)
{
    g_autoptr(Guest) guest = ask(work, WITH_CHECKS);
    const Check *failed = guest->error ? NULL : guest_worst(guest, NULL);
    const Check *check = failed || guest->error ? failed : guest_check(guest, CHECK_PENDING, NULL);
    const World *world = work->cluster->world;

    *lasting = failed != NULL;
    if (guest->error)
        return g_strdup(guest->error->cause);
    if (check)
        return g_strdup_printf("%s %s: %s", check->name, failed ? "fails" : "is pending",
                               check->detail);
    if (work->scheduler && (!observe_afresh(work->cluster, false, work->timing->check_timeout_ms) ||
                            world->slurm_error))
        return g_strdup(world->slurm_error ? world->slurm_error->cause : "Slurm does not answer");
    return NULL;
}

static bool await_health(const Work *work, Error **err)
{
    int64_t began_ms = clock_now_ms(), failing_ms = 0;

    tell(work, "it is back; setting it up and checking it");
    do {
        bool lasting = false;
        g_autofree char *why = ailment(work, &lasting);
        int64_t now_ms = clock_now_ms();

        if (!why)
            return goes_on(work);
        failing_ms = !lasting ? 0 : failing_ms ? failing_ms : now_ms;
        if (now_ms - began_ms >= work->timing->check_timeout_ms ||
            (failing_ms && now_ms - failing_ms >= work->timing->outcome_grace_ms)) {
            error_set(err, ERR_FAILED, NULL, "%s", why);
            return false;
        }
    } while (rest(work));
    return false;
}

/* False with no error if the work was called off or interrupted. */
static bool renew(const Work *work, Error **err)
{
    if (!work->service->mark &&
        ((!work->scheduler && !await_attached_jobs(work)) || !take_in_hand(work, err)))
        return false;

    g_autoptr(Guest) guest = await_renewal(work, err);

    return guest && is_as_wanted(work, guest, err) && await_health(work, err);
}

static void put_down(Service *service, char *const *heads_to_do)
{
    row_set_list(&service->heads, heads_to_do);
    g_clear_pointer(&service->mark, g_free);
}

/* An upgrade that has failed or been called off goes back, on every head that it has touched. */
static void give_up(const Work *work, const Error *err)
{
    Service *service = work->service;
    Pass *pass = cluster_begin(work->cluster);
    g_autofree char *why = err ? g_strconcat(work->name, ": ", err->cause, NULL) : NULL;

    if (service->image && !service->turned && !service->converting) {
        service->turned = true;
        text_set(&service->trouble, why);
        pass_note(pass, "service", NULL, "going back to %s%s%s", image_version(service->old_image),
                  why ? "; " : "", why ? why : "");
        put_down(service, service->touched);
    } else if (err) {
        g_autofree char *whole = g_strconcat(
            why, service->converting ? "; the old Slurm could no longer read its data" : "",
            service->trouble ? "; that was on the way back from " : "", service->trouble, NULL);

        service_fail(service, pass, whole);
    } else {
        service_advance(service, pass);
    }
    cluster_commit(work->cluster, pass);
}

/* The definition, and the login nodes' model, name the image that the heads are going to. */
static bool aim(const Work *work, Error **err)
{
    const Service *service = work->service;

    return !service->image ||
           (heads_define(work->cluster, service->kind, wanted_image(service), service->asked_by,
                         err) &&
            (work->scheduler || builder_ensure(work->cluster, RESOURCE_LOGIN_SET, err)));
}

static void take_turn(Work *work)
{
    Service *service = work->service;
    bool has_head = service->heads && *service->heads;
    g_autoptr(Error) err = NULL;

    work->scheduler = service->step == SERVICE_SCHEDULER;
    text_set(&work->name, has_head ? *service->heads : work->cluster->spec->name);

    bool done = aim(work, &err) && goes_on(work) && (!has_head || renew(work, &err));

    if (!goes_on(work))
        return;
    if (!done) {
        give_up(work, err);
        return;
    }
    Pass *pass = cluster_begin(work->cluster);

    if (has_head) {
        pass_note(pass, "service", work->name, "its checks pass");
        put_down(service, service->heads + 1);
    }
    if (work->scheduler || !has_head || !*service->heads) {
        /* Calling it off has come too late to matter. */
        service->cancelled &= service->turned || service->kind == SERVICE_RESTART_CLUSTER;
        service_advance(service, pass);
    }
    cluster_commit(work->cluster, pass);
}

static void run(void *arg)
{
    Cluster *cluster = arg;
    Work work = {cluster, .timing = &cluster->world->timing};

    builder_hold(cluster);
    while (is_wanted(cluster)) {
        work.service = cluster->world->service;
        work.id = work.service->row.id;
        take_turn(&work);
    }
    builder_release(cluster);
    g_free(work.name);
    cluster->servicing = false;
    cluster->users--;
    cluster_wake(cluster);
}

void heads_work_if_wanted(Cluster *cluster)
{
    bool wanted = is_wanted(cluster);

    if (wanted != cluster->world->estate->heads_in_service && !cluster->daemon->stopping) {
        cluster->world->estate->heads_in_service = wanted;
        cluster_save(cluster, NULL, NULL);
    }
    if (!wanted)
        return;
    cluster->servicing = true;
    cluster->users++;
    task_start(cluster->daemon->tasks, run, cluster);
}
