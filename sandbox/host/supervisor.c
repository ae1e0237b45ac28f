#include "host/supervisor.h"

#include <signal.h>

#include "common/clock.h"
#include "common/process.h"
#include "host/cluster_file.h"
#include "host/control.h"
#include "host/enclosure.h"
#include "host/files.h"
#include "host/layout.h"
#include "host/repository.h"
#include "host/requests.h"
#include "host/time_server.h"

enum { HTTPS_PORT = 8443, METADATA_PORT = 8080 };

static bool prepare_site(const SandboxConfig *config, Error **err)
{
    g_autofree char *recipe = g_build_filename(config->layers, "recipe", NULL);
    g_autofree char *state = state_path(NULL);
    g_autofree char *gpus = g_strdup_printf("%d", config->gpus);
    const char *argv[] = {"./prepare-site", config->layers, state, MANAGER_ADDRESS, gpus, NULL};
    const char *env[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};
    g_autoptr(Outcome) outcome = process_run(
        &(Command){.argv = argv, .env = env, .directory = recipe, .timeout_ms = MINUTE_MS});

    if (outcome->status == 0)
        return true;

    g_autofree char *why = outcome_describe(outcome);

    error_set(err, ERR_FAILED, NULL, "cannot set up the sandbox's network and files: %s", why);
    return false;
}

static bool start_cloud(Supervisor *supervisor, struct event_base *loop, char *const *settings,
                        Error **err)
{
    g_autofree char *state = state_path(NULL);
    g_autofree char *manager_id = g_uuid_string_random();
    CloudConfig config = {MANAGER_ADDRESS, HTTPS_PORT, METADATA_PORT, state};

    supervisor->cloud = cloud_new(loop, &config, fleet_hypervisor(supervisor->fleet), err);
    if (!supervisor->cloud)
        return false;
    cloud_add_vm(supervisor->cloud, MANAGER_NAME, manager_id, MANAGER_ADDRESS);
    for (; settings && *settings; settings++) {
        g_auto(GStrv) pair = g_strsplit(*settings, "=", 2);

        if (!cloud_set(supervisor->cloud, pair[0], pair[1], err))
            return false;
    }
    return true;
}

static bool start_cluster(Supervisor *supervisor, const SandboxConfig *config, Error **err)
{
    g_auto(GStrv) names = g_new0(char *, config->scale_sets + 1);

    for (int i = 0; i < config->scale_sets; i++) {
        int share = config->nodes / config->scale_sets + (i < config->nodes % config->scale_sets);

        names[i] = g_strdup_printf("demo-hpc-%c", 'a' + i);
        cloud_add_scale_set(supervisor->cloud, names[i], share, config->gallery);
    }
    const MachineSpec *scheduler = machine_spec(fleet_start_scheduler(supervisor->fleet));

    cloud_add_vm(supervisor->cloud, scheduler->name, scheduler->vm_id, scheduler->address);
    return cluster_file_write(supervisor->cloud, names, config->gpus, config->repair, err);
}

static bool start_under_cyclecloud(Supervisor *supervisor, struct event_base *loop,
                                   const SandboxConfig *config, Error **err)
{
    g_autofree char *recipe = g_build_filename(config->layers, "recipe", NULL);
    g_autofree char *state = state_path(NULL);
    g_autofree char *file = state_path(CLUSTER_FILE);
    StandInConfig server = {MANAGER_ADDRESS, SCHEDULER_ADDRESS, state,
                            recipe,          config->nodes,     config->gallery};

    if (!(supervisor->cyclecloud = standin_new(loop, supervisor->cloud, &server, err)))
        return false;
    fleet_yield(supervisor->fleet, standin_name_vm, supervisor->cyclecloud);
    return start_cluster(supervisor, config, err) &&
           standin_take_over(supervisor->cyclecloud, file, err);
}

static void on_terminate(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    keeper_end_loop(arg);
}

static void serve(struct event_base *loop, Keeper *keeper)
{
    struct event *terminate = evsignal_new(loop, SIGTERM, on_terminate, keeper);

    evsignal_add(terminate, NULL);
    event_base_dispatch(loop);
    event_free(terminate);
}

int supervisor_run(const void *arg)
{
    const SandboxConfig *config = arg;
    struct event_base *loop = event_base_new();
    g_autoptr(json_t) history = json_array();
    g_autoptr(Error) err = NULL;
    Control *control = NULL;
    Repository *repository = NULL;
    TimeServer *time_server = NULL;
    Supervisor supervisor = {
        .history = history,
        .fleet = fleet_new(loop, config->cloud_init, config->gpus, history),
        .keeper = keeper_new(loop, history),
    };

    if (prepare_site(config, &err))
        time_server = time_server_open(loop, &err);
    if (time_server)
        repository = repository_serve(loop, &err);
    if (repository && start_cloud(&supervisor, loop, config->settings, &err) &&
        defaults_file_write(supervisor.cloud, &err) &&
        (config->cyclecloud ? start_under_cyclecloud(&supervisor, loop, config, &err)
                            : config->nodes == 0 || start_cluster(&supervisor, config, &err)))
        control = control_listen(loop, requests_answer, &supervisor, &err);
    enclosure_report(err);
    if (control)
        serve(loop, supervisor.keeper);

    control_free(control);
    repository_free(repository);
    time_server_close(time_server);
    keeper_free(supervisor.keeper);
    standin_free(supervisor.cyclecloud);
    g_clear_pointer(&supervisor.cloud, cloud_free);
    fleet_free(supervisor.fleet);
    event_base_free(loop);
    return err ? 1 : 0;
}
