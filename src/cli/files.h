/* files.h - the files that a command line names */
#pragma once

#include "common/json.h"
#include "spec/spec.h"

/* From the present folder. NULL gives NULL. For g_free(). */
char *path_absolute(const char *path);

/* Refuses to replace a file, which may have the site's own edits. */
bool write_new_file(const char *path, const char *text, Error **err);

/* In place, not by a rename: the path may be a link, or a device such as /dev/null. `option` is the
 * one that named it. */
bool write_file(const char *path, const char *text, const char *option, Error **err);

/* {"text","path"} of a cluster file that has been found good, and what it says. */
json_t *read_cluster_file(const char *given, Spec **spec, Error **err);
