#include "core/ledger.h"

#include "common/each.h"
#include "common/text.h"

Ledger *ledger_new(int64_t now_ms)
{
    Ledger *ledger = g_new(Ledger, 1);

    *ledger = (Ledger){.meters = g_ptr_array_new_with_free_func((GDestroyNotify)meter_free),
                       .plan = row_new(&COMMITMENT_ROW, 0, 0),
                       .since_ms = now_ms};
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    if (!ledger)
        return;
    g_ptr_array_unref(ledger->meters);
    row_free(ledger->plan);
    g_free(ledger->currency);
    g_free(ledger);
}

json_t *ledger_to_json(const Ledger *ledger)
{
    json_t *meters = json_array();

    EACH (const Meter, meter, ledger->meters)
        json_array_append_new(meters, meter_to_json(meter));
    return json_pack("{so so so sI}", "meters", meters, "plan", row_to_json(&ledger->plan->row),
                     "currency", json_text(ledger->currency), "since_ms",
                     (json_int_t)ledger->since_ms);
}

Ledger *ledger_from_json(const json_t *body, Error **err)
{
    g_autoptr(Ledger) ledger = ledger_new(json_int_at(body, "since_ms"));

    if (!row_from_json(&ledger->plan->row, json_at(body, "plan"), err))
        return NULL;
    ledger->currency = g_strdup(json_text_at(body, "currency"));
    JSON_EACH (item, json_at(body, "meters"))
        g_ptr_array_add(ledger->meters, meter_from_json(item));
    return g_steal_pointer(&ledger);
}

static bool is_count_of(const Count *count, const Meter *meter)
{
    return text_equal(count->name, meter->name) && count->spot == meter->spot &&
           g_ascii_strcasecmp(count->size, meter->size) == 0;
}

static const Count *count_of(const GArray *counts, const Meter *meter)
{
    for (unsigned i = 0; i < counts->len; i++) {
        if (is_count_of(&g_array_index(counts, Count, i), meter))
            return &g_array_index(counts, Count, i);
    }
    return NULL;
}

static void open_meter(Ledger *ledger, const Count *count, int64_t now_ms)
{
    EACH (const Meter, meter, ledger->meters) {
        if (is_count_of(count, meter))
            return;
    }
    g_ptr_array_add(ledger->meters, meter_new(count->name, count->size, count->spot, now_ms));
}

bool ledger_read(Ledger *ledger, const GArray *counts, char *const *unseen, int64_t now_ms)
{
    static const Count NONE = {.reading.price = MONEY_UNKNOWN};
    int64_t covered_until_ms = commitment_covers_until_ms(ledger->plan);
    bool changed = false;

    for (unsigned i = 0; i < counts->len; i++)
        open_meter(ledger, &g_array_index(counts, Count, i), now_ms);
    for (unsigned i = ledger->meters->len; i-- > 0;) {
        Meter *meter = ledger->meters->pdata[i];
        const Count *found = count_of(counts, meter), *count = found ? found : &NONE;

        text_set(&meter->source, count->source);
        text_set(&meter->why, count->why);
        meter->pending = count->pending;
        if (text_listed(unseen, meter->name))
            continue;
        changed |= meter_read(meter, &count->reading, now_ms, covered_until_ms);
        if (!found && meter_usage(meter, USE_ANY).vm_ms == 0)
            g_ptr_array_remove_index(ledger->meters, i);
    }
    return changed;
}

void ledger_catch_up(Ledger *ledger, int64_t now_ms)
{
    EACH (Meter, meter, ledger->meters) {
        Reading same = meter->last;

        meter_read(meter, &same, now_ms, commitment_covers_until_ms(ledger->plan));
    }
}

Money meter_spent(const Meter *meter)
{
    Usage all = meter_usage(meter, USE_ANY), covered = meter_usage(meter, USE_COVERED);

    return all.vm_ms == covered.vm_ms ? 0 : money_add(all.cost, money_times(covered.cost, -1));
}

static void sum_add(Sum *sum, Money amount)
{
    sum->all = money_add(sum->all, amount);
    sum->known = money_add(sum->known, amount == MONEY_UNKNOWN ? 0 : amount);
}

static void usage_add(Usage *sum, Usage usage)
{
    *sum = (Usage){sum->vm_ms + usage.vm_ms, money_add(sum->cost, usage.cost)};
}

Totals ledger_totals(const Ledger *ledger)
{
    Totals totals = {0};

    sum_add(&totals.spent, ledger->plan->charged);
    EACH (const Meter, meter, ledger->meters) {
        sum_add(&totals.hourly, money_times(meter->last.price, meter->last.vms[USE_ANY]));
        sum_add(&totals.spent, meter_spent(meter));
        usage_add(&totals.upgrades, meter_usage(meter, USE_UPGRADE));
        usage_add(&totals.repairs, meter_usage(meter, USE_REPAIR));
    }
    return totals;
}
