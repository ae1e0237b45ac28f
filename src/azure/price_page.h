/* price_page.h - a page of Azure's retail price list, for one size in one region */
#pragma once

#include "core/money.h"

/* The row that came into force last, of those seen so far. */
typedef struct {
    Money price;
    char since[sizeof "2026-01-01T00:00:00"];
} Offer;

typedef struct {
    Offer regular, spot;
} Offers;

#define NO_OFFERS ((Offers){{MONEY_UNKNOWN}, {MONEY_UNKNOWN}})

/* Takes the hourly prices for Linux that are in force. *link is for g_free(), and NULL on the last
 * page. False if the text is no price list. */
bool price_page_read(const char *text, const char *currency, int64_t now_ms, Offers *offers,
                     char **link);
