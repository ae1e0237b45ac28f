/* A managed cluster's file: what it means, and what is refused. */
#include <glib/gstdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "spec/starter.h"
#include "support/lab.h"

static const ManagedPool *pool_at(const Spec *spec, unsigned index)
{
    return ((const PoolSpec *)spec->pools->pdata[index])->managed;
}

static void assert_joined(char **list, const char *wanted)
{
    g_autofree char *joined = g_strjoinv(" ", list);

    g_assert_cmpstr(joined, ==, wanted);
}

static void assert_mounts(const Recipe *recipe, const char *wanted)
{
    g_autoptr(GString) text = g_string_new(NULL);

    EACH (const MountSpec, mount, recipe->mounts)
        g_string_append_printf(text, "%s=%s ", mount->path, mount->export);
    g_assert_cmpstr(text->str, ==, wanted);
}

static void test_defaults(void)
{
    g_autoptr(Spec) spec = lab_spec(NULL, "");
    const ManagedSpec *managed = spec->managed;
    const ManagedPool *pool = pool_at(spec, 0);

    g_assert_cmpstr(managed->resource_group, ==, "pitcrew-lab");
    g_assert_cmpstr(managed->admin, ==, "azureuser");
    g_assert_cmpstr(managed->homes, ==, "/shared/home");
    g_assert_true(managed->network.nat && !managed->network.login_from[0]);
    g_assert_true(managed->login_max == 0 && managed->data_disk_gb == 128);
    g_assert_true(managed->slurm.source == FROM_DISTRIBUTION);
    g_assert_true(managed->slurm.accounting == ACCOUNTING_NONE);
    g_assert_true(pool->kind == POOL_HPC && pool->is_default && pool->scale.min == 0);
    g_assert_cmpint(pool->scale.idle_ms, ==, 5 * MINUTE_MS);
    assert_joined(pool->scale.names, "lab-hpc-1 lab-hpc-2 lab-hpc-3 lab-hpc-4");
    assert_mounts(&pool->recipe, "/shared=/data/shared ");
}

static void test_complete(void)
{
    g_autoptr(json_t) definition = lab_read(LAB_COMPLETE, NULL, NULL);
    g_autoptr(Spec) spec = definition_spec(definition, NULL);
    const ManagedSpec *managed = spec->managed;
    const ManagedPool *hpc = pool_at(spec, 0), *cheap = pool_at(spec, 1);
    const ProjectRef *first = cheap->recipe.projects->pdata[0];
    const ProjectRef *second = cheap->recipe.projects->pdata[1];

    g_assert_cmpstr(managed->location, ==, "westus2");
    g_assert_cmpstr(g_hash_table_lookup(managed->tags, "cost centre"), ==, "007");
    assert_joined(managed->network.login_from, "192.0.2.1/32 198.51.100.0/24");
    g_assert_true(managed->login_min == 2 && managed->login_max == 3);
    g_assert_true(managed->slurm.source == FROM_REPOSITORY);
    g_assert_true(managed->slurm.accounting == ACCOUNTING_MYSQL);
    g_assert_cmpstr(managed->slurm.database_password_file, ==, "/etc/pitcrew/db.secret");

    assert_joined(hpc->scale.names, "lab-hpc-1 lab-hpc-3 lab-hpc-4");
    assert_joined(hpc->scale.keep_alive, "lab-hpc-1 lab-hpc-4");
    assert_joined(cheap->scale.names, "lab-cheap-1-1 lab-cheap-1-2");
    g_assert_true(cheap->kind == POOL_HTC && cheap->scale.min == 2 && cheap->spot);
    g_assert_false(hpc->is_default); /* a partition is */

    g_assert_cmpstr(hpc->recipe.image, ==, "p:o:s:1.0.0");
    g_assert_cmpstr(cheap->recipe.image, ==, "p:o:s:2.0.0");
    g_assert_cmpstr(hpc->recipe.cloud_init, ==, "#cloud-config\npackages: [git]\n");
    g_assert_cmpstr(cheap->recipe.cloud_init, ==, "#!/bin/sh");
    g_assert_cmpint(cheap->recipe.os_disk_gb, ==, 64);
    assert_mounts(&hpc->recipe, "/apps=/data/apps /apps/tools=/tools /shared=/data/shared ");
    assert_mounts(&cheap->recipe, "/apps=/data/apps /apps/tools=/lustrefs /shared=/data/shared ");
    g_assert_cmpstr(first->version, ==, "1.10");
    g_assert_cmpstr(second->folder, ==, "/etc/pitcrew/own");
    g_assert_cmpstr(g_hash_table_lookup(hpc->recipe.config, "app.port"), ==, "27000");
    g_assert_cmpstr(g_hash_table_lookup(cheap->recipe.config, "app.port"), ==, "1");
}

static void test_spellings(void)
{
    static const char *const CASES[][4] = {
        {NULL, "    idle_time: 8h", "pools.hpc.idle_time", "8h"},
        {NULL, "    idle_time: 08:00:00", "pools.hpc.idle_time", "8h"},
        {NULL, "    idle_time: 1-00:30", "pools.hpc.idle_time", "1d30m"},
        {NULL, "    idle_time: Never", "pools.hpc.idle_time", "never"},
        {NULL, "    kind: HTC", "pools.hpc.kind", "htc"},
        {NULL, "    default: Yes", "pools.hpc.default", "true"},
        {NULL, "slurm: {version: 22.10}", "slurm.version", "22.10"},
        {NULL, "slurm: {accounting: false}", "slurm.accounting", "none"},
        {"max_nodes: 4", "max_nodes: 010", "pools.hpc.max_nodes", "10"},
        {"Standard_HB120rs_v3", "STANDARD_HB120RS_V3", "pools.hpc.size", "Standard_HB120rs_v3"},
        {"Standard_HB120rs_v3", "standard_hb120-16rs_v3", "pools.hpc.size",
         "Standard_HB120-16rs_v3"},
        {"Standard_HB120rs_v3", "standard_nd96isr_h100_v5", "pools.hpc.size",
         "Standard_ND96isr_H100_v5"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(json_t) definition = lab_definition(CASES[i][0], CASES[i][1]);

        g_assert_cmpstr(json_string_value(definition_get(definition, CASES[i][2])), ==,
                        CASES[i][3]);
    }
}

static void test_saved_on_windows(void)
{
    g_auto(GStrv) lines = g_strsplit(LAB_COMPLETE, "\n", -1);
    g_autofree char *crlf = g_strjoinv("\r\n", lines);
    g_autofree char *text = g_strconcat("\ufeff", crlf, NULL);
    g_autoptr(json_t) clean = lab_read(LAB_COMPLETE, NULL, NULL);
    g_autoptr(json_t) saved = lab_read(text, NULL, NULL);

    g_assert_true(json_equal(clean, saved));
}

static void test_short_subnet(void)
{
    g_autoptr(Spec) spec = lab_spec(NULL, "network: {subnet: g/net/compute}");

    g_assert_cmpstr(spec->managed->network.subnet, ==,
                    LAB_GROUP "Microsoft.Network/virtualNetworks/net/subnets/compute");
    g_assert_false(spec->managed->network.nat);
}

static void test_refusals(void)
{
    static const struct {
        const char *old, *new;
        int line;
        const char *words; /* of the cause or the remedy */
    } CASES[] = {
        {"max_nodes", "max_node", 15, "Did you mean \"max_nodes\"?"},
        {"max_nodes", "MaxNodes", 15, "Did you mean \"max_nodes\"?"},
        {"scheduler:", "schedular:", 10, "Did you mean \"scheduler\"?"},
        {NULL, "spot: true", 16, "belongs under pools"},
        {NULL, "    max_nodes: 8", 16, "line 15"},
        {NULL, "image: p:o:s:2", 16, "line 8"},
        {NULL, "  - {name: HPC, size: Standard_F2, nodes: 1}", 16, "appears twice"},
        {NULL, "    idle_time: 8:00", 16, "Write all three parts"},
        {NULL, "    min_nodes: 5", 16, "more than max_nodes"},
        {NULL, "    nodes: 5", 16, "stands beside"},
        {NULL, "    spot: true", 16, "not for an hpc pool"},
        {NULL, "    max_price: 1", 16, "is for Spot"},
        {NULL, "    keep_alive: lab-hpc-5", 16, "Its nodes are lab-hpc-[1-4]"},
        {NULL, "    mounts: [{path: /a}]", 16, "for the whole cluster"},
        {NULL, "    run_list: [a]", 16, "Chef"},
        {"    max_nodes: 4\n", "", 13, "how many nodes"},
        {"max_nodes: 4", "max_nodes: 1001", 15, "from 1 to 1000"},
        {"name: hpc", "name: login", 13, "Choose another name"},
        {"name: lab", "name: Lab_1", 1, "lower-case"},
        {"Standard_HB120rs_v3", "HB120", 14, "whole name"},
        {"image: p:o:s:1.0.0\n", "", 10, "no image"},
        {"p:o:s:1.0.0", "cycle.image.ubuntu22", 8, "only CycleCloud knows"},
        {"Standard_D4s_v5", "TODO", 11, "scheduler.size is still TODO"},
        {"hscHR4f", "", 9, "cut short"},
        {"[" LAB_KEY "]", "[]", 9, "nobody could log in"},
        {NULL, "mounts: [{path: /a, type: netapp}]", 16, "not part of Pitcrew"},
        {NULL, "lustre: {size: 4}", 16, "not part of Pitcrew"},
        {NULL, "mounts: [{path: /a, address: b}]", 16, "no export"},
        {NULL, "mounts: [{path: /a}, {path: /a/}]", 16, "mounted twice"},
        {NULL, "mounts: [{path: /etc}]", 16, "the system needs"},
        {NULL, "mounts: [{path: /data, address: a, export: /b}]", 16, "data disk"},
        {NULL, "homes: /scratch", 16, "would be lost"},
        {NULL, "projects: [{name: a, folder: b}]", 16, "both name and folder"},
        {NULL, "cloud_init_file: /no/such", 16, "cannot read /no/such"},
        {NULL, "tags: {Pitcrew-x: 1}", 16, "starts with \"pitcrew\""},
        {NULL, "users: [{name: a, uid: 2000}, {name: b, uid: 2000}]", 16, "appears twice"},
        {NULL, "users: [{name: slurm}]", 16, "has for itself"},
        {NULL, "network: {login_from: 192.0.2.1}", 16, "there are none"},
        {NULL, "network: {address_space: 10.1.2.0/16}", 16, "first address"},
        {NULL, "network: {subnet: a/b/c, bastion: true}", 16, "that Pitcrew makes"},
        {NULL, "slurm: {version: 22.1}", 16, "both digits"},
        {NULL, "slurm: {accounting: mysql}", 16, "slurm.database is missing"},
        {NULL, "slurm: {database: {password: x}}", 16, "password_file"},
        {NULL, "slurm: {source: image, packages: /a.deb}", 16, "is not used"},
        {NULL, "slurm: {partitions: [{name: all, pools: hpc}]}", 16, "cannot be called"},
        {NULL, "slurm: {partitions: [{name: a, pools: b}]}", 16, "no pool \"b\""},
        {NULL, "    default: true\nslurm: {partitions: [{name: a, default: 1}]}", 17, "both"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = lab_with(CASES[i].old, CASES[i].new);
        g_autofree char *place = g_strdup_printf("/etc/pitcrew/lab.yaml:%d:", CASES[i].line);
        g_autoptr(Error) err = NULL;
        g_autoptr(json_t) definition = lab_read(text, NULL, &err);
        g_autofree char *said = err ? g_strjoin(" | ", err->cause, err->remedy, NULL) : NULL;

        if (!said || !err->remedy || !g_str_has_prefix(said, place) ||
            !strstr(said, CASES[i].words)) {
            g_printerr("%s: %s\n", CASES[i].new, said ? said : "accepted");
            g_test_fail();
        }
    }
}

static void test_site_defaults(void)
{
    static const char DEFAULTS[] =
        "azure:\n"
        "  endpoints: {resource_manager: \"https://arm.test\", login: \"https://login.test\"}\n"
        "  auth: {method: managed-identity, client_id: " LAB_GUID "}\n"
        "  location: eastus\n"
        "  ca_file: ca.pem\n"
        "tags: {a: site, b: site}\n"
        "network: {nat: true, bastion: true}\n"
        "projects: [{name: site}]\n";
    g_autofree char *text = lab_with("  location: westus2\n", "");
    g_autofree char *own = g_strconcat(text,
                                       "tags: {b: own}\nnetwork: {subnet: a/b/c}\n"
                                       "projects: []\n",
                                       NULL);
    g_autoptr(json_t) definition = lab_read(own, DEFAULTS, NULL);
    g_autoptr(Error) missing = NULL;
    g_autoptr(Error) named = NULL;

    g_assert_cmpstr(json_text_at(definition, "azure.location"), ==, "eastus");
    g_assert_cmpstr(json_text_at(definition, "azure.ca_file"), ==, "/home/ca.pem");
    g_assert_cmpstr(json_text_at(definition, "tags.a"), ==, "site");
    g_assert_cmpstr(json_text_at(definition, "tags.b"), ==, "own");
    g_assert_null(json_at(definition, "azure.endpoints"));
    g_assert_null(json_at(definition, "azure.auth.client_id"));
    g_assert_null(json_at(definition, "network.bastion"));
    g_assert_cmpuint(json_array_size(json_at(definition, "projects")), ==, 0);

    g_assert_null(lab_read(text, NULL, &missing));
    g_assert_nonnull(strstr(missing->remedy, "/home/defaults.yaml"));
    g_assert_null(lab_read(text, "\nname: other\n", &named));
    g_assert_true(g_str_has_prefix(named->cause, "/home/defaults.yaml:2:"));
}

static void test_site_lines(void)
{
    static const char DEFAULTS[] = "slurm: {extra: \"# the site's\\nA=1\\nB=1\\n\"}";
    g_autofree char *text = lab_with(NULL, "slurm: {extra: b = 2}");
    g_autoptr(json_t) definition = lab_read(text, DEFAULTS, NULL);
    g_autofree char *written = definition_to_yaml(definition, NULL);
    g_autoptr(json_t) again = lab_read(written, DEFAULTS, NULL);

    g_assert_cmpstr(json_text_at(definition, "slurm.extra"), ==, "# the site's\nA=1\nb = 2");
    g_assert_true(json_equal(definition, again));
}

static void test_named_files(void)
{
    g_autofree char *folder = g_dir_make_tmp("pitcrew-XXXXXX", NULL);
    g_autofree char *keys = g_build_filename(folder, "keys", NULL);
    g_autofree char *script = g_build_filename(folder, "script", NULL);
    g_autofree char *path = g_build_filename(folder, "lab.yaml", NULL);
    g_autofree char *text = lab_with("{keys: [" LAB_KEY "]}", "{key_files: keys}\n"
                                                              "cloud_init_file: script");

    g_file_set_contents(keys, "\ufeff# two\r\n" LAB_KEY "\r\n\r\n" LAB_KEY "b", -1, NULL);
    g_file_set_contents(script, "#!/bin/sh\r\ntrue\r\n", -1, NULL);

    g_autoptr(json_t) definition = definition_read_at_home((SpecFile){text, path}, folder, NULL);

    g_assert_true(g_remove(keys) == 0 && g_remove(script) == 0 && g_remove(folder) == 0);

    g_autoptr(Spec) spec = definition_spec(definition, NULL);

    assert_joined(spec->managed->admin_keys, LAB_KEY " " LAB_KEY "b");
    g_assert_cmpstr(spec->managed->scheduler.cloud_init, ==, "#!/bin/sh\ntrue\n");
}

static void test_marks(void)
{
    g_autofree char *text = lab_with("    size: Standard_HB120rs_v3\n",
                                     "    size: TODO\n    image: almalinux8\n    todo: [ask]\n");
    g_autoptr(Spec) spec = definition_preview((SpecFile){text, "/f"}, NULL, NULL);
    char **marks = spec->managed->unsettled;

    g_assert_null(pool_at(spec, 0)->recipe.size);
    g_assert_cmpstr(pool_at(spec, 0)->recipe.image, ==, "almalinux8");
    g_assert_cmpuint(g_strv_length(marks), ==, 3);
    g_assert_cmpstr(marks[0], ==, "/f:14:11: pools.hpc.size is still TODO");
    g_assert_true(g_str_has_prefix(marks[1], "/f:15:12: pools.hpc.image: almalinux8 is a name"));
    g_assert_cmpstr(marks[2], ==, "/f:16:12: pools.hpc.todo: ask");
    g_assert_null(lab_read(text, NULL, NULL));
}

/* Any one value may be left for later, but a name. */
static void test_marks_anywhere(void)
{
    g_autoptr(json_t) definition = lab_read(LAB_COMPLETE, NULL, NULL);
    g_autofree char *text = definition_to_yaml(definition, NULL);
    g_autoptr(GRegex) values =
        g_regex_new("(?<!name)(?<!packages): \\K[^|\\n]+$", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int start = 0, end = 0;

    for (g_regex_match(values, text, 0, &match);
         g_match_info_fetch_pos(match, 0, &start, &end) && g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *marked = g_strdup_printf("%.*sTODO%s", start, text, text + end);
        g_autoptr(Error) err = NULL;
        g_autoptr(Spec) spec = definition_preview((SpecFile){marked, "/f"}, NULL, &err);

        if (!spec || g_strv_length(spec->managed->unsettled) != 1) {
            g_printerr("%.40s: %s\n", marked + start - 20, err ? err->cause : "no mark");
            g_test_fail();
        }
    }
    g_assert_cmpint(end, >, 1000);
}

static void test_starter(void)
{
    g_autofree char *text = starter_file("lab-2", NULL, false, NULL);
    g_autoptr(Spec) spec = definition_preview((SpecFile){text, "/f"}, NULL, NULL);
    g_auto(GStrv) parts = g_strsplit(text, "\n# ", -1);

    g_assert_cmpstr(spec->name, ==, "lab-2");
    g_assert_cmpuint(g_strv_length(spec->managed->unsettled), ==, 4);
    g_assert_cmpuint(g_strv_length(parts), >, 5);
    g_assert_null(starter_file("Lab 2", NULL, false, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/spec/managed/defaults", test_defaults);
    g_test_add_func("/spec/managed/complete", test_complete);
    g_test_add_func("/spec/managed/spellings", test_spellings);
    g_test_add_func("/spec/managed/saved-on-windows", test_saved_on_windows);
    g_test_add_func("/spec/managed/short-subnet", test_short_subnet);
    g_test_add_func("/spec/managed/refusals", test_refusals);
    g_test_add_func("/spec/managed/site-defaults", test_site_defaults);
    g_test_add_func("/spec/managed/site-lines", test_site_lines);
    g_test_add_func("/spec/managed/named-files", test_named_files);
    g_test_add_func("/spec/managed/marks", test_marks);
    g_test_add_func("/spec/managed/marks-anywhere", test_marks_anywhere);
    g_test_add_func("/spec/managed/starter", test_starter);
    return g_test_run();
}
