/* managed.h - the part of a cluster file that only a cluster of our own making has
 *
 * As in spec.h, defaults are filled in and lists are never NULL.
 */
#pragma once

#include <glib.h>

#include "core/settings.h"

typedef enum { MOUNT_NFS, MOUNT_NETAPP, MOUNT_LUSTRE } MountType;

enum { POOL_MAX_NODES = 1000 }; /* as many as one scale set holds */

#define SHARED_FOLDER "/shared"
#define DATA_FOLDER "/data" /* the scheduler's data disk */

/* As the file spells them; each ends with NULL. */
extern const char *const MOUNT_TYPE_NAMES[],
    *const POOL_KIND_NAMES[], *const SLURM_SOURCE_NAMES[], *const ACCOUNTING_NAMES[];

typedef struct {
    char *path; /* where machines see it */
    MountType type;
    char *address; /* of its server, or NULL for the scheduler's data disk */
    char *export;  /* on the data disk, /data and the path */
    char *options; /* or NULL */
} MountSpec;

/* One spec of a CycleCloud project. Lists of these are in the order in which they run. */
typedef struct {
    char *name, *spec, *version; /* of an uploaded one; a NULL version is the latest */
    char *folder;                /* or where to upload it from; then name and version are NULL */
} ProjectRef;

/* What the machines of one role or pool are made of, with the cluster's own settings first. */
typedef struct {
    char *size;          /* as Azure usually spells it, but compare without regard to case */
    char *image;         /* a URN or an id */
    int os_disk_gb;      /* or 0 for the image's */
    char *cloud_init;    /* or NULL */
    GPtrArray *mounts;   /* MountSpec */
    GPtrArray *projects; /* ProjectRef */
    GHashTable *config;  /* what `jetpack config` answers: dotted key → text */
    bool test_projects;  /* also run their tests/ */
} Recipe;

typedef enum { POOL_HPC, POOL_HTC, POOL_GPU } PoolKind;

typedef struct {
    Recipe recipe;
    PoolKind kind;
    PoolScale scale;
    bool is_default; /* exactly one pool is, unless a partition is */
    bool spot;
    char *max_price; /* a decimal number, or NULL never to be evicted for price */
} ManagedPool;

typedef struct {
    char *address_space; /* of the network that we make */
    char *subnet;        /* or the id of the site's own; then we make no network */
    bool nat, bastion;
    char **peers;      /* ids of virtual networks */
    char **login_from; /* CIDRs. With any, the login nodes get public addresses. */
} NetworkSpec;

typedef enum { FROM_IMAGE, FROM_DISTRIBUTION, FROM_REPOSITORY, FROM_PACKAGES } SlurmSource;
typedef enum { ACCOUNTING_NONE, ACCOUNTING_LOCAL, ACCOUNTING_MYSQL } AccountingKind;

typedef struct {
    char *name;
    char **pools;   /* all of their nodes */
    char *nodes;    /* and these, as a host range; or NULL */
    char **options; /* "MaxTime=8:00:00" */
    bool is_default;
} PartitionSpec;

typedef struct {
    char *version;      /* "24.11" or "24.11.5", or NULL for whichever there is */
    SlurmSource source; /* for whatever the image lacks */
    char *repository, *repository_key, *proxy; /* the key is ASCII-armoured text */
    char **packages;                           /* paths or URLs, as the nodes see them */
    bool containers;                           /* Pyxis and Enroot */
    AccountingKind accounting;
    char *database_host, *database_user, *database_name;
    char *database_password_file, *database_ca_file;
    int database_port;
    char *extra;           /* lines of slurm.conf */
    GPtrArray *partitions; /* PartitionSpec, beside each pool's own and `all` */
    char *prolog, *epilog, *prolog_slurmctld, *epilog_slurmctld; /* scripts, or NULL */
} SlurmSpec;

typedef struct {
    char *name;
    int uid;     /* or 0 until the daemon has chosen one */
    char **keys; /* public ones, as authorized_keys has them */
    bool sudo, revoked;
} UserSpec;

typedef struct {
    char *location, *resource_group;
    GHashTable *tags;
    NetworkSpec network;
    Recipe scheduler;
    int data_disk_gb;
    char *data_disk; /* the id of a kept one to use instead, or NULL */
    Recipe login;
    int login_min, login_max; /* both 0 without login nodes */
    char *login_set;          /* its scale set's id */
    SlurmSpec slurm;
    char *homes;       /* the folder, on one of the mounts, that holds them */
    char *admin;       /* the administrators' account, which has sudo */
    char **admin_keys; /* and its keys. The daemon has an account and a key of its own. */
    GPtrArray *users;  /* UserSpec */
    char **unsettled;  /* what must still be filled in; empty but from definition_preview() */
} ManagedSpec;
