/* health_view.h - health, repairs and failed jobs as the API shows them
 *
 * These read rows in their stored form, as store_rows() gives them, so that the past and the
 * present look alike. They do no I/O.
 */
#pragma once

#include "core/repair.h"

/* A live row in that form. */
json_t *row_as_stored(const Row *row);

/* The evidence_result() of a VM's latest check, or "unchecked", or "unreachable". Accepts NULL. */
const char *health_result(const Health *health);

json_t *breaker_view(const World *world);
json_t *repair_view(const json_t *repair);
json_t *casualty_view(const json_t *casualty);
json_t *upgrade_view(const json_t *pit_stop);

/* One VM's part of the report: its checks at first and at last, and the repairs between. `repairs`
 * are stored rows, oldest first. `machine` is NULL if the VM has gone; there is then a repair. */
json_t *report_node(const Machine *machine, const Health *health, const json_t *repairs);
