/* progress.h - where an upgrade stands, and the record of what it did */
#pragma once

#include "core/rollout.h"

/* Of the world's rollout, which it must have. */
json_t *progress_to_json(const World *world);
/* The same, without the list of nodes. */
json_t *progress_summary(const World *world);

/* `history` has the rollout with all its pit stops; `present` says what the nodes run now. */
json_t *record_to_json(const World *history, const World *present);
