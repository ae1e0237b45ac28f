/* From a cluster file to its resources, and what is done about each. */
#include "spec/blueprint.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "spec/definition.h"
#include "support/sample.h"

#define ID "0badcafe"
#define HUB                                                                                        \
    "/subscriptions/" SAMPLE_GUID                                                                  \
    "/resourceGroups/hub/providers/Microsoft.Network/virtualNetworks/hub"
#define PROFILE "properties.virtualMachineProfile."
#define LOGIN "login: {size: Standard_D2s_v5, min_nodes: 2, max_nodes: 3}\n"
#define EVERYTHING LOGIN "network: {bastion: true, peers: [" HUB "], login_from: [192.0.2.0/24]}\n"

static const char DEFAULTS[] =
    "azure: {cloud: public, location: westus2, subscription: " SAMPLE_GUID
    ", auth: {method: azure-cli}, metadata_url: 'http://127.0.0.1:1'}\n"
    "image: a:b:c:1.0.0\n"
    "admin: {keys: [ssh-ed25519 "
    "AAAAC3NzaC1lZDI1NTE5AAAAICuXiglQVnNxKdqYbfkCThPqS0SyQ66OBV954eD7VVJz]}\n"
    "scheduler: {size: Standard_D2s_v5}\n";

static const char POOLS[] =
    "pools:\n"
    "  - {name: hpc, size: Standard_HB120rs_v3, min_nodes: 1, max_nodes: 4}\n"
    "  - {name: htc, size: Standard_D2s_v5, max_nodes: 10, spot: true}\n";

/* The lines are those of a file that has POOLS unless they name their own. */
static Spec *spec_of(const char *lines)
{
    g_autofree char *text =
        g_strconcat("name: lab\n", strstr(lines, "pools:") ? "" : POOLS, lines, NULL);
    g_autoptr(Error) err = NULL;
    g_autoptr(json_t) definition = definition_read((SpecFile){text, SAMPLE_PATH},
                                                   (SpecFile){DEFAULTS, "/defaults.yaml"}, &err);

    g_assert_cmpstr(err ? err->cause : NULL, ==, NULL);
    return definition_spec(definition, NULL);
}

static GPtrArray *draw(const char *lines)
{
    g_autoptr(Spec) spec = spec_of(lines);
    g_autoptr(json_t) sizes =
        json_pack("[{ss sb}]", "name", "Standard_HB120rs_v3", "accelerated_network", true);

    return blueprint_draw(spec, &(Estate){.id = ID, .public_key = "KEY", .sizes = sizes});
}

static const Resource *named(const GPtrArray *blueprint, const char *name)
{
    EACH (const Resource, resource, blueprint) {
        if (text_equal(strrchr(resource->id, '/') + 1, name))
            return resource;
    }
    return NULL;
}

static bool mentions(const json_t *value, const char *text)
{
    g_autofree char *all = json_format(value, false);

    return strstr(all, text) != NULL;
}

/* What the cloud would have after the PUT. */
static json_t *as_made(const Resource *resource, const char *state)
{
    json_t *found = json_deep_copy(resource->body);

    json_object_set_new(found, "name", json_text(strrchr(resource->id, '/') + 1));
    if (!json_at(found, "properties"))
        json_object_set_new(found, "properties", json_object());
    json_object_set_new(json_at(found, "properties"), "provisioningState", json_text(state));
    return found;
}

static void test_nothing_precedes_what_it_needs(void)
{
    g_autoptr(GPtrArray) blueprint = draw(EVERYTHING);

    g_assert_cmpuint(blueprint->len, ==, 17);
    for (unsigned i = 0; i < blueprint->len; i++) {
        const Resource *resource = blueprint->pdata[i];

        for (unsigned later = i + 1; later < blueprint->len; later++) {
            const char *id = ((Resource *)blueprint->pdata[later])->id;
            g_autofree char *link = g_strconcat(id, "\"", NULL),
                            *parent = g_strconcat(id, "/", NULL);

            g_assert_false(mentions(resource->body, link));
            g_assert_false(g_str_has_prefix(resource->id, parent));
        }
    }
}

static void test_everything_is_marked_as_ours(void)
{
    g_autoptr(GPtrArray) blueprint = draw(EVERYTHING "tags: {team: hpc}\n");

    EACH (const Resource, resource, blueprint) {
        g_autoptr(json_t) found = as_made(resource, "Succeeded");

        if (resource->kind == RESOURCE_SUBNET)
            continue;
        g_assert_true(resource_is_ours(resource->kind, found, ID));
        g_assert_false(resource_is_ours(resource->kind, found, "12345678"));
        if (resource->kind == RESOURCE_PEERING)
            continue;
        g_assert_cmpstr(json_text_at(found, "tags.team"), ==, "hpc");
        g_assert_cmpstr(json_text_at(found, "tags." TAG_CLUSTER), ==, "lab");
    }
}

static void test_nothing_is_open_unless_asked_for(void)
{
    g_autoptr(GPtrArray) closed = draw(LOGIN), open = draw(EVERYTHING);

    EACH (const Resource, resource, closed) {
        g_assert_false(resource->kind > RESOURCE_NAT &&
                       mentions(resource->body, "publicIPAddress"));
        g_assert_false(mentions(resource->body, "Inbound"));
    }
    g_assert_true(mentions(named(open, "lab-login")->body, "publicIPAddressConfiguration"));
    g_assert_false(mentions(named(open, "lab-hpc")->body, "publicIPAddress"));
    g_assert_false(mentions(named(open, "lab-scheduler-nic")->body, "publicIPAddress"));
    g_assert_true(
        mentions(named(open, "lab-nsg")->body, "\"sourceAddressPrefixes\":[\"192.0.2.0/24\"]"));
}

static void test_networks(void)
{
    g_autoptr(GPtrArray) small =
        draw("network: {address_space: 192.168.4.0/24, bastion: true, nat: false}\n");
    g_autoptr(GPtrArray) theirs = draw("network: {subnet: " HUB "/subnets/hpc}\n");

    g_assert_cmpstr(json_text_at(named(small, "machines")->body, "properties.addressPrefix"), ==,
                    "192.168.4.0/25");
    g_assert_cmpstr(
        json_text_at(named(small, "AzureBastionSubnet")->body, "properties.addressPrefix"), ==,
        "192.168.4.128/26");
    g_assert_null(blueprint_find(small, RESOURCE_NAT));
    EACH (const Resource, resource, theirs)
        g_assert_true(resource->kind == RESOURCE_GROUP || resource->kind >= RESOURCE_DISK);
    g_assert_true(mentions(named(theirs, "lab-hpc")->body, HUB "/subnets/hpc"));
}

static void test_sets(void)
{
    g_autoptr(GPtrArray) blueprint = draw(LOGIN);
    const json_t *hpc = named(blueprint, "lab-hpc")->body, *htc = named(blueprint, "lab-htc")->body;

    g_assert_cmpstr(json_text_at(hpc, "properties.upgradePolicy.mode"), ==, "Manual");
    g_assert_true(json_is_false(json_at(hpc, "properties.overprovision")));
    g_assert_cmpint(json_int_at(hpc, "sku.capacity"), ==, 0);
    g_assert_true(json_bool_at(hpc, "properties.singlePlacementGroup"));
    g_assert_null(json_at(hpc, PROFILE "priority"));
    g_assert_true(mentions(hpc, "\"enableAcceleratedNetworking\":true"));
    g_assert_true(mentions(htc, "\"enableAcceleratedNetworking\":false"));
    g_assert_true(json_is_false(json_at(htc, "properties.singlePlacementGroup")));
    g_assert_cmpstr(json_text_at(htc, PROFILE "priority"), ==, "Spot");
    g_assert_cmpint(json_int_at(named(blueprint, "lab-login")->body, "sku.capacity"), ==, 2);
}

static void test_verdicts(void)
{
    enum { OURS = 1, MADE = 2, BUILT = 4 };
    static const char NEW_IMAGE[] = "image: a:b:c:2.0.0\n", NEW_TAG[] = "tags: {team: hpc}\n";
    static const struct {
        const char *name, *state; /* NULL if it is not there */
        unsigned is;
        const char *change;
        Verdict make, end;
    } CASES[] = {
        {"lab-hpc", NULL, 0, "", VERDICT_MAKE, VERDICT_DONE},
        {"lab-hpc", NULL, MADE | BUILT, "", VERDICT_MAKE, VERDICT_DONE},
        {"lab-data", NULL, MADE, "", VERDICT_LOST, VERDICT_DONE},
        {"lab-hpc", "Succeeded", 0, "", VERDICT_FOREIGN, VERDICT_DONE},
        {"pitcrew-lab", "Succeeded", 0, NEW_TAG, VERDICT_DONE, VERDICT_DONE},
        {"lab-hpc", "Succeeded", OURS, "", VERDICT_DONE, VERDICT_SCRAP},
        {"lab-scheduler", "Creating", OURS, "", VERDICT_WAIT, VERDICT_WAIT},
        {"lab-hpc", "Deleting", OURS | MADE, "", VERDICT_WAIT, VERDICT_WAIT},
        {"lab-scheduler", "Failed", OURS, "", VERDICT_SCRAP, VERDICT_SCRAP},
        {"lab-nat", "Failed", OURS, "", VERDICT_MAKE, VERDICT_SCRAP},
        {"lab-hpc", "Failed", OURS | MADE | BUILT, "", VERDICT_DONE, VERDICT_SCRAP},
        {"lab-scheduler", "Succeeded", OURS | MADE, NEW_IMAGE, VERDICT_SCRAP, VERDICT_SCRAP},
        {"lab-scheduler", "Succeeded", OURS | MADE | BUILT, NEW_IMAGE, VERDICT_DONE, VERDICT_SCRAP},
        {"lab-hpc", "Succeeded", OURS | MADE | BUILT, NEW_TAG, VERDICT_REVISE, VERDICT_SCRAP},
    };
    g_autoptr(GPtrArray) before = draw("");

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GPtrArray) after = draw(CASES[i].change);
        const Resource *resource = named(after, CASES[i].name);
        g_autoptr(json_t) found =
            CASES[i].state ? as_made(named(before, CASES[i].name), CASES[i].state) : NULL;
        Sighting sighting = {found, CASES[i].is & OURS, CASES[i].is & MADE, CASES[i].is & BUILT};

        g_test_message("case %zu", i);
        g_assert_cmpint(resource_judge(resource, &sighting), ==, CASES[i].make);
        g_assert_cmpint(resource_judge_end(resource->kind, &sighting), ==, CASES[i].end);
    }
}

/* Whatever the state and the change: what is not ours is never written to, and what is in service
 * is never deleted to be made again. */
static void test_no_verdict_destroys(void)
{
    static const char *const STATES[] = {"Succeeded", "Failed",   "Canceled",
                                         "Creating",  "Updating", "Odd"};
    g_autoptr(GPtrArray) before = draw(EVERYTHING);
    g_autoptr(GPtrArray) after =
        draw(EVERYTHING "image: a:b:c:2.0.0\ntags: {a: b}\nos_disk_gb: 99\n");

    EACH (const Resource, resource, after) {
        for (size_t i = 0; i < G_N_ELEMENTS(STATES); i++) {
            g_autoptr(json_t) found = as_made(blueprint_get(before, resource->id), STATES[i]);
            Sighting theirs = {found, .made = true}, serving = {found, true, true, true};
            Verdict verdict = resource_judge(resource, &theirs);

            g_assert_true(verdict == VERDICT_FOREIGN || verdict == VERDICT_DONE);
            g_assert_cmpint(resource_judge_end(resource->kind, &theirs), ==, VERDICT_DONE);
            verdict = resource_judge(resource, &serving);
            g_assert_true(verdict != VERDICT_SCRAP && verdict != VERDICT_MAKE);
        }
    }
}

static void test_a_revision_spares_what_is_not_ours_to_change(void)
{
    g_autoptr(GPtrArray) before = draw(LOGIN "tags: {old: a}\n");
    g_autoptr(GPtrArray) after =
        draw(EVERYTHING "image: a:b:c:2.0.0\ncloud_init: '#cloud-config'\n");
    g_autoptr(json_t) set = as_made(named(before, "lab-hpc"), "Succeeded");
    g_autoptr(json_t) group = as_made(named(before, "lab-nsg"), "Succeeded");
    const char *method = NULL;

    json_object_set_new(json_at(set, "tags"), "theirs", json_text("b"));
    json_array_append_new(json_at(group, "properties.securityRules"),
                          json_pack("{ss}", "name", "their-rule"));

    g_autoptr(json_t) patch =
        resource_revise(named(after, "lab-hpc"), set, (char *[]){"OLD", NULL}, &method);

    g_assert_cmpstr(method, ==, "PATCH");
    g_assert_cmpstr(json_text_at(patch, "tags.theirs"), ==, "b");
    g_assert_null(json_at(patch, "tags.old"));
    g_assert_nonnull(json_at(patch, PROFILE "osProfile.customData"));
    g_assert_false(mentions(patch, "capacity") || mentions(patch, "imageReference"));

    g_autoptr(json_t) put = resource_revise(named(after, "lab-nsg"), group, NULL, &method);

    g_assert_true(mentions(put, "their-rule") && mentions(put, "pitcrew-ssh"));
}

static void test_the_sites_gateway_stays(void)
{
    g_autoptr(GPtrArray) with = draw(""), without = draw("network: {nat: false}\n");
    const Resource *subnet = named(without, "machines");
    g_autoptr(json_t) found = as_made(named(with, "machines"), "Succeeded");
    Sighting sighting = {found, true, true, true};
    const char *method = NULL;
    g_autoptr(json_t) detached = resource_revise(subnet, found, NULL, &method);

    g_assert_cmpint(resource_judge(named(with, "machines"), &sighting), ==, VERDICT_DONE);
    g_assert_cmpint(resource_judge(subnet, &sighting), ==, VERDICT_REVISE);
    g_assert_false(mentions(detached, "natGateway"));
    json_object_set_new(json_at(found, "properties.natGateway"), "id", json_text("/theirs"));

    g_autoptr(json_t) kept = resource_revise(subnet, found, NULL, &method);

    g_assert_cmpint(resource_judge(subnet, &sighting), ==, VERDICT_DONE);
    g_assert_true(mentions(kept, "/theirs"));
}

static void test_clashing_addresses(void)
{
    static const struct {
        const char *peering, *range;
        bool clashes;
    } CASES[] = {
        {"other", "10.60.0.0/16", true},        {"other", "10.60.255.0/24", true},
        {"other", "10.0.0.0/8", true},          {"other", "0.0.0.0/0", true},
        {"other", "10.61.0.0/16", false},       {"other", "fd00::/8", false},
        {"pitcrew-" ID, "10.60.0.0/16", false},
    };
    g_autoptr(Spec) spec = spec_of("");

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(json_t) peer =
            json_pack("{s{s[{ss s{s{s[s]}}}]}}", "properties", "virtualNetworkPeerings", "name",
                      CASES[i].peering, "properties", "remoteAddressSpace", "addressPrefixes",
                      CASES[i].range);

        g_assert_cmpstr(blueprint_clash(spec, ID, peer), ==,
                        CASES[i].clashes ? CASES[i].range : NULL);
    }
}

static void test_lost_mounts(void)
{
#define APPS(address) "mounts: [{path: /apps, address: " address ", export: /a}]\n"
    static const struct {
        const char *before, *after, *lost;
    } CASES[] = {
        {"", APPS("10.0.0.1"), NULL},
        {APPS("10.0.0.1"), APPS("10.0.0.1"), NULL},
        {APPS("10.0.0.1"), APPS("10.0.0.2"), "/apps"},
        {APPS("10.0.0.1"), "", "/apps"},
        {"", "mounts: [{path: /shared, address: 10.0.0.1, export: /a}]\n", "/shared"},
        {"pools:\n- name: a\n  size: Standard_D2s_v5\n  nodes: 1\n  " APPS("10.0.0.1"),
         "pools: [{name: a, size: Standard_D2s_v5, nodes: 1}]\n", "/apps"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Spec) before = spec_of(CASES[i].before), after = spec_of(CASES[i].after);
        const MountSpec *lost = blueprint_lost_mount(before, after);

        g_assert_cmpstr(lost ? lost->path : NULL, ==, CASES[i].lost);
    }
}

static void test_quota(void)
{
    g_autoptr(Spec) spec = spec_of(LOGIN);
    g_autoptr(json_t) sizes = json_pack("[{ss ss si} {ss ss si}]", "name", "standard_d2s_v5",
                                        "family", "D", "quota_vcpus", 2, "name",
                                        "Standard_HB120rs_v3", "family", "HB", "quota_vcpus", 120);
    g_autoptr(json_t) quota = blueprint_quota(spec, sizes);

    g_assert_cmpint(json_int_at(quota, "d.least"), ==, 6);
    g_assert_cmpint(json_int_at(quota, "d.most"), ==, 8);
    g_assert_cmpint(json_int_at(quota, "hb.most"), ==, 480);
    g_assert_cmpint(json_int_at(quota, "cores.least"), ==, 126);
    g_assert_cmpint(json_int_at(quota, "cores.most"), ==, 488);
    g_assert_cmpint(json_int_at(quota, "lowprioritycores.most"), ==, 20);
}

static void test_permissions(void)
{
    g_autoptr(Spec) spec = spec_of(EVERYTHING);
    g_autoptr(GPtrArray) blueprint = draw(EVERYTHING);
    g_autoptr(json_t) scopes = blueprint_actions(spec, blueprint);

    g_assert_true(mentions(json_object_get(scopes, HUB), "peer/action"));
    g_assert_true(mentions(scopes, "bastionHosts/write"));
    g_assert_false(mentions(scopes, "disks/delete") || mentions(scopes, "resourceGroups/delete"));
}

static void test_what_cannot_change(void)
{
    static const struct {
        const char *change;
        bool before_service, in_service;
    } CASES[] = {
        {"image: a:b:c:2.0.0\n", true, true},
        {"scheduler: {size: STANDARD_D2S_V5}\n", true, true},
        {"pools: [{name: other, size: Standard_F2s_v2, max_nodes: 1}]\n", true, true},
        {"pools: [{name: hpc, size: Standard_F2s_v2, max_nodes: 1}]\n", true, false},
        {"pools: [{name: htc, size: Standard_D2s_v5, max_nodes: 1}]\n", true, false},
        {"scheduler: {size: Standard_D4s_v5}\n", true, false},
        {"ssh: {port: 2222}\n", true, false},
        {"azure: {location: eastus}\n", false, false},
        {"network: {address_space: 10.1.0.0/16}\n", false, false},
    };
    g_autoptr(Spec) before = spec_of("");

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Spec) after = spec_of(CASES[i].change);

        g_test_message("%s", CASES[i].change);
        g_assert_cmpint(blueprint_allows(before, after, false, NULL), ==, CASES[i].before_service);
        g_assert_cmpint(blueprint_allows(before, after, true, NULL), ==, CASES[i].in_service);
    }
}

#define ADD(name) g_test_add_func("/blueprint/" #name, test_##name)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(nothing_precedes_what_it_needs);
    ADD(everything_is_marked_as_ours);
    ADD(nothing_is_open_unless_asked_for);
    ADD(networks);
    ADD(sets);
    ADD(verdicts);
    ADD(no_verdict_destroys);
    ADD(a_revision_spares_what_is_not_ours_to_change);
    ADD(the_sites_gateway_stays);
    ADD(clashing_addresses);
    ADD(lost_mounts);
    ADD(quota);
    ADD(permissions);
    ADD(what_cannot_change);
    return g_test_run();
}
