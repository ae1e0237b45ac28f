/* ledger.h - what one cluster has cost: its meters and its committed plan
 *
 * A sum with an unknown part is unknown. Beside it stands the sum of the parts that are known.
 */
#pragma once

#include "core/commitment.h"
#include "core/meter.h"

typedef struct {
    GPtrArray *meters; /* Meter */
    Commitment *plan;  /* never NULL */
    char *currency;    /* of all of it; NULL until anything has been priced */
    int64_t since_ms;
} Ledger;

/* The VMs of one meter, as they are now. */
typedef struct {
    const char *name, *size;
    bool spot;
    Reading reading;
    const char *source, *why; /* as in Meter */
    bool pending;
} Count;

typedef struct {
    Money all, known;
} Sum;

typedef struct {
    Sum hourly; /* of the VMs that there are, at their own prices */
    Sum spent;  /* on VMs outside a committed plan, and on the plans' terms */
    Usage upgrades, repairs;
} Totals;

Ledger *ledger_new(int64_t now_ms);
void ledger_free(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

json_t *ledger_to_json(const Ledger *ledger);
Ledger *ledger_from_json(const json_t *body, Error **err);

/* Reads every meter from an array of Count; one that has no count has no VMs. The meters of the
 * `unseen` pools wait until those are seen again. Returns whether the ledger must be stored. */
bool ledger_read(Ledger *ledger, const GArray *counts, char *const *unseen, int64_t now_ms);
/* Brings every meter up to now at its last reading, as is needed before the plan changes. */
void ledger_catch_up(Ledger *ledger, int64_t now_ms);

/* What the meter's hours outside a committed plan have cost. */
Money meter_spent(const Meter *meter);
Totals ledger_totals(const Ledger *ledger);
