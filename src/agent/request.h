/* request.h - what the daemon asks of `pitcrew-agent inspect`
 *
 * The daemon installs the agent of its own build, so an unknown key is a mistake. It is refused:
 * passing over it would silently drop a check.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/json.h"

enum { REQUEST_MAX_BYTES = 4 << 20, REQUEST_MAX_ITEMS = 1000 };

typedef struct {
    char *name, *run;
    int64_t timeout_ms;
    bool deep; /* it needs the node to itself */
} SiteCommand;

/* A number for which 0 is a real setting. */
typedef struct {
    bool known;
    int value;
} Count;

/* All zeros is the defaults: any list or text may be NULL, and what is left out of the hardware
 * comes from the VM's size. */
typedef struct {
    char **services, **mounts, **dns, **users, **ignore_boot_errors;
    char *kernel;        /* a glob */
    GPtrArray *commands; /* of SiteCommand */
    struct {
        Count count;
        char *driver; /* a glob */
        char **xids;  /* rules as in xid.h */
        char *kernel_log;
    } gpu;
    struct {
        Count ports, rate; /* Gb/s */
        char *link_layer;
    } infiniband;
    struct {
        char *conf, *program;
    } nhc;
    struct {
        char *program;
        Count min_bandwidth; /* GB/s */
    } nccl;
    struct {
        char *image, *run;
    } container;
    bool cyclecloud; /* it sets the node up */
    bool deep;       /* also run the checks that need the node to themselves */
    json_t *source;  /* what all this was read from */
} CheckSettings;

typedef struct {
    char *metadata_url;
    char *kernel_cursor; /* or NULL */
    bool renew_disk_id, disk_report;
    bool scheduled_events, approve_events;
    bool hook, hook_drains; /* see settings.h */
    json_t *setup;          /* see setup.h; NULL for a machine that we did not make */
    CheckSettings *checks;  /* or NULL to run none */
} Request;

Request *request_parse(const char *text, size_t length, Error **err);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

/* From a request's `checks`. NULL gives the defaults. */
CheckSettings *check_settings_parse(json_t *object, Error **err);
void check_settings_free(CheckSettings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheckSettings, check_settings_free)
