/* cloud.h - a local cloud that speaks Azure's REST API
 *
 * It keeps the records (scale sets, instances, images, operations, tokens) and leaves the
 * machines to a Hypervisor. Resource Manager, sign-in and boot diagnostics are served over
 * HTTPS; instance metadata over HTTP, where callers are told apart by their address.
 */
#pragma once

#include <event2/event.h>

#include "common/json.h"

#define CLOUD_SUBSCRIPTION "11111111-2222-3333-4444-555555555555"
#define CLOUD_TENANT "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"
#define CLOUD_CLIENT_ID "99999999-8888-7777-6666-555555555555"
#define CLOUD_GROUP "demo"
#define CLOUD_REGION "westus2"
/* Each version of the image is published under both of these names. */
#define CLOUD_MARKETPLACE_IMAGE "pitcrew:sandbox:hpc"
#define CLOUD_GALLERY_IMAGE                                                                        \
    "/subscriptions/" CLOUD_SUBSCRIPTION "/resourceGroups/" CLOUD_GROUP                            \
    "/providers/Microsoft.Compute/galleries/site/images/hpc"

/* The same system without Slurm. */
#define CLOUD_BARE_IMAGE "pitcrew:sandbox:bare"
/* A network that the site has already, 10.78.0.0/16. This subnet is 10.78.1.0/24. */
#define CLOUD_SITE_SUBNET                                                                          \
    "/subscriptions/" CLOUD_SUBSCRIPTION "/resourceGroups/site-network"                            \
    "/providers/Microsoft.Network/virtualNetworks/site/subnets/hpc"

typedef struct Hypervisor Hypervisor;

/* A managed disk. It is blank when first named, and keeps its contents until delete_disk(),
 * whatever becomes of the machines that have had it. One machine has it at a time. */
typedef struct {
    const char *id; /* a UUID */
    int lun, size_gb;
} DiskOrder;

/* A machine that somebody asked for through the API. All of it is borrowed for the call. */
typedef struct {
    const char *vm_id, *computer_name;
    const char *resource_name; /* the VM's, or SET_ID for a member of a scale set */
    /* From its subnet's range. No other machine has it, and it is never in 10.77.0.0/16. */
    const char *address;
    int prefix_length; /* of the subnet */
    const char *admin_user;
    const char *const *admin_keys; /* lines of authorized_keys; NULL-terminated */
    const char *custom_data;       /* in base64, or NULL */
    const char *size;
    int cpus, memory_mb, gpus;
    bool rdma;
    const DiskOrder *data_disks;
    int data_disk_count;
} MachineOrder;

/* Runs once, from the loop, after the call has returned: when the old system is gone and the
 * new one has been switched on, not when it has booted. `failure` is NULL on success. */
typedef void MachineFn(const char *failure, void *arg);

/* Machines are known by vmId. The cloud keeps one call in flight per machine. */
struct Hypervisor {
    /* Makes a machine of the demo cluster with no disk, and returns its address, borrowed for the
     * machine's life. Its owner gives it the first free Slurm name of the partition. */
    const char *(*create)(Hypervisor *self, const char *vm_id, const char *computer_name);
    /* Switches it off at once and returns; its disk stays. Harmless when it is off. */
    void (*stop)(Hypervisor *self, const char *vm_id, MachineFn *done, void *arg);
    /* Boots a stopped machine: from a new disk of image `version`, or if NULL from its own.
     * The version of a bare image has a prefix: "bare-1.0.0". */
    void (*start)(Hypervisor *self, const char *vm_id, const char *version, MachineFn *done,
                  void *arg);
    /* Forgets a stopped machine and deletes its disk. */
    void (*destroy)(Hypervisor *self, const char *vm_id);
    /* What it has written to its console since it was last started, for g_free(). */
    char *(*console)(Hypervisor *self, const char *vm_id);
    /* Makes a machine with no OS disk, which Slurm is told nothing of. It is called again, with
     * the machine stopped, before each later start() from a new disk: keys and custom data may
     * have changed, and the rest has not. */
    void (*order)(Hypervisor *self, const MachineOrder *order);
    /* No machine has the disk. Harmless when none ever had it. */
    void (*delete_disk)(Hypervisor *self, const char *disk_id);
};

typedef struct {
    const char *address;           /* to listen on */
    int https_port, metadata_port; /* 0 picks a free one */
    /* Where the cloud writes ca.pem, client-secret, federated-token and webhook-url. */
    const char *directory;
} CloudConfig;

typedef struct Cloud Cloud;

Cloud *cloud_new(struct event_base *loop, const CloudConfig *config, Hypervisor *hypervisor,
                 Error **err);
void cloud_free(Cloud *cloud);
/* Without a trailing slash. The first is also the login URL and the tokens' audience. */
const char *cloud_url(const Cloud *cloud);
const char *cloud_metadata_url(const Cloud *cloud);

/* A Manual, Uniform set on version 1.0.0. Its machines are started at once. */
void cloud_add_scale_set(Cloud *cloud, const char *name, int instances, bool gallery_image);
/* Of a set that cloud_add_scale_set() has made. */
void cloud_tag_scale_set(Cloud *cloud, const char *name, const char *tag, const char *value);
/* A VM outside any set, such as the scheduler, so that metadata answers it. */
void cloud_add_vm(Cloud *cloud, const char *name, const char *vm_id, const char *address);
/* Deletes an instance, as its owner or an autoscaler would. False if there is none. */
bool cloud_delete_instance(Cloud *cloud, const char *vm_id);
/* Schedule an event: a reboot for maintenance, or a deletion. False if there is no instance. */
bool cloud_maintain_instance(Cloud *cloud, const char *vm_id, int64_t notice_ms);
bool cloud_evict_instance(Cloud *cloud, const char *vm_id, int64_t notice_ms);

/* `fault cloud KIND [ARGS]` */
bool cloud_fault(Cloud *cloud, char *const *words, Error **err);
/* `set NAME VALUE`: a duration, a limit, or a reading of behaviour that Azure leaves unclear. */
bool cloud_set(Cloud *cloud, const char *name, const char *value, Error **err);
/* [{"name","value","about"}] and [{"kind","arguments","about"}] */
json_t *cloud_settings(const Cloud *cloud);
json_t *cloud_fault_kinds(void);

/* Every request to Resource Manager: [{"time","method","path","status","instance_ids"}]. */
json_t *cloud_calls(const Cloud *cloud);
/* Guest Health Reports: [{"time","name","vm_id","properties"}]. */
json_t *cloud_reports(const Cloud *cloud);
/* Scheduled Events, ended ones too:
 * [{"id","type","source","status","resource","vm_id","not_before","approved_by"}] */
json_t *cloud_events(const Cloud *cloud);
/* What the webhook was sent, and how it answered: [{"time","channel","status","body"}]. */
json_t *cloud_messages(const Cloud *cloud);
/* Every resource group and resource that exists: [{"id","type","name","tags"}]. */
json_t *cloud_resources(const Cloud *cloud);
/* The retail prices API, over HTTPS with the same certificate authority, for g_free(). */
char *cloud_prices_url(const Cloud *cloud);
/* [{"name","id","image","etag","instances":[{"instance_id","vm_id","computer_name","address",
 *   "image","latest_model_applied"}]}] */
json_t *cloud_scale_sets(const Cloud *cloud);
