/* disk.h - what wiping the OS disk would lose */
#pragma once

#include "agent/boot.h"
#include "common/json.h"

/* {"files", "bytes", "places", "packages", "truncated", "since", "problem"}, within ten seconds.
 * Never NULL: what could not be found out makes it truncated, and "problem" says why. */
json_t *disk_report(const Node *node, const Boot *boot);
