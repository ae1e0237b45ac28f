/* Trying every permission and connection that upgrades and repairs need, and changing nothing. */
#include "daemon/api.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "azure/url.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "daemon/align.h"
#include "daemon/answer.h"
#include "daemon/await.h"
#include "daemon/findings.h"
#include "daemon/hooks.h"
#include "daemon/observe.h"
#include "daemon/owner.h"
#include "daemon/plan.h"
#include "daemon/visit.h"

typedef struct {
    Cluster *cluster;
    json_t *checks;
    bool healthy;
} Doctor;

G_GNUC_PRINTF(5, 6)
static void report(Doctor *doctor, const char *name, const char *status, const char *remedy,
                   const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *detail = g_strdup_vprintf(format, args);
    va_end(args);
    doctor->healthy &= !text_equal(status, "fail");
    json_array_append_new(doctor->checks,
                          json_pack("{ss ss so so}", "name", name, "status", status, "detail",
                                    json_text(detail), "remedy", json_text(remedy)));
}

static bool report_error(Doctor *doctor, const char *name, const Error *error)
{
    if (error)
        report(doctor, name, "fail", error->remedy, "%s", error->cause);
    return error != NULL;
}

/* Empties both lists. */
static void report_findings(Doctor *doctor, const char *name, json_t *refusals, json_t *warnings,
                            const char *if_well)
{
    JSON_EACH (finding, refusals)
        report(doctor, name, "fail", json_text_at(finding, "remedy"), "%s",
               json_text_at(finding, "cause"));
    JSON_EACH (finding, warnings)
        report(doctor, name, "warn", json_text_at(finding, "remedy"), "%s",
               json_text_at(finding, "cause"));
    if (json_array_size(refusals) == 0)
        report(doctor, name, "ok", NULL, "%s", if_well);
    json_array_clear(refusals);
    json_array_clear(warnings);
}

static void on_actions(char **missing, const Error *err, void *arg)
{
    answer_give(arg, missing, err);
}

/* Gives false if they could not be read. */
static bool try_permissions(Doctor *doctor, const char *set_id, unsigned purposes, const char *name,
                            const char *work, const char *if_lacking)
{
    Answer answer = {0};
    g_autoptr(Error) error = NULL;

    azure_missing_actions_for(doctor->cluster->azure, set_id, purposes, on_actions, &answer);

    g_auto(GStrv) missing = answer_await(&answer, &error);
    g_autofree char *list = missing ? g_strjoinv(", ", missing) : NULL;

    if (report_error(doctor, name, error))
        return false;
    if (list && *list)
        report(doctor, name, if_lacking, "Give the identity the role in docs/azure.md.",
               "on %s it lacks %s", url_last_name(set_id), list);
    else
        report(doctor, name, "ok", NULL, "it may do all that %s does to %s", work,
               url_last_name(set_id));
    return true;
}

/* Unless repairs are automatic, only a person's request would meet the lack. */
static void try_repair_permissions(Doctor *doctor, const char *set_id)
{
    const RepairPolicy *policy = &doctor->cluster->spec->repair;

    try_permissions(
        doctor, set_id,
        FOR_RESTARTS |
            (policy->replace && !doctor->cluster->world->owner_makes_vms ? FOR_REPLACEMENTS : 0) |
            (policy->report ? FOR_REPORTS : 0),
        "repair-permissions", "a repair", policy->mode == REPAIR_AUTO ? "fail" : "warn");
}

static void try_set(Doctor *doctor, const char *set_id)
{
    g_autoptr(json_t) refusals = json_array();
    g_autoptr(json_t) warnings = json_array();
    g_autoptr(Error) error = NULL;

    if (try_permissions(doctor, set_id, FOR_UPGRADES, "azure-permissions", "an upgrade", "fail"))
        try_repair_permissions(doctor, set_id);

    /* An emptied pool may have been removed meanwhile. */
    const SetView *set = world_set(doctor->cluster->world, set_id);

    if (!set ||
        report_error(doctor, "scale-set", set->model_error ? set->model_error : set->list_error) ||
        !set->model || !set->instances)
        return;

    g_autofree char *well = g_strdup_printf("%s is Uniform and Manual, with %u instances",
                                            set->name, set->instances->len);
    g_autofree char *image = g_strdup(set->model->image);

    findings_of_set(set, refusals, warnings);
    report_findings(doctor, "scale-set", refusals, warnings, well);

    g_autoptr(ImageInfo) info = image ? plan_look_up(doctor->cluster, image, set_id, &error) : NULL;

    if (!report_error(doctor, "image", error) && info)
        report(doctor, "image", "ok", NULL, "%s can be read, and is there to roll back to",
               info->image);
}

static void try_azure(Doctor *doctor)
{
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) set_ids = NULL;

    await_sign_in(doctor->cluster->azure, &error);
    if (report_error(doctor, "azure-sign-in", error))
        return;
    report(doctor, "azure-sign-in", "ok", NULL, "signed in to %s",
           doctor->cluster->spec->azure.resource_manager_url);
    EACH (const SetView, set, doctor->cluster->world->sets)
        text_append(&set_ids, set->id);
    for (char **id = set_ids; id && *id; id++)
        try_set(doctor, *id);
}

static void try_slurm(Doctor *doctor)
{
    const Cluster *cluster = doctor->cluster;
    const World *world = cluster->world;
    g_autoptr(json_t) refusals = json_array();
    g_autoptr(json_t) warnings = json_array();

    if (report_error(doctor, "scheduler", world->slurm_error) || !world->slurm)
        return;
    report(doctor, "scheduler", "ok", NULL, "SSH and sudo work on %s, and Slurm %s answers",
           cluster->spec->scheduler_host, world->slurm->version);
    EACH (const PoolSpec, pool, observe_error(cluster) ? NULL : cluster->spec->pools) {
        g_autofree char *mapped =
            g_strdup_printf("no node of pool %s could be mistaken for another", pool->name);
        g_autofree char *probed =
            g_strdup_printf("partition %s would take root's probe job", pool->partition);

        findings_of_mapping(world, pool, refusals, warnings);
        report_findings(doctor, "mapping", refusals, warnings, mapped);
        findings_of_power_saving(world, pool, NULL, refusals);
        report_findings(
            doctor, "power-saving", refusals, warnings,
            !world->slurm->power_saving ? "it is off"
            : world->slurm->shelters
                ? "it is on; a node is excepted from it for as long as we keep it closed"
                : "it is on, and spares closed nodes");
        findings_of_probe(world, pool, refusals);
        report_findings(doctor, "probe-job", refusals, warnings, probed);
    }
}

static void try_nodes(Doctor *doctor)
{
    g_autoptr(GHashTable) survey = survey_new();
    int reached = 0, identified = 0;

    survey_running(doctor->cluster, survey, WITHOUT_INSTALLING);
    EACH (const Machine, machine, doctor->cluster->world->machines) {
        const Guest *guest = g_hash_table_lookup(survey, machine->vm_id);

        if (!guest)
            continue;
        if (guest->error && guest->error->kind != ERR_NOT_FOUND) {
            report(doctor, "nodes", "fail", guest->error->remedy, "%s: %s", machine_name(machine),
                   guest->error->cause);
        } else if (!guest->error && !text_equal(guest->vm_id, machine->vm_id)) {
            report(doctor, "nodes", "fail", "Check the node's address.",
                   "%s should be VM %s, but VM %s answers", machine_name(machine), machine->vm_id,
                   guest->vm_id);
        } else {
            reached++;
            identified += !guest->error;
        }
    }
    if (reached > 0)
        report(doctor, "nodes", "ok", NULL,
               "SSH and sudo work on %d; the %d that have the agent confirm their VM id", reached,
               identified);
}

static void try_hooks(Doctor *doctor)
{
    g_autoptr(Error) error = NULL;
    g_autoptr(json_t) status =
        doctor->cluster->world->slurm_error ? NULL : hooks_status(doctor->cluster, &error);
    g_autoptr(json_t) none = json_array();

    if (error)
        report(doctor, "hooks", spool_is_followed(doctor->cluster->spool) ? "fail" : "warn",
               error->remedy, "cannot tell whether they are in place: %s", error->cause);
    else if (status)
        report_findings(doctor, "hooks", json_at(status, "problems"), none,
                        json_bool_at(status, "installed")
                            ? "they are installed and intact"
                            : "they are not installed, so failed jobs are found by polling");
}

/* Plans a change to an image that nobody has, as far as the import. */
static void try_alignment(Doctor *doctor, const json_t *status, const PoolSpec *pool)
{
    const char *obstacle = align_obstacle(doctor->cluster);
    const char *model = world_set(doctor->cluster->world, pool->scale_sets[0])->model->image;
    g_autofree char *other = model ? image_with_version(model, "0.0.0") : NULL;
    g_autoptr(Error) error = NULL;
    g_autoptr(json_t) edit = obstacle
                                 ? NULL
                                 : align_edit(doctor->cluster, status, pool,
                                              other ? other : "no:such:image:0.0.0", NULL, &error);

    if (obstacle)
        report(doctor, "align", "warn", "`pitcrew align` will print the commands instead.", "%s",
               obstacle);
    else if (!edit)
        report(doctor, "align", "warn", error->remedy, "%s", error->cause);
    else
        report(doctor, "align", "ok", NULL,
               "the CLI works, the template fits the cluster, and %s is the image of %s",
               json_text_at(edit, "parameter"), pool->node_array);
}

static void try_cyclecloud(Doctor *doctor)
{
    Cluster *cluster = doctor->cluster;
    const CycleCloudAccess *access = &cluster->spec->cyclecloud;
    g_autoptr(Error) error = NULL;
    g_autoptr(json_t) status = access->url ? owner_status(cluster, &error) : NULL;
    g_autoptr(json_t) refusals = json_array();
    g_autoptr(json_t) warnings = json_array();

    if (!access->url)
        report(doctor, "cyclecloud", "warn", "Give cyclecloud.url, a user and a password file.",
               "without access to it, node arrays cannot be read or aligned, nor nodes replaced");
    if (report_error(doctor, "cyclecloud", error) || !status)
        return;
    report(doctor, "cyclecloud", "ok", NULL, "signed in to %s as %s, and it has cluster %s",
           access->url, access->user, access->cluster);
    EACH (const PoolSpec, pool, observe_error(cluster) ? NULL : cluster->spec->pools) {
        g_autofree char *well =
            g_strdup_printf("%s is the node array of pool %s", pool->node_array, pool->name);

        findings_of_array(cluster, status, pool, refusals, warnings);
        report_findings(doctor, "node-array", refusals, warnings, well);
        try_alignment(doctor, status, pool);
    }
}

static bool has_directory_users(void)
{
    g_autofree char *text = NULL;

    return g_file_get_contents("/etc/nsswitch.conf", &text, NULL, NULL) &&
           g_regex_match_simple("^passwd:[^#\n]*\\b(sss|ldap|winbind|nis|aad)\\b", text,
                                G_REGEX_MULTILINE, 0);
}

/* Whoever can log in can ask the metadata service for the host's managed identity. */
static void consider_host(Doctor *doctor)
{
    static const char REMEDY[] = "Run the daemon on a VM that only administrators can log in to, "
                                 "or sign in with a client secret that only it can read.";
    const World *world = doctor->cluster->world;
    g_autofree char *passwd = NULL;
    g_auto(GStrv) people = g_file_get_contents("/etc/passwd", &passwd, NULL, NULL)
                               ? ordinary_accounts(passwd, geteuid())
                               : NULL;
    g_autofree char *all = people ? g_strjoinv(", ", people) : NULL;
    g_autofree char *names = text_line(all, 100);

    if (doctor->cluster->spec->azure.auth != AUTH_MANAGED_IDENTITY)
        report(doctor, "daemon-host", "ok", NULL,
               "the daemon does not use its host's managed identity");
    else if (people)
        report(doctor, "daemon-host", "warn", REMEDY,
               "ordinary users can log in here and borrow its managed identity: %s", names);
    else if (has_directory_users() ||
             (world->slurm && text_equal(world->slurm->boot_id, world->own_boot_id)))
        report(doctor, "daemon-host", "warn", REMEDY,
               "this host is the scheduler or takes users from a directory; any who can log in can "
               "borrow its managed identity");
    else
        report(doctor, "daemon-host", "ok", NULL, "no ordinary user has an account here");
}

static void consider_secret(Doctor *doctor, const char *path)
{
    struct stat info;

    if (path && stat(path, &info) == 0 && (info.st_mode & (S_IRGRP | S_IROTH)))
        report(doctor, "daemon-host", "warn", "Make it mode 0600.",
               "others can read %s, and borrow the daemon's identity", path);
}

json_t *api_doctor(Request *request, Error **err G_GNUC_UNUSED)
{
    Doctor doctor = {request->cluster, json_array(), true};
    const Spec *spec = request->cluster->spec;
    g_autoptr(Error) blindness = NULL;

    if (!observe_with_probe_trials(request->cluster, &blindness) &&
        !observe_error(request->cluster))
        report_error(&doctor, "connections", blindness);
    try_azure(&doctor);
    try_slurm(&doctor);
    try_nodes(&doctor);
    try_hooks(&doctor);
    if (spec->cyclecloud.cluster)
        try_cyclecloud(&doctor);
    consider_host(&doctor);
    consider_secret(&doctor, spec->cyclecloud.password_file);
    consider_secret(&doctor, spec->ssh.key_file);
    consider_secret(&doctor, spec->azure.secret_file);
    consider_secret(&doctor, spec->azure.token_file);
    return json_pack("{sb so}", "healthy", doctor.healthy, "checks", doctor.checks);
}
