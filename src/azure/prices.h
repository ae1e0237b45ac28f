/* prices.h - Azure's retail prices of Linux VMs
 *
 * The API wants no token, and gets none. Prices are fetched in the background and kept for hours;
 * a failure is tried again after minutes, and leaves the last price standing.
 */
#pragma once

#include <event2/event.h>

#include "core/money.h"

typedef struct {
    Money regular, spot; /* for an hour; either may be unknown */
    bool pending;        /* the first answer has yet to come */
    const char *failure; /* why the latest attempt failed, or NULL. Good until the loop runs. */
} Quote;

typedef struct Prices Prices;

/* Makes no request. `ca_file` is NULL for the system's authorities. */
Prices *prices_new(struct event_base *loop, const char *url, const char *currency,
                   const char *ca_file);
void prices_free(Prices *prices);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Prices, prices_free)

/* What is known now. Starts a request if one is due. `size` must be in Azure's own spelling. */
Quote prices_quote(Prices *prices, const char *location, const char *size, int64_t now_ms);
