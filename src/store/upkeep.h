/* upkeep.h - whether the database can be trusted, and written */
#pragma once

#include "store/store.h"

#define STORE_FILE "state.db"
#define REMEDY_DAMAGED "Run `pitcrew restore` with the latest backup; it keeps this file aside."
#define REMEDY_MISSING                                                                             \
    "Put it back, or run `pitcrew restore` with the latest backup. To start with nothing, empty "  \
    "the daemon's folder."

/* A cluster that has this value must be compared with the world before anything is done to it.
 * The value says why. */
#define STORE_DOUBT "restored"

/* Neither makes nor migrates it, and leaves it as it was. It may be in a daemon's use. */
Store *store_open_to_read(const char *path, Error **err);

/* Quick: its files are still in place, and no read has met damage. */
bool store_is_sound(Store *store, Error **err);
/* Reads all of it. */
bool store_verify(Store *store, Error **err);
/* Writes enough to show that work could go on for a while, and takes it back. */
bool store_has_room(Store *store, Error **err);
/* If its file has been deleted or replaced, saves what it holds beside that, and clears the way.
 * Gives what to tell people, or NULL. */
Error *store_rescue(Store *store);

/* The next event's id, which only ever rises. */
int64_t store_serial(Store *store);

/* In a transaction: marks every cluster with STORE_DOUBT, drops messages that may have been sent
 * since, and moves ids on past any that may have been used, events' beyond `serial`. */
void store_doubt(Store *store, const char *why, int64_t serial, int64_t now_ms);
/* In a transaction: makes sure that no row will get an id up to this one, or soon after it. Gives
 * the last id that is now spent. */
int64_t store_skip_ids(Store *store, const char *cluster, int64_t used_id);
/* In a transaction: forgets what belongs to no cluster, which is tokens and idempotency keys. */
void store_forget_callers(Store *store);
