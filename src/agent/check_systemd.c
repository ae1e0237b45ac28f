/* check_systemd.c - the system's state, and the services that must be running */
#include <string.h>

#include "agent/check.h"
#include "agent/setup.h"
#include "common/each.h"
#include "common/text.h"

static Verdict degraded(const Node *node)
{
    g_autoptr(Error) err = NULL;
    g_autoptr(GPtrArray) units = boot_failed_units(node, &err);
    g_autoptr(GString) names = g_string_new(NULL);

    if (!units)
        return verdict(CHECK_FAIL, "degraded; %s", err->cause);
    if (units->len == 0)
        return verdict(CHECK_PENDING, "degraded a moment ago, but no unit is failed now");
    EACH (const char, unit, units)
        list_append(names, ", ", "%s", unit);
    return verdict(CHECK_FAIL, "failed unit%s: %s", units->len == 1 ? "" : "s", names->str);
}

Verdict check_systemd(const CheckInput *input)
{
    const Boot *boot = input->boot;

    if (!boot->state)
        return verdict_doubt("%s", boot->problem);
    if (boot->in_progress)
        return verdict(CHECK_PENDING, "the system is %s", boot->state);
    if (g_str_equal(boot->state, "running"))
        return verdict(CHECK_PASS, "running, with no failed unit");
    if (g_str_equal(boot->state, "degraded"))
        return degraded(input->node);
    return verdict(CHECK_FAIL, "the system's state is \"%s\"; expected \"running\"", boot->state);
}

/* `properties` is one unit's part of `systemctl show`. */
static Verdict judge_service(const char *name, const char *properties)
{
    g_autofree char *load = field_text(properties, "LoadState", '=');
    g_autofree char *active = field_text(properties, "ActiveState", '=');
    g_autofree char *sub = field_text(properties, "SubState", '=');

    if (!load || !active || !sub)
        return verdict_doubt("systemctl gave no state for %s", name);
    if (g_strv_contains(ARGV("active", "reloading", "refreshing"), active))
        return verdict(CHECK_PASS, "%s", name);
    if (g_str_equal(active, "activating") || field_number(properties, "Job", '=') > 0)
        return verdict(CHECK_PENDING, "%s is %s (%s)", name, active, sub);
    if (g_str_equal(load, "not-found"))
        return verdict(CHECK_FAIL, "%s is not installed", name);
    return verdict(CHECK_FAIL, "%s is %s", name, g_str_equal(load, "masked") ? load : active);
}

static Verdict judge_services(const char *const *names, char **properties)
{
    g_autoptr(GString) active = g_string_new(NULL);
    g_autoptr(GString) others = g_string_new(NULL);
    bool failed = false;

    for (; *names; names++) {
        Verdict one = judge_service(*names, *properties);

        if (one.status == CHECK_PASS)
            list_append(active, ", ", "%s", one.detail);
        else
            list_append(others, "; ", "%s", one.detail);
        failed |= one.status == CHECK_FAIL;
        g_free(one.detail);
        if (*properties)
            properties++;
    }
    if (others->len > 0)
        return verdict(failed ? CHECK_FAIL : CHECK_PENDING, "%s", others->str);
    return verdict(CHECK_PASS, "active: %s", active->str);
}

Verdict check_services(const CheckInput *input)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_autoptr(Error) err = NULL;

    words_add(argv,
              ARGV("systemctl", "show", "--property=LoadState,ActiveState,SubState,Job", "--"));

    unsigned first_name = argv->len;

    g_auto(GStrv) own = setup_daemons(input->node);

    words_add(argv, (const char *const *)own);
    for (char **name = input->settings->services; name && *name; name++) {
        /* A pattern stands for any number of units, and answers would go to the wrong names. */
        if (strpbrk(*name, "*?["))
            return verdict_doubt("\"%s\" is a pattern; name each service", *name);
        if (!text_listed(own, *name) && !g_str_equal(*name, "slurmd"))
            g_ptr_array_add(argv, *name);
    }
    g_ptr_array_add(argv, NULL);

    const char *const *words = (const char *const *)argv->pdata;
    g_autofree char *shown = node_ask(input->node, words, &err);

    if (!shown)
        return verdict_doubt("%s", err->cause);

    g_auto(GStrv) properties = g_strsplit(shown, "\n\n", -1);

    return judge_services(words + first_name, properties);
}
