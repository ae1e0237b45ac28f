/* Every key of both kinds of file. schema.c reads these tables, and json_schema.c publishes them.
 */
#include "spec/draft.h"

#include <stddef.h>

#include "common/clock.h"
#include "spec/managed_forms.h"

G_STATIC_ASSERT(offsetof(Draft, spec) == 0 && offsetof(PoolDraft, pool) == 0);
G_STATIC_ASSERT(sizeof(AuthMethod) == sizeof(int));

static const char *const CLOUD_NAMES[] = {"public", "usgov", "china", NULL};

const char *const AUTH_NAMES[] = {
    [AUTH_MANAGED_IDENTITY] = "managed-identity",
    [AUTH_CLIENT_SECRET] = "client-secret",
    [AUTH_FEDERATED_TOKEN] = "federated-token",
    [AUTH_AZURE_CLI] = "azure-cli",
    NULL,
};

const char *const REPAIR_MODE_NAMES[] = {
    [REPAIR_OFF] = "off",
    [REPAIR_OBSERVE] = "observe",
    [REPAIR_AUTO] = "auto",
    NULL,
};
static const char *const FORMATS[] = {
    [WEBHOOK_JSON] = "json",
    [WEBHOOK_TEAMS] = "teams",
    [WEBHOOK_SLACK] = "slack",
    NULL,
};
static const char *const SEVERITIES[] = {
    [SEVERITY_INFO] = "info",
    [SEVERITY_WARNING] = "warning",
    [SEVERITY_CRITICAL] = "critical",
    NULL,
};
static const char *const INTERESTS[] = {
    [TELL_NODE_FAULTS] = "node-faults",
    [TELL_ALL_JOBS] = "all",
    [TELL_NO_JOBS] = "none",
    NULL,
};

const char *const POOL_KIND_NAMES[] = {
    [POOL_HPC] = "hpc",
    [POOL_HTC] = "htc",
    [POOL_GPU] = "gpu",
    NULL,
};
const char *const MOUNT_TYPE_NAMES[] = {
    [MOUNT_NFS] = "nfs",
    [MOUNT_NETAPP] = "netapp",
    [MOUNT_LUSTRE] = "lustre",
    NULL,
};
const char *const SLURM_SOURCE_NAMES[] = {
    [FROM_IMAGE] = "image",
    [FROM_DISTRIBUTION] = "distribution",
    [FROM_REPOSITORY] = "repository",
    [FROM_PACKAGES] = "packages",
    NULL,
};
const char *const ACCOUNTING_NAMES[] = {
    [ACCOUNTING_NONE] = "none",
    [ACCOUNTING_LOCAL] = "local",
    [ACCOUNTING_MYSQL] = "mysql",
    NULL,
};

static const TableForm KERNELS = {&FORM_VERSION, "image versions to patterns",
                                  "Write one for each image, as in {\"2.0.0\": \"6.8.*\"}."};
static const TableForm PRICE_LIST = {&FORM_PRICED_SIZE, "VM sizes to prices",
                                     "Write one for each size, as in {Standard_F2s_v2: 0.085}."};
static const TableForm CONFIG = {&FORM_CONFIG_KEY, "dotted keys to values",
                                 "Write one on each line, as in \"myapp.port: 27000\"."};
static const TableForm TAGS = {&FORM_TAG, "names to values",
                               "Write one on each line, as in \"team: chemistry\"."};

#define AT(member) offsetof(Draft, spec.member)
#define DURATION(name, place, usual, shortest, longest)                                            \
    {                                                                                              \
        name, FIELD_DURATION, place, .fallback = (usual), .least = (shortest), .most = (longest)   \
    }

static const Field ENDPOINTS[] = {
    {"resource_manager", FIELD_TEXT, AT(azure.resource_manager_url), &FORM_HTTPS_URL,
     .required = true},
    {"login", FIELD_TEXT, AT(azure.login_url), &FORM_HTTPS_URL, .required = true},
    {"audience", FIELD_TEXT, AT(azure.audience), &FORM_HTTPS_URL},
    {0},
};

const Field AUTH_KEYS[] = {
    {"method", FIELD_CHOICE, AT(azure.auth), .choices = AUTH_NAMES, .required = true},
    {"tenant", FIELD_TEXT, AT(azure.tenant), &FORM_TENANT},
    {"client_id", FIELD_TEXT, AT(azure.client_id), &FORM_GUID},
    {"secret_file", FIELD_TEXT, AT(azure.secret_file), &FORM_SECRET_FILE},
    {"token_file", FIELD_TEXT, AT(azure.token_file), &FORM_SECRET_FILE},
    {0},
};

static const Field LIMITS[] = {
    DURATION("list_interval", AT(azure.list_interval_ms), "6s", 0, 10 * MINUTE_MS),
    DURATION("read_interval", AT(azure.read_interval_ms), "5s", 0, 10 * MINUTE_MS),
    DURATION("write_interval", AT(azure.write_interval_ms), "15s", 0, 10 * MINUTE_MS),
    DURATION("poll_interval", AT(azure.poll_interval_ms), "4s", 10, 10 * MINUTE_MS),
    DURATION("request_timeout", AT(azure.request_timeout_ms), "90s", 100, 10 * MINUTE_MS),
    {0},
};

/* clang-format off */
#define ACCESS_KEYS \
    {"cloud", FIELD_CHOICE, offsetof(Draft, cloud), .choices = CLOUD_NAMES}, \
    {"endpoints", FIELD_SECTION, .fields = ENDPOINTS}, \
    {"ca_file", FIELD_TEXT, AT(azure.ca_file), &FORM_FILE}, \
    {"subscription", FIELD_TEXT, AT(azure.subscription), &FORM_GUID, .required = true}, \
    {"resource_group", FIELD_TEXT, offsetof(Draft, resource_group), &FORM_RESOURCE_GROUP}, \
    {"metadata_url", FIELD_TEXT, AT(azure.metadata_url), &FORM_METADATA_URL, .required = true}, \
    {"auth", FIELD_SECTION, .fields = AUTH_KEYS, .required = true}, \
    {"limits", FIELD_SECTION, .fields = LIMITS}
/* clang-format on */

static const Field AZURE[] = {
    ACCESS_KEYS,
    {0},
};

/* clang-format off */
#define CONNECTION_KEYS \
    {"port", FIELD_NUMBER, AT(ssh.port), .fallback = "22", .least = 1, .most = 65535}, \
    {"jump_host", FIELD_TEXT, AT(ssh.jump_host), &FORM_JUMP_HOST}, \
    {"fan_out", FIELD_NUMBER, AT(ssh.fan_out), .fallback = "32", .least = 1, .most = 256}
/* clang-format on */

static const Field SSH[] = {
    {"user", FIELD_TEXT, AT(ssh.user), &FORM_USER, .required = true},
    {"key_file", FIELD_TEXT, AT(ssh.key_file), &FORM_KEY_FILE, .required = true},
    CONNECTION_KEYS,
    {0},
};

/* clang-format off */
#define SLURM_ACCESS_KEYS \
    {"slurm_bin", FIELD_TEXT, AT(slurm_bin), &FORM_PROGRAM_FOLDER}, \
    {"take_over_reasons", FIELD_TEXTS, AT(take_over_reasons), &FORM_REASON_GLOB}
/* clang-format on */

static const Field SCHEDULER[] = {
    {"host", FIELD_TEXT, AT(scheduler_host), &FORM_HOST, .required = true},
    SLURM_ACCESS_KEYS,
    {0},
};

/* clang-format off */
#define POOL_CARE_KEYS \
    {"max_unavailable", FIELD_BUDGET, offsetof(PoolSpec, max_unavailable), .fallback = "25%"}, \
    {"cost_per_hour", FIELD_TEXT, offsetof(PoolSpec, cost_per_hour), &FORM_PRICE}
/* clang-format on */

static const Field POOL[] = {
    {"name", FIELD_TEXT, offsetof(PoolSpec, name), &FORM_NAME, .required = true},
    {"partition", FIELD_TEXT, offsetof(PoolSpec, partition), &FORM_PARTITION},
    {"node_array", FIELD_TEXT, offsetof(PoolSpec, node_array), &FORM_CYCLECLOUD_NAME},
    {"scale_sets", FIELD_TEXTS, offsetof(PoolSpec, scale_sets), &FORM_SCALE_SET, .required = true},
    {"image", FIELD_TEXT, offsetof(PoolSpec, image), &FORM_IMAGE},
    POOL_CARE_KEYS,
    {0},
};

static const Field CYCLECLOUD[] = {
    {"cluster", FIELD_TEXT, AT(cyclecloud.cluster), &FORM_CYCLECLOUD_NAME, .required = true},
    {"url", FIELD_TEXT, AT(cyclecloud.url), &FORM_HTTPS_URL},
    {"user", FIELD_TEXT, AT(cyclecloud.user), &FORM_CYCLECLOUD_NAME},
    {"password_file", FIELD_TEXT, AT(cyclecloud.password_file), &FORM_SECRET_FILE},
    {"ca_file", FIELD_TEXT, AT(cyclecloud.ca_file), &FORM_FILE},
    {"pin", FIELD_TEXT, AT(cyclecloud.pin), &FORM_KEY_PIN},
    {"template_file", FIELD_TEXT, AT(cyclecloud.template_file), &FORM_FILE},
    {"cli", FIELD_TEXT, AT(cyclecloud.cli), &FORM_FILE},
    {0},
};

static const Field COMMAND[] = {
    {"name", FIELD_TEXT, offsetof(SiteCheck, name), &FORM_NAME, .required = true},
    {"run", FIELD_TEXT, offsetof(SiteCheck, run), &FORM_SCRIPT, .required = true},
    DURATION("timeout", offsetof(SiteCheck, timeout_ms), "60s", 100, HOUR_MS),
    {"deep", FIELD_FLAG, offsetof(SiteCheck, deep), .fallback = "false"},
    {0},
};

static const Field GPU[] = {
    {"count", FIELD_NUMBER, AT(checks.gpu.count), .most = 64},
    {"driver", FIELD_TEXT, AT(checks.gpu.driver), &FORM_GLOB},
    {"xids", FIELD_TEXTS, AT(checks.gpu.xids), &FORM_XID_RULE},
    {"kernel_log", FIELD_TEXT, AT(checks.gpu.kernel_log), &FORM_REMOTE_FILE},
    {0},
};

static const Field INFINIBAND[] = {
    {"ports", FIELD_NUMBER, AT(checks.infiniband.ports), .most = 64},
    {"rate", FIELD_NUMBER, AT(checks.infiniband.rate), .most = 10000, .unit = "Gb/s"},
    {"link_layer", FIELD_TEXT, AT(checks.infiniband.link_layer), &FORM_LINK_LAYER},
    {0},
};

static const Field NHC[] = {
    {"conf", FIELD_TEXT, AT(checks.nhc_conf), &FORM_REMOTE_FILE, .required = true},
    {"program", FIELD_TEXT, AT(checks.nhc_program), &FORM_PROGRAM},
    {0},
};

static const Field NCCL[] = {
    {"program", FIELD_TEXT, AT(checks.nccl.program), &FORM_PROGRAM},
    {"min_bandwidth", FIELD_NUMBER, AT(checks.nccl.min_bandwidth), .most = 10000, .unit = "GB/s"},
    {"min_bandwidth_across", FIELD_NUMBER, AT(checks.nccl.min_bandwidth_across), .most = 10000,
     .unit = "GB/s"},
    {0},
};

static const Field CONTAINER[] = {
    {"image", FIELD_TEXT, AT(checks.container_image), &FORM_CONTAINER_IMAGE},
    {"run", FIELD_TEXT, AT(checks.container_run), &FORM_SCRIPT},
    {0},
};

static const Field MPI[] = {
    {"program", FIELD_TEXT, AT(checks.mpi_program), &FORM_PROGRAM, .required = true},
    {"options", FIELD_TEXTS, AT(checks.mpi_options), &FORM_SRUN_OPTION},
    {0},
};

static const Field CHECKS[] = {
    {"services", FIELD_TEXTS, AT(checks.services), &FORM_SERVICE},
    {"mounts", FIELD_TEXTS, AT(checks.mounts), &FORM_MOUNT},
    {"dns", FIELD_TEXTS, AT(checks.dns), &FORM_DNS_NAME},
    {"users", FIELD_TEXTS, AT(checks.users), &FORM_USER},
    {"ignore_boot_errors", FIELD_TEXTS, AT(checks.ignore_boot_errors), &FORM_GLOB},
    {"kernels", FIELD_TABLE, AT(checks.kernels), &FORM_GLOB, .table = &KERNELS},
    {"commands", FIELD_RECORDS, AT(checks.commands), .fields = COMMAND, .size = sizeof(SiteCheck)},
    {"probe_job", FIELD_TEXT, AT(checks.probe_job), &FORM_SCRIPT},
    {"pair_job", FIELD_TEXT, AT(checks.pair_job), &FORM_SCRIPT},
    {"probe_options", FIELD_TEXTS, AT(checks.probe_options), &FORM_PROBE_OPTION},
    {"gpu", FIELD_SECTION, .fields = GPU},
    {"infiniband", FIELD_SECTION, .fields = INFINIBAND},
    {"nhc", FIELD_SECTION, .fields = NHC},
    {"nccl", FIELD_SECTION, .fields = NCCL},
    {"container", FIELD_SECTION, .fields = CONTAINER},
    {"mpi", FIELD_SECTION, .fields = MPI},
    {0},
};

static const Field REPAIR[] = {
    {"mode", FIELD_CHOICE, AT(repair.mode), .choices = REPAIR_MODE_NAMES, .fallback = "observe"},
    {"check_every", FIELD_DURATION, AT(repair.check_every_ms), .fallback = "auto", .least = 100,
     .most = 7 * DAY_MS, .or_word = "auto"},
    DURATION("check_gap", AT(repair.check_gap_ms), "30s", 0, HOUR_MS),
    DURATION("events_every", AT(repair.events_every_ms), "10s", 0, HOUR_MS),
    {"report", FIELD_FLAG, AT(repair.report), .fallback = "false"},
    {"replace", FIELD_FLAG, AT(repair.replace), .fallback = "false"},
    {"max_requeues", FIELD_NUMBER, AT(repair.max_requeues), .fallback = "3", .most = 100},
    {"requeue_hung_jobs", FIELD_FLAG, AT(repair.requeue_hung_jobs), .fallback = "false"},
    {"breaker", FIELD_BUDGET, AT(repair.breaker), .fallback = "10%"},
    DURATION("memory", AT(repair.memory_ms), "24h", SECOND_MS, 90 * DAY_MS),
    {"lemon_users", FIELD_NUMBER, AT(repair.lemon_users), .fallback = "3", .least = 2,
     .most = 1000},
    {0},
};

static const Field WEBHOOK[] = {
    {"name", FIELD_TEXT, offsetof(Webhook, name), &FORM_NAME, .required = true},
    {"format", FIELD_CHOICE, offsetof(Webhook, format), .choices = FORMATS, .required = true},
    {"url_file", FIELD_TEXT, offsetof(Webhook, url_file), &FORM_URL_FILE, .required = true},
    {"severity", FIELD_CHOICE, offsetof(Webhook, severity), .choices = SEVERITIES,
     .fallback = "info"},
    {"jobs", FIELD_CHOICE, offsetof(Webhook, jobs), .choices = INTERESTS,
     .fallback = "node-faults"},
    {"partitions", FIELD_TEXTS, offsetof(Webhook, partitions), &FORM_PARTITION},
    {"groups", FIELD_TEXTS, offsetof(Webhook, groups), &FORM_GROUP},
    DURATION("group_for", offsetof(Webhook, group_for_ms), "30s", 0, HOUR_MS),
    {"max_per_hour", FIELD_NUMBER, offsetof(Webhook, max_per_hour), .fallback = "60", .least = 1,
     .most = 3600},
    {0},
};

static const Field HOOKS[] = {
    {"directory", FIELD_TEXT, AT(hooks_directory), &FORM_HOOKS_FOLDER},
    {0},
};

static const Field LONG_JOBS[] = {
    {"requeue", FIELD_FLAG, AT(long_jobs.requeue), .fallback = "false"},
    DURATION("notice", AT(long_jobs.notice_ms), "24h", 0, 90 * DAY_MS),
    {"signal", FIELD_TEXT, AT(long_jobs.signal), &FORM_SIGNAL, .fallback = "USR1"},
    DURATION("grace", AT(long_jobs.grace_ms), "10m", 0, DAY_MS),
    {0},
};

static const Field TIMING[] = {
    DURATION("slurm_poll", AT(timing.slurm_poll_ms), "5s", 50, 10 * MINUTE_MS),
    DURATION("idle_poll", AT(timing.idle_poll_ms), "60s", 50, HOUR_MS),
    DURATION("guest_poll", AT(timing.guest_poll_ms), "10s", 50, 10 * MINUTE_MS),
    DURATION("closure_settle", AT(timing.closure_settle_ms), "6s", 0, 10 * MINUTE_MS),
    DURATION("outcome_grace", AT(timing.outcome_grace_ms), "2m", 100, HOUR_MS),
    DURATION("cloud_timeout", AT(timing.cloud_timeout_ms), "1h", SECOND_MS, DAY_MS),
    DURATION("boot_timeout", AT(timing.boot_timeout_ms), "20m", SECOND_MS, DAY_MS),
    DURATION("check_timeout", AT(timing.check_timeout_ms), "15m", SECOND_MS, DAY_MS),
    DURATION("probe_timeout", AT(timing.probe_timeout_ms), "10m", SECOND_MS, DAY_MS),
    DURATION("blind_timeout", AT(timing.blind_timeout_ms), "30m", SECOND_MS, DAY_MS),
    DURATION("service_time", AT(service_ms), "10m", SECOND_MS, DAY_MS),
    {0},
};

static const Field PRICES[] = {
    {"url", FIELD_TEXT, AT(prices.url), &FORM_HTTPS_URL},
    {"currency", FIELD_TEXT, AT(prices.currency), &FORM_CURRENCY, .fallback = "USD"},
    {"table", FIELD_TABLE, AT(prices.table), &FORM_EXACT_PRICE, .table = &PRICE_LIST},
    {0},
};

/* clang-format off */
#define CARE_KEYS \
    {"checks", FIELD_SECTION, .fields = CHECKS}, \
    {"repair", FIELD_SECTION, .fields = REPAIR}, \
    {"notify", FIELD_RECORDS, AT(notify), .fields = WEBHOOK, .size = sizeof(Webhook)}, \
    {"hooks", FIELD_SECTION, .fields = HOOKS}, \
    {"long_jobs", FIELD_SECTION, .fields = LONG_JOBS}, \
    {"console_url", FIELD_TEXT, AT(console_url), &FORM_CONSOLE_URL}, \
    {"prices", FIELD_SECTION, .fields = PRICES}, \
    {"timing", FIELD_SECTION, .fields = TIMING}
/* clang-format on */

const Field ADOPTED_KEYS[] = {
    {"name", FIELD_TEXT, AT(name), &FORM_NAME, .required = true},
    {"azure", FIELD_SECTION, .fields = AZURE, .required = true},
    {"ssh", FIELD_SECTION, .fields = SSH, .required = true},
    {"scheduler", FIELD_SECTION, .fields = SCHEDULER, .required = true},
    {"cyclecloud", FIELD_SECTION, .fields = CYCLECLOUD},
    {"pools", FIELD_RECORDS, AT(pools), .fields = POOL, .size = sizeof(PoolSpec), .required = true},
    CARE_KEYS,
    {0},
};

/* Managed clusters */

#define OURS(member) offsetof(Draft, managed.member)
#define IN_POOL(member) offsetof(PoolDraft, member)

static const Field MOUNT[] = {
    {"path", FIELD_TEXT, offsetof(MountSpec, path), &FORM_MOUNT_POINT, .required = true},
    {"type", FIELD_CHOICE, offsetof(MountSpec, type), .choices = MOUNT_TYPE_NAMES,
     .fallback = "nfs"},
    {"address", FIELD_TEXT, offsetof(MountSpec, address), &FORM_SERVER},
    {"export", FIELD_TEXT, offsetof(MountSpec, export), &FORM_EXPORT},
    {"options", FIELD_TEXT, offsetof(MountSpec, options), &FORM_MOUNT_OPTIONS},
    {0},
};

static const Field PROJECT[] = {
    {"name", FIELD_TEXT, offsetof(ProjectRef, name), &FORM_PROJECT},
    {"folder", FIELD_TEXT, offsetof(ProjectRef, folder), &FORM_FOLDER},
    {"spec", FIELD_TEXT, offsetof(ProjectRef, spec), &FORM_PROJECT, .fallback = "default"},
    {"version", FIELD_TEXT, offsetof(ProjectRef, version), &FORM_PROJECT_VERSION},
    {0},
};

/* clang-format off */
#define TEXT_OR_FILE(name, place, form) \
    {name, FIELD_TEXT, place, form}, {name "_file", FIELD_FILE, .into = (name)}

#define PUBLIC_KEYS(place) \
    {"keys", FIELD_TEXTS, place, &FORM_PUBLIC_KEY}, {"key_files", FIELD_FILE, .into = "keys"}

#define RECIPE_KEYS(at) \
    {"image", FIELD_TEXT, (at) + offsetof(Recipe, image), &FORM_WHOLE_IMAGE}, \
    {"os_disk_gb", FIELD_NUMBER, (at) + offsetof(Recipe, os_disk_gb), .least = 1, .most = 4095, \
     .unit = "GB"}, \
    TEXT_OR_FILE("cloud_init", (at) + offsetof(Recipe, cloud_init), &FORM_CLOUD_INIT), \
    {"mounts", FIELD_RECORDS, (at) + offsetof(Recipe, mounts), .fields = MOUNT, \
     .size = sizeof(MountSpec)}, \
    {"projects", FIELD_RECORDS, (at) + offsetof(Recipe, projects), .fields = PROJECT, \
     .size = sizeof(ProjectRef)}, \
    {"test_projects", FIELD_FLAG, (at) + offsetof(Recipe, test_projects), .fallback = "false"}, \
    {"config", FIELD_TABLE, (at) + offsetof(Recipe, config), &FORM_CONFIG_VALUE, \
     .table = &CONFIG}, \
    {"todo", FIELD_NOTES}

#define NODE_COUNTS(at) \
    {"nodes", FIELD_NUMBER, (at) + offsetof(Counts, fixed), .least = 1, .most = POOL_MAX_NODES}, \
    {"min_nodes", FIELD_NUMBER, (at) + offsetof(Counts, min), .most = POOL_MAX_NODES}, \
    {"max_nodes", FIELD_NUMBER, (at) + offsetof(Counts, max), .least = 1, .most = POOL_MAX_NODES}
/* clang-format on */

static const Field MANAGED_AZURE[] = {
    {"location", FIELD_TEXT, OURS(location), &FORM_LOCATION, .required = true},
    ACCESS_KEYS,
    {0},
};

static const Field MANAGED_SSH[] = {
    CONNECTION_KEYS,
    {0},
};

static const Field ADMIN[] = {
    {"name", FIELD_TEXT, OURS(admin), &FORM_ACCOUNT, .fallback = "azureuser"},
    PUBLIC_KEYS(OURS(admin_keys)),
    {0},
};

static const Field USER[] = {
    {"name", FIELD_TEXT, offsetof(UserSpec, name), &FORM_ACCOUNT, .required = true},
    {"uid", FIELD_NUMBER, offsetof(UserSpec, uid), .least = 1000, .most = G_MAXINT32},
    {"sudo", FIELD_FLAG, offsetof(UserSpec, sudo), .fallback = "false"},
    {"revoked", FIELD_FLAG, offsetof(UserSpec, revoked), .fallback = "false"},
    PUBLIC_KEYS(offsetof(UserSpec, keys)),
    {0},
};

static const Field NETWORK[] = {
    {"address_space", FIELD_TEXT, OURS(network.address_space), &FORM_ADDRESS_SPACE,
     .fallback = "10.60.0.0/16"},
    {"subnet", FIELD_TEXT, OURS(network.subnet), &FORM_SUBNET},
    {"nat", FIELD_FLAG, OURS(network.nat), .fallback = "true"},
    {"bastion", FIELD_FLAG, OURS(network.bastion), .fallback = "false"},
    {"peers", FIELD_TEXTS, OURS(network.peers), &FORM_VIRTUAL_NETWORK},
    {"login_from", FIELD_TEXTS, OURS(network.login_from), &FORM_ADDRESS_RANGE},
    {0},
};

static const Field MANAGED_SCHEDULER[] = {
    {"size", FIELD_TEXT, OURS(scheduler.size), &FORM_SIZE, .required = true},
    {"data_disk_gb", FIELD_NUMBER, OURS(data_disk_gb), .fallback = "128", .least = 1, .most = 32767,
     .unit = "GB"},
    {"data_disk", FIELD_TEXT, OURS(data_disk), &FORM_DISK},
    SLURM_ACCESS_KEYS,
    RECIPE_KEYS(OURS(scheduler)),
    {0},
};

static const Field LOGIN[] = {
    {"size", FIELD_TEXT, OURS(login.size), &FORM_SIZE, .required = true},
    NODE_COUNTS(offsetof(Draft, logins)),
    RECIPE_KEYS(OURS(login)),
    {0},
};

static const Field MANAGED_POOL[] = {
    {"name", FIELD_TEXT, IN_POOL(pool.name), &FORM_POOL_NAME, .required = true},
    {"kind", FIELD_CHOICE, IN_POOL(managed.kind), .choices = POOL_KIND_NAMES},
    {"size", FIELD_TEXT, IN_POOL(managed.recipe.size), &FORM_SIZE, .required = true},
    NODE_COUNTS(IN_POOL(counts)),
    {"idle_time", FIELD_DURATION, IN_POOL(managed.scale.idle_ms), .fallback = "5m",
     .most = 365 * DAY_MS, .or_word = "never"},
    {"keep_alive", FIELD_TEXTS, IN_POOL(keep_alive), &FORM_NODES},
    {"retired", FIELD_TEXTS, IN_POOL(retired), &FORM_NODES},
    {"default", FIELD_FLAG, IN_POOL(managed.is_default), .fallback = "false"},
    {"spot", FIELD_FLAG, IN_POOL(managed.spot), .fallback = "false"},
    {"max_price", FIELD_TEXT, IN_POOL(managed.max_price), &FORM_SPOT_PRICE},
    POOL_CARE_KEYS,
    RECIPE_KEYS(IN_POOL(managed.recipe)),
    {0},
};

static const Field DATABASE[] = {
    {"host", FIELD_TEXT, OURS(slurm.database_host), &FORM_SERVER, .required = true},
    {"port", FIELD_NUMBER, OURS(slurm.database_port), .fallback = "3306", .least = 1,
     .most = 65535},
    {"name", FIELD_TEXT, OURS(slurm.database_name), &FORM_DATABASE, .fallback = "slurm_acct_db"},
    {"user", FIELD_TEXT, OURS(slurm.database_user), &FORM_USER, .required = true},
    {"password_file", FIELD_TEXT, OURS(slurm.database_password_file), &FORM_SECRET_FILE,
     .required = true},
    {"ca_file", FIELD_TEXT, OURS(slurm.database_ca_file), &FORM_FILE},
    {0},
};

static const Field PARTITION[] = {
    {"name", FIELD_TEXT, offsetof(PartitionSpec, name), &FORM_PARTITION, .required = true},
    {"pools", FIELD_TEXTS, offsetof(PartitionSpec, pools), &FORM_NAME},
    {"nodes", FIELD_TEXT, offsetof(PartitionSpec, nodes), &FORM_NODES},
    {"options", FIELD_TEXTS, offsetof(PartitionSpec, options), &FORM_PARTITION_OPTION},
    {"default", FIELD_FLAG, offsetof(PartitionSpec, is_default), .fallback = "false"},
    {0},
};

static const Field SLURM[] = {
    {"version", FIELD_TEXT, OURS(slurm.version), &FORM_SLURM_VERSION},
    {"source", FIELD_CHOICE, OURS(slurm.source), .choices = SLURM_SOURCE_NAMES},
    {"repository", FIELD_TEXT, OURS(slurm.repository), &FORM_REPOSITORY},
    TEXT_OR_FILE("repository_key", OURS(slurm.repository_key), &FORM_SIGNING_KEY),
    {"packages", FIELD_TEXTS, OURS(slurm.packages), &FORM_PACKAGE},
    {"proxy", FIELD_TEXT, OURS(slurm.proxy), &FORM_PROXY},
    {"containers", FIELD_FLAG, OURS(slurm.containers), .fallback = "false"},
    {"accounting", FIELD_CHOICE, OURS(slurm.accounting), .choices = ACCOUNTING_NAMES},
    {"database", FIELD_SECTION, .fields = DATABASE},
    {"partitions", FIELD_RECORDS, OURS(slurm.partitions), .fields = PARTITION,
     .size = sizeof(PartitionSpec)},
    TEXT_OR_FILE("extra", OURS(slurm.extra), &FORM_SLURM_LINES),
    TEXT_OR_FILE("prolog", OURS(slurm.prolog), &FORM_SCRIPT),
    TEXT_OR_FILE("epilog", OURS(slurm.epilog), &FORM_SCRIPT),
    TEXT_OR_FILE("prolog_slurmctld", OURS(slurm.prolog_slurmctld), &FORM_SCRIPT),
    TEXT_OR_FILE("epilog_slurmctld", OURS(slurm.epilog_slurmctld), &FORM_SCRIPT),
    {0},
};

const Field MANAGED_KEYS[] = {
    {"name", FIELD_TEXT, AT(name), &FORM_CLUSTER_NAME, .required = true},
    {"azure", FIELD_SECTION, .fields = MANAGED_AZURE, .required = true},
    {"tags", FIELD_TABLE, OURS(tags), &FORM_TAG_VALUE, .table = &TAGS},
    RECIPE_KEYS(offsetof(Draft, everywhere)),
    {"admin", FIELD_SECTION, .fields = ADMIN},
    {"users", FIELD_RECORDS, OURS(users), .fields = USER, .size = sizeof(UserSpec)},
    {"homes", FIELD_TEXT, OURS(homes), &FORM_EXPORT, .fallback = SHARED_FOLDER "/home"},
    {"network", FIELD_SECTION, .fields = NETWORK},
    {"ssh", FIELD_SECTION, .fields = MANAGED_SSH},
    {"scheduler", FIELD_SECTION, .fields = MANAGED_SCHEDULER, .required = true},
    {"login", FIELD_SECTION, .fields = LOGIN},
    {"pools", FIELD_RECORDS, AT(pools), .fields = MANAGED_POOL, .size = sizeof(PoolDraft),
     .required = true},
    {"slurm", FIELD_SECTION, .fields = SLURM},
    CARE_KEYS,
    {0},
};
