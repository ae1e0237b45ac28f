/* importer.h - an import under way; for this folder only */
#pragma once

#include "import/import.h"
#include "spec/forms.h"

#define PENDING "TODO"

typedef enum { ROLE_SCHEDULER, ROLE_LOGIN, ROLE_COMPUTE, ROLE_OTHER } Role;

typedef struct Importer Importer;

/* A node or array that becomes the scheduler, the login nodes or a pool. */
typedef struct {
    Importer *importer;
    const Block *node, *settings; /* the second is its configuration, or NULL */
    Role role;
    char *path;        /* in the file: "pools.hpc" */
    json_t *out;       /* borrowed from the file */
    GHashTable *taken; /* the attributes and blocks that have met their end */
} Machine;

struct Importer {
    const Template *template;
    const Block *cluster;
    ImportOptions options;
    json_t *file;
    GPtrArray *machines; /* Machine, with the scheduler first if there is one */
    GHashTable *comments;
    json_t *marks;     /* text → the paths of the machines that it is about */
    json_t *open;      /* a line for each TODO */
    json_t *set_aside; /* reason → the set of settings */
};

/* recognise.c */
typedef struct {
    char *name, *spec, *version, *locker; /* the last two may be NULL */
    double order;
    int line;
} ClusterInit;

/* From "[locker/]project:spec[:version]". */
ClusterInit *cluster_init_new(const char *reference, int line);
void cluster_init_free(ClusterInit *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ClusterInit, cluster_init_free)

/* "Slurm", "LSF" and so on; NULL if nothing says. */
const char *cluster_scheduler(const Block *cluster);
bool check_slurm(const Block *cluster, Error **err);
/* *stated is false for a guess from the node's name or kind. */
Role node_role(const Block *node, bool *stated);
/* Borrowed; NULL if it is absent or undefined. */
json_t *block_value(const Block *block, const char *key);
bool value_is_on(const json_t *value);

/* notes.c */

/* Takes the attribute as dealt with. One that has a problem or is secret is marked, and gives
 * NULL, as does an empty one. */
json_t *take_value(Machine *machine, const Block *block, const char *key);
char *take_text(Machine *machine, const Block *block, const char *key);
/* These mark a value of another kind, and then give `otherwise`. */
bool take_flag(Machine *machine, const Block *block, const char *key, bool otherwise);
int take_count(Machine *machine, const Block *block, const char *key, int otherwise);
/* For what a cluster has only one of: the first machine's that has it. Others that differ are
 * marked. */
char *take_common(Importer *importer, bool configuration, const char *key);
/* Whether a setting's name suggests that its value should not be written. */
bool sounds_secret(const char *name);

/* A todo note. `machine` may be NULL, and `line` 0. */
void note_mark(Importer *importer, const Machine *machine, int line, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void set_aside(Importer *importer, const char *reason, const char *what);
void note_comment(Importer *importer, const char *path, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Puts a TODO at the path, with the reason above it. */
void leave_open(Importer *importer, const char *path, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The text in the form's spelling; or NULL, with *why set for g_free(). */
char *form_fit(const Form *form, const char *text, const char *key, char **why);
/* Sets the path to the text, or leaves it open if that is NULL or does not fit. */
void put_text(Importer *importer, const char *path, const Form *form, const char *text,
              const char *key);
void machine_put(Machine *machine, const char *name, const Form *form, const char *text,
                 const char *key);
void put_number(json_t *object, const char *key, int number);
void append_to(json_t *object, const char *key, json_t *entry);
int block_line(const Block *block, const char *key);

/* Puts the notes in the file. Gives {"marks","set_aside"}. */
json_t *notes_finish(Importer *importer);

#define SWITCHED_OFF "switched off in the template"

/* The steps, in order. */
void import_shape(Machine *machine);    /* shape.c: size, counts, kind, Spot */
void import_software(Machine *machine); /* software.c: image, cloud-init, projects */
void import_storage(Machine *machine);  /* storage.c: mounts and disks */
void import_site(Importer *importer);   /* site.c: Azure, network, tags, people */
void import_slurm(Importer *importer);  /* slurm.c: version, accounting, partitions */
void import_rest(Machine *machine);     /* rest.c: whatever has not been taken */
void import_tidy(Importer *importer);   /* tidy.c: what all machines share goes to the top */

/* shape.c. 0 if the name does not say. */
int size_vcpus(const char *size);
