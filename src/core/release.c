#include "core/release.h"

#include <glib.h>
#include <string.h>

/* As year * 100 + month. From 24.05 on there is one in May and one in November. */
static const int IRREGULAR[] = {1702, 1711, 1808, 1905, 2002, 2011, 2108, 2205, 2302, 2311};
enum { FIRST_REGULAR_YEAR = 24, FIRST_TO_SPAN_THREE = 2411 };

/* Or 0. */
static int release_of(const char *version)
{
    if (!version || strspn(version, G_CSET_DIGITS) != 2 || version[2] != '.' ||
        strspn(version + 3, G_CSET_DIGITS) != 2)
        return 0;
    return (int)(100 * g_ascii_strtoull(version, NULL, 10) +
                 g_ascii_strtoull(version + 3, NULL, 10));
}

/* How many releases came before it. */
static int place_of(int release)
{
    int place = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(IRREGULAR); i++)
        place += IRREGULAR[i] < release;
    if (release / 100 >= FIRST_REGULAR_YEAR)
        place += 2 * (release / 100 - FIRST_REGULAR_YEAR) + (release % 100 > 5);
    return place;
}

static int span_of(int controller)
{
    return controller >= FIRST_TO_SPAN_THREE ? 3 : 2;
}

bool releases_differ(const char *a, const char *b)
{
    return release_of(a) && release_of(b) && release_of(a) != release_of(b);
}

static bool is_too_old(const char *version, const char *controller)
{
    return place_of(release_of(controller)) - place_of(release_of(version)) >
           span_of(release_of(controller));
}

char *release_forbids_node(const char *version, const char *controller)
{
    if (!releases_differ(version, controller))
        return NULL;
    if (release_of(version) > release_of(controller))
        return g_strdup_printf("Slurm %.5s is newer than the scheduler's %.5s, and the scheduler "
                               "must be upgraded first",
                               version, controller);
    if (is_too_old(version, controller))
        return g_strdup_printf("Slurm %.5s is more than %d releases behind the scheduler's %.5s",
                               version, span_of(release_of(controller)), controller);
    return NULL;
}

char *release_forbids_controller(const char *version, const char *before)
{
    if (!releases_differ(version, before))
        return NULL;
    if (release_of(version) < release_of(before))
        return g_strdup_printf("Slurm %.5s cannot read the queue and accounts that %.5s has saved",
                               version, before);
    if (is_too_old(before, version))
        return g_strdup_printf("Slurm %.5s takes over from at most %d releases back, so %.5s must "
                               "go through one in between",
                               version, span_of(release_of(version)), before);
    return NULL;
}
