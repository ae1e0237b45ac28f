/* durable.h - writing a file so that a power cut leaves the old one or the new one
 *
 * All of these set errno on failure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef struct {
    mode_t mode;
    uid_t uid;
    gid_t gid;
} Rights;

/* The file is on disk on return, and is at no time open to more people than `rights` allow. Its
 * folder must exist. */
bool durable_write(const char *path, const char *bytes, size_t length, Rights rights);
/* The same, for a text in the agent's state folder, which only our account may read. */
bool durable_write_own(const char *path, const char *text);
/* Puts the folder's entries on disk. */
bool durable_sync_folder(const char *folder);
