/* prices.h - the retail prices API
 *
 * As on Azure, a size has rows for Windows, Spot, low priority and reservations beside the plain
 * one, and a filter's values are case-sensitive. The prices are made up.
 */
#pragma once

#include "cloud/records.h"

#define PRICES_PATH "/api/retail/prices"

void prices_serve(const Cloud *cloud, Request *request);
