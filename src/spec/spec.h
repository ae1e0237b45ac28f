/* spec.h - the cluster file
 *
 * A Spec is complete and valid: defaults are filled in, lists are never NULL and paths are
 * absolute. docs/cluster-file.md describes every key.
 */
#pragma once

#include "common/json.h"
#include "core/cyclecloud_access.h"
#include "core/settings.h"
#include "spec/managed.h"

enum { SPEC_MAX_BYTES = 1 << 20 };

extern const char *const REPAIR_MODE_NAMES[];

typedef struct {
    char *name, *partition;
    char *node_array;  /* in CycleCloud, if that owns the cluster; else NULL */
    char **scale_sets; /* whole resource ids */
    char *image;       /* what the pool should run (VERSION, URN or ID), or NULL */
    Budget max_unavailable;
    char *cost_per_hour;  /* of one node: a decimal number, in prices.currency; or NULL */
    ManagedPool *managed; /* NULL in an adopted cluster */
} PoolSpec;

typedef struct {
    char *name, *run; /* `run` is a shell script, for root on the node */
    int64_t timeout_ms;
    bool deep; /* it needs the node to itself */
} SiteCheck;

/* In these, -1 or NULL stands for what the VM's size should have, or for the agent's default. */
typedef struct {
    int count;
    char *driver; /* a glob */
    char **xids;  /* "79 hardware reboot" */
    char *kernel_log;
} GpuSpec;

typedef struct {
    int ports, rate;
    char *link_layer;
} InfinibandSpec;

typedef struct {
    char *program;
    int min_bandwidth, min_bandwidth_across; /* GB/s */
} NcclSpec;

typedef struct {
    char **services, **mounts, **dns, **users;
    char **ignore_boot_errors; /* globs */
    GHashTable *kernels;       /* image version → glob for `uname -r` */
    GPtrArray *commands;       /* SiteCheck */
    char *probe_job;           /* shell script added to the one-node probe job, or NULL */
    char *pair_job;            /* likewise for the job across both canaries */
    char **probe_options;      /* more sbatch options, such as --account=ops */
    GpuSpec gpu;
    InfinibandSpec infiniband;
    NcclSpec nccl;
    char *nhc_conf, *nhc_program;
    char *container_image, *container_run;
    char *mpi_program;  /* or NULL for no MPI job */
    char **mpi_options; /* for srun */
    bool cyclecloud;    /* its set-up and its health agent have a say */
} ChecksSpec;

typedef struct {
    char *user, *key_file;
    int port;
    char *jump_host; /* [user@]host[:port], or NULL */
    int fan_out;     /* connections at once */
} SshSpec;

typedef struct {
    char *url; /* of the retail price API, or NULL */
    char *currency;
    GHashTable *table; /* a size in lower case, or SIZE/spot → its hourly price, as text */
} PricesSpec;

typedef struct {
    char *name;
    CloudAccess azure;
    SshSpec ssh;
    CycleCloudAccess cyclecloud;
    char *scheduler_host;
    char *slurm_bin;          /* a folder to put first in PATH on the scheduler, or NULL */
    char **take_over_reasons; /* globs: drains that the site lets us clear, beside Slurm's own */
    GPtrArray *pools;         /* PoolSpec */
    ChecksSpec checks;
    Timing timing;
    int64_t service_ms; /* the expected length of a pit stop, until one has been measured */
    RepairPolicy repair;
    LongJobs long_jobs;
    GPtrArray *notify;     /* Webhook */
    char *hooks_directory; /* that the scheduler and every node see; NULL for slurm.conf's */
    char *console_url;     /* or NULL */
    PricesSpec prices;
    ManagedSpec *managed; /* NULL for a cluster that is adopted */
} Spec;

/* Reads no file and no environment. `path` is absolute: it places errors, as PATH:LINE:COLUMN,
 * and relative paths in the text start at its folder. */
Spec *spec_parse(const char *text, const char *path, Error **err);
void spec_free(Spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spec, spec_free)

/* A JSON Schema (draft 7) for both kinds of file, from the same tables as spec_parse() uses. */
json_t *spec_json_schema(void);

const PoolSpec *spec_pool(const Spec *spec, const char *name);
/* The built-in checks that a person may waive, and the site's own. For g_strfreev(). */
char **spec_waivable_checks(const Spec *spec);
