#include "cyclecloud/records.h"

#include <string.h>

#include "common/text.h"
#include "cyclecloud/image_edit.h"

/* With ' for ". */
static json_t *parse(const char *text)
{
    g_autofree char *proper = g_strdelimit(g_strdup(text), "'", '"');
    json_t *value = json_parse(proper, strlen(proper), "the case", NULL);

    g_assert_nonnull(value);
    return value;
}

static void test_image_forms(void)
{
    static const char *const cases[][2] = {
        {"{'ImageName':'a:b:c:1'}", "a:b:c:1"},
        {"{'imagename':'cycle.image.ubuntu22'}", "cycle.image.ubuntu22"},
        {"{'ImageName':'x','ImageId':'/id'}", "/id"},
        {"{'ImageName':'x','ImageId':''}", "x"},
        {"{'Azure':{'Publisher':'a','Offer':'b','Sku':'c','ImageVersion':'1'}}", "a:b:c:1"},
        {"{'Azure.Publisher':'a','Azure':{'Offer':'b'},'azure.sku':'c'}", "a:b:c:latest"},
        {"{'Azure':{'Publisher':'a'},'ImageName':'x'}", "x"},
        {"{'ImageNames':'x','Image':{'Name':'x'},'ImageId':7}", NULL},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) attributes = parse(cases[i][0]);
        g_autofree char *image = attributes_image(attributes);

        g_assert_cmpstr(image, ==, cases[i][1]);
    }
}

static void test_tags(void)
{
    static const char *const cases[][2] = {
        {"{'CycleCloudNodeArray':'/sites/s/clusters/Lab/nodearrays/gpu'}", "gpu"},
        {"{'CycleCloudNodeArray':'/sites/s/clusters/lab2/nodearrays/gpu','ClusterName':'lab'}",
         NULL},
        {"{'CycleCloudCluster':'/sites/s/clusters/lab'}", ""},
        {"{'CycleCloudCluster':'/sites/s/clusters/lab2'}", NULL},
        {"{'ClusterName':'lab(ops@site:1)'}", ""},
        {"{'ClusterName':'lab2'}", NULL},
        {"{}", NULL},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) tags = parse(cases[i][0]);

        g_assert_cmpstr(tags_array(tags, "lab"), ==, cases[i][1]);
    }
}

static void test_nodes(void)
{
    g_autoptr(json_t) status =
        parse("{'nodes':[{'Name':'old','Template':'hpc','PrivateIp':'192.0.2.1','TargetState':'"
              "Terminated','MachineType':'a'},"
              "{'Name':'new','Template':'HPC','PrivateIp':'192.0.2.1','TargetState':'Started',"
              "'MachineType':'b','PlacementGroupId':'pg0'},"
              "{'Name':'older','PrivateIp':'192.0.2.1','TargetState':'Terminated'}]}");
    g_autoptr(json_t) order = order_one_more(status, "hpc", "t-", 7);
    g_autoptr(json_t) expected =
        parse("{'requestId':'t-7','sets':[{'nodearray':'hpc','count':1,'nameFormat':'t-%d',"
              "'nameOffset':7,'definition':{'machineType':'b'},'placementGroupId':'pg0'}]}");

    g_assert_cmpstr(record_text(status_node_at(status, "192.0.2.1"), "Name"), ==, "new");
    g_assert_null(status_node_at(status, NULL));
    g_assert_true(json_equal(order, expected));
}

static void test_refusals_in_a_202(void)
{
    g_autoptr(json_t) none = parse("{'sets':[{'added':0,'message':'no quota'}]}");
    g_autoptr(json_t) half = parse("{'nodes':[{'status':'OK'},{'status':'Error','error':'kept'}]}");
    g_autoptr(Error) not_added = NULL, not_all = NULL;

    g_assert_false(reply_added(none, &not_added));
    g_assert_nonnull(strstr(not_added->cause, "no quota"));
    g_assert_false(reply_terminated(half, 2, &not_all));
    g_assert_cmpint(not_all->kind, ==, ERR_UNKNOWN);
    g_assert_false(reply_terminated(none, 1, NULL));
}

static json_t *random_json(GRand *rand, int depth)
{
    static const char *const WORDS[] = {"nodes",
                                        "nodearrays",
                                        "name",
                                        "Name",
                                        "nodearray",
                                        "buckets",
                                        "availableCount",
                                        "",
                                        "ImageId",
                                        "Azure",
                                        "Azure.",
                                        "hpc",
                                        "Template",
                                        "PrivateIp",
                                        "MachineType",
                                        "sets",
                                        "CycleCloudCluster",
                                        "CycleCloudNodeArray",
                                        "ClusterName"};
    int kind = g_rand_int_range(rand, 0, depth ? 6 : 3);
    json_t *value = kind == 0   ? json_string(WORDS[g_rand_int(rand) % G_N_ELEMENTS(WORDS)])
                    : kind == 1 ? json_integer((int32_t)g_rand_int(rand))
                    : kind == 2 ? json_null()
                    : kind == 3 ? json_array()
                                : json_object();

    for (int i = 0; kind >= 3 && i < 5; i++) {
        if (kind == 3)
            json_array_append_new(value, random_json(rand, depth - 1));
        else
            json_object_set_new(value, WORDS[g_rand_int(rand) % G_N_ELEMENTS(WORDS)],
                                random_json(rand, depth - 1));
    }
    return value;
}

static void test_any_json(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);

    for (int i = 0; i < 2000; i++) {
        g_autoptr(json_t) any = random_json(rand, 3);
        g_autoptr(json_t) order = order_one_more(any, "hpc", "t-", 1);
        g_autofree char *image = attributes_image(any);

        g_assert_cmpint(json_int_at(json_array_get(json_at(order, "sets"), 0), "count"), ==, 1);
        g_assert_true(!image || *image);
        g_assert_cmpint(array_room(any), >=, -1);
        g_assert_null(tags_array(any, "lab"));
        g_assert_null(status_scheduler(any));
        g_assert_false(reply_terminated(any, 1, NULL));
    }
}

/* A template: hpc and login share Image, gpu computes its own from a version, and htc is fixed. */
static json_t *lay_out(const json_t *parameters, void *arg G_GNUC_UNUSED, Error **err G_GNUC_UNUSED)
{
    const char *image = json_text_at(parameters, "Image");

    return json_pack("{s{sb s{ss si}} s{sb s{ss}} s{sb s{so}} s{sb s{ss}}}", "hpc", "array", true,
                     "attributes", "ImageName", image, "MaxCount", 4, "login", "array", false,
                     "attributes", "ImageName", image, "gpu", "array", true, "attributes",
                     "ImageName", json_textf("a:b:c:%s", json_text_at(parameters, "Version")),
                     "htc", "array", true, "attributes", "ImageName", "alias");
}

#define ARRAY(name, attributes) "{'name':'" name "','nodearray':{" attributes "}}"
#define OTHERS ARRAY("gpu", "'ImageName':'a:b:c:1.0.0'") "," ARRAY("htc", "'ImageName':'alias'")
#define STOCK ARRAY("hpc", "'ImageName':'ALIAS','MaxCount':4") "," OTHERS

static void test_image_edits(void)
{
    static const struct {
        const char *arrays, *array, *outcome;
    } cases[] = {
        {STOCK, "hpc", "Image: alias to a:b:c:2.0.0, with [\"login\"]"},
        {STOCK, "gpu", "Version: 1.0.0 to 2.0.0, with []"},
        {STOCK, "htc", "no one parameter gives node array htc its image"},
        {ARRAY("hpc", "'ImageName':'other'") "," OTHERS, "gpu", "*hpc another image*"},
        {ARRAY("hpc", "'MaxCount':16") "," OTHERS, "gpu", "*hpc another MaxCount*"},
        {STOCK "," ARRAY("extra", ""), "hpc", "*lacks the cluster's node array extra"},
        {OTHERS, "gpu", "*has a node array hpc, which the cluster does not"},
    };
    g_autoptr(json_t) parameters =
        parse("{'Unused':'alias','Image':'alias','Version':'1.0.0','Secret':null}");

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf("{'nodearrays':[%s]}", cases[i].arrays);
        g_autoptr(json_t) status = parse(text);
        g_autoptr(Error) err = NULL;
        g_autoptr(json_t) plan = image_edit_plan(
            &(ImageEdit){status, parameters, cases[i].array, "a:b:c:2.0.0", lay_out}, &err);
        g_autofree char *shared = plan ? json_format(json_at(plan, "shared_with"), false) : NULL;
        g_autofree char *outcome =
            plan ? g_strdup_printf("%s: %s to %s, with %s", json_text_at(plan, "parameter"),
                                   json_text_at(plan, "old_value"), json_text_at(plan, "new_value"),
                                   shared)
                 : g_strdup(err->cause);

        if (!g_pattern_match_simple(cases[i].outcome, outcome))
            g_assert_cmpstr(outcome, ==, cases[i].outcome);
    }
}

static void test_read_back(void)
{
    g_autoptr(json_t) sent = parse("{'Same':[1],'Unset':null,'Lost':'x','Changed':1}");
    g_autoptr(json_t) got = parse("{'Same':[1],'Changed':2,'New':'y'}");
    g_auto(GStrv) names = parameters_differing(sent, got);
    g_autofree char *list = g_strjoinv(" ", names);

    g_assert_cmpstr(list, ==, "Lost Changed New");
    g_assert_null(parameters_differing(sent, sent));
}

static void test_commands(void)
{
    CycleCloudAccess access = {.cluster = "my lab", .template_file = "/t/$(it).txt"};
    g_autoptr(json_t) lines = image_edit_commands(&access, NULL, NULL, "dynamic", "a:b:c:2");

    g_assert_cmpstr(json_string_value(json_array_get(lines, 1)), ==,
                    "cyclecloud import_cluster 'my lab' -c Slurm -f '/t/$(it).txt' -p before.json "
                    "-P DynamicImageName=a:b:c:2 --force");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/records/image-forms", test_image_forms);
    g_test_add_func("/records/tags", test_tags);
    g_test_add_func("/records/nodes", test_nodes);
    g_test_add_func("/records/refusals-in-a-202", test_refusals_in_a_202);
    g_test_add_func("/records/any-json", test_any_json);
    g_test_add_func("/image-edit/finds-the-parameter-or-refuses", test_image_edits);
    g_test_add_func("/image-edit/read-back", test_read_back);
    g_test_add_func("/image-edit/commands", test_commands);
    return g_test_run();
}
