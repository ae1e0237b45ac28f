/* The options of an upgrade, as the API takes them and a saved plan keeps them. */
#include "daemon/plan.h"

#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/pool.h"
#include "core/rollout_timetable.h"

enum { LONGEST_OPTION = 500 };

static const Budget WHOLE_POOL = {100, .percent = true};

static bool has_right_types(const json_t *input, Error **err)
{
    static char *const TEXTS[] = {"pool",
                                  "image",
                                  "max_unavailable",
                                  "pace",
                                  "soak",
                                  "ticket",
                                  "expect_kernel",
                                  "exclude",
                                  "max_wait",
                                  "by",
                                  "at",
                                  "hours",
                                  NULL};
    static char *const SWITCHES[] = {"auto_approve", "allow_mixed", "compare", "dry_run", NULL};
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach ((json_t *)input, key, value) {
        bool right = json_is_null(value) || text_equal(key, "waive");

        if (text_listed(TEXTS, key))
            right |= json_is_string(value) &&
                     (text_equal(key, "exclude") || json_string_length(value) <= LONGEST_OPTION);
        else if (text_listed(SWITCHES, key))
            right |= json_is_boolean(value);
        if (!right) {
            error_set(err, ERR_INVALID, "Texts may have up to 500 bytes.",
                      "the option \"%.40s\" is unknown, too long or of the wrong type", key);
            return false;
        }
    }
    return true;
}

static bool read_pool(PlanOptions *options, const Spec *spec, const char *name, Error **err)
{
    g_auto(GStrv) names = NULL;

    options->pool = name                    ? spec_pool(spec, name)
                    : spec->pools->len == 1 ? spec->pools->pdata[0]
                                            : NULL;
    if (options->pool)
        return true;
    EACH (const PoolSpec, pool, spec->pools)
        text_append(&names, pool->name);

    g_autofree char *list = g_strjoinv(", ", names);
    bool is_head = spec->managed && (text_equal(name, "scheduler") || text_equal(name, "login"));
    g_autofree char *remedy = is_head ? g_strdup_printf("Use `pitcrew upgrade %s`.", name)
                                      : g_strdup_printf("Give --pool with one of: %s.", list);

    if (name)
        error_set(err, ERR_INVALID, remedy, "cluster %s has no pool named \"%s\"", spec->name,
                  name);
    else
        error_set(err, ERR_INVALID, remedy, "cluster %s has several pools", spec->name);
    return false;
}

char **waivers_read(const Spec *spec, const json_t *input, Error **err)
{
    g_auto(GStrv) known = spec_waivable_checks(spec);
    g_auto(GStrv) waivers = json_strv_at(input, "waive");
    const json_t *given = json_at(input, "waive");

    if (given && (!json_is_array(given) || json_array_size(given) != g_strv_length(waivers))) {
        error_set(err, ERR_INVALID, NULL, "\"waive\" must be a list of names");
        return NULL;
    }
    for (char **name = waivers; *name; name++) {
        if (text_listed(known, *name))
            continue;

        const char *nearest = text_nearest(*name, (const char *const *)known);
        g_autofree char *all = g_strjoinv(", ", known);
        g_autofree char *remedy = nearest ? g_strdup_printf("Did you mean %s?", nearest)
                                          : g_strdup_printf("These can be: %s.", all);

        error_set(err, ERR_INVALID, remedy, "\"%.80s\" is not a check that can be waived", *name);
        return NULL;
    }
    return g_steal_pointer(&waivers);
}

static bool read_pace(PlanOptions *options, const json_t *input, Error **err)
{
    const char *name = json_text_at(input, "pace"), *max_wait = json_text_at(input, "max_wait");
    Pace pace = PACE_BALANCED;

    while (name && PACE_NAMES[pace] && g_ascii_strcasecmp(PACE_NAMES[pace], name) != 0)
        pace++;
    if (!PACE_NAMES[pace]) {
        error_set(err, ERR_INVALID, "Choose gentle, balanced, fast or window.",
                  "there is no pace \"%.40s\"", name);
        return false;
    }
    options->pace = pace;
    if (pace == PACE_WINDOW)
        options->budget = WHOLE_POOL;
    if (max_wait && !duration_parse(max_wait, &options->max_wait_ms, err))
        return false;
    if (max_wait && (pace != PACE_GENTLE || options->max_wait_ms == 0)) {
        error_set(err, ERR_INVALID, "The other paces close nodes from the start.",
                  "--max-wait takes a time above 0, and goes with --pace gentle");
        return false;
    }
    return true;
}

static bool read_moment(const json_t *input, const char *key, int64_t *time_ms, Error **err)
{
    const char *text = json_text_at(input, key);

    if (text && !moment_parse(text, clock_now_ms(), time_ms, err))
        return false;
    *time_ms -= *time_ms % SECOND_MS;
    return true;
}

static bool read_times(PlanOptions *options, const json_t *input, Error **err)
{
    Hours hours = {0};

    options->hours = g_strdup(json_text_at(input, "hours"));
    if (!read_moment(input, "by", &options->deadline_ms, err) ||
        !read_moment(input, "at", &options->window_ms, err) ||
        !hours_parse(options->hours, &hours, err))
        return false;
    if (options->window_ms && options->pace != PACE_WINDOW)
        error_set(err, ERR_INVALID, "For a deadline, use --by.", "--at goes with --pace window");
    else if (options->window_ms && !hours_allow(&hours, options->window_ms))
        error_set(err, ERR_INVALID, "Move --at, or leave --hours out.", "--at is outside --hours");
    else if (options->deadline_ms && options->window_ms >= options->deadline_ms)
        error_set(err, ERR_INVALID, "The window starts at --at, and must be over by --by.",
                  "--at is not before --by");
    else
        return true;
    return false;
}

bool budget_suits_pace(const World *world, const char *pool, Budget budget, Pace pace, Error **err)
{
    int allowed = pool_budget(world, pool, budget), all = pool_budget(world, pool, WHOLE_POOL);

    if (pace != PACE_WINDOW || allowed >= all)
        return true;
    error_set(err, ERR_INVALID, "Leave --max-unavailable out, or use another pace.",
              "the pace window takes all %d nodes together, but the budget is %d", all, allowed);
    return false;
}

bool plan_options_read(PlanOptions *options, const Spec *spec, const json_t *input, Error **err)
{
    const char *budget = json_text_at(input, "max_unavailable"),
               *soak = json_text_at(input, "soak");
    const char *excluded = json_text_at(input, "exclude");

    if (!has_right_types(input, err) || !read_pool(options, spec, json_text_at(input, "pool"), err))
        return false;
    options->image = g_strdup(json_text_at(input, "image"));
    options->budget = options->pool->max_unavailable;
    options->auto_approve = json_bool_at(input, "auto_approve");
    options->allow_mixed = json_bool_at(input, "allow_mixed");
    options->ticket = g_strdup(json_text_at(input, "ticket"));
    options->kernel = g_strdup(json_text_at(input, "expect_kernel"));

    if (!options->image) {
        error_set(err, ERR_INVALID, "Give --image with a version, a URN or an image's resource id.",
                  "no image was named");
        return false;
    }
    return read_pace(options, input, err) && read_times(options, input, err) &&
           (!budget || budget_parse(budget, &options->budget, err)) &&
           (!soak || duration_parse(soak, &options->soak_ms, err)) &&
           (!excluded || (options->excluded = hostlist_expand(excluded, err))) &&
           (options->waivers = waivers_read(spec, input, err));
}

void plan_options_clear(PlanOptions *options)
{
    g_free(options->image);
    g_free(options->hours);
    g_free(options->ticket);
    g_free(options->kernel);
    g_strfreev(options->waivers);
    g_strfreev(options->excluded);
}

json_t *plan_options_to_json(const PlanOptions *options, const char *pinned_image)
{
    g_autofree char *budget = budget_format(options->budget);
    g_autofree char *soak = options->soak_ms ? duration_format(options->soak_ms) : NULL;
    g_autofree char *excluded = options->excluded ? hostlist_compress(options->excluded) : NULL;
    g_autofree char *max_wait = options->max_wait_ms ? duration_format(options->max_wait_ms) : NULL;
    g_autofree char *by = options->deadline_ms ? timetable_format(options->deadline_ms) : NULL;
    g_autofree char *at = options->window_ms ? timetable_format(options->window_ms) : NULL;

    return json_pack("{ss ss ss ss ss? sb ss? ss? ss? so ss? ss? ss? ss? sb}", "pool",
                     options->pool->name, "image", pinned_image ? pinned_image : options->image,
                     "max_unavailable", budget, "pace", PACE_NAMES[options->pace], "max_wait",
                     max_wait, "auto_approve", options->auto_approve, "soak", soak, "ticket",
                     options->ticket, "expect_kernel", options->kernel, "waive",
                     json_strv(options->waivers), "exclude", excluded, "by", by, "at", at, "hours",
                     options->hours, "allow_mixed", options->allow_mixed);
}
