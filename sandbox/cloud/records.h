/* records.h - what the cloud knows
 *
 * Everything lives in memory and changes only on the loop's thread. Three things say which image
 * an instance has, and faults and settings can make them disagree, as they can on Azure: its
 * model, its disk and its instance metadata.
 */
#pragma once

#include "cloud/cloud.h"
#include "cloud/http.h"
#include "cloud/images.h"
#include "cloud/settings.h"

typedef struct Identity Identity;
typedef struct Operation Operation;
typedef struct Resource Resource;
typedef struct ResourceType ResourceType;

typedef struct {
    Cloud *cloud;
    char *name, *id, *unique_id;
    char *group;   /* its name */
    bool ordered;  /* made through the API, and not a part of the demo cluster */
    bool lone;     /* it stands for a VM outside any set; see api_vms.c */
    bool deleting; /* see deletion.h */
    json_t *model; /* {"tags","sku","properties"}, less what is read-only or derived */
    int revision;  /* the ETag */
    int64_t created_ms;
    GPtrArray *instances; /* of Instance, in the order of their ids */
    int ids_issued;
    GQueue freed_ids;
    Operation *operation; /* the latest; borrowed */
    GQueue history;       /* see listing.h */
    bool events_enabled;  /* see events.h */
    int incarnation;      /* of its document of events */
} ScaleSet;

typedef enum {
    POWER_STOPPED,
    POWER_STARTING,
    POWER_RUNNING,
    POWER_STOPPING,
    POWER_DEALLOCATED,
} Power;

/* An image as it was asked for, and what that meant at the time. */
typedef struct {
    json_t *reference;
    const Image *image;
} Source;

typedef struct Instance Instance;
typedef void StepFn(Instance *instance);

struct Instance {
    ScaleSet *set;
    int number;
    char *instance_id, *id, *name, *vm_id, *computer_name, *address;
    char *public_address; /* or NULL */
    int64_t created_ms, changed_ms;
    int revision;

    json_t *model;            /* {"size","profile"} as last applied */
    const Image *model_image; /* what the profile's reference meant then */
    Source disk, metadata;
    char *disk_name;
    int disks_replaced;
    bool disk_is_new; /* it has yet to be booted */
    bool disk_is_dud; /* a fault keeps it from ever booting */

    bool protected_from_scale_in, protected_from_actions;
    Power power;
    bool parked;     /* switched off on request, so it stays off */
    bool deleting;   /* a deletion has been accepted */
    bool due;        /* its set's upgrade policy has yet to upgrade it */
    json_t *failure; /* why provisioningState is Failed, or NULL */

    GQueue jobs; /* the first one is running; see jobs.h */
    StepFn *next_step;
    struct event *timer;
};

/* A VM of the demo cluster outside any set, which only instance metadata knows. */
typedef struct {
    char *name, *vm_id, *address;
} LoneVm;

struct Cloud {
    struct event_base *loop;
    Hypervisor *hypervisor;
    CloudSettings settings;

    SSL_CTX *tls;
    Server *manager;  /* Resource Manager and sign-in */
    Server *outside;  /* see outside.h */
    Server *metadata; /* plain HTTP */
    Server *webhook;
    Identity *identity;
    char *signing_key; /* for the URLs of operations and blobs */

    GPtrArray *sets;        /* of ScaleSet */
    GPtrArray *resources;   /* see resource.h */
    GPtrArray *lone_vms;    /* of LoneVm */
    GHashTable *operations; /* by name */
    GHashTable *buckets;    /* see throttle.h */
    GPtrArray *faults;      /* see faults.h */
    GPtrArray *events;      /* see events.h */
    json_t *calls, *reports, *messages;
    struct event *sampler; /* see listing.h */
    struct event *sweeper; /* see deletion.h */
    unsigned public_addresses_issued;
};
