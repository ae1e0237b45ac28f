/* The one subscription, and what the caller may do there. */
#include "cloud/api.h"

#include "cloud/words.h"

static json_t *subscription_document(void)
{
    return json_pack("{ss ss ss ss ss ss s[]}", "id", SUBSCRIPTION_ID, "subscriptionId",
                     CLOUD_SUBSCRIPTION, "tenantId", CLOUD_TENANT, "displayName", "Pitcrew sandbox",
                     "state", "Enabled", "authorizationSource", "RoleBased", "managedByTenants");
}

void api_list_subscriptions(const Call *call)
{
    call_reply_page(call, json_pack("[o]", subscription_document()), NULL);
}

void api_get_subscription(const Call *call)
{
    reply_json(call->request, 200, subscription_document());
}

/* A role in the manner of Contributor: everything, less a list. */
void api_list_permissions(const Call *call)
{
    json_t *withheld =
        json_pack("[s s s*]", "Microsoft.Authorization/*/Write", "Microsoft.Authorization/*/Delete",
                  call->cloud->settings.denied_action);

    reply_json(call->request, 200,
               json_pack("{s[{s[s] so s[] s[]}]}", "value", "actions", "*", "notActions", withheld,
                         "dataActions", "notDataActions"));
}
