/* zone.h - time zones, from the system's database */
#pragma once

#include <glib.h>
#include <stdint.h>

/* "Europe/Berlin", "UTC", "Z" or "+01:00"; NULL names the local zone. The result lasts as long as
 * the process, and is NULL if there is no such zone. */
GTimeZone *zone_find(const char *name);
/* What the zone's clocks are ahead of UTC at that time. */
int64_t zone_offset_ms(GTimeZone *zone, int64_t time_ms);
