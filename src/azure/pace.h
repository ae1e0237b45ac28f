/* pace.h - staying inside Azure's rate limits
 *
 * A request spends a token from three buckets: its resource's for that kind of request, the
 * subscription's for that kind, and Resource Manager's own for reads or writes. No bucket starts
 * full, because a restarted daemon does not know what it had spent. Time is an argument.
 */
#pragma once

#include "core/settings.h"

typedef enum { LANE_READ, LANE_LIST, LANE_WRITE, LANE_POLL, LANE_COUNT } Lane;

typedef struct Pace Pace;

Pace *pace_new(const CloudAccess *access, int64_t now_ms);
/* Takes the intervals anew. What has been spent stays spent. */
void pace_retime(Pace *pace, const CloudAccess *access, int64_t now_ms);
void pace_free(Pace *pace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pace, pace_free)

/* How long until a request may go; 0 for now. Case does not matter in `resource`. */
int64_t pace_wait_ms(Pace *pace, Lane lane, const char *resource, int64_t now_ms);
void pace_spend(Pace *pace, Lane lane, const char *resource, int64_t now_ms);

/* Lets nothing go for `wait_ms`: to one resource, or with NULL to any. */
void pace_hold(Pace *pace, Lane lane, const char *resource, int64_t wait_ms, int64_t now_ms);
/* How much of the wait is due to a hold. */
int64_t pace_held_ms(Pace *pace, Lane lane, const char *resource, int64_t now_ms);

/* The time that all this is usually given: it does not jump when the clock is set. */
static inline int64_t pace_now_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

/* How long to wait after the given number of failures in a row: 1 s, 2 s, 4 s and so on at
 * Azure's published read rate, and less where the endpoint allows more. */
int64_t pace_backoff_ms(const CloudAccess *access, int failures);
