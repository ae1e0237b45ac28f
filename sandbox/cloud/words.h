/* words.h - how Azure spells names, times and errors */
#pragma once

#include "cloud/cloud.h"

#define SUBSCRIPTION_ID "/subscriptions/" CLOUD_SUBSCRIPTION
#define GROUP_ID SUBSCRIPTION_ID "/resourceGroups/" CLOUD_GROUP
#define SUBNET_ID GROUP_ID "/providers/Microsoft.Network/virtualNetworks/demo/subnets/compute"
#define SET_TYPE "Microsoft.Compute/virtualMachineScaleSets"
#define VM_TYPE "Microsoft.Compute/virtualMachines"
#define VM_SIZE "Standard_D2s_v5"

/* Azure's names ignore case. NULL is the same as nothing, not even NULL. */
static inline bool same_name(const char *a, const char *b)
{
    return a && b && g_ascii_strcasecmp(a, b) == 0;
}

static inline const char *or_empty(const char *text)
{
    return text ? text : "";
}

/* "2026-03-01T09:30:00.2500000+00:00" */
json_t *azure_time(int64_t time_ms);
/* {"code","message"} */
json_t *azure_error(const char *code, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Hexadecimal text that cannot be guessed, for g_free(). */
char *random_text(size_t length);

/* Sets the value at a dotted path, making objects on the way. Takes the value. */
void document_put(json_t *root, const char *path, json_t *value);
/* Applies a merge patch (RFC 7386) to an object. */
void document_merge(json_t *target, json_t *patch);
