/* documents.h - sets and instances as Resource Manager shows them
 *
 * Each result is the caller's, and shares nothing with the records.
 */
#pragma once

#include "cloud/records.h"

json_t *set_document(const ScaleSet *set);
json_t *instance_document(const Instance *instance, bool with_view);
json_t *instance_view_document(const Instance *instance);
json_t *interface_document(const Instance *instance);
/* Of an instance that has one. */
json_t *public_address_document(const Instance *instance);
/* Of a VM outside any set. */
json_t *vm_document(const Instance *instance, bool with_view);
