/* log.h - one line per message on standard error
 *
 * A line starts with the time and its level, or, if it goes to journald, with its priority alone.
 * PITCREW_DEBUG names the subsystems whose debug lines are shown, or "all".
 */
#pragma once

#include <glib.h>

void log_info(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_debug(const char *subsystem, const char *format, ...) G_GNUC_PRINTF(2, 3);
