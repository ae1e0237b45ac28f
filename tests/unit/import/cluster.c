/* What carries over, what is marked, and what is refused. */
#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "import/importer.h"
#include "spec/definition.h"
#include "support/imported.h"

static Imported import_site_with(const char *old, const char *new, const char *given)
{
    g_autofree char *text = text_with(SITE, old, new);
    Imported imported = imported_from(text, given);

    if (!imported.spec)
        g_error("%s", imported.refusal->cause);
    g_assert_null(strstr(json_text_at(imported.result, "text"), "hunter2"));
    return imported;
}

static const ManagedPool *pool_of(const Imported *imported, const char *name)
{
    g_assert_nonnull(spec_pool(imported->spec, name));
    return spec_pool(imported->spec, name)->managed;
}

static void assert_recipe(const Recipe *recipe, const char *mounts, const char *projects)
{
    g_autoptr(GString) text = g_string_new(NULL);

    EACH (const MountSpec, mount, recipe->mounts)
        g_string_append_printf(text, "%s=%s:%s:%s ", mount->path, MOUNT_TYPE_NAMES[mount->type],
                               mount->address ? mount->address : "", mount->export);
    g_assert_cmpstr(text->str, ==, mounts);
    g_string_truncate(text, 0);
    EACH (const ProjectRef, project, recipe->projects)
        g_string_append_printf(text, "%s:%s:%s ", project->name, project->spec,
                               project->version ? project->version : "");
    g_assert_cmpstr(text->str, ==, projects);
}

#define APPS "/apps=nfs:10.0.1.4:/vol/apps "
#define SCRATCH "/scratch=lustre:10.0.2.4:/lustrefs/scratch "
#define SHARED "/shared=nfs::/data/shared "

static void test_roles(void)
{
    g_auto(Imported) site = import_site_with(NULL, NULL, NULL);
    const ManagedSpec *managed = site.spec->managed;

    g_assert_cmpstr(site.spec->name, ==, "chem-lab");
    g_assert_cmpstr(managed->location, ==, "westus2");
    g_assert_true(
        g_str_has_suffix(managed->network.subnet, "/virtualNetworks/net/subnets/compute"));
    g_assert_cmpstr(g_hash_table_lookup(managed->tags, "project"), ==, "4711");
    g_assert_cmpstr(g_hash_table_lookup(managed->tags, "team"), ==, "chemistry");
    g_assert_cmpstr(managed->slurm.version, ==, "24.05");
    g_assert_cmpstr(managed->scheduler.size, ==, "Standard_D4s_v5");
    g_assert_cmpstr(managed->scheduler.image, ==, "publisher:offer:sku:1.0.0");
    g_assert_cmpint(managed->data_disk_gb, ==, 500);
    g_assert_cmpint(managed->scheduler.os_disk_gb, ==, 0);
    g_assert_cmpstr(managed->login.size, ==, "Standard_D2s_v5");
    g_assert_true(managed->login_min == 2 && managed->login_max == 3);
    g_assert_cmpstr(managed->login.cloud_init, ==,
                    "#!/bin/sh\necho \"$HOME ${USER:-root}\" # stays\n");
    assert_recipe(&managed->scheduler, APPS SHARED, "site:default:1.10 ");
    g_assert_cmpstr(((MountSpec *)managed->login.mounts->pdata[0])->options, ==, "hard,vers=3");
}

static void test_pools(void)
{
    g_auto(Imported) site = import_site_with(NULL, NULL, NULL);
    const ManagedPool *mpi = pool_of(&site, "mpi"), *cheap = pool_of(&site, "Cheap_1");
    const ManagedPool *train = pool_of(&site, "train");
    const PartitionSpec *partition = site.spec->managed->slurm.partitions->pdata[0];

    g_assert_cmpuint(site.spec->pools->len, ==, 3);
    g_assert_true(mpi->kind == POOL_HPC && cheap->kind == POOL_HTC && train->kind == POOL_GPU);
    g_assert_cmpint(mpi->scale.max, ==, 8);    /* the cores are the lower limit */
    g_assert_cmpint(cheap->scale.max, ==, 10); /* the nodes are */
    g_assert_cmpint(cheap->scale.min, ==, 2);
    g_assert_true(cheap->spot && !mpi->spot);
    g_assert_cmpstr(cheap->max_price, ==, "0.05");
    g_assert_cmpint(train->scale.idle_ms, ==, -1);
    g_assert_cmpstr(train->recipe.image, ==, "cycle.image.ubuntu22");
    g_assert_true(partition->is_default && text_equal(partition->name, "short"));
    g_assert_cmpstr(partition->pools[0], ==, "Cheap_1");
    g_assert_cmpstr(g_hash_table_lookup(mpi->recipe.config, "app.port"), ==, "27000");
    g_assert_cmpstr(g_hash_table_lookup(cheap->recipe.config, "app.port"), ==, "27001");
    g_assert_cmpstr(g_hash_table_lookup(cheap->recipe.config, "app.debug"), ==, "False");
    assert_recipe(&cheap->recipe, APPS SCRATCH SHARED, "site:default:1.10 ");
}

static void test_parameters(void)
{
    g_auto(Imported) site = import_site_with(
        NULL, NULL,
        "{\"cores\": 240, \"BootSize\": \"128\", \"Accounting\": \"true\", \"Region\": null,"
        " \"Extra\": \"MaxJobCount=9\\r\\nSuspendTime=600\\r\\n\","
        " \"Specs\": {\"b:x:2.0\": {\"Order\": 10100}, \"k\": {\"Project\": \"a\", \"Spec\": \"y\","
        " \"Version\": \"1\", \"Locker\": \"l\", \"Order\": 1500}}}");
    const ManagedPool *mpi = pool_of(&site, "mpi");
    const SlurmSpec *slurm = &site.spec->managed->slurm;

    g_assert_cmpint(mpi->scale.max, ==, 4);
    g_assert_cmpint(mpi->recipe.os_disk_gb, ==, 128);
    g_assert_cmpint(mpi->scale.idle_ms, ==, 600000);
    g_assert_cmpstr(slurm->extra, ==, "MaxJobCount=9\n");
    g_assert_true(slurm->accounting == ACCOUNTING_MYSQL && !slurm->database_password_file);
    g_assert_cmpstr(slurm->database_host, ==, "db.example.org");
    assert_recipe(&mpi->recipe, APPS SCRATCH SHARED,
                  "site:default:1.10 a:y:1 tuning:early: b:x:2.0 ");
}

static void test_own_storage(void)
{
    g_auto(Imported) site = import_site_with(
        "    [[node head]]\n",
        "[[[configuration cyclecloud.mounts.tools]]]\nmountpoint = /tools\n[[node head]]\n"
        "[[[volume tools]]]\nSize = 20\nMount = tools\n"
        "[[[configuration cyclecloud.exports.tools]]]\nexport_path = /tools\n",
        NULL);

    g_assert_cmpint(site.spec->managed->data_disk_gb, ==, 520);
    assert_recipe(&site.spec->managed->login, APPS SHARED "/tools=nfs::/data/tools ",
                  "site:default:1.10 ");
}

#define IN_POOL(lines) "KeepAlive = true\n", lines "\n"

/* Each is on standard error and in the file, and `validate` has more to warn of for it. */
static void test_marks(void)
{
    static const char *const CASES[][3] = {
        {IN_POOL("Zone = 1, 2"), "pools.train: line 94: Zone = \"1,2\" does not carry over"},
        {IN_POOL("Unheard.Of = false"), "Unheard.Of = \"false\" does not carry over"},
        {IN_POOL("AdminPassword = hunter2"), "AdminPassword = (not shown)"},
        {IN_POOL("MachineType = Standard_F4, Standard_F8"), "also allows Standard_F8"},
        {IN_POOL("MachineType = \"\""), "pools.train.size: The template gives no MachineType"},
        {IN_POOL("MaxCount := undefined"), "pools.train.max_nodes: The template sets no maximum"},
        {IN_POOL("MaxCount = 0"), "allows no node here"},
        {IN_POOL("MaxCount = 5000"), "allows 5000 nodes, and a pool holds 1000"},
        {IN_POOL("MaxCount = ${max(1, 2)}"), "does not know the function max"},
        {IN_POOL("MaxCoreCount = many"), "\"many\", not a count"},
        {IN_POOL("InitialCount = 3"), "starts 3 nodes"},
        {IN_POOL("Region = eastus"), "Region is \"eastus\" here"},
        {IN_POOL("Tags.only = here"), "Tag only = here was left out"},
        {IN_POOL("CloudInit = '''echo $Password'''"), "CloudInit holds a password"},
        {IN_POOL("CloudInit = '''echo $Region'''"), "parameters filled in: Region"},
        {IN_POOL("[[[configuration]]]\napp.key = x$Password"), "app.key holds a password"},
        {IN_POOL("[[[configuration]]]\napp.token = hunter2"), "app.token may be a secret"},
        {IN_POOL("[[[configuration store]]]\nkey = hunter2"), "store.key may be a secret"},
        {IN_POOL("[[[configuration]]]\ndb.pwd = hunter2"), "db.pwd may be a secret"},
        {IN_POOL("[[[configuration]]]\nldap.bindpw = hunter2"), "ldap.bindpw may be a secret"},
        {IN_POOL("[[[configuration]]]\ndbs := {[Password=\"hunter2\"]}"), "dbs may be a secret"},
        {IN_POOL("Tags.token = hunter2"), "Tag token may be a secret"},
        {"ParameterType = Text", "DefaultValue = JobCompPass=hunter2", "holds a password"},
        {IN_POOL("MachineType = Standard_NC24r\n[[[configuration]]]\nslurm.hpc = true"),
         "slurm.hpc is true"},
        {IN_POOL("[[[configuration]]]\nrun_list = recipe[a]"), "Chef is not part of Pitcrew"},
        {IN_POOL("[[[configuration]]]\nslurm.partition = mpi"), "was in partition mpi"},
        {IN_POOL("[[[configuration]]]\nslurm.default_partition = true"), "short has it"},
        {IN_POOL("[[[configuration]]]\nslurm.autoscale = false"), "slurm.autoscale is off"},
        {IN_POOL("[[[volume big]]]\nSize = 99"), "Volume big (99 GB"},
        {IN_POOL("[[[input-endpoint web]]]"), "section input-endpoint web"},
        {IN_POOL("[[[network-interface a]]]\nAssociatePublicIpAddress = true"), "login_from"},
        {IN_POOL("[[node licence]]\nMachineType = Standard_B2s"), "node licence (Standard_B2s"},
        {IN_POOL("[[nodearray spare]]\nExtends = head\nInitialCount = true"), "one scheduler"},
        {IN_POOL("[[nodearry typo]]"), "section nodearry typo"},
        {IN_POOL("[environment net]"), "section environment net"},
        {"[[nodearray train]]", "[[nodearray all]]",
         "pools.all2: line 89: A pool cannot be called"},
        {"[[nodearray train]]", "[[nodearray cheap-1]]", "A pool cannot be called cheap-1"},
        {"slurm.hpc = false", "slurm.hpc = true", "An hpc pool cannot use Spot"},
        {"type = lustre", "type = beegfs", "Mount scratch is beegfs"},
        {"address = 10.0.1.4", "", "gives no cyclecloud.mounts.apps.address"},
        {"mountpoint = /apps", "mountpoint = /home", "would hide the home"},
        {"mountpoint = /apps", "mountpoint = /data", "left off the scheduler"},
        {"ParameterType = Text", "DefaultValue = Include /sched/x", "left out: Include /sched/x"},
        {"Category = Schedulers", "Autoscale = false", "Autoscale = \"false\""},
    };
    g_auto(Imported) plain = import_site_with(NULL, NULL, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(Imported) site = import_site_with(CASES[i][0], CASES[i][1], NULL);
        g_auto(GStrv) marks = json_strv_at(site.result, "marks");
        g_autofree char *all = g_strjoinv("\n", marks);
        unsigned warnings = g_strv_length(site.spec->managed->unsettled);

        if (!strstr(all, CASES[i][2]) || warnings <= g_strv_length(plain.spec->managed->unsettled))
            g_error("no mark says \"%s\":\n%s", CASES[i][2], all);
    }
}

static void test_parameters_of_no_use(void)
{
    g_auto(Imported) site = import_site_with(NULL, NULL, "Corez = 4\nSomethingElse = 1\n");
    const char *text = json_text_at(site.result, "text");

    g_assert_nonnull(strstr(text, "no parameter Corez. Did you mean Cores?"));
    g_assert_nonnull(strstr(text, "not a parameter of this template: SomethingElse"));
}

static void test_cannot_be_created(void)
{
    g_auto(Imported) site = import_site_with(NULL, NULL, NULL);
    g_autoptr(Error) err = NULL;
    SpecFile file = {json_text_at(site.result, "text"), "/cluster.yaml"};

    g_assert_null(definition_read(file, (SpecFile){0}, &err));
    g_assert_nonnull(strstr(err->cause, "more to settle"));
}

static void test_other_schedulers(void)
{
    static const char *const CASES[][2] = {
        {"[[nodearray a]]\n[[[cluster-init cyclecloud/pbspro:execute]]]", "is for OpenPBS"},
        {"[[nodearray a]]\n[[[configuration]]]\ngridengine.slot_type = a", "is for Grid Engine"},
        {"[[nodearray a]]\n[[[configuration]]]\nrun_list = recipe[lsf::worker]", "is for LSF"},
        {"[[nodearray a]]\n[[[configuration htcondor]]]\nversion = 9", "is for HTCondor"},
        {"Category = Filesystems\n[[nodearray a]]", "c is not a Slurm cluster"},
        {"[[node a]]\nMachineType = s\nImageName = i", "its nodes are a (s, i)"},
        {"[[nodearray a]]\n[cluster d]", "has 2 clusters"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = g_strconcat("[cluster c]\n", CASES[i][0], NULL);
        g_auto(Imported) refused = imported_from(text, NULL);

        g_assert_null(refused.result);
        g_assert_nonnull(strstr(refused.refusal->cause, CASES[i][1]));
    }
    g_auto(Imported) among = import_site_with("# A site's", "[cluster nfs]\n[[node a]]\n#", NULL);

    g_assert_cmpstr(among.spec->name, ==, "chem-lab");
}

static void test_vcpus(void)
{
    static const struct {
        const char *size;
        int vcpus;
    } CASES[] = {
        {"Standard_F2s_v2", 2},
        {"Standard_HB176rs_v4", 176},
        {"Standard_HB120-16rs_v3", 16},
        {"Standard_D4_v4", 4},
        {"Standard_D4_v2", 8},
        {"Standard_DS13_v2", 8},
        {"Standard_A9", 16},
        {"Standard_A8_v2", 8},
        {"Standard_GS5", 32},
        {"Standard_D99_v2", 0},
        {"Standard_NC24ads_A100_v4", 24},
        {"TODO", 0},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        g_assert_cmpint(size_vcpus(CASES[i].size), ==, CASES[i].vcpus);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/import/cluster/roles", test_roles);
    g_test_add_func("/import/cluster/pools", test_pools);
    g_test_add_func("/import/cluster/parameters", test_parameters);
    g_test_add_func("/import/cluster/own-storage", test_own_storage);
    g_test_add_func("/import/cluster/marks", test_marks);
    g_test_add_func("/import/cluster/parameters-of-no-use", test_parameters_of_no_use);
    g_test_add_func("/import/cluster/cannot-be-created", test_cannot_be_created);
    g_test_add_func("/import/cluster/other-schedulers", test_other_schedulers);
    g_test_add_func("/import/cluster/vcpus", test_vcpus);
    return g_test_run();
}
