#include "common/log.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"

enum { LONGEST_LINE = 2000 };

/* The variable is inherited, so it may speak of a stream that a parent has: see systemd.exec(5). */
static bool writes_to_journal(void)
{
    const char *stream = g_getenv("JOURNAL_STREAM");
    struct stat status;

    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;

    g_autofree char *ours =
        g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);

    return text_equal(stream, ours);
}

G_GNUC_PRINTF(3, 0)
static void log_line(int priority, const char *label, const char *format, va_list args)
{
    g_autofree char *message = g_strdup_vprintf(format, args);
    g_autofree char *line = text_line(message, LONGEST_LINE);
    g_autofree char *time = clock_format(clock_now_ms());

    if (!writes_to_journal())
        fprintf(stderr, "%s %s: %s\n", time, label, line);
    else if (priority == LOG_DEBUG)
        fprintf(stderr, "<%d>%s: %s\n", priority, label, line);
    else
        fprintf(stderr, "<%d>%s\n", priority, line);
}

void log_info(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    log_line(LOG_INFO, "info", format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    log_line(LOG_WARNING, "warning", format, args);
    va_end(args);
}

void log_debug(const char *subsystem, const char *format, ...)
{
    const char *wanted = g_getenv("PITCREW_DEBUG");
    va_list args;

    if (!wanted || (!strstr(wanted, subsystem) && !text_equal(wanted, "all")))
        return;
    va_start(args, format);
    log_line(LOG_DEBUG, subsystem, format, args);
    va_end(args);
}
