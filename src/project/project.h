/* project.h - the folder of a CycleCloud project
 *
 *   project.ini   blobs/   specs/SPEC/cluster-init/{scripts,files,tests}
 *
 * Nothing else in the folder is read. Links are followed, as a node could not follow them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

#define PROJECT_MOST_BYTES (INT64_C(2) << 30)

enum { PROJECT_MOST_FILES = 20000 };

typedef struct {
    char *path; /* within the folder */
    unsigned mode;
    int64_t bytes;
    bool is_folder;
} ProjectFile;

typedef struct {
    char *folder, *name, *version;
    char **specs, **blobs;
    char **warnings;  /* sentences */
    GPtrArray *files; /* ProjectFile, sorted, with each folder before what it holds */
    int64_t bytes;
} Project;

/* Refuses what would fail on a node: Chef, a missing blob, a script as Windows saves it. */
Project *project_read(const char *folder, Error **err);
void project_free(Project *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Project, project_free)

/* Whether a project, a version or a spec may be called that. */
bool project_is_name(const char *text);

/* Makes the folder of an empty project, which is named after it. */
bool project_init(const char *folder, Error **err);

/* Called every few megabytes, so that a long copy need not stop the caller's loop. */
typedef void BreatheFn(void *arg);

/* Writes the files as a tar archive, unless `fd` is negative, and gives its SHA-256. That depends
 * on names, modes and contents alone. `breathe` may be NULL. */
char *project_pack(const Project *project, int fd, BreatheFn *breathe, void *arg, Error **err);
