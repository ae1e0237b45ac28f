/* guest.h - what a node says of itself
 *
 * Nodes are not trusted: every text here has been cut to length and cleaned of control
 * characters, and a check whose status is not understood has failed.
 */
#pragma once

#include "common/json.h"

typedef enum { CHECK_FAILED, CHECK_PENDING, CHECK_PASSED, CHECK_SKIPPED } CheckStatus;

/* Whose fault a finding is. */
typedef enum { BLAME_NONE, BLAME_APPLICATION, BLAME_UNKNOWN, BLAME_SOFTWARE, BLAME_HARDWARE } Blame;

/* What it calls for. From REMEDY_REBOOT on, these are the rungs of a repair. */
typedef enum {
    REMEDY_NONE,
    REMEDY_WATCH,
    REMEDY_RERUN,
    REMEDY_INSPECT,
    REMEDY_REBOOT,
    REMEDY_REIMAGE,
    REMEDY_REPLACE,
} Remedy;

extern const char *const BLAME_NAMES[], *const REMEDY_NAMES[];

typedef struct {
    char *name, *detail;
    CheckStatus status;
    Blame blame;
    Remedy remedy;
    char *category;   /* the cloud's word for it, or NULL */
    double bandwidth; /* GB/s, or 0 */
} Check;

/* Something that the cloud will do to VMs. */
typedef struct {
    char *id, *type;
    char **resources;
    int64_t not_before_ms; /* 0 once it has begun */
} CloudEvent;

/* A part of the first set-up of a managed machine's disk. */
typedef struct {
    char *name;
    int64_t took_ms;
} SetupStage;

typedef struct {
    int64_t asked_ms;
    Error *error;   /* it did not answer, or not with who it is; then only host_key may be set */
    char *host_key; /* that it presented */
    char *vm_id, *image, *disk_id, *boot_id, *os_release, *kernel, *architecture;
    char *slurm_version;
    bool runs_jobs;
    char **mounts;       /* network file systems */
    GPtrArray *checks;   /* Check */
    json_t *disk;        /* what a wipe would lose, if that was asked */
    char *kernel_cursor; /* where its checks stopped reading the kernel's log */
    char *physical_host, *resource_name;
    GPtrArray *events;     /* CloudEvent, its neighbours' too; NULL if they are unknown */
    GPtrArray *stages;     /* SetupStage; how set-up went is the check `setup` */
    json_t *failed_script; /* of set-up: {"name","status","lines"}; or NULL */
} Guest;

/* From the agent's reply. */
Guest *guest_from_report(const json_t *report);
Guest *guest_from_error(const Error *err);
void guest_free(Guest *guest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Guest, guest_free)

/* The first check with this status that is not waived. */
const Check *guest_check(const Guest *guest, CheckStatus status, char *const *waivers);

/* The failed check that calls for the most, or NULL. */
const Check *guest_worst(const Guest *guest, char *const *waivers);

/* [{"name","ms"}] */
json_t *guest_stages(const Guest *guest);

/* Evidence for the record: image, OS release, kernel, disk and checks. */
json_t *guest_evidence(const Guest *guest);
