/* meter.h - what the VMs of one size in one pool have cost
 *
 * A meter keeps how many VMs there were at its last reading, and charges for them until the next.
 * So it runs on while the daemon is down, and need be stored only when a reading differs. Across a
 * long gap it charges for the mean of the readings on either side, and says for how long.
 *
 * Time is priced when the price changes, so rounding does not build up, and hours that pass while
 * the price is unknown are priced once it is known.
 */
#pragma once

#include "core/money.h"
#include "core/world.h"

/* A longer time between readings is a gap. */
#define METER_GAP_MS (15 * MINUTE_MS)

/* The others are parts of the first. */
typedef enum {
    USE_ANY,
    USE_UPGRADE, /* closed and empty for an upgrade or a rollback */
    USE_REPAIR,  /* likewise for a repair, a restart or a check */
    USE_COVERED, /* under a committed plan; never counted in a reading */
    USE_COUNT,
} Use;

typedef struct {
    int vms[USE_COUNT];
    Money price; /* of one for an hour. If it is unknown, the last known one stands. */
} Reading;

typedef struct {
    int64_t vm_ms;
    Money cost;
} Usage;

typedef struct {
    char *name, *size; /* a pool's name, "scheduler" or "login" */
    bool spot;
    Reading last;
    int64_t read_ms;
    int64_t gaps_ms;
    Usage settled[USE_COUNT];
    int64_t open_ms[USE_COUNT]; /* VM time since the price last changed */

    /* The caller's, and not stored. */
    char *source; /* of the latest reading's price */
    char *why;    /* it had none */
    bool pending; /* that price has been asked for */
} Meter;

Meter *meter_new(const char *name, const char *size, bool spot, int64_t now_ms);
void meter_free(Meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Meter, meter_free)

json_t *meter_to_json(const Meter *meter);
Meter *meter_from_json(const json_t *body);

/* Counts a VM that runs, or that the cloud is working on. */
void reading_add(Reading *reading, const World *world, const Instance *instance);

/* Time before `covered_until_ms` is under a committed plan. Returns whether the reading differs
 * from the last, and so must be stored. */
bool meter_read(Meter *meter, const Reading *reading, int64_t now_ms, int64_t covered_until_ms);

/* Up to the last reading. */
Usage meter_usage(const Meter *meter, Use use);
