/* health_view.h - health, repairs and failed jobs as the API shows them
 *
 * These read rows in their stored form, as store_rows() gives them, so that the past and the
 * present look alike. They do no I/O.
 */
#pragma once

#include "core/pitstop.h"
#include "core/repair.h"

/* A live row in that form. */
json_t *row_as_stored(const Row *row);

/* A held node gets no routine checks, so what its pit stop found is the latest word on it. Either
 * argument may be NULL. The first gives an evidence_result(), "unchecked" or "unreachable"; the
 * second a new reference to unfolded evidence, or NULL. */
const char *health_result(const Health *health, const PitStop *stop);
json_t *health_evidence(const Health *health, const PitStop *stop);

json_t *breaker_view(const World *world);
json_t *repair_view(const json_t *repair);
json_t *casualty_view(const json_t *casualty);
json_t *upgrade_view(const json_t *pit_stop);

/* One VM's part of the report: its checks at first and at last, and the repairs between. `repairs`
 * are stored rows, oldest first. `machine` is NULL if the VM has gone; there is then a repair. */
json_t *report_node(const Machine *machine, const Health *health, const PitStop *stop,
                    const json_t *repairs);
