/* image_edit.h - which one parameter gives a node array its image, and what changing it would do
 *
 * CycleCloud changes an array only by importing the whole cluster again, from a template and its
 * parameters. With any template but the cluster's own, that would change much else. So the template
 * is first held against what the server shows.
 *
 * A "layout" is {NAME: {"array": true or false, "attributes": {...}}} for a cluster's nodes and
 * arrays.
 */
#pragma once

#include "common/json.h"
#include "core/cyclecloud_access.h"

/* The layout that the template gives with these parameters. */
typedef json_t *LayoutFn(const json_t *parameters, void *arg, Error **err);

typedef struct {
    const json_t *status, *parameters; /* as the server has them */
    const char *array, *image;
    LayoutFn *lay_out;
    void *arg;
} ImageEdit;

/* {"parameter","old_value","new_value","shared_with":[NAME...]} */
json_t *image_edit_plan(const ImageEdit *edit, Error **err);

/* The names of the parameters that differ, for g_strfreev(); NULL if none does. Their values may be
 * secrets. */
char **parameters_differing(const json_t *a, const json_t *b);

/* What a person would type, a line each. `section` and `edit` are NULL if they are not known. */
json_t *image_edit_commands(const CycleCloudAccess *access, const char *section, const json_t *edit,
                            const char *array, const char *image);
