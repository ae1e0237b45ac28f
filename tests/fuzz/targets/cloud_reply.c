/* The JSON of Azure's and CycleCloud's replies. Every reader gets the body and its "value". */
#include "azure/catalog.h"
#include "azure/fault.h"
#include "azure/reply.h"
#include "azure/resource.h"
#include "azure/token.h"
#include "azure/url.h"
#include "core/image.h"
#include "cyclecloud/records.h"
#include "fuzz/fuzz.h"

static void try_compute(const json_t *body, const json_t *items)
{
    Error *err = NULL;
    g_autoptr(ScaleSet) set = reply_scale_set(body, &err);

    if (expect_outcome(set, &err))
        g_assert_cmpint(set->capacity, >=, 0);

    g_autoptr(GPtrArray) instances = reply_instances(items, &err);
    g_autoptr(GHashTable) addresses = reply_addresses(items);
    g_autoptr(GList) listed = g_hash_table_get_values(addresses);

    expect_outcome(instances, &err);
    EACH (const Instance, instance, instances) {
        g_assert_true(url_is_instance_id(instance->instance_id));
        expect_line(instance->vm_id);
        expect_line(instance->computer_name);
        if (set)
            g_strfreev(instance_pending_changes(instance, set));
    }
    for (const GList *address = listed; address; address = address->next)
        g_assert_true(g_hostname_is_ip_address(address->data));
}

static void try_outcomes(const json_t *body)
{
    Error *err = fault_error("read it", 409, body, true);
    g_autofree char *described = fault_describe(body);
    g_autofree char *failure = NULL;
    int64_t lifetime_ms = 0;
    bool finished = false;

    expect_outcome(false, &err);
    expect_line(described);
    fault_is_widespread(body);
    expect_outcome(reply_operation(body, &finished, &failure, &err), &err);
    g_assert_true(finished || !failure);
    /* It goes into a header. */
    expect_line(token_parse(body, INT64_C(1774699200000), &lifetime_ms));
}

static void try_catalog(const json_t *body, const json_t *items)
{
    Error *err = NULL;
    g_autoptr(ImageInfo) info = g_new0(ImageInfo, 1);
    g_autoptr(json_t) size = azure_size_among(items, "Standard_D4s_v5", "westus", &err);

    expect_outcome(size, &err);
    catalog_describe(info, body);
    g_assert_cmpint(info->disk_gb, >=, 0);
    g_strfreev(catalog_versions(items, "westus", true));
    azure_allows(items, "Microsoft.Compute/virtualMachineScaleSets/write");
}

static void try_cyclecloud(const json_t *body)
{
    Error *err = NULL;
    const json_t *array = status_array(body, "hpc");

    g_assert_cmpint(array_room(array), >=, -1);
    g_free(attributes_image(record_get(array, "nodearray")));
    node_has_vm(status_node_named(body, "hpc-1"));
    node_is_of_array(status_node_at(body, "10.0.0.5"), "hpc");
    status_scheduler(body);
    tags_array(json_at(body, "tags"), "lab");
    expect_json(order_one_more(body, "hpc", "hpc-", 2));
    expect_outcome(reply_added(body, &err), &err);
    expect_outcome(reply_terminated(body, 1, &err), &err);
}

bool fuzz_cloud_reply(Input input)
{
    Error *err = NULL;
    g_autoptr(json_t) body = json_parse(input.text, input.length, "the reply", &err);

    if (!expect_outcome(body, &err))
        return false;
    try_compute(body, json_at(body, "value"));
    try_outcomes(body);
    try_catalog(body, json_at(body, "value"));
    try_cyclecloud(body);
    return true;
}
