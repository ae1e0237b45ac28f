#include "host/cluster_file.h"

#include "common/home.h"
#include "host/files.h"
#include "host/hardware.h"
#include "host/layout.h"

#define DEFAULTS_MARK "# Written by " PROGRAM " up.\n"

/* It ends inside azure, where each kind of file has more to say. */
static const char azure_template[] = "prices:\n"
                                     "  url: %s\n"
                                     "azure:\n"
                                     "  endpoints:\n"
                                     "    resource_manager: %s\n"
                                     "    login: %s\n"
                                     "  ca_file: %s\n"
                                     "  subscription: " CLOUD_SUBSCRIPTION "\n"
                                     "  metadata_url: %s\n"
                                     "  auth:\n"
                                     "    method: managed-identity\n"
                                     "  limits:\n"
                                     "    list_interval: 200ms\n"
                                     "    read_interval: 200ms\n"
                                     "    write_interval: 200ms\n"
                                     "    poll_interval: 200ms\n"
                                     "    request_timeout: 10s\n";

static const char notify_template[] = "notify:\n"
                                      "  - name: sandbox\n"
                                      "    format: json\n"
                                      "    url_file: %s\n"
                                      "    group_for: 1s\n";

static const char timing[] = "timing:\n"
                             "  slurm_poll: 1s\n"
                             "  idle_poll: 5s\n"
                             "  guest_poll: 500ms\n"
                             "  closure_settle: 6s\n"
                             "  outcome_grace: 8s\n"
                             "  cloud_timeout: 5m\n"
                             "  boot_timeout: 90s\n"
                             "  check_timeout: 60s\n"
                             "  probe_timeout: 90s\n";

static const char demo_template[] = "name: demo\n"
                                    "%s"
                                    "  resource_group: " CLOUD_GROUP "\n"
                                    "ssh:\n"
                                    "  user: azureuser\n"
                                    "  key_file: %s\n"
                                    "scheduler:\n"
                                    "  host: " SCHEDULER_NAME "\n"
                                    "pools:\n"
                                    "  - name: hpc\n"
                                    "    partition: hpc\n"
                                    "    scale_sets: [%s]\n"
                                    "    max_unavailable: 25%%\n"
                                    "checks:\n"
                                    "  mounts: [/shared]\n"
                                    "  users: [user1]\n"
                                    "  services: [munge]\n"
                                    "  dns: [" SCHEDULER_NAME "]\n"
                                    "%s"
                                    "repair:\n"
                                    "  mode: %s\n"
                                    "  check_every: 60s\n"
                                    "  check_gap: 2s\n"
                                    "  events_every: %s\n"
                                    "  report: false\n"
                                    "  replace: false\n"
                                    "%s%s";

/* A container has no cgroups to give, nor the memory of its VM size. The rest is for speed, and for
 * the faults and the tests: the log of finished jobs is where it outlives the scheduler. */
static const char defaults_template[] =
    DEFAULTS_MARK "%s"
                  "  location: " CLOUD_REGION "\n"
                  "slurm:\n"
                  "  extra: |\n"
                  "    ProctrackType=proctrack/linuxproc\n"
                  "    TaskPlugin=task/none\n"
                  "    CgroupPlugin=cgroup/v1\n"
                  "    SlurmdParameters=config_overrides\n"
                  "    MailProg=/bin/true\n"
                  "    SlurmdTimeout=30\n"
                  "    SchedulerParameters=batch_sched_delay=0,sched_min_interval=100000,"
                  "sched_interval=1,bf_interval=1\n"
                  "    KillOnBadExit=1\n"
                  "    TaskProlog=" GUEST_PROGRAMS "/task-prolog\n"
                  "    JobCompType=jobcomp/filetxt\n"
                  "    JobCompLoc=/data/slurm/state/jobcomp.log\n"
                  "%s%s";

/* The VM size is one that fits a container, so nothing can be known from it. */
static const char gpu_template[] = "  gpu:\n"
                                   "    count: %d\n"
                                   "  infiniband:\n"
                                   "    ports: %d\n"
                                   "    rate: %d\n"
                                   "  nccl:\n"
                                   "    program: /opt/nccl-tests/build/all_reduce_perf\n"
                                   "%s"
                                   "    min_bandwidth_across: 250\n"
                                   "  container:\n"
                                   "    image: /opt/images/cuda.sqsh\n"
                                   "  mpi:\n"
                                   "    program: /usr/local/bin/mpi-hello\n";

static char *gpu_checks(int gpus)
{
    /* One GPU alone has no bus bandwidth. */
    const char *limit = gpus > 1 ? "    min_bandwidth: 300\n" : "";

    return gpus ? g_strdup_printf(gpu_template, gpus, gpus, INFINIBAND_GBITS, limit) : g_strdup("");
}

/* A JSON string is a YAML scalar too, whatever PITCREW_HOME has in its name. */
static char *quoted_path(const char *name)
{
    g_autofree char *path = state_path(name);
    g_autoptr(json_t) text = json_text(path);

    return json_dumps(text, JSON_ENCODE_ANY);
}

static char *azure_section(const Cloud *cloud)
{
    g_autofree char *ca_file = quoted_path("ca.pem");
    g_autofree char *prices_url = cloud_prices_url(cloud);

    return g_strdup_printf(azure_template, prices_url, cloud_url(cloud), cloud_url(cloud), ca_file,
                           cloud_metadata_url(cloud));
}

static char *notify_section(void)
{
    g_autofree char *url_file = quoted_path("webhook-url");

    return g_strdup_printf(notify_template, url_file);
}

bool cluster_file_write(const Cloud *cloud, char *const *scale_sets, int gpus, const char *repair,
                        Error **err)
{
    g_autofree char *path = state_path(CLUSTER_FILE);
    g_autofree char *azure = azure_section(cloud);
    g_autofree char *notify = notify_section();
    g_autofree char *key_file = quoted_path("id_ed25519");
    g_autofree char *checks = gpu_checks(gpus);
    g_autofree char *sets = g_strjoinv(", ", (char **)scale_sets);
    g_autofree char *text =
        g_strdup_printf(demo_template, azure, key_file, sets, checks, repair ? repair : "observe",
                        gpus || repair ? "2s" : "0", notify, timing);

    return file_write(path, text, 0644, err);
}

bool defaults_file_write(const Cloud *cloud, Error **err)
{
    g_autofree char *home = home_path();
    g_autofree char *path = g_build_filename(home, "defaults.yaml", NULL);
    g_autofree char *old = NULL;

    if (g_file_get_contents(path, &old, NULL, NULL) && !g_str_has_prefix(old, DEFAULTS_MARK)) {
        error_set(err, ERR_INVALID, "Move it away, or set another PITCREW_HOME.",
                  "%s exists and was not written by a sandbox", path);
        return false;
    }
    g_autofree char *azure = azure_section(cloud);
    g_autofree char *notify = notify_section();
    g_autofree char *text = g_strdup_printf(defaults_template, azure, notify, timing);

    return file_write(path, text, 0644, err);
}
