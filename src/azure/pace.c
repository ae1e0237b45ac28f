#include "azure/pace.h"

#include "common/clock.h"

/* From Azure's "Compute throttling limits". A subscription's buckets refill as fast as those of
 * so many resources, which lets them follow the configured intervals. */
static const struct {
    int capacity, subscription_capacity, subscription_speed;
} limits[LANE_COUNT] = {
    [LANE_READ] = {36, 2400, 800 / 12},
    [LANE_LIST] = {30, 1080, 360 / 10},
    [LANE_WRITE] = {12, 1500, 500 / 4},
    /* Azure allows a burst of 45, but polls in a burst all hear the same. */
    [LANE_POLL] = {1, 15000, 5000 / 15},
};

/* Resource Manager's own: 25 reads and 10 writes a second. */
enum { READS_CAPACITY = 250, READS_SPEED = 125, WRITES_CAPACITY = 200, WRITES_SPEED = 150 };

/* Instead of counting tokens, a bucket remembers when it will be full again. */
typedef struct {
    int64_t capacity, interval_ms, full_at_ms, held_until_ms;
} Bucket;

struct Pace {
    int64_t interval_ms[LANE_COUNT];
    GHashTable *resources[LANE_COUNT]; /* lower-case name → Bucket */
    Bucket subscription[LANE_COUNT], reads, writes;
};

static Bucket bucket_make(int capacity, int64_t interval_ms, int speed, int64_t now_ms)
{
    int64_t own_interval_ms = (interval_ms + speed - 1) / speed;
    int tokens = MAX(capacity / 4, 1);
    /* Requests that leave evenly may arrive together, so a fifth is never spent. */
    int usable = capacity - capacity / 5;

    return (Bucket){usable, own_interval_ms, now_ms + (usable - tokens) * own_interval_ms};
}

static int64_t bucket_wait_ms(const Bucket *bucket, int64_t now_ms)
{
    int64_t token_at_ms = bucket->full_at_ms - (bucket->capacity - 1) * bucket->interval_ms;

    return MAX(MAX(token_at_ms, bucket->held_until_ms) - now_ms, 0);
}

static void bucket_spend(Bucket *bucket, int64_t now_ms)
{
    bucket->full_at_ms = MAX(bucket->full_at_ms, now_ms) + bucket->interval_ms;
}

static gboolean is_idle(void *name G_GNUC_UNUSED, void *value, void *now_ms)
{
    const Bucket *bucket = value;

    return MAX(bucket->full_at_ms, bucket->held_until_ms) + HOUR_MS < *(int64_t *)now_ms;
}

static Bucket *resource_bucket(Pace *pace, Lane lane, const char *resource, int64_t now_ms)
{
    g_autofree char *name = g_ascii_strdown(resource, -1);
    Bucket *bucket = g_hash_table_lookup(pace->resources[lane], name);

    if (bucket)
        return bucket;

    /* Every operation has a bucket, so old ones must go. */
    g_hash_table_foreach_remove(pace->resources[lane], is_idle, &now_ms);
    bucket = g_new(Bucket, 1);
    *bucket = bucket_make(limits[lane].capacity, pace->interval_ms[lane], 1, now_ms);
    g_hash_table_insert(pace->resources[lane], g_steal_pointer(&name), bucket);
    return bucket;
}

static Bucket *manager_bucket(Pace *pace, Lane lane)
{
    return lane == LANE_WRITE ? &pace->writes : &pace->reads;
}

Pace *pace_new(const CloudAccess *access, int64_t now_ms)
{
    Pace *pace = g_new0(Pace, 1);

    pace->interval_ms[LANE_READ] = access->read_interval_ms;
    pace->interval_ms[LANE_LIST] = access->list_interval_ms;
    pace->interval_ms[LANE_WRITE] = access->write_interval_ms;
    pace->interval_ms[LANE_POLL] = access->poll_interval_ms;
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        pace->resources[lane] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        pace->subscription[lane] =
            bucket_make(limits[lane].subscription_capacity, pace->interval_ms[lane],
                        limits[lane].subscription_speed, now_ms);
    }
    pace->reads = bucket_make(READS_CAPACITY, access->read_interval_ms, READS_SPEED, now_ms);
    pace->writes = bucket_make(WRITES_CAPACITY, access->write_interval_ms, WRITES_SPEED, now_ms);
    return pace;
}

static void bucket_retime(Bucket *bucket, int64_t interval_ms, int64_t now_ms)
{
    bucket->full_at_ms =
        now_ms + MAX(bucket->full_at_ms - now_ms, 0) * interval_ms / MAX(bucket->interval_ms, 1);
    bucket->interval_ms = interval_ms;
}

void pace_retime(Pace *pace, const CloudAccess *access, int64_t now_ms)
{
    g_autoptr(Pace) fresh = pace_new(access, now_ms);
    GHashTableIter iter;
    void *bucket = NULL;

    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        pace->interval_ms[lane] = fresh->interval_ms[lane];
        bucket_retime(&pace->subscription[lane], fresh->subscription[lane].interval_ms, now_ms);
        for (g_hash_table_iter_init(&iter, pace->resources[lane]);
             g_hash_table_iter_next(&iter, NULL, &bucket);)
            bucket_retime(bucket, pace->interval_ms[lane], now_ms);
    }
    bucket_retime(&pace->reads, fresh->reads.interval_ms, now_ms);
    bucket_retime(&pace->writes, fresh->writes.interval_ms, now_ms);
}

void pace_free(Pace *pace)
{
    if (!pace)
        return;
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        g_hash_table_unref(pace->resources[lane]);
    g_free(pace);
}

int64_t pace_wait_ms(Pace *pace, Lane lane, const char *resource, int64_t now_ms)
{
    int64_t own_ms = bucket_wait_ms(resource_bucket(pace, lane, resource, now_ms), now_ms);
    int64_t subscription_ms = bucket_wait_ms(&pace->subscription[lane], now_ms);
    int64_t manager_ms = bucket_wait_ms(manager_bucket(pace, lane), now_ms);

    return MAX(own_ms, MAX(subscription_ms, manager_ms));
}

void pace_spend(Pace *pace, Lane lane, const char *resource, int64_t now_ms)
{
    bucket_spend(resource_bucket(pace, lane, resource, now_ms), now_ms);
    bucket_spend(&pace->subscription[lane], now_ms);
    bucket_spend(manager_bucket(pace, lane), now_ms);
}

void pace_hold(Pace *pace, Lane lane, const char *resource, int64_t wait_ms, int64_t now_ms)
{
    Bucket *bucket =
        resource ? resource_bucket(pace, lane, resource, now_ms) : manager_bucket(pace, lane);

    bucket->held_until_ms = MAX(bucket->held_until_ms, now_ms + wait_ms);
}

int64_t pace_held_ms(Pace *pace, Lane lane, const char *resource, int64_t now_ms)
{
    int64_t own_ms = resource_bucket(pace, lane, resource, now_ms)->held_until_ms;
    int64_t manager_ms = manager_bucket(pace, lane)->held_until_ms;

    return MAX(MAX(own_ms, manager_ms) - now_ms, 0);
}

int64_t pace_backoff_ms(const CloudAccess *access, int failures)
{
    int64_t first_ms = CLAMP(access->read_interval_ms / 5, 10, SECOND_MS);

    return first_ms << CLAMP(failures - 1, 0, 4);
}
