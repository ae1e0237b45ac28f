#include "daemon/census.h"

#include "core/pitstop.h"

#define SMALL "Standard_F2s_v2"
#define LARGE "Standard_F72s_v2"

static const char FILE_TEXT[] =
    "name: demo\n"
    "azure: {endpoints: {resource_manager: 'https://127.0.0.1:1', login: 'https://127.0.0.1:1'},\n"
    "        subscription: 00000000-0000-0000-0000-000000000000, resource_group: demo,\n"
    "        auth: {method: managed-identity}, metadata_url: 'http://127.0.0.1:1'}\n"
    "ssh: {user: root, key_file: key}\n"
    "scheduler: {host: scheduler}\n"
    "prices: {table: {standard_f2s_v2: 1, " SMALL "/spot: 0.25}}\n"
    "pools:\n"
    "  - {name: hpc, scale_sets: [a, b]}\n"
    "  - {name: own, scale_sets: [c], cost_per_hour: 27.20}\n";

typedef struct {
    Spec *spec;
    World *world;
    Tariff *tariff;
} Rig;

static void set_up(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autoptr(Error) err = NULL;

    *rig = (Rig){spec_parse(FILE_TEXT, "/demo.yaml", &err), world_new(), tariff_new(NULL)};
    g_assert_cmpstr(err ? err->cause : NULL, ==, NULL);
}

static void tear_down(Rig *rig, const void *data G_GNUC_UNUSED)
{
    tariff_free(rig->tariff);
    world_free(rig->world);
    spec_free(rig->spec);
}

/* A letter for each VM: running, stopped, changing, or running at the Large size. Its id is the
 * set's and its place, as in "a0". */
static SetView *add_set(Rig *rig, const char *id, const char *pool, bool spot, const char *vms)
{
    SetView *set = world_add_set(rig->world, id, pool, pool);
    ScaleSet *model = g_new(ScaleSet, 1);
    GPtrArray *instances = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);

    *model = (ScaleSet){.size = g_strdup(SMALL), .location = g_strdup("eastus"), .spot = spot};
    for (const char *vm = vms; *vm; vm++) {
        Instance *instance = g_new(Instance, 1);

        *instance = (Instance){.vm_id = g_strdup_printf("%s%d", id, (int)(vm - vms)),
                               .state = *vm == 'c' ? INSTANCE_CHANGING : INSTANCE_READY,
                               .running = *vm == 'r' || *vm == 'L',
                               .settings = g_hash_table_new(g_str_hash, g_str_equal)};
        g_hash_table_insert(instance->settings, "sku.name", *vm == 'L' ? LARGE : SMALL);
        g_ptr_array_add(instances, instance);
    }
    world_see_model(set, model, 1);
    world_see_instances(rig->world, set, instances, 1);
    return set;
}

static void assert_census(const Rig *rig, const char *want)
{
    g_auto(Census) census = census_take(rig->spec, rig->world, rig->tariff);
    g_autoptr(GString) got = g_string_new(NULL);

    for (unsigned i = 0; i < census.counts->len; i++) {
        const Count *count = &g_array_index(census.counts, Count, i);
        const int *vms = count->reading.vms;
        g_autofree char *price = money_format(count->reading.price);

        g_string_append_printf(got, "%s %d/%d/%d at %s; ", count->name, vms[USE_ANY],
                               vms[USE_UPGRADE], vms[USE_REPAIR], price);
    }
    for (char **pool = census.unseen; pool && *pool; pool++)
        g_string_append_printf(got, "%s unseen; ", *pool);
    g_assert_cmpstr(got->str, ==, want);
}

static void test_prices(Rig *rig, const void *data G_GNUC_UNUSED)
{
    add_set(rig, "a", "hpc", false, "rLscr");
    add_set(rig, "b", "hpc", true, "rs");
    add_set(rig, "c", "own", false, "");
    assert_census(rig, "hpc 3/0/0 at 1.00; hpc 1/0/0 at unknown; hpc 1/0/0 at 0.25; "
                       "own 0/0/0 at 27.20; ");
}

static void test_unseen(Rig *rig, const void *data G_GNUC_UNUSED)
{
    add_set(rig, "a", "hpc", false, "r")->list_error = error_new(ERR_TRANSIENT, NULL, "throttled");
    world_add_set(rig->world, "c", "own", "own");
    assert_census(rig, "hpc unseen; own unseen; ");
}

static void test_losses(Rig *rig, const void *data G_GNUC_UNUSED)
{
    static const struct {
        Purpose purpose;
        Step step;
        const char *want;
    } CASES[] = {
        {PURPOSE_UPGRADE, STEP_CLOSING, "hpc 2/0/0 at 1.00; "}, /* not seen to be empty */
        {PURPOSE_UPGRADE, STEP_APPLYING, "hpc 2/1/0 at 1.00; "},
        {PURPOSE_RESTORE, STEP_HELD, "hpc 2/1/0 at 1.00; "},
        {PURPOSE_REPAIR, STEP_BOOTING, "hpc 2/0/1 at 1.00; "},
        {PURPOSE_UPGRADE, STEP_OPENED, "hpc 2/0/0 at 1.00; "},
    };
    PitStop *stop = row_new(&PIT_STOP_ROW, 1, 0);

    add_set(rig, "a", "hpc", false, "rr");
    stop->vm_id = g_strdup("a1");
    pitstop_enlist(stop, rig->world);
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        stop->purpose = CASES[i].purpose;
        stop->step = CASES[i].step;
        assert_census(rig, CASES[i].want);
    }
}

#define ADD(name, test) g_test_add("/census/" name, Rig, NULL, set_up, test, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("each-vm-is-priced-by-its-own-size-and-priority", test_prices);
    ADD("a-pool-that-is-not-listed-is-not-taken-for-empty", test_unseen);
    ADD("a-pit-stop-is-a-loss-until-it-reopens", test_losses);
    return g_test_run();
}
