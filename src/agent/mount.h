/* mount.h - the kernel's mount table and fstab
 *
 * Reading them touches no mounted file system. Lines that make no sense are passed over.
 */
#pragma once

#include "agent/node.h"

typedef struct {
    char *source, *path, *type, *options;
} Mount;

/* Both give Mounts with escapes undone and paths tidied. /proc/self/mounts has fstab's form. */
GPtrArray *mounts_parse(const char *text);
GPtrArray *mounts_read(const Node *node, Error **err);
/* A missing fstab is an empty one. */
GPtrArray *mounts_read_fstab(const Node *node, Error **err);

/* The topmost mount at a path, or NULL. */
const Mount *mounts_find(const GPtrArray *mounts, const char *path);

/* The mount may be NULL, and then has none. */
bool mount_has_option(const Mount *mount, const char *option);
bool mount_is_network(const Mount *mount);
/* Whether a healthy node must have this fstab entry mounted. */
bool mount_is_required(const Mount *entry);

/* Where network file systems are mounted. Those of an automounter's map come and go with their
 * users, so they are left out; fstab's automounts count even while idle. */
char **mounts_network_paths(const GPtrArray *mounted, const GPtrArray *fstab);
