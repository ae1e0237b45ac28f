/* kit.h - reading a kit, whose keys setup.h lists
 *
 * A kit's texts become lines of fstab, sudoers and the like, and names of files. So each is held to
 * its own alphabet here, once, and the stages trust them.
 */
#pragma once

#include "common/json.h"

#define KIT_DATA "/data"
#define KIT_SLURM_DATA KIT_DATA "/slurm"

enum { KIT_MAX_BYTES = 64 << 20 };

json_t *kit_parse(const char *text, size_t length, Error **err);
/* For a list on its own. */
bool kit_hosts_fit(json_t *hosts, Error **err);
bool kit_users_fit(json_t *users, Error **err);
bool kit_is_hash(const char *text);

bool kit_has_role(const json_t *kit, const char *role);
/* The text at a path, or the fallback. */
const char *kit_text(const json_t *object, const char *path, const char *fallback);
