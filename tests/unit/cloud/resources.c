/* The rules that make the cloud a fair judge of whoever builds a cluster on it. */
#include "support/bench.h"

#define OURS SUB "/resourceGroups/ours"
#define NETWORK(path) OURS "/providers/Microsoft.Network/" path
#define NET NETWORK("virtualNetworks/net")
#define SUBNET NET "/subnets/machines"
#define NSG NETWORK("networkSecurityGroups/nsg")
#define NIC NETWORK("networkInterfaces/nic")
#define AT(id) id "?api-version=2024-05-01"
#define HERE "'location':'westus2'"
#define SPACE(range) "{" HERE ",'properties':{'addressSpace':{'addressPrefixes':['" range "']}}}"
#define GUARDED                                                                                    \
    "{'properties':{'addressPrefix':'10.60.0.0/24','networkSecurityGroup':{'id':'" NSG "'}}}"
#define INTERFACE                                                                                  \
    "{" HERE                                                                                       \
    ",'properties':{'ipConfigurations':[{'name':'ip','properties':{'subnet':{'id':'" SUBNET        \
    "'}}}]}}"

static void make_network(Bench *bench)
{
    g_assert_cmpint(arm(bench, "PUT", OURS "?api-version=2022-09-01", "{" HERE "}")->status, ==,
                    201);
    perform(bench, "PUT", AT(NET), SPACE("10.60.0.0/16"));
}

static void nothing_is_made_before_what_it_needs(Bench *bench)
{
    ASSERT_REFUSED(arm(bench, "PUT", AT(NET), SPACE("10.60.0.0/16")), 404, "ResourceGroupNotFound");
    make_network(bench);
    ASSERT_REFUSED(arm(bench, "PUT", AT(SUBNET), GUARDED), 400, "InvalidResourceReference");
    ASSERT_REFUSED(arm(bench, "PUT", AT(NIC), INTERFACE), 400, "InvalidResourceReference");
}

static void a_misspelt_member_is_refused(Bench *bench)
{
    make_network(bench);
    g_assert_cmpint(
        arm(bench, "PUT", AT(NSG), "{" HERE ",'properties':{'securityRule':[]}}")->status, ==, 400);
    g_assert_cmpint(arm(bench, "GET", AT(NSG), NULL)->status, ==, 404);
}

static void ranges_must_fit(Bench *bench)
{
    make_network(bench);
    perform(bench, "PUT", AT(SUBNET), "{'properties':{'addressPrefix':'10.60.0.0/24'}}");
    ASSERT_REFUSED(arm(bench, "PUT", AT(NET "/subnets/b"),
                       "{'properties':{'addressPrefix':'10.60.0.128/25'}}"),
                   400, "NetcfgSubnetRangesOverlap");
    ASSERT_REFUSED(
        arm(bench, "PUT", AT(NET "/subnets/b"), "{'properties':{'addressPrefix':'10.61.0.0/24'}}"),
        400, "NetcfgSubnetRangeOutsideVnet");
}

static void what_is_in_use_cannot_go(Bench *bench)
{
    make_network(bench);
    perform(bench, "PUT", AT(NSG), "{" HERE "}");
    perform(bench, "PUT", AT(SUBNET), GUARDED);
    perform(bench, "PUT", AT(NIC), INTERFACE);
    ASSERT_AT(get(bench, AT(NIC)), "properties.ipConfigurations.0.properties.privateIPAddress",
              "10.60.0.4");
    ASSERT_REFUSED(arm(bench, "DELETE", AT(NSG), NULL), 400,
                   "InUseNetworkSecurityGroupCannotBeDeleted");
    ASSERT_REFUSED(arm(bench, "DELETE", AT(SUBNET), NULL), 400, "InUseSubnetCannotBeDeleted");
    perform(bench, "DELETE", AT(NIC), NULL);
    perform(bench, "DELETE", AT(SUBNET), NULL);
    perform(bench, "DELETE", AT(NSG), NULL);
    g_assert_cmpint(arm(bench, "GET", AT(NSG), NULL)->status, ==, 404);
}

int main(int argc, char **argv)
{
    bench_init(&argc, &argv);
    BENCH_ADD("resources", nothing_is_made_before_what_it_needs);
    BENCH_ADD("resources", a_misspelt_member_is_refused);
    BENCH_ADD("resources", ranges_must_fit);
    BENCH_ADD("resources", what_is_in_use_cannot_go);
    return g_test_run();
}
