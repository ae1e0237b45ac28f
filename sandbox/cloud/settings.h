/* settings.h - the cloud's timing, limits and readings of what Azure leaves unclear */
#pragma once

#include "common/json.h"

/* A choice is the index of its word in the table in settings.c, where the default comes first.
 * Those with two words are named for the second, so that all are 0 by default. */
typedef struct {
    int64_t reimage_ms, operation_ms, provisioning_timeout_ms, token_lifetime_ms;
    int64_t retry_after_ms, listing_lag_ms, restart_notice_ms;
    int page_size;
    int regional_quota, family_quota, spot_quota; /* in vCPUs */

    /* NULL for none. */
    char *denied_action, *latest_version, *hidden_version, *unreplicated_version;
    char *excluded_version;

    int upgrade_mode, flexible, auto_repairs, auto_os_upgrade, no_boot_diagnostics;
    int azure_rate_limits, bare_throttle_body, no_etags, any_write_moves_etag;
    int upgrade_is_model_only, upgrade_replaces_current, model_taken_late, reimage_takes_model;
    int empty_ids_refused, protected_upgrade_refused, release_outdates, overlap_conflicts;
    int preempted_fails, sku_change_refused, bare_gallery_list, unbootable_succeeds;
    int ids_reused, metadata_has_exact_version;

    GHashTable *texts; /* each setting's value as it was written */
} CloudSettings;

void settings_init(CloudSettings *settings);
void settings_clear(CloudSettings *settings);
/* Changes nothing on failure. */
bool settings_change(CloudSettings *settings, const char *name, const char *value, Error **err);
const char *settings_text(const CloudSettings *settings, const char *name);
/* [{"name","value","about"}] */
json_t *settings_describe(const CloudSettings *settings);
