/* settings.h - the numbers that decisions depend on, and how to reach the cloud, as plain data */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/* How many of a pool's nodes may be unavailable through us: "3" or "25%". */
typedef struct {
    int amount;
    bool percent;
} Budget;

bool budget_parse(const char *text, Budget *budget, Error **err);
char *budget_format(Budget budget);
/* Rounded down, and at least 1. */
int budget_nodes(Budget budget, int pool_nodes);

typedef struct {
    int64_t slurm_poll_ms;     /* 5s: between snapshots while there is work */
    int64_t idle_poll_ms;      /* 60s: between observations while there is none */
    int64_t guest_poll_ms;     /* 10s: between visits to a node that is booting or settling */
    int64_t closure_settle_ms; /* 6s: for the controller to save a closure before we rely on it */
    int64_t outcome_grace_ms;  /* 2m: for a request to show before we believe it had no effect */
    int64_t cloud_timeout_ms;  /* 1h: for one cloud operation */
    int64_t boot_timeout_ms;   /* 20m: for a new disk to answer over SSH */
    int64_t check_timeout_ms;  /* 15m: for pending checks to pass, and for slurmd to register */
    int64_t probe_timeout_ms;  /* 10m: for a probe job */
    int64_t blind_timeout_ms;  /* 30m: without sight of Slurm or the cloud, before pausing */
} Timing;

/* How many nodes a pool of a managed cluster has. A fixed pool's minimum is its maximum. */
typedef struct {
    char **names; /* of every node that it may have, as many as `max`, in order */
    int min, max;
    int64_t idle_ms;   /* after which a node goes; negative for never */
    char **keep_alive; /* names that are always up */
} PoolScale;

typedef enum { REPAIR_OFF, REPAIR_OBSERVE, REPAIR_AUTO } RepairMode;

typedef struct {
    RepairMode mode;
    int64_t check_every_ms;  /* -1 leaves it to health_interval_ms() */
    int64_t check_gap_ms;    /* 30s: the least between two, however many jobs fail */
    int64_t events_every_ms; /* 10s: between looks at a set's scheduled events; 0 for never */
    int64_t memory_ms;       /* 24h: for which a repair counts against its node */
    bool report, replace;    /* may tell the cloud of a bad host; may give up the VM */
    bool requeue_hung_jobs;
    int max_requeues;
    Budget breaker;  /* 10%: of the cluster, and at least 3, sick at once */
    int lemon_users; /* 3: whose jobs it must have failed */
} RepairPolicy;

/* What a rollout with a deadline may do to a job that would outlast it. */
typedef struct {
    bool requeue;
    int64_t notice_ms; /* 24h: before the signal */
    char *signal;      /* USR1 */
    int64_t grace_ms;  /* 10m: from the signal to the requeue */
} LongJobs;

typedef enum { SEVERITY_INFO, SEVERITY_WARNING, SEVERITY_CRITICAL } Severity;
typedef enum { WEBHOOK_JSON, WEBHOOK_TEAMS, WEBHOOK_SLACK } WebhookFormat;
typedef enum { TELL_NODE_FAULTS, TELL_ALL_JOBS, TELL_NO_JOBS } JobInterest;

typedef struct {
    char *name;
    WebhookFormat format;
    char *url_file;    /* the URL is a secret */
    Severity severity; /* the least that it wants */
    JobInterest jobs;
    char **partitions, **groups; /* empty for all */
    int64_t group_for_ms;
    int max_per_hour;
} Webhook;

typedef enum {
    AUTH_MANAGED_IDENTITY,
    AUTH_CLIENT_SECRET,
    AUTH_FEDERATED_TOKEN,
    AUTH_AZURE_CLI,
} AuthMethod;

/* URLs have no trailing slash and paths are absolute. Secrets are read from their files at
 * each use, so they can rotate. */
typedef struct {
    char *resource_manager_url, *login_url, *audience, *metadata_url;
    char *ca_file; /* or NULL for the system's */
    char *subscription;
    AuthMethod auth;
    char *tenant, *client_id, *secret_file, *token_file;
    /* Sustained pace per scale set or operation. The defaults are Azure's published rates. */
    int64_t list_interval_ms;   /* 6s */
    int64_t read_interval_ms;   /* 5s */
    int64_t write_interval_ms;  /* 15s */
    int64_t poll_interval_ms;   /* 4s */
    int64_t request_timeout_ms; /* 90s */
} CloudAccess;
