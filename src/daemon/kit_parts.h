/* kit_parts.h - what the files behind kit.h share with one another and with visit.c */
#pragma once

#include "daemon/agent_call.h"
#include "daemon/kit.h"

/* Keys of what is stored. */
#define KIT_UIDS "uids"
#define KIT_ACCEPTED "slurm-accepted"
#define KIT_UNDONE "slurm-undone" /* {"version","cause"} */

typedef enum { KIT_SCHEDULER, KIT_LOGIN, KIT_COMPUTE } KitRole;
typedef enum { SETUP_UNKNOWN, SETUP_WANTED, SETUP_RUNNING, SETUP_FAILED, SETUP_PASSED } SetupState;

extern const char *const KIT_ROLE_NAMES[];

/* A head, or a VM that is bound to a node. Keep none across a wait. */
typedef struct {
    char *vm_id, *name, *address;
    KitRole role;
    char *pool;
    int64_t listed_serial, listed_ms; /* when its name came into the table of hosts */
    bool seen;
    int calls; /* under way */

    /* What it last said. */
    char *hash; /* of the kit that `state` is about */
    SetupState state;
    char *stage; /* that is running, or NULL */
    bool admitted;
    int64_t hosts_serial, sent_serial;
    json_t *stages;
    Error *failure;
    bool rejected;
    int failures; /* of that kit */
    int64_t asked_ms, retry_ms;

    Error *absence; /* why it did not answer, if it did not */
    int absences;
    int64_t absent_since_ms, next_ms;
} KitHost;

struct Kits {
    Cluster *cluster;
    GPtrArray *hosts; /* KitHost, the scheduler first */
    GHashTable *hosts_by_vm;
    json_t *table, *scheduler_table; /* for /etc/hosts */
    int table_version;               /* of the definition */
    bool table_is_complete;
    int64_t serial;       /* of the table */
    int64_t known_serial; /* the latest that every machine which matters has */
    int errands;          /* the loop's own calls under way */

    json_t *made;    /* "scheduler", "login" or a pool → its kit, less what differs by machine */
    char *made_from; /* NULL to make them again */
    Error *error;    /* why they are not as the definition is now */
    int64_t made_ms;
    unsigned making, accepted_making; /* count the times */

    json_t *wanted;   /* Slurm's configuration, as the scheduler's kit has it */
    json_t *accepted; /* {"conf","section","restored"}: the last that slurmctld ran with. Stored. */
    json_t *release;  /* the controller's, as "24.11", or NULL. Stored. */
    char *site_text, *site_problem;
    char **empty_nodes, **empty_partitions;
    unsigned lingering; /* nodes that their pools have lost, and that still take jobs */
    bool surveying;
    int64_t survey_asked_ms, surveyed_ms, accepted_ms;
};

/* kit.c */

/* Whether it is off, or other work is replacing it. */
bool kit_is_spared(const Kits *kits, const KitHost *host);
/* Whether it is the loop's to keep up to date. */
bool kit_is_tended(const Kits *kits, const KitHost *host);
/* Whether it has been set up, and may be asked things. */
bool kit_scheduler_answers(const Kits *kits);

/* kit_hosts.c */

/* Brings the hosts and their table up to date with the estate and the world. */
void kit_list_hosts(Kits *kits);
KitHost *kit_host(const Kits *kits, const char *vm_id);
KitHost *kit_scheduler(const Kits *kits);
void kit_host_free(KitHost *host);
Target kit_target(const Kits *kits, const KitHost *host);
/* Its state as regards the kit that it should have now. */
SetupState kit_state(const Kits *kits, const KitHost *host);
/* Whether a failed set-up is to be run again now. */
bool kit_retry_is_due(const KitHost *host);
/* The failure in an agent's report, cleaned. */
Error *kit_failure(const json_t *failure);
/* What its /etc/hosts should list. Accepts NULL. */
json_t *kit_table(const Kits *kits, const KitHost *host);
/* NULL says that it has answered. */
void kit_note_absence(Kits *kits, KitHost *host, const Error *err);

/* One visit's dealings with a kit. The others accept NULL, which is for a machine without one. */
typedef struct KitQuestion KitQuestion;

KitQuestion *kit_question_new(Cluster *cluster, const char *vm_id, bool admit);
/* The "setup" of an inspection. */
json_t *kit_ask(KitQuestion *question);
/* Takes in the answer to that. True if the kit should be delivered. */
bool kit_hear(KitQuestion *question, const json_t *report);
void kit_question_end(KitQuestion *question, const Guest *guest);

/* kit_content.c */

/* Makes the kits anew if what they are made from has changed. */
void kit_refresh(Kits *kits);
void kit_outdate(Kits *kits);
/* Both give NULL while the host can have none. */
char *kit_hash(const Kits *kits, const KitHost *host);
json_t *kit_for(const Kits *kits, const KitHost *host);

/* kit_deliver.c */

/* Runs once, from the loop, with the agent's report or an error. */
typedef void DeliveredFn(const json_t *report, const Error *err, void *arg);
/* Runs `setup VERB` with the host's kit, and sends the archives that it asks for. The host must
 * have a kit. */
void kit_deliver(Cluster *cluster, const char *vm_id, const Target *target, const char *verb,
                 DeliveredFn *done, void *arg);

/* kit_slurm.c */

void kit_slurm_load(Kits *kits);
/* Takes note of the version that the scheduler has been set up with, which may be NULL. */
void kit_slurm_note_version(Kits *kits, const char *version);
/* The part of a definition that `pitcrew slurm` changes, as a definition with nothing else. */
json_t *kit_slurm_section(const json_t *definition);
void kit_slurm_put_section(json_t *definition, const json_t *section);
/* The configuration that a Spec would have, after the one in force. */
json_t *kit_slurm_conf(const Kits *kits, const Spec *spec, Error **err);
/* Accepts or undoes a change, and looks for edits by hand and for what has finished leaving. */
void kit_slurm_tend(Kits *kits);
/* From a task: takes up edits by hand now. */
void kit_slurm_survey_now(Kits *kits);
/* From a task: whether the running controller, and its jobs, would bear that configuration. */
bool kit_slurm_try(Kits *kits, const Spec *spec, Error **err);

/* kit_vet.c */

/* From a task: refuses a newcomer among those {name: UID} who clashes with the scheduler's own
 * accounts. A scheduler that does not answer objects to nobody. */
bool kit_vet_people(Kits *kits, json_t *uids, Error **err);

/* kit_choices.c: what is settled once for a cluster, and stored */

/* NULL if there is none. */
json_t *kit_recall(Daemon *daemon, const char *cluster, const char *key);
void kit_remember(Daemon *daemon, const char *cluster, const char *key, const json_t *value);
/* In base64. */
char *kit_munge_key(Daemon *daemon, const char *cluster, Error **err);
/* {name: UID} of everybody that the cluster has had, and would have with this Spec. Stores nothing.
 */
json_t *kit_choose_uids(Daemon *daemon, const Spec *spec, Error **err);

/* kit_projects.c */

/* The locker's record of the version that the cluster is pinned to. */
json_t *kit_project(Daemon *daemon, const char *cluster, const ProjectRef *ref, Error **err);
