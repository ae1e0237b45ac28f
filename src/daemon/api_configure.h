/* api_configure.h - the handlers behind CONFIGURE_ROUTES */
#pragma once

#include "daemon/api.h"

Handler api_keys, api_keys_set, api_users, api_user_add, api_user_revoke, api_access;
Handler api_slurm, api_slurm_set, api_slurm_history, api_slurm_diff, api_slurm_revert;

/* Stores an edited definition, unless the request is a dry run, and gives {"changes","needless",
 * "version"}. Takes `changes`. There must have been no wait since amend_begin(). */
json_t *configure_amend(Request *request, const json_t *definition, json_t *changes,
                        const char *why, Error **err);
/* For those that only look: refuses an adopted cluster. */
bool configure_is_ours(const Request *request, Error **err);
