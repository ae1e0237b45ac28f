/* What people type in one option: durations, hours, times, money, budgets, images, releases. */
#include "common/clock.h"
#include "core/commitment.h"
#include "core/hours.h"
#include "core/image.h"
#include "core/image_reference.h"
#include "core/moment.h"
#include "core/money.h"
#include "core/release.h"
#include "core/settings.h"
#include "fuzz/fuzz.h"

/* Saturday 28 March 2026, the day before Europe's clocks go forward. */
#define NOW_MS INT64_C(1774699200000)

static bool try_duration(const char *text)
{
    Error *err = NULL;
    int64_t duration_ms = -1, again_ms = -1;

    if (!expect_outcome(duration_parse(text, &duration_ms, &err), &err))
        return false;

    g_autofree char *shown = duration_format(duration_ms);

    g_assert_true(duration_parse(shown, &again_ms, NULL));
    g_assert_true(again_ms <= duration_ms && again_ms >= duration_ms / 2);
    return true;
}

static bool try_hours(const char *text)
{
    Error *err = NULL;
    Hours hours = {0};

    if (!expect_outcome(hours_parse(text, &hours, &err), &err))
        return false;

    int64_t start_ms = hours_next_start_ms(&hours, NOW_MS), end_ms = hours_end_ms(&hours, start_ms);
    int64_t fit_ms = hours_next_fit_ms(&hours, NOW_MS, HOUR_MS);

    g_assert_true(start_ms >= NOW_MS && hours_allow(&hours, start_ms));
    g_assert_true(end_ms > start_ms && (end_ms == INT64_MAX || !hours_allow(&hours, end_ms)));
    g_assert_true(fit_ms == INT64_MAX || hours_end_ms(&hours, fit_ms) >= fit_ms + HOUR_MS);
    g_assert_cmpint(hours_last_fit_ms(&hours, NOW_MS, HOUR_MS), <=, NOW_MS);
    return true;
}

static bool try_moment(const char *text)
{
    Error *err = NULL;
    int64_t time_ms = 0;

    if (!expect_outcome(moment_parse(text, NOW_MS, &time_ms, &err), &err))
        return false;
    g_assert_true(time_ms > NOW_MS && time_ms <= NOW_MS + 366 * DAY_MS);
    return true;
}

static bool try_money(const char *text)
{
    Error *err = NULL;
    Money amount = 0, read = money_read(text);
    g_autofree char *shown = money_format(read);

    g_assert_true(read == MONEY_UNKNOWN || (read >= 0 && money_read(shown) == read));
    g_free(money_brief(money_for(read, 365 * DAY_MS)));
    return expect_outcome(money_parse(text, &amount, &err), &err);
}

static bool try_image(const char *text)
{
    Error *err = NULL;
    g_autofree char *image = image_choose(text, "p:o:s:1.0.0", &err);

    g_assert_cmpint(image_version_compare(text, text), ==, 0);
    if (!expect_outcome(image, &err))
        return false;

    g_autoptr(json_t) reference = image_to_reference(image);
    g_autofree char *again = image_from_reference(reference);

    expect_line(image);
    g_assert_true(image_equal(image, again));
    return true;
}

bool fuzz_value(Input input)
{
    const char *text = input.text;
    Error *err = NULL;
    bool accepted = expect_outcome(budget_parse(text, &(Budget){0}, &err), &err);

    accepted |= expect_outcome(terms_parse(text, "1", "hourly", &(Terms){0}, &err), &err);
    accepted |= expect_outcome(renewal_parse(text, &(Renewal){0}, &err), &err);
    g_free(release_forbids_node(text, "24.11.5"));
    g_free(release_forbids_controller("24.11.5", text));
    g_assert_false(releases_differ(text, text));
    accepted |= try_duration(text);
    accepted |= try_hours(text);
    accepted |= try_moment(text);
    accepted |= try_money(text);
    accepted |= try_image(text);
    return accepted;
}
