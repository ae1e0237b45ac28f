/* draft.h - a Spec in the making; for this folder, and for src/import, which writes files */
#pragma once

#include "spec/schema.h"
#include "spec/spec.h"

enum {
    LONGEST_PREFIX = 57, /* Azure adds six characters to name a VM, and Linux allows 63 */
    MOST_TAGS = 45,      /* Azure allows 50, and some are ours */
};

/* As written; -1 where absent. */
typedef struct {
    int fixed, min, max;
} Counts;

/* A Spec, with the keys that only serve to work out other values. */
typedef struct {
    Spec spec;
    int cloud;
    char *resource_group;
    ManagedSpec managed;
    Recipe everywhere;
    Counts logins;
} Draft;

/* Likewise for a pool of a managed cluster. */
typedef struct {
    PoolSpec pool;
    ManagedPool managed;
    Counts counts;
    char **keep_alive, **retired; /* host ranges */
} PoolDraft;

/* keys.c */
extern const Field ADOPTED_KEYS[], MANAGED_KEYS[], AUTH_KEYS[];
extern const char *const AUTH_NAMES[];

/* spec.c */
Document *file_parse(const char *text, const char *path, Error **err);
/* A file that is far from complete may be neither. */
bool file_is_adopted(const Value *root);
bool file_is_managed(const Value *root);
Spec *draft_read(const Value *root, bool managed, Error **err);

/* Names seen so far, whatever their case, with where each was. */
GHashTable *seen_new(void);
bool check_unseen(GHashTable *seen, const char *what, const char *name, const Value *value,
                  Error **err);

/* managed.c */
bool managed_settle(Draft *draft, const Value *root, Error **err);
/* Frees what that has added to the tables' own. */
void managed_clear(Draft *draft);
/* CLUSTER-PART as a host name may have it. */
char *managed_prefix(const char *cluster, const char *part);

/* recipe.c. `written` is the mapping that holds the recipe's keys. */
bool recipe_settle_everywhere(Recipe *everywhere, const Value *root, Error **err);
bool recipe_settle(Recipe *recipe, const Value *written, const Recipe *everywhere,
                   const Value *root, Error **err);
bool path_is_within(const char *path, const char *folder);
