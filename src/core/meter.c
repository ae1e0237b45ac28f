#include "core/meter.h"

#include <string.h>

#include "common/clock.h"
#include "core/pitstop.h"

static const char *const USE_NAMES[] = {"any", "upgrade", "repair", "covered"};

Meter *meter_new(const char *name, const char *size, bool spot, int64_t now_ms)
{
    Meter *meter = g_new(Meter, 1);

    *meter = (Meter){g_strdup(name), g_strdup(size), spot, {.price = MONEY_UNKNOWN}, now_ms};
    return meter;
}

void meter_free(Meter *meter)
{
    if (!meter)
        return;
    g_free(meter->name);
    g_free(meter->size);
    g_free(meter->source);
    g_free(meter->why);
    g_free(meter);
}

json_t *meter_to_json(const Meter *meter)
{
    json_t *body = json_pack("{ss ss sb so sI sI}", "name", meter->name, "size", meter->size,
                             "spot", meter->spot, "price", money_json(meter->last.price), "read_ms",
                             (json_int_t)meter->read_ms, "gaps_ms", (json_int_t)meter->gaps_ms);

    for (Use use = 0; use < USE_COUNT; use++)
        json_object_set_new(body, USE_NAMES[use],
                            json_pack("{si sI sI so}", "vms", meter->last.vms[use], "open_ms",
                                      (json_int_t)meter->open_ms[use], "settled_ms",
                                      (json_int_t)meter->settled[use].vm_ms, "cost",
                                      money_json(meter->settled[use].cost)));
    return body;
}

Meter *meter_from_json(const json_t *body)
{
    Meter *meter = meter_new(json_text_at(body, "name"), json_text_at(body, "size"),
                             json_bool_at(body, "spot"), json_int_at(body, "read_ms"));

    meter->last.price = money_read(json_text_at(body, "price"));
    meter->gaps_ms = json_int_at(body, "gaps_ms");
    for (Use use = 0; use < USE_COUNT; use++) {
        const json_t *part = json_at(body, USE_NAMES[use]);

        meter->last.vms[use] = (int)json_int_at(part, "vms");
        meter->open_ms[use] = json_int_at(part, "open_ms");
        meter->settled[use] =
            (Usage){json_int_at(part, "settled_ms"), money_read(json_text_at(part, "cost"))};
    }
    return meter;
}

/* A closed node that still runs jobs is earning its keep, and a drain is a person's choice. */
static Use use_of(const World *world, const Machine *machine)
{
    const PitStop *stop = world_stop(world, machine->vm_id);

    if (!stop || stop->step == STEP_OPENED || stop->drained || stop->purpose == PURPOSE_REMOVE ||
        (stop->step == STEP_CLOSING && !(machine->node && node_is_empty(machine->node))))
        return USE_ANY;
    return stop->purpose == PURPOSE_UPGRADE || stop->purpose == PURPOSE_RESTORE ? USE_UPGRADE
                                                                                : USE_REPAIR;
}

void reading_add(Reading *reading, const World *world, const Instance *instance)
{
    if (!instance->running && instance->state != INSTANCE_CHANGING)
        return;

    const Machine *machine = world_machine(world, instance->vm_id);
    Use use = machine ? use_of(world, machine) : USE_ANY;

    reading->vms[USE_ANY]++;
    reading->vms[use] += use != USE_ANY;
}

Usage meter_usage(const Meter *meter, Use use)
{
    return (Usage){
        meter->settled[use].vm_ms + meter->open_ms[use],
        money_add(meter->settled[use].cost, money_for(meter->last.price, meter->open_ms[use]))};
}

static void accrue(Meter *meter, const Reading *reading, int64_t now_ms, int64_t covered_until_ms)
{
    int64_t elapsed_ms = MAX(now_ms - meter->read_ms, 0);
    int64_t covered_ms = CLAMP(covered_until_ms - meter->read_ms, 0, elapsed_ms);
    const int *before = meter->last.vms;
    const int *after = elapsed_ms > METER_GAP_MS ? reading->vms : before;

    for (Use use = 0; use < USE_COVERED; use++)
        meter->open_ms[use] += (before[use] + after[use]) * elapsed_ms / 2;
    meter->open_ms[USE_COVERED] += (before[USE_ANY] + after[USE_ANY]) * covered_ms / 2;
    if (elapsed_ms > METER_GAP_MS && before[USE_ANY] + after[USE_ANY] > 0)
        meter->gaps_ms += elapsed_ms;
    /* If the clock has been set back, time is not charged for twice. */
    meter->read_ms += elapsed_ms;
}

bool meter_read(Meter *meter, const Reading *reading, int64_t now_ms, int64_t covered_until_ms)
{
    bool repriced = reading->price != MONEY_UNKNOWN && reading->price != meter->last.price;
    bool recounted = memcmp(reading->vms, meter->last.vms, sizeof reading->vms) != 0;

    accrue(meter, reading, now_ms, covered_until_ms);
    memcpy(meter->last.vms, reading->vms, sizeof reading->vms);
    if (!repriced)
        return recounted;
    for (Use use = 0; use < USE_COUNT && meter->last.price != MONEY_UNKNOWN; use++) {
        meter->settled[use] = meter_usage(meter, use);
        meter->open_ms[use] = 0;
    }
    meter->last.price = reading->price;
    return true;
}
