#include "daemon/glance.h"

static void test_gpus(void)
{
    g_autoptr(json_t) gpus = gpus_read("Welcome, user1\n"
                                       "0, NVIDIA H100 80GB HBM3, 97, 70000, 81559, 61\r\n"
                                       "1, \033[2J\xff, [N/A], -1, 99999999999, [GPU is lost]\n");
    g_autofree char *text = json_format(gpus, false);

    g_assert_cmpstr(text, ==,
                    "[{\"index\":0,\"name\":\"NVIDIA H100 80GB HBM3\",\"utilization\":97,"
                    "\"memory_used_mib\":70000,\"memory_total_mib\":81559,\"temperature\":61},"
                    "{\"index\":1,\"name\":\"\uFFFD[2J\uFFFD\",\"utilization\":null,"
                    "\"memory_used_mib\":null,\"memory_total_mib\":null,\"temperature\":null}]");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/glance/gpus", test_gpus);
    return g_test_run();
}
