/* locker.h - the projects that have been uploaded, in a folder of the daemon's home
 *
 * A version is a record, NAME/VERSION.json, and the archive beside it that the record names. It can
 * be replaced until a cluster has used it, and never afterwards: a node that boots next year must
 * get what its neighbours got.
 *
 * A record is {"name","version","archive","bytes","specs","blobs","time","who","in_use"}.
 */
#pragma once

#include "common/json.h"
#include "project/project.h"

typedef struct {
    const char *who;
    bool dry_run;
    BreatheFn *breathe;
    void *arg;
} Upload;

/* Durable. Gives the record, with "outcome": "added", "replaced" or "unchanged". */
json_t *locker_upload(const char *home, const Project *project, const Upload *upload, Error **err);

/* Every record, by name and then by version. */
json_t *locker_list(const char *home);
/* A NULL version is the highest. */
json_t *locker_find(const char *home, const char *name, const char *version, Error **err);
bool locker_mark_used(const char *home, const char *name, const char *version, Error **err);
/* Mapped, not read. */
GBytes *locker_archive(const char *home, const char *name, const char *hash, Error **err);
