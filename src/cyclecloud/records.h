/* records.h - reading what CycleCloud says of a cluster, and writing orders for it
 *
 * `status` is the reply to "status?nodes=true". Node records have no published schema: we read the
 * fields that Microsoft's own autoscaler does. All of this is pure, and safe with any JSON or NULL.
 * Results are borrowed, unless they are `char *` or orders.
 */
#pragma once

#include "common/json.h"

#define STATUS_PATH "status?nodes=true"

/* CycleCloud ignores case in keys, and "Azure.Sku" may be one key or two. */
json_t *record_get(const json_t *record, const char *path);
/* NULL for anything but a text with something in it. */
const char *record_text(const json_t *record, const char *path);

/* The entry of "nodearrays". */
json_t *status_array(const json_t *status, const char *name);
/* The image that a node's or an array's attributes name, in whichever of their forms; or NULL.
 * One that is IMAGE_INVALID is an alias, which only the server can resolve. */
char *attributes_image(const json_t *attributes);
/* How many more nodes the array could have; -1 if the server does not say. */
int array_room(const json_t *array);

json_t *status_node_named(const json_t *status, const char *name);
json_t *status_node_at(const json_t *status, const char *address);
json_t *status_scheduler(const json_t *status);
bool node_is_of_array(const json_t *node, const char *array);
/* Whether it has an address, and is meant to go on running. */
bool node_has_vm(const json_t *node);

/* The array that an Azure resource's tags assign it to: "" if they name only the cluster, and NULL
 * unless they name that. */
const char *tags_array(const json_t *tags, const char *cluster);

/* For "nodes/create": one node called PREFIX`number`, of the size and in the placement group of the
 * array's running nodes, so that it must join their scale set. */
json_t *order_one_more(const json_t *status, const char *array, const char *prefix, int number);
/* A 202 can hide a refusal. These read the replies to "nodes/create" and "nodes/terminate". */
bool reply_added(const json_t *reply, Error **err);
bool reply_terminated(const json_t *reply, unsigned count, Error **err);
