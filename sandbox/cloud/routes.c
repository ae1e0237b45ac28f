#include "cloud/routes.h"

#include <string.h>

#include "cloud/api.h"
#include "cloud/network.h"
#include "cloud/words.h"

#define SUB "/subscriptions/{subscription}"
#define GROUP SUB "/resourceGroups/{group}"
#define COMPUTE "/providers/Microsoft.Compute"
#define SETS COMPUTE "/virtualMachineScaleSets"
#define SET GROUP SETS "/{set}"
#define VM SET "/virtualMachines/{vm}"
#define LONE_VMS COMPUTE "/virtualMachines"
#define LONE_VM GROUP LONE_VMS "/{lone}"
#define NETWORK "/providers/Microsoft.Network"
#define REGION SUB COMPUTE "/locations/{region}"
#define SKU REGION "/publishers/{publisher}/artifacttypes/vmimage/offers/{offer}/skus/{family}"
#define DEFINITION GROUP COMPUTE "/galleries/{gallery}/images/{family}"
#define IMPACT SUB "/providers/Microsoft.Impact/workloadImpacts/{impact}"
#define PERMISSIONS "/providers/Microsoft.Authorization/permissions"

#define ON_SET(action) "Microsoft.Compute/virtualMachineScaleSets/" action
#define ON_VM(action) ON_SET("virtualMachines/" action)
#define ON_LONE_VM(action) VM_TYPE "/" action
#define ON_GROUP(action) "Microsoft.Resources/subscriptions/resourceGroups/" action
#define READ_MARKETPLACE                                                                           \
    "Microsoft.Compute/locations/publishers/artifacttypes/offers/skus/versions/read"
#define READ_GALLERY(what) "Microsoft.Compute/galleries/" what "/read"

/* An action's two forms. */
#define ACTION(name, policy, verb)                                                                 \
    {"POST", SET "/" name, api_act, ON_SET(name "/action"), policy, verb},                         \
    {                                                                                              \
        "POST", VM "/" name, api_act, ON_VM(name "/action"), POLICY_UPDATE_INSTANCE, verb          \
    }

#define LONE_ACTION(name, verb)                                                                    \
    {                                                                                              \
        "POST", LONE_VM "/" name, api_act, ON_LONE_VM(name "/action"), POLICY_UPDATE_INSTANCE,     \
            verb                                                                                   \
    }

/* The routes of a type of resource.h's. `list` is the path of all in a group, or in a parent. */
#define COLLECTION(list, name, of)                                                                 \
    {"GET", list, api_list_resources_of_type, name "/read", .type = &(of)},                        \
        {"GET", list "/{name}", api_get_resource, name "/read", .type = &(of)},                    \
        {"PUT", list "/{name}", api_put_resource, name "/write", .type = &(of)},                   \
    {                                                                                              \
        "DELETE", list "/{name}", api_delete_resource, name "/delete", .type = &(of)               \
    }
#define RESOURCES(name, of)                                                                        \
    COLLECTION(GROUP "/providers/" name, name, of),                                                \
    {                                                                                              \
        "PATCH", GROUP "/providers/" name "/{name}", api_patch_tags, name "/write", .type = &(of)  \
    }
#define IN_NETWORK(name, of)                                                                       \
    COLLECTION(GROUP NETWORK "/virtualNetworks/{parent}/" name,                                    \
               "Microsoft.Network/virtualNetworks/" name, of)

static const Route ROUTES[] = {
    {"GET", "/subscriptions", api_list_subscriptions},
    {"GET", SUB, api_get_subscription},
    {"GET", SET PERMISSIONS, api_list_permissions},
    {"GET", GROUP "/..." PERMISSIONS, api_list_permissions},
    {"GET", SUB PERMISSIONS, api_list_permissions},

    {"GET", SUB "/resourceGroups", api_list_resources_of_type, ON_GROUP("read"),
     .type = &TYPE_GROUP},
    {"GET", GROUP, api_get_resource, ON_GROUP("read"), .type = &TYPE_GROUP},
    {"PUT", GROUP, api_put_resource, ON_GROUP("write"), .type = &TYPE_GROUP},
    {"PATCH", GROUP, api_patch_tags, ON_GROUP("write"), .type = &TYPE_GROUP},
    {"DELETE", GROUP, api_delete_resource, ON_GROUP("delete"), .type = &TYPE_GROUP},
    {"GET", SUB "/operationresults/{operation}", api_poll, .type = &TYPE_GROUP},
    {"GET", SUB "/resources", api_list_resources,
     "Microsoft.Resources/subscriptions/resources/read"},
    {"GET", GROUP "/resources", api_list_resources, ON_GROUP("resources/read")},

    RESOURCES("Microsoft.Network/virtualNetworks", TYPE_NETWORK),
    IN_NETWORK("subnets", TYPE_SUBNET),
    IN_NETWORK("virtualNetworkPeerings", TYPE_PEERING),
    RESOURCES("Microsoft.Network/networkSecurityGroups", TYPE_SECURITY_GROUP),
    RESOURCES("Microsoft.Network/publicIPAddresses", TYPE_PUBLIC_ADDRESS),
    RESOURCES("Microsoft.Network/natGateways", TYPE_NAT_GATEWAY),
    RESOURCES("Microsoft.Network/bastionHosts", TYPE_BASTION),
    RESOURCES("Microsoft.Network/networkInterfaces", TYPE_INTERFACE),
    {"GET", SUB NETWORK "/locations/{region}/operations/{operation}", api_poll,
     .type = &TYPE_NETWORK},
    RESOURCES("Microsoft.Compute/disks", TYPE_DISK),
    {"GET", REGION "/DiskOperations/{operation}", api_poll, .type = &TYPE_DISK},

    {"GET", SUB COMPUTE "/skus", api_list_skus, "Microsoft.Compute/skus/read"},
    {"GET", REGION "/usages", api_list_usages, "Microsoft.Compute/locations/usages/read"},

    {"GET", SUB LONE_VMS, api_list_vms, ON_LONE_VM("read")},
    {"GET", GROUP LONE_VMS, api_list_vms, ON_LONE_VM("read")},
    {"GET", LONE_VM, api_get_vm, ON_LONE_VM("read"), POLICY_GET_INSTANCE},
    {"GET", LONE_VM "/instanceView", api_get_instance_view, ON_LONE_VM("instanceView/read"),
     POLICY_GET_INSTANCE},
    {"PUT", LONE_VM, api_write_vm, ON_LONE_VM("write"), POLICY_UPDATE_INSTANCE},
    {"PATCH", LONE_VM, api_write_vm, ON_LONE_VM("write"), POLICY_UPDATE_INSTANCE},
    {"DELETE", LONE_VM, api_delete_set, ON_LONE_VM("delete"), POLICY_UPDATE_INSTANCE},
    {"POST", LONE_VM "/retrieveBootDiagnosticsData", api_retrieve_diagnostics,
     ON_LONE_VM("retrieveBootDiagnosticsData/action"), POLICY_GET_INSTANCE},
    LONE_ACTION("restart", VERB_RESTART),
    LONE_ACTION("redeploy", VERB_RESTART),
    LONE_ACTION("reimage", VERB_REIMAGE),
    LONE_ACTION("start", VERB_START),
    LONE_ACTION("powerOff", VERB_POWER_OFF),
    LONE_ACTION("deallocate", VERB_DEALLOCATE),

    {"GET", SUB SETS, api_list_sets, ON_SET("read"), POLICY_LIST},
    {"GET", GROUP SETS, api_list_sets, ON_SET("read"), POLICY_LIST},
    {"GET", SET, api_get_set, ON_SET("read"), POLICY_GET_SET},
    {"PUT", SET, api_write_set, ON_SET("write"), POLICY_CREATE_SET},
    {"PATCH", SET, api_write_set, ON_SET("write"), POLICY_UPDATE_SET},
    {"DELETE", SET, api_delete_set, ON_SET("delete"), POLICY_DELETE_FROM_SET},

    {"GET", SET "/virtualMachines", api_list_instances, ON_VM("read"), POLICY_LIST},
    {"GET", SET "/networkInterfaces", api_list_interfaces, ON_SET("networkInterfaces/read")},
    {"GET", SET "/publicIPAddresses", api_list_public_addresses, ON_SET("publicIPAddresses/read")},
    {"GET", VM, api_get_instance, ON_VM("read"), POLICY_GET_INSTANCE},
    {"GET", VM "/instanceView", api_get_instance_view, ON_VM("instanceView/read"),
     POLICY_GET_INSTANCE},
    {"GET", VM "/networkInterfaces", api_list_interfaces, ON_VM("networkInterfaces/read")},
    {"PUT", VM, api_put_instance, ON_VM("write"), POLICY_UPDATE_INSTANCE},
    {"POST", VM "/retrieveBootDiagnosticsData", api_retrieve_diagnostics,
     ON_VM("retrieveBootDiagnosticsData/action"), POLICY_GET_INSTANCE},

    {"POST", SET "/manualUpgrade", api_act, ON_SET("manualUpgrade/action"), POLICY_SET_ACTION,
     VERB_UPGRADE},
    {"POST", SET "/delete", api_act, ON_SET("delete/action"), POLICY_DELETE_FROM_SET, VERB_DELETE},
    {"DELETE", VM, api_act, ON_VM("delete"), POLICY_UPDATE_INSTANCE, VERB_DELETE},
    {"POST", VM "/simulateEviction", api_simulate_eviction, ON_VM("simulateEviction/action"),
     POLICY_UPDATE_INSTANCE},
    ACTION("reimage", POLICY_SET_ACTION, VERB_REIMAGE),
    ACTION("reimageAll", POLICY_SET_ACTION, VERB_REIMAGE),
    ACTION("restart", POLICY_SET_ACTION, VERB_RESTART),
    ACTION("redeploy", POLICY_SET_ACTION, VERB_RESTART),
    ACTION("start", POLICY_SET_ACTION, VERB_START),
    ACTION("powerOff", POLICY_SET_ACTION, VERB_POWER_OFF),
    ACTION("deallocate", POLICY_DELETE_FROM_SET, VERB_DEALLOCATE),
    {"GET", REGION "/operations/{operation}", api_poll,
     "Microsoft.Compute/locations/operations/read", POLICY_POLL},

    {"PUT", IMPACT, api_put_impact, "Microsoft.Impact/workloadImpacts/write"},
    {"GET", IMPACT, api_get_impact, "Microsoft.Impact/workloadImpacts/read"},
    {"GET", IMPACT "/insights", api_list_insights,
     "Microsoft.Impact/workloadImpacts/insights/read"},

    {"GET", SKU "/versions", api_list_marketplace_versions, READ_MARKETPLACE},
    {"GET", SKU "/versions/{version}", api_get_marketplace_version, READ_MARKETPLACE},
    {"GET", DEFINITION, api_get_gallery_image, READ_GALLERY("images")},
    {"GET", DEFINITION "/versions", api_list_gallery_versions, READ_GALLERY("images/versions")},
    {"GET", DEFINITION "/versions/{version}", api_get_gallery_version,
     READ_GALLERY("images/versions")},
};

static const char *const COMPUTE_VERSIONS[] = {
    "2017-03-30", "2017-12-01", "2018-04-01", "2018-06-01", "2018-10-01", "2019-03-01",
    "2019-07-01", "2019-12-01", "2020-06-01", "2020-12-01", "2021-03-01", "2021-04-01",
    "2021-07-01", "2021-11-01", "2022-03-01", "2022-08-01", "2022-11-01", "2023-03-01",
    "2023-07-01", "2023-09-01", "2024-03-01", "2024-07-01", "2024-11-01", "2025-04-01",
    "2025-11-01", "2026-03-01", NULL};

/* Galleries are under Microsoft.Compute too, but Azure refuses the versions above for them. */
static const char *const GALLERY_VERSIONS[] = {
    "2018-06-01", "2019-03-01", "2019-07-01", "2019-12-01", "2020-09-30",
    "2021-03-01", "2021-07-01", "2021-10-01", "2022-01-03", "2022-03-03",
    "2022-08-03", "2023-07-03", "2024-03-03", "2025-03-03", NULL};

/* So are disks and Resource SKUs. */
static const char *const DISK_VERSIONS[] = {"2020-12-01", "2021-04-01", "2021-08-01", "2021-12-01",
                                            "2022-03-02", "2022-07-02", "2023-01-02", "2023-04-02",
                                            "2023-10-02", "2024-03-02", "2025-01-02", NULL};
static const char *const SKU_VERSIONS[] = {"2017-09-01", "2019-04-01", "2021-07-01", NULL};

static const char *const NETWORK_VERSIONS[] = {
    "2021-02-01", "2021-05-01", "2021-08-01", "2022-01-01", "2022-05-01", "2022-07-01",
    "2022-09-01", "2022-11-01", "2023-02-01", "2023-04-01", "2023-05-01", "2023-06-01",
    "2023-09-01", "2023-11-01", "2024-01-01", "2024-03-01", "2024-05-01", "2024-07-01",
    "2024-10-01", "2025-01-01", "2025-03-01", "2025-05-01", NULL};

static const char *const IMPACT_VERSIONS[] = {"2023-02-01-preview", "2025-01-01-preview", NULL};

static bool match(char *const *pattern, char *const *path, GHashTable *names)
{
    if (!*pattern || !*path)
        return !*pattern && !*path;
    if (strcmp(*pattern, "...") == 0) {
        while (*path && !match(pattern + 1, path, names))
            path++;
        return *path != NULL;
    }
    bool named = **pattern == '{';

    if (!(named ? **path != '\0' : same_name(*pattern, *path)) ||
        !match(pattern + 1, path + 1, names))
        return false;
    if (named)
        g_hash_table_insert(names, g_strndup(*pattern + 1, strlen(*pattern) - 2), g_strdup(*path));
    return true;
}

const Route *route_find(const Request *request, GHashTable *names)
{
    g_auto(GStrv) path = g_strsplit(request->path, "/", -1);

    for (size_t i = 0; i < G_N_ELEMENTS(ROUTES); i++) {
        g_auto(GStrv) pattern = g_strsplit(ROUTES[i].pattern, "/", -1);

        if (request_is(request, ROUTES[i].method) && match(pattern, path, names))
            return &ROUTES[i];
    }
    return NULL;
}

const char *const *route_versions(const Route *route)
{
    if (g_str_has_prefix(route->pattern, IMPACT))
        return IMPACT_VERSIONS;
    if (route->type == &TYPE_DISK)
        return DISK_VERSIONS;
    if (route->handle == api_list_skus)
        return SKU_VERSIONS;
    if (strstr(route->pattern, NETWORK))
        return NETWORK_VERSIONS;
    if (g_str_has_suffix(route->pattern, PERMISSIONS) || !strstr(route->pattern, COMPUTE))
        return NULL;
    return g_str_has_prefix(route->pattern, DEFINITION) ? GALLERY_VERSIONS : COMPUTE_VERSIONS;
}

GPtrArray *route_actions(void)
{
    GPtrArray *actions = g_ptr_array_new_with_free_func(g_free);

    for (size_t i = 0; i < G_N_ELEMENTS(ROUTES); i++) {
        const char *action = ROUTES[i].action;

        if (action && !g_ptr_array_find_with_equal_func(actions, action, g_str_equal, NULL))
            g_ptr_array_add(actions, g_strdup(action));
    }
    return actions;
}
