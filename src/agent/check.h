/* check.h - whether the node is fit to run jobs
 *
 * A check is a plain function that may block: each runs in a task of its own, beside the others,
 * under a deadline. One that could not find out fails, with the cause. While the node boots, a
 * failure is reported as pending. To add a check, add a row to the table in check.c.
 */
#pragma once

#include "agent/boot.h"
#include "agent/finding.h"
#include "agent/node.h"
#include "agent/request.h"
#include "common/json.h"

enum { CHECK_DETAIL_CHARS = 400 };

typedef enum { CHECK_PASS, CHECK_FAIL, CHECK_PENDING, CHECK_SKIP } CheckStatus;

typedef struct {
    CheckStatus status;
    char *detail; /* for g_free(): one printable line of at most CHECK_DETAIL_CHARS */
    /* The worst finding. A failure that blames nobody is blamed as its row in check.c says. */
    Blame fault;
    Action action;
    const char *category; /* as in Finding */
    double value;         /* a measured bandwidth in GB/s, or 0 */
    char *cursor;         /* for g_free(): how far the kernel log was read, or NULL */
} Verdict;

typedef struct {
    const Node *node;
    const Boot *boot;
    const CheckSettings *settings;
    const char *vm_size;       /* or NULL */
    const char *kernel_cursor; /* events up to here are old; or NULL */
} CheckInput;

/* The built-in checks, the site's commands and, if the settings ask, the deep checks. Each is
 * {"name", "status", "detail"}, with "fault", "action" and "category" if it has a finding, and
 * "value" and "cursor" if its verdict has them. */
json_t *checks_run(const CheckInput *given);

/* The same for gpu, xid and infiniband alone. It returns within timeout_ms, and a check that has
 * not finished by then is pending. input->boot may be NULL. Leave the node's own timeout as it
 * is: that decides when nvidia-smi has hung. */
json_t *checks_run_quick(const CheckInput *input, int64_t timeout_ms);

/* One entry of such a list. Consumes the verdict. */
json_t *check_result_new(const char *name, Verdict found);

Verdict verdict(CheckStatus status, const char *detail_format, ...) G_GNUC_PRINTF(2, 3);
/* The check could not run: it fails, and a person should look. */
Verdict verdict_doubt(const char *detail_format, ...) G_GNUC_PRINTF(1, 2);
/* Fails if a finding makes the node unfit. The detail is the evidence, worst first, or `healthy`
 * if there is none. */
Verdict verdict_from(const GPtrArray *findings, const char *healthy);
const char *check_status_name(CheckStatus status);

typedef Verdict CheckFn(const CheckInput *input);

CheckFn check_systemd, check_boot_errors, check_cloud_init, check_mounts, check_dns,
    check_time_sync, check_users, check_services, check_kernel;
CheckFn check_gpu, check_xid, check_infiniband, check_cpu, check_memory, check_disks;
CheckFn check_nccl, check_container, check_cyclecloud;

/* For a deep check: whether the node has jobs, or may have. *why is then its verdict. */
bool check_must_wait(const Node *node, Verdict *why);

/* Judges one run of nccl-tests. `ranks` and `min_bandwidth` may be 0 for any. */
Verdict check_nccl_output(const char *text, int ranks, int min_bandwidth);

Verdict check_site_command(const SiteCommand *command);
