#include "common/zone.h"

#include <stdbool.h>
#include <string.h>

#include "common/clock.h"

/* "+01", "+01:00" or "+0100", up to 14 hours. */
static bool is_offset(const char *name)
{
    return g_regex_match_simple("^[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?\\z", name, 0, 0);
}

/* GLib takes any name that it does not know for UTC, so the name is looked up first. */
static bool is_in_database(const char *name)
{
    const char *folder = g_getenv("TZDIR") ? g_getenv("TZDIR") : "/usr/share/zoneinfo";
    g_autofree char *path = g_build_filename(folder, name, NULL);

    return g_ascii_isupper(*name) &&
           !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/_+-")] &&
           g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

static GTimeZone *zone_load(const char *name)
{
    if (!name)
        return g_time_zone_new_local();
    if (g_ascii_strcasecmp(name, "UTC") == 0 || g_ascii_strcasecmp(name, "Z") == 0)
        return g_time_zone_new_utc();
    return is_offset(name) || is_in_database(name) ? g_time_zone_new(name) : NULL;
}

GTimeZone *zone_find(const char *name)
{
    static GMutex lock;
    static GHashTable *zones;
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    const char *key = name ? name : "";

    /* That key is the local zone's. */
    if (name && !*name)
        return NULL;
    if (!zones)
        zones = g_hash_table_new(g_str_hash, g_str_equal);

    GTimeZone *zone = g_hash_table_lookup(zones, key);

    if (!zone && (zone = zone_load(name)))
        g_hash_table_insert(zones, g_strdup(key), zone);
    return zone;
}

int64_t zone_offset_ms(GTimeZone *zone, int64_t time_ms)
{
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, time_ms / SECOND_MS);

    return g_time_zone_get_offset(zone, interval) * SECOND_MS;
}
