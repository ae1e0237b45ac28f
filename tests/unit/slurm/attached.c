#include "slurm/attached.h"

static void test_only_that_hosts_interactive_jobs(void)
{
    g_autoptr(json_t) jobs = slurm_read_attached("0|7|user1|lab-login-1\n"
                                                 "1|8|user1|lab-login-1\n"
                                                 "0|9|user2|lab-login-10\n"
                                                 "0|10|user2|LAB-login-1.example.org  \n"
                                                 "0|11+1|user3|10.0.0.5\n"
                                                 "0|12|user3\n",
                                                 "lab-login-1", "10.0.0.5");
    g_autofree char *text = json_format(jobs, false);

    g_assert_cmpstr(text, ==,
                    "[{\"id\":\"7\",\"user\":\"user1\"},{\"id\":\"10\",\"user\":\"user2\"},"
                    "{\"id\":\"11+1\",\"user\":\"user3\"}]");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/attached/only-that-hosts-interactive-jobs",
                    test_only_that_hosts_interactive_jobs);
    return g_test_run();
}
