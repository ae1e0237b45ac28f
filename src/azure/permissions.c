/* permissions.c - whether this identity's roles allow upgrades and repairs */
#include "azure/client.h"
#include "azure/resource.h"
#include "azure/url.h"

#define SETS "Microsoft.Compute/virtualMachineScaleSets/"

/* docs/azure.md lists the same; a test keeps them in step. */
static const struct {
    unsigned purpose;
    const char *name;
} needed_actions[] = {
    {FOR_UPGRADES, SETS "read"},
    {FOR_UPGRADES, SETS "write"},
    {FOR_UPGRADES, SETS "manualUpgrade/action"},
    {FOR_UPGRADES, SETS "reimage/action"},
    {FOR_UPGRADES, SETS "networkInterfaces/read"},
    {FOR_UPGRADES, SETS "virtualMachines/read"},
    {FOR_UPGRADES, SETS "virtualMachines/instanceView/read"},
    {FOR_UPGRADES, SETS "virtualMachines/retrieveBootDiagnosticsData/action"},
    {FOR_RESTARTS, SETS "restart/action"},
    {FOR_REPLACEMENTS, SETS "delete/action"},
    {FOR_REPORTS, "Microsoft.Impact/workloadImpacts/write"},
};

typedef struct {
    AzureActionsFn *done;
    void *arg;
    unsigned purposes;
} Inquiry;

static bool any_matches(const json_t *role, const char *key, const char *action)
{
    g_auto(GStrv) patterns = json_strv_at(role, key);
    g_autofree char *lower_action = g_ascii_strdown(action, -1);

    for (char **pattern = patterns; *pattern; pattern++) {
        g_autofree char *lower_pattern = g_ascii_strdown(*pattern, -1);

        if (g_pattern_match_simple(lower_pattern, lower_action))
            return true;
    }
    return false;
}

/* notActions only narrow their own role: another role may still grant the action. */
bool azure_allows(const json_t *roles, const char *action)
{
    JSON_EACH (role, roles) {
        if (any_matches(role, "actions", action) && !any_matches(role, "notActions", action))
            return true;
    }
    return false;
}

static char **missing_from(const json_t *roles, unsigned purposes)
{
    char **missing = g_new0(char *, G_N_ELEMENTS(needed_actions) + 1);

    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(needed_actions); i++) {
        if (needed_actions[i].purpose & purposes && !azure_allows(roles, needed_actions[i].name))
            missing[count++] = g_strdup(needed_actions[i].name);
    }
    return missing;
}

static void on_permissions(const ArmReply *reply, const Error *err, void *arg)
{
    g_autofree Inquiry *inquiry = arg;

    inquiry->done(err ? NULL : missing_from(reply->body, inquiry->purposes), err, inquiry->arg);
}

void azure_missing_actions_for(Azure *azure, const char *set_id, unsigned purposes,
                               AzureActionsFn *done, void *arg)
{
    static const SetRequest permissions = {
        .verb = "read this identity's permissions on",
        .path = "/providers/Microsoft.Authorization/permissions",
        .query = API_AUTHORIZATION,
        .own_limit = true,
        .request.list = true,
    };
    Inquiry *inquiry = g_new(Inquiry, 1);

    *inquiry = (Inquiry){done, arg, purposes};
    client_send(azure, set_id, &permissions, on_permissions, inquiry);
}
