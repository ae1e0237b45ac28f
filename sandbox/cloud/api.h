/* api.h - the handlers that routes.c names
 *
 * By the time one runs, the caller is known and allowed, and what the path names exists, unless
 * a PUT is to create it. A handler that refuses has changed nothing.
 */
#pragma once

#include "cloud/call.h"

/* api_account.c */
void api_list_subscriptions(const Call *call);
void api_get_subscription(const Call *call);
void api_list_permissions(const Call *call);

/* api_resources.c */
void api_list_resources(const Call *call);
void api_list_resources_of_type(const Call *call);
void api_get_resource(const Call *call);
void api_put_resource(const Call *call);
void api_patch_tags(const Call *call);
void api_delete_resource(const Call *call);

/* api_sizes.c */
void api_list_skus(const Call *call);
void api_list_usages(const Call *call);

/* api_vms.c */
void api_list_vms(const Call *call);
void api_get_vm(const Call *call);
void api_write_vm(const Call *call);

/* api_sets.c */
void api_list_sets(const Call *call);
void api_get_set(const Call *call);
void api_write_set(const Call *call);
/* Also for a VM outside any set. */
void api_delete_set(const Call *call);

/* api_instances.c */
void api_list_instances(const Call *call);
void api_list_interfaces(const Call *call);
void api_list_public_addresses(const Call *call);
void api_get_instance(const Call *call);
void api_get_instance_view(const Call *call);
void api_put_instance(const Call *call);
void api_retrieve_diagnostics(const Call *call);

/* api_actions.c */
void api_act(const Call *call);
void api_simulate_eviction(const Call *call);
/* The ids that a call is aimed at, as the caller owns them: ["*"] for all, [] for none. */
json_t *api_instance_ids(const Call *call);

/* api_operations.c */
void api_poll(const Call *call);
/* Adds the headers that lead to the operation. */
void api_link_operation(const Call *call, const Operation *operation);
/* Starts a write to the call's set and links the reply to it. NULL, having answered, if another
 * is in its way. */
Operation *api_start_operation(const Call *call);

/* api_impacts.c */
void api_put_impact(const Call *call);
void api_get_impact(const Call *call);
void api_list_insights(const Call *call);

/* api_images.c */
void api_list_marketplace_versions(const Call *call);
void api_get_marketplace_version(const Call *call);
void api_get_gallery_image(const Call *call);
void api_list_gallery_versions(const Call *call);
void api_get_gallery_version(const Call *call);
