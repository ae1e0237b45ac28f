#include "daemon/findings.h"

#include "core/scale.h"

static void test_people(void)
{
    g_auto(GStrv) names = ordinary_accounts("root:x:0:0:root:/root:/bin/bash\n"
                                            "system:x:999:999::/:/bin/sh\n"
                                            "user1:x:1000:1000::/home/user1:/bin/bash\n"
                                            "ours:x:1001:1001::/home/ours:/bin/bash\n"
                                            "slurm:x:11100:11100::/:/usr/sbin/nologin\r\n"
                                            "munge:x:11101:11101::/:/bin/false\n"
                                            "nobody:x:65534:65534::/:/bin/sh\n"
                                            "user2:*:1500000000:100::/home/user2:",
                                            1001);
    g_autofree char *joined = g_strjoinv(" ", names);

    g_assert_cmpstr(joined, ==, "user1 user2");
}

static void test_broken_lines(void)
{
    g_assert_null(ordinary_accounts("", 0));
    g_assert_null(ordinary_accounts("\n\nshort:x:1000\n+::::::\nword:x:many:1::/:/bin/sh\n", 5));
}

static Node *add_node(Snapshot *slurm, const char *name)
{
    Node *node = snapshot_add_node(slurm, name);

    node->partitions = g_strsplit("hpc", ",", -1);
    return node;
}

static void add_vm(GPtrArray *instances, const char *name)
{
    Instance *instance = g_new(Instance, 1);

    *instance = (Instance){.vm_id = g_strdup(name), .state = INSTANCE_READY, .running = true};
    g_ptr_array_add(instances, instance);
}

static void add_berth(World *world, const char *node, const char *vm_id, BerthStep step)
{
    Berth *berth = row_new(&BERTH_ROW, ++world->last_id, 0);

    berth->set = g_strdup("set");
    berth->node = g_strdup(node);
    berth->vm_id = g_strdup(vm_id);
    berth->step = step;
    world_add_row(world, &berth->row);
}

static void test_comings_and_goings(void)
{
    g_autoptr(World) world = world_new();
    g_autoptr(json_t) findings = json_array();
    GPtrArray *instances = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    Snapshot *slurm = snapshot_new();
    Partition *partition = g_new0(Partition, 1);

    partition->name = g_strdup("hpc");
    g_ptr_array_add(slurm->partitions, partition);
    add_node(slurm, "going")->switched_off = true;
    add_berth(world, "going", "spent", BERTH_SPENT);
    add_vm(instances, "spent");
    add_node(slurm, "coming");
    add_berth(world, "coming", NULL, BERTH_ORDERED);
    add_node(slurm, "orphan");
    add_vm(instances, "stray");
    world_see_instances(world, world_add_set(world, "set", "hpc", "hpc"), instances, 1);
    world_see_slurm(world, slurm);

    findings_of_mapping(world, &(PoolSpec){.name = "hpc", .partition = "hpc"}, findings, findings);
    g_assert_cmpuint(json_array_size(findings), ==, 2);
    g_assert_cmpstr(json_text_at(json_array_get(findings, 0), "cause"), ==,
                    "no Slurm node has the address of stray");
    g_assert_cmpstr(json_text_at(json_array_get(findings, 1), "cause"), ==,
                    "no VM of the pool has the address of orphan");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/findings/only people who can log in are ordinary", test_people);
    g_test_add_func("/findings/a broken line is nobody", test_broken_lines);
    g_test_add_func("/findings/a VM or node that comes or goes is no stray",
                    test_comings_and_goings);
    return g_test_run();
}
