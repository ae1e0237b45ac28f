#include "core/shortage.h"

#include <glib.h>
#include <string.h>

Shortage shortage_of(const char *refusal)
{
    if (!refusal)
        return SHORTAGE_NONE;
    if (strcasestr(refusal, "quota") || strstr(refusal, "LowPriorityCores"))
        return SHORTAGE_QUOTA;
    if (strstr(refusal, "AllocationFailed") || strstr(refusal, "AllocationRequest") ||
        strstr(refusal, "SkuNotAvailable"))
        return SHORTAGE_STOCK;
    return SHORTAGE_NONE;
}

/* Negative if there is none. */
static gint64 number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label), *digits = found ? found + strlen(label) : "";

    return g_ascii_isdigit(*digits) ? MIN(g_ascii_strtoll(digits, NULL, 10), G_MAXINT) : -1;
}

/* The message counts cores. Without its figures, halving finds some of what there is. */
int shortage_allows(const char *refusal, int asked)
{
    gint64 limit = number_after(refusal, "Current Limit: ");
    gint64 used = number_after(refusal, "Current Usage: ");
    gint64 needed = number_after(refusal, "Additional Required: ");

    if (limit < 0 || used < 0 || needed <= 0)
        return asked / 2;
    return (int)CLAMP((limit - used) * asked / needed, 0, asked - 1);
}
