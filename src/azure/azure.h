/* azure.h - Azure Resource Manager, for scale sets and images
 *
 * Every call takes a callback that runs exactly once, from the loop, after the call has
 * returned. It gets a result, which it owns, or an error, which it borrows. Calls queue to stay
 * inside the rate limits.
 *
 * Reads are retried a few times. A write is sent at most once and never waits in a queue, since
 * the observation that made it safe would grow old there: ask azure_write_delay_ms() first.
 * After a failed write ERR_UNKNOWN means that it may have happened, and every other kind that it
 * did not.
 *
 * A token goes to the configured host only, whatever a reply links to.
 */
#pragma once

#include <event2/event.h>

#include "common/error.h"
#include "core/cloud.h"
#include "core/settings.h"

typedef struct Azure Azure;

/* Borrows `access` for its life. Makes no request. */
Azure *azure_new(struct event_base *loop, const CloudAccess *access);
/* `access` has been changed in place: takes up its limits and authorities, and signs in anew. */
void azure_follow_access(Azure *azure);
/* Completes pending calls with an error first. Not to be called from one of its callbacks. */
void azure_free(Azure *azure);

/* Gets a token, and nothing else. */
typedef void AzureDoneFn(const Error *err, void *arg);
void azure_sign_in(Azure *azure, AzureDoneFn *done, void *arg);

typedef void AzureSetFn(ScaleSet *set, const Error *err, void *arg);
void azure_get_set(Azure *azure, const char *set_id, AzureSetFn *done, void *arg);

/* Every page, with power states and addresses: an array of Instance that frees them. */
typedef void AzureInstancesFn(GPtrArray *instances, const Error *err, void *arg);
void azure_list_instances(Azure *azure, const char *set_id, AzureInstancesFn *done, void *arg);

/* Pins "latest". ERR_NOT_FOUND if the region does not have the image; the remedy then names the
 * newest versions that it does have. */
typedef void AzureImageFn(ImageInfo *info, const Error *err, void *arg);
void azure_get_image(Azure *azure, const char *image, const char *location, AzureImageFn *done,
                     void *arg);

/* How long until a write to the set can be sent. Zero when it can go now, with a token in hand;
 * without one, this starts fetching it. */
int64_t azure_write_delay_ms(Azure *azure, const char *set_id);

/* The ticket can be stored, and polled after a restart. It is NULL when the cloud gave none. */
typedef void AzureTicketFn(char *ticket, const Error *err, void *arg);
/* Changes the model's image and nothing else. ERR_CONFLICT if `etag`, when given, is stale. */
void azure_set_image(Azure *azure, const char *set_id, const char *image, const char *etag,
                     AzureTicketFn *done, void *arg);
/* Sets the capacity, which must be above that of the reading that `etag` is from. It refuses to go
 * without one: had the set grown since, Azure would choose VMs to delete. ERR_CONFLICT if stale. */
void azure_grow(Azure *azure, const char *set_id, int capacity, const char *etag,
                AzureTicketFn *done, void *arg);
/* These four refuse an empty list and any id but a number: Azure would take it to mean all. */
void azure_apply_model(Azure *azure, const char *set_id, char *const *instance_ids,
                       AzureTicketFn *done, void *arg);
void azure_reimage(Azure *azure, const char *set_id, char *const *instance_ids, AzureTicketFn *done,
                   void *arg);
void azure_restart(Azure *azure, const char *set_id, char *const *instance_ids, AzureTicketFn *done,
                   void *arg);
void azure_delete(Azure *azure, const char *set_id, char *const *instance_ids, AzureTicketFn *done,
                  void *arg);

typedef struct {
    const char *name; /* 3 to 120 letters, digits, hyphens and underscores */
    const char *set_id, *instance_id, *vm_id;
    const char *category; /* "XID79FallenOffBus"; NULL or an unknown one means the generic one */
    const char *description;
    const char *host; /* physical; ERR_INVALID without it */
    int64_t time_ms;  /* when the fault began */
} HostReport;

/* Tells Guest Health Reporting that the VM's host is unhealthy. A write, but outside the set's rate
 * limit. It may be repeated under the same name: ERR_CONFLICT means that Azure has it already. */
void azure_report_host(Azure *azure, const HostReport *report, AzureDoneFn *done, void *arg);

/* Waits its turn, so it may be called again at once. `failure` is set, and borrowed, when the
 * operation finished badly; `err` when the poll itself failed. */
typedef void AzurePollFn(bool finished, const char *failure, const Error *err, void *arg);
void azure_poll(Azure *azure, const char *ticket, AzurePollFn *done, void *arg);

/* The end of an instance's serial console, from boot diagnostics. */
typedef void AzureTextFn(char *text, const Error *err, void *arg);
void azure_boot_log(Azure *azure, const char *set_id, const char *instance_id, AzureTextFn *done,
                    void *arg);

enum {
    FOR_UPGRADES = 1 << 0,
    FOR_RESTARTS = 1 << 1,
    FOR_REPLACEMENTS = 1 << 2,
    FOR_REPORTS = 1 << 3,
};

/* Which of the actions for these purposes this identity lacks on the set. Changes nothing. */
typedef void AzureActionsFn(char **missing, const Error *err, void *arg);
void azure_missing_actions_for(Azure *azure, const char *set_id, unsigned purposes,
                               AzureActionsFn *done, void *arg);
