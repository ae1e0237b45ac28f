/* import.h - a CycleCloud template as the file of a managed cluster
 *
 * Every setting of the template meets one of three ends: it is carried over; it is *marked*, as a
 * TODO or a todo note that `cluster create` refuses; or it is *set aside*, in a comment, because it
 * is switched off or is something that Pitcrew does in its own way. No password is written.
 */
#pragma once

#include "template/template.h"

/* The cluster of that name; or, if `name` is NULL, the only one, or the only one for Slurm. */
const Block *import_choose(const Template *template, const char *name, Error **err);

/* Its nodes as the template has them, whatever its scheduler:
 * [{"name","kind","role","size","image","initial_count","max_count","max_core_count"}] */
json_t *import_describe(const Block *cluster);

/* A name that a managed cluster can have. For g_free(). */
char *import_name(const char *cyclecloud_name);

typedef struct {
    const char *source; /* the template's file, as the result should mention it */
    const char *name;   /* of the new cluster */
    bool has_defaults;  /* the site's defaults give the way to the cloud */
} ImportOptions;

/* {"text","marks":[…],"set_aside":[…]}. `pitcrew validate` accepts the text. Refuses a cluster
 * that is not Slurm's. */
json_t *import_cluster(const Template *template, const Block *cluster, ImportOptions options,
                       Error **err);
