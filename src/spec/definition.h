/* definition.h - a managed cluster's file, in the form that is stored and edited
 *
 * A definition is the file merged over the site's defaults, as a JSON object with the file's own
 * keys (docs/managed-file.md). It stands alone, and two spellings of one file give the same one:
 *
 *   - Every value is a string in its usual spelling: "4", "true", "1h30m". Keys that were left
 *     out stay out. A list is an array even if it has one entry.
 *   - Paths are absolute. The files named by cloud_init_file, key_files and the like have been
 *     read into cloud_init, keys and so on. Files that hold secrets have not.
 *
 * To change a cluster, edit a copy and see whether definition_spec() still accepts it.
 */
#pragma once

#include "common/json.h"
#include "spec/spec.h"

#define DEFAULTS_FILE "defaults.yaml" /* in the daemon's home */

typedef struct {
    const char *text;
    const char *path; /* absolute: it places errors, and relative paths start at its folder */
} SpecFile;

/* `defaults.text` is NULL if the site has none. Reads the files that the two name. Refuses what
 * definition_spec() would, with line and column; that includes a file with a TODO left in it. */
json_t *definition_read(SpecFile file, SpecFile defaults, Error **err);

/* The same, over the DEFAULTS_FILE in `home` if there is one. */
json_t *definition_read_at_home(SpecFile file, const char *home, Error **err);

/* For looking at a file of either kind that may not be ready. What must still be filled in is
 * NULL or 0 in the Spec, and listed in its `managed->unsettled`. */
Spec *definition_preview(SpecFile file, const char *home, Error **err);

/* Reads no file. Also takes JSON's numbers, true, false and null, so edits need not be text. */
Spec *definition_spec(const json_t *definition, Error **err);

/* An edited definition in its usual spelling again, ready to store; or NULL if it is not valid. */
json_t *definition_tidy(const json_t *definition, Error **err);

/* A copy with the known keys in their usual order. It need not be valid. */
json_t *definition_in_order(const json_t *definition);

/* A cluster file that reads back as the same definition. `comments` may be NULL, and maps a
 * path such as "pools.hpc.size", or "" for the head of the file, to text to put above it. */
#define DEFINITION_FOOT "." /* for a comment at the file's end */
char *definition_to_yaml(const json_t *definition, GHashTable *comments);

/* One line for each change, for g_strfreev(): "pools.hpc.max_nodes: 4 → 8", "users.user1: added".
 * Texts of several lines are followed by their own changes, as "  - old" and "  + new". */
char **definition_diff(const json_t *before, const json_t *after);

/* Editing. Paths are keys joined by dots, and an entry of a list is found by its name:
 * "pools.hpc.max_nodes", "users.user1", "slurm.partitions.debug". */

/* Borrowed, or NULL. */
json_t *definition_get(const json_t *definition, const char *path);

/* Takes `value`, making sections and entries on the way. NULL removes the key or entry. */
void definition_set(json_t *definition, const char *path, json_t *value);

/* For `cluster apply`: gives `next` the stored users and admin keys if it names none, and the
 * stored `uid` and `revoked` of each user for whom it does not give them. */
void definition_keep_people(json_t *next, const json_t *stored);

/* The same shape under another name. *left_out lists, for people, what could not come along. */
json_t *definition_clone(const json_t *definition, const char *name, char ***left_out, Error **err);
