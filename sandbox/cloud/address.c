#include "cloud/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "cloud/network.h"
#include "common/each.h"

enum { RESERVED_AT_START = 4 };

static const Range DEMO = {0x0A4D0000, 0x0A4DFFFF, 16};    /* 10.77.0.0/16 */
static const Range TESTING = {0xC6120000, 0xC613FFFF, 15}; /* 198.18.0.0/15, of RFC 2544 */

static bool address_parse(const char *text, uint32_t *number)
{
    struct in_addr parsed;

    if (!text || inet_pton(AF_INET, text, &parsed) != 1)
        return false;
    *number = ntohl(parsed.s_addr);
    return true;
}

static char *address_format(uint32_t number)
{
    return g_strdup_printf("%u.%u.%u.%u", number >> 24, number >> 16 & 255, number >> 8 & 255,
                           number & 255);
}

bool range_parse(const char *text, Range *range)
{
    const char *slash = text ? strchr(text, '/') : NULL;
    g_autofree char *start = slash ? g_strndup(text, slash - text) : NULL;
    uint32_t first = 0;
    guint64 length = 0;

    if (!slash || !address_parse(start, &first) ||
        !g_ascii_string_to_unsigned(slash + 1, 10, 1, 32, &length, NULL))
        return false;

    uint32_t host_bits = (uint32_t)((UINT64_C(1) << (32 - length)) - 1);

    if (first & host_bits)
        return false;
    *range = (Range){first, first | host_bits, (int)length};
    return true;
}

bool range_holds(Range outer, Range inner)
{
    return outer.first <= inner.first && inner.last <= outer.last;
}

bool ranges_overlap(Range a, Range b)
{
    return a.first <= b.last && b.first <= a.last;
}

const char *subnet_prefix(const json_t *body)
{
    const char *single = json_text_at(body, "properties.addressPrefix");

    return single
               ? single
               : json_string_value(json_array_get(json_at(body, "properties.addressPrefixes"), 0));
}

Range subnet_range(const Resource *subnet)
{
    Range range = {0};

    range_parse(subnet_prefix(subnet->body), &range);
    return range;
}

/* A set of borrowed strings. */
static GHashTable *addresses_taken(const Cloud *cloud)
{
    GHashTable *taken = g_hash_table_new(g_str_hash, g_str_equal);

    EACH (const Resource, resource, cloud->resources) {
        if (resource->type == &TYPE_INTERFACE)
            g_hash_table_add(taken, (char *)interface_address(resource));
    }
    EACH (const ScaleSet, set, cloud->sets) {
        EACH (const Instance, instance, set->instances) {
            if (instance->address)
                g_hash_table_add(taken, instance->address);
        }
    }
    return taken;
}

static bool is_usable(Range range, uint32_t number)
{
    return number >= range.first + RESERVED_AT_START && number < range.last &&
           !range_holds(DEMO, (Range){number, number});
}

GPtrArray *subnet_free_addresses(const Resource *subnet, unsigned count)
{
    g_autoptr(GHashTable) taken = addresses_taken(subnet->cloud);
    GPtrArray *addresses = g_ptr_array_new_with_free_func(g_free);
    Range range = subnet_range(subnet);

    for (uint32_t number = range.first; number < range.last && addresses->len < count; number++) {
        g_autofree char *address = is_usable(range, number) ? address_format(number) : NULL;

        if (address && !g_hash_table_contains(taken, address))
            g_ptr_array_add(addresses, g_steal_pointer(&address));
    }
    return addresses;
}

bool subnet_address_is_free(const Resource *subnet, const char *address)
{
    g_autoptr(GHashTable) taken = addresses_taken(subnet->cloud);
    uint32_t number = 0;

    return address_parse(address, &number) && is_usable(subnet_range(subnet), number) &&
           !g_hash_table_contains(taken, address);
}

char *address_new_public(Cloud *cloud)
{
    return address_format(TESTING.first + ++cloud->public_addresses_issued);
}
