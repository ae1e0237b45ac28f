#include "core/actions.h"

#include <string.h>

static const Standing RUNNING = {CLUSTER_RUNNING, .managed = true, .has_login = true};

/* Why not, or "" if it is available. */
static const char *refusal(Action action, Standing standing, Role role)
{
    static char cause[200];
    g_autoptr(Error) err = NULL;
    bool available = action_is_available(action, &standing, role, &err);

    g_assert_cmpint(available, ==, err == NULL);
    g_strlcpy(cause, err ? err->cause : "", sizeof cause);
    return cause;
}

static void test_states(void)
{
    /* Creating, Running, Failed, Terminating, Terminated. */
    static const struct {
        Action action;
        const char *available;
    } CASES[] = {
        {ACTION_KEYS, "yyyyy"},          {ACTION_CLONE, "yyyyy"},
        {ACTION_TERMINATE, "yyyyy"},     {ACTION_DELETE, "yyyyy"},
        {ACTION_RECONFIGURE, "yyy--"},   {ACTION_APPLY, "yyy--"},
        {ACTION_COMMIT, "yy---"},        {ACTION_UPGRADE, "-y---"},
        {ACTION_SLURM, "-y---"},         {ACTION_SCALE, "-y---"},
        {ACTION_RESTART_LOGIN, "-y---"}, {ACTION_RESTART_CLUSTER, "-y---"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        for (ClusterState state = CLUSTER_CREATING; state <= CLUSTER_TERMINATED; state++) {
            Standing standing = {state, .managed = true, .has_login = true};
            g_autofree char *why = g_strconcat("the cluster is ", CLUSTER_STATE_NAMES[state], NULL);

            g_assert_cmpstr(refusal(CASES[i].action, standing, ROLE_ADMIN), ==,
                            CASES[i].available[state] == 'y' ? "" : why);
        }
    }
}

static void test_a_viewer_only_looks(void)
{
    g_assert_cmpstr(refusal(ACTION_NONE, RUNNING, ROLE_VIEWER), ==, "");
    for (Action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        g_assert_true(action_name(action) && action_title(action));
        g_assert_true(
            g_str_has_prefix(refusal(action, RUNNING, ROLE_VIEWER), "this needs the role"));
    }
}

static void test_site_code_needs_an_admin(void)
{
    static const Action AS_ROOT[] = {ACTION_APPLY, ACTION_SLURM,   ACTION_PROJECTS, ACTION_HOOKS,
                                     ACTION_KEYS,  ACTION_UPGRADE, ACTION_USERS};

    for (size_t i = 0; i < G_N_ELEMENTS(AS_ROOT); i++)
        g_assert_cmpstr(refusal(AS_ROOT[i], RUNNING, ROLE_OPERATOR), ==,
                        "this needs the role admin");
    g_assert_cmpstr(refusal(ACTION_NODES, RUNNING, ROLE_OPERATOR), ==, "");
}

static void test_adopted_and_committed(void)
{
    Standing adopted = {CLUSTER_RUNNING}, committed = RUNNING;

    committed.committed = true;
    g_assert_nonnull(strstr(refusal(ACTION_TERMINATE, adopted, ROLE_ADMIN), "adopted"));
    g_assert_nonnull(strstr(refusal(ACTION_SCALE, adopted, ROLE_ADMIN), "adopted"));
    g_assert_cmpstr(refusal(ACTION_RESTART_WORKERS, adopted, ROLE_ADMIN), ==, "");
    g_assert_cmpstr(refusal(ACTION_DELETE, adopted, ROLE_ADMIN), ==, "");
    g_assert_nonnull(strstr(refusal(ACTION_RELEASE, RUNNING, ROLE_ADMIN), "Pitcrew made"));
    g_assert_nonnull(strstr(refusal(ACTION_SCALE, committed, ROLE_ADMIN), "committed"));
    g_assert_nonnull(strstr(refusal(ACTION_COMMIT, committed, ROLE_ADMIN), "committed"));
    g_assert_cmpstr(refusal(ACTION_UPGRADE, committed, ROLE_ADMIN), ==, "");
}

static void test_the_second_names_the_first(void)
{
    Standing upgrading = RUNNING, serviced = RUNNING, held = RUNNING;
    Standing aligning = {CLUSTER_RUNNING, .aligning = true};

    held.held = true;
    upgrading.upgrade = "upgrade 7";
    serviced.service = "a restart";
    g_assert_cmpstr(refusal(ACTION_RESTART_CLUSTER, upgrading, ROLE_ADMIN), ==,
                    "upgrade 7 is under way");
    g_assert_cmpstr(refusal(ACTION_UPGRADE, serviced, ROLE_ADMIN), ==, "a restart is under way");
    g_assert_cmpstr(refusal(ACTION_SCALE, upgrading, ROLE_ADMIN), ==, "");
    g_assert_nonnull(strstr(refusal(ACTION_UPGRADE, aligning, ROLE_ADMIN), "alignment"));
    g_assert_nonnull(strstr(refusal(ACTION_RESTART_LOGIN, held, ROLE_ADMIN), "is closed"));
    g_assert_cmpstr(refusal(ACTION_UPGRADE_SCHEDULER, held, ROLE_ADMIN), ==, "");
    /* Nothing may stand in the way of stopping something. */
    upgrading.service = serviced.service;
    g_assert_cmpstr(refusal(ACTION_STEER_UPGRADE, upgrading, ROLE_ADMIN), ==, "");
    g_assert_cmpstr(refusal(ACTION_TERMINATE, upgrading, ROLE_ADMIN), ==, "");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/actions/follow-the-state", test_states);
    g_test_add_func("/actions/a-viewer-only-looks", test_a_viewer_only_looks);
    g_test_add_func("/actions/site-code-needs-an-admin", test_site_code_needs_an_admin);
    g_test_add_func("/actions/adopted-and-committed-clusters", test_adopted_and_committed);
    g_test_add_func("/actions/the-second-names-the-first", test_the_second_names_the_first);
    return g_test_run();
}
