#include "daemon/timekeeper.h"

#include <time.h>

#include "common/clock.h"
#include "common/clock_source.h"
#include "common/log.h"
#include "common/text.h"
#include "core/steady.h"

/* No cluster has the empty name. */
#define OWNER ""
#define KEY "clock"

static Steady steady;
static char boot[64] = "-";
static bool is_astray;

/* It goes on while the host is suspended. */
static int64_t uptime_ms(void)
{
    struct timespec uptime = {0};

    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return uptime.tv_sec * SECOND_MS + uptime.tv_nsec / 1000000;
}

static void warn_of_gap(int64_t gap_ms)
{
    bool was_astray = is_astray;

    is_astray = ABS(gap_ms) >= (was_astray ? SECOND_MS : MINUTE_MS);
    if (!is_astray || was_astray)
        return;

    g_autofree char *gap = duration_format(ABS(gap_ms));

    log_warning("the host's clock has been set %s by %s; Pitcrew's own will meet it gradually%s",
                gap_ms > 0 ? "forward" : "back", gap,
                ABS(gap_ms) > DAY_MS ? ", or at once if you restart it" : "");
}

static int64_t read_steadily(int64_t wall_ms)
{
    int64_t now_ms = steady_read(&steady, wall_ms, uptime_ms());

    warn_of_gap(wall_ms - now_ms);
    return now_ms;
}

void timekeeper_resume(Store *store, const char *boot_id)
{
    g_autofree char *text = NULL;

    clock_filter(NULL);
    store_value(store, OWNER, KEY, &text, NULL);

    g_auto(GStrv) words = g_strsplit(text ? text : "", " ", 3);
    bool found = g_strv_length(words) == 3;
    Steady saved = {found ? g_ascii_strtoll(words[0], NULL, 10) : 0,
                    found ? g_ascii_strtoll(words[1], NULL, 10) : 0};

    g_strlcpy(boot, boot_id ? boot_id : "-", sizeof boot);
    steady =
        steady_start(saved, found && text_equal(words[2], boot_id), clock_now_ms(), uptime_ms());
    clock_filter(read_steadily);
}

void timekeeper_save(Store *store)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %s",
                                            steady.now_ms, steady.uptime_ms, boot);

    store_put_value(store, OWNER, KEY, text);
}

int64_t timekeeper_now_ms(void)
{
    static int64_t last_ms;
    int64_t now_ms = clock_now_ms();

    last_ms = MAX(now_ms, last_ms + 1);
    return last_ms;
}
