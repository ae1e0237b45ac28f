/* address.h - IPv4 ranges, and who has which address
 *
 * All of a sandbox's machines share one real network. So, unlike on Azure, an address is given
 * out once over all virtual networks, and never from the demo cluster's range.
 */
#pragma once

#include "cloud/records.h"

typedef struct {
    uint32_t first, last;
    int prefix_length;
} Range;

/* "10.0.1.0/24", with no bit set after the prefix. NULL is not a range. */
bool range_parse(const char *text, Range *range);
bool range_holds(Range outer, Range inner);
bool ranges_overlap(Range a, Range b);

/* The text of the range in a subnet's body. Borrowed. */
const char *subnet_prefix(const json_t *body);
Range subnet_range(const Resource *subnet);

/* Its lowest addresses that nobody has, at most `count`, as strings for g_free(). Azure keeps the
 * first four and the last. */
GPtrArray *subnet_free_addresses(const Resource *subnet, unsigned count);
bool subnet_address_is_free(const Resource *subnet, const char *address);

/* From a range that the internet does not route. Nothing answers at it. For g_free(). */
char *address_new_public(Cloud *cloud);
