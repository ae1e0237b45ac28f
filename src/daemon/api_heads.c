/* Restarts, and upgrades of the scheduler and the login nodes: their plans, and how they stand. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/pitstop.h"
#include "daemon/await.h"
#include "daemon/builder.h"
#include "daemon/heads.h"
#include "daemon/observe.h"
#include "daemon/releases.h"
#include "daemon/tally.h"

enum { MOST_JOBS_NAMED = 10 };

typedef struct {
    Request *request;
    Cluster *cluster;
    ServiceKind kind;
    bool force, closes, blind;
    char *image;
    json_t *changes;
    json_t *jobs; /* {"id","user"}: those in its way */
} Draft;

static void draft_clear(Draft *draft)
{
    g_free(draft->image);
    json_decref(draft->changes);
    json_decref(draft->jobs);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static bool is_upgrade(const Draft *draft)
{
    return draft->kind <= SERVICE_UPGRADE_LOGIN;
}

static bool has_scheduler(const Draft *draft)
{
    return draft->kind == SERVICE_UPGRADE_SCHEDULER || draft->kind == SERVICE_RESTART_CLUSTER;
}

/* A scheduler that does not answer is a good reason for a restart, but then its jobs are unknown.
 */
static bool look(Draft *draft, Error **err)
{
    Cluster *cluster = draft->cluster;
    g_autoptr(Error) blindness = NULL;

    if (cluster->world->estate && !builder_see_heads(cluster, err))
        return false;
    if (observe_thoroughly(cluster, &blindness))
        return true;

    bool could = cluster->world->slurm_error && draft->kind != SERVICE_RESTART_WORKERS;

    draft->blind = could && draft->force;
    if (draft->blind)
        json_append_textf(
            draft->changes,
            "Slurm does not answer, so jobs can be neither listed nor waited for: %s.",
            blindness->cause);
    else
        error_set(err, could ? ERR_UNSAFE : blindness->kind,
                  could ? "Its jobs cannot be waited for. Give --force to go ahead regardless."
                        : blindness->remedy,
                  "%s", blindness->cause);
    return draft->blind;
}

static bool spares_the_daemon(const Draft *draft, Error **err)
{
    const World *world = draft->cluster->world;

    if (!has_scheduler(draft) || !world->slurm || !world->own_boot_id ||
        !text_equal(world->slurm->boot_id, world->own_boot_id))
        return true;
    error_set(err, ERR_UNSAFE, "Move the daemon, with its state folder, to another machine.",
              "Pitcrew itself runs on the scheduler");
    return false;
}

static bool choose_image(Draft *draft, Error **err)
{
    Cluster *cluster = draft->cluster;
    const ManagedSpec *managed = cluster->spec->managed;
    bool scheduler = has_scheduler(draft);
    const char *current = (scheduler ? &managed->scheduler : &managed->login)->image;
    const char *typed = json_text_at(draft->request->input, "image");

    if (!typed) {
        error_set(err, ERR_INVALID, "`pitcrew images` lists the versions.", "--image is required");
        return false;
    }
    g_autofree char *chosen = image_choose(typed, current, err);
    g_autoptr(ImageInfo) info =
        chosen ? await_image(cluster->azure, chosen, managed->location, err) : NULL;
    g_autoptr(ImageInfo) old =
        info ? await_image(cluster->azure, current, managed->location, NULL) : NULL;

    if (!info)
        return false;

    g_autofree char *version = releases_of_image(cluster, info->image);
    const Snapshot *slurm = cluster->world->slurm;
    g_autofree char *why =
        releases_objection(cluster, scheduler, version, slurm ? slurm->version : NULL);

    if (!old)
        why = why ? g_steal_pointer(&why)
                  : g_strdup_printf("Azure no longer offers %s, so there would be no way back",
                                    current);
    else if (!why && !(text_equal(info->generation, old->generation) &&
                       text_equal(info->architecture, old->architecture)))
        why = g_strdup_printf("it is for another VM generation or architecture than %s", current);
    else if (!why && !scheduler &&
             (image_kind(info->image) == IMAGE_MARKETPLACE) !=
                 (image_kind(current) == IMAGE_MARKETPLACE))
        why =
            g_strdup("Azure does not let a scale set change between marketplace and custom images");
    if (why) {
        error_set(err, ERR_UNSAFE, NULL, "cannot use %s: %s", info->image, why);
        return false;
    }
    draft->image = g_strdup(info->image);
    json_append_textf(draft->changes, "The %s from %s to %s.",
                      scheduler ? "scheduler goes" : "login nodes go", current, draft->image);
    if (!version)
        json_append_textf(draft->changes,
                          "Its Slurm is not known until it boots. If Slurm's version rules forbid "
                          "it, the old image is put back before it has seen any data.");
    return true;
}

static bool is_needless(const Draft *draft)
{
    g_auto(GStrv) names = heads_of(draft->cluster, draft->kind);
    const Service *last = draft->cluster->world->service;
    Head head = {0};

    for (char **name = names; *name; name++) {
        if (heads_find(draft->cluster, *name, &head) && !image_equal(head.image, draft->image))
            return false;
    }
    return *names && !(last && last->failure);
}

static bool is_passed_over(const World *world, const Machine *machine)
{
    const PitStop *stop = world_stop(world, machine->vm_id);

    return stop && stop->drained;
}

/* Of Job: those on a worker that a restart would reboot. */
static GHashTable *workers_jobs(const World *world)
{
    GHashTable *jobs = g_hash_table_new(NULL, NULL);

    EACH (const Machine, machine, world->machines) {
        EACH (Job, job,
              machine->node && !is_passed_over(world, machine) ? machine->node->jobs : NULL)
            g_hash_table_add(jobs, job);
    }
    return jobs;
}

static bool list_jobs(Draft *draft, Error **err)
{
    bool every_job = draft->closes || draft->kind == SERVICE_RESTART_WORKERS;
    g_auto(GStrv) names = heads_of(draft->cluster, draft->kind);

    if (draft->blind)
        return true;

    g_autoptr(GHashTable) on_workers = workers_jobs(draft->cluster->world);

    EACH (const Job, job, every_job ? draft->cluster->world->slurm->jobs : NULL) {
        if (draft->closes || g_hash_table_contains(on_workers, job))
            json_array_append_new(draft->jobs, json_pack("{so so so}", "id", json_text(job->id),
                                                         "user", json_text(job->user), "time_limit",
                                                         json_text(job->time_limit)));
    }
    for (char **name = names; *name && !every_job && !has_scheduler(draft); name++) {
        g_autoptr(json_t) jobs = heads_attached_jobs(draft->cluster, *name, err);

        if (!jobs)
            return false;
        json_array_extend(draft->jobs, jobs);
    }
    return true;
}

static void describe_jobs(const Draft *draft)
{
    size_t count = json_array_size(draft->jobs), named = 0;

    if (count > 0)
        json_append_textf(draft->changes,
                          draft->force ? "It ENDS %zu job%s; any that start later are waited for:"
                                       : "It waits for %zu job%s, and harms none:",
                          count, count == 1 ? "" : "s");
    JSON_EACH (job, draft->jobs) {
        const char *limit = json_text_at(job, "time_limit");

        if (!draft->force && named++ == MOST_JOBS_NAMED) {
            json_append_textf(draft->changes, "  and %zu more", count - MOST_JOBS_NAMED);
            break;
        }
        json_append_textf(draft->changes, "  job %s of %s (%s%s)", json_text_at(job, "id"),
                          json_text_at(job, "user"), limit ? "time limit " : "interactive",
                          limit ? limit : "");
    }
}

static void describe_passed_over(const Draft *draft)
{
    const World *world = draft->cluster->world;
    g_autoptr(Tally) drained = tally_new();

    EACH (const Machine, machine, world->machines) {
        if (is_passed_over(world, machine))
            tally_add(drained, machine_name(machine),
                      "passed over, until `node resume` lifts the drain.");
    }
    tally_to_sentences(drained, draft->changes);
}

static void describe(const Draft *draft)
{
    static const char *const WHATS[] = {
        [SERVICE_UPGRADE_SCHEDULER] =
            "Its VM is made anew. Its address stays, and so does its data disk, with the queue, "
            "the accounting data and the homes. Anything else on its OS disk is lost.",
        [SERVICE_UPGRADE_LOGIN] = "One at a time, each gets a new OS disk, and everybody who is "
                                  "logged in to it is dropped. If one fails, all go back.",
        [SERVICE_RESTART_LOGIN] = "The login nodes restart one at a time, and everybody who is "
                                  "logged in is dropped. Batch jobs are not affected.",
        [SERVICE_RESTART_WORKERS] = "Every running worker is closed, rebooted, verified and "
                                    "reopened, within its pool's max_unavailable.",
        [SERVICE_RESTART_CLUSTER] =
            "The scheduler restarts with its accounting database, then the login nodes, dropping "
            "everybody who is logged in, and then all workers. The queue is kept.",
    };

    json_append_textf(draft->changes, "%s", WHATS[draft->kind]);
    if (draft->kind == SERVICE_RESTART_WORKERS || draft->kind == SERVICE_RESTART_CLUSTER)
        describe_passed_over(draft);
    if (has_scheduler(draft))
        json_append_textf(draft->changes, "While it is away, Slurm's commands do not answer%s.",
                          heads_serve_files(draft->cluster) ? ", nor do the files that it serves"
                                                            : "");
    if (draft->closes)
        json_append_textf(draft->changes, "No job starts from now until the end.");
    else if (has_scheduler(draft))
        json_append_textf(
            draft->changes,
            "Running jobs go on, since they use none of its files; but a job step that "
            "starts meanwhile can fail. Give --drain to wait for them instead.");
    describe_jobs(draft);
}

/* Only those that the person was shown, if they were shown any list. */
static json_t *doomed_jobs(const Draft *draft)
{
    const json_t *input = draft->request->input;
    g_auto(GStrv) shown = json_strv_at(input, "jobs");
    json_t *ids = json_array();

    JSON_EACH (job, draft->force ? draft->jobs : NULL) {
        if (!json_at(input, "jobs") || text_listed(shown, json_text_at(job, "id")))
            json_array_append(ids, json_at(job, "id"));
    }
    return ids;
}

static json_t *begin(Request *request, ServiceKind kind, Error **err)
{
    Cluster *cluster = request->cluster;
    g_auto(Draft) draft = {request,
                           cluster,
                           kind,
                           json_bool_at(request->input, "force"),
                           .changes = json_array(),
                           .jobs = json_array()};

    draft.closes = has_scheduler(&draft) && (!is_upgrade(&draft) || heads_serve_files(cluster) ||
                                             json_bool_at(request->input, "drain"));
    if (!look(&draft, err) || !spares_the_daemon(&draft, err) ||
        (is_upgrade(&draft) && !choose_image(&draft, err)))
        return NULL;
    if (draft.image && is_needless(&draft))
        return json_pack("{s[o] sb}", "changes",
                         json_textf("Nothing needs doing: that is %s already.", draft.image),
                         "needless", true);
    /* Another request may have begun something while this one waited. */
    if (!list_jobs(&draft, err) || !request_may(request, request->route->action, err))
        return NULL;
    describe(&draft);

    json_t *reply = json_pack("{sO so}", "changes", draft.changes, "jobs", doomed_jobs(&draft));

    if (request->dry_run)
        return reply;

    Pass *pass = cluster_begin(cluster);
    Service *service = heads_begin(cluster, pass, kind, draft.closes, draft.image, request->who);

    service->blind = draft.blind;
    service->doomed = json_strv_at(reply, "jobs");
    json_object_set_new(reply, "id", json_integer(service->row.id));
    cluster_commit(cluster, pass);
    return reply;
}

static json_t *start(Request *request, Error **err)
{
    static const ServiceKind KINDS[ACTION_COUNT] = {
        [ACTION_UPGRADE_SCHEDULER] = SERVICE_UPGRADE_SCHEDULER,
        [ACTION_UPGRADE_LOGIN] = SERVICE_UPGRADE_LOGIN,
        [ACTION_RESTART_LOGIN] = SERVICE_RESTART_LOGIN,
        [ACTION_RESTART_WORKERS] = SERVICE_RESTART_WORKERS,
        [ACTION_RESTART_CLUSTER] = SERVICE_RESTART_CLUSTER,
    };

    return begin(request, KINDS[request->route->action], err);
}

static json_t *service_to_json(const Service *service)
{
    return json_pack("{sI ss ss so so so so so so sb sb si so}", "id", (json_int_t)service->row.id,
                     "kind", SERVICE_KIND_NAMES[service->kind], "state", service_state(service),
                     "why", json_text(service->why), "asked_by", json_text(service->asked_by),
                     "image", json_text(service->image), "old_image", json_text(service->old_image),
                     "started", json_time(service->started_ms), "ended",
                     json_time(service_is_live(service) ? 0 : service->ended_ms), "live",
                     service_is_live(service), "holds_cluster", service->holds, "restarted",
                     service->restarted, "missed", json_strv(service->missed));
}

static json_t *show(Request *request, Error **err G_GNUC_UNUSED)
{
    const Service *service = request->cluster->world->service;

    return service ? service_to_json(service) : json_pack("{ss}", "state", "none");
}

static json_t *cancel(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    Service *service = cluster->world->service;

    if (!service_is_live(service) && !(service && service->holds))
        return json_pack("{s[s] sb}", "changes", "Nothing is under way.", "needless", true);

    g_autofree char *what = service_describe(service);
    g_autoptr(json_t) reply = json_pack(
        "{s[os]}", "changes", json_textf("That ends %s which is at: %s.", what, service->why),
        service->holds   ? "The cluster opens to jobs as it is."
        : service->image ? "A machine that is being worked on is seen through, and login nodes "
                           "that have been upgraded go back."
                         : "Machines that are restarting are seen through.");

    if (request->dry_run)
        return g_steal_pointer(&reply);
    /* Or the definition would start it again. */
    if (service->image && service->step == SERVICE_CLOSING &&
        !heads_define(cluster, service->kind, service->old_image, request->who, err))
        return NULL;

    Pass *pass = cluster_begin(cluster);

    service_cancel(service, pass, request->who);
    cluster_commit(cluster, pass);
    return g_steal_pointer(&reply);
}

const Route HEAD_ROUTES[] = {
    {ROUTE_POST, "/clusters/*/upgrade/scheduler", start, ACTION_UPGRADE_SCHEDULER},
    {ROUTE_POST, "/clusters/*/upgrade/login", start, ACTION_UPGRADE_LOGIN},
    {ROUTE_POST, "/clusters/*/restart", start, ACTION_RESTART_CLUSTER},
    {ROUTE_POST, "/clusters/*/restart/login", start, ACTION_RESTART_LOGIN},
    {ROUTE_POST, "/clusters/*/restart/workers", start, ACTION_RESTART_WORKERS},
    {ROUTE_GET, "/clusters/*/service", show},
    {ROUTE_POST, "/clusters/*/service/cancel", cancel, ACTION_NODES},
    {ROUTE_GET, "/clusters/*/images", api_images},
    {0},
};
