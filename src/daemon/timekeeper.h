/* timekeeper.h - the daemon's one steady clock (core/steady.h), carried across restarts */
#pragma once

#include "store/store.h"

/* Makes it what clock_now_ms() gives, throughout the process. `boot_id` may be NULL. */
void timekeeper_resume(Store *store, const char *boot_id);
/* Within each transaction, so that no stored time is later than where the clock resumes. */
void timekeeper_save(Store *store);

/* clock_now_ms(), but never the same twice. */
int64_t timekeeper_now_ms(void);
