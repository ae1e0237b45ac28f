/* deletion.h - deleting groups, resources, scale sets and VMs, which takes time
 *
 * What is being deleted stays listed, and holds what it refers to, until its operation ends. A
 * group deletes its contents in whatever order their references allow.
 */
#pragma once

#include "cloud/records.h"

/* Each becomes a part of the subject's latest operation, which must be running. */
void deletion_begin(Resource *resource);
void deletion_begin_set(ScaleSet *set);
/* Ends the deletion of a VM outside any set, whose machine is gone. The VM and its hold on its
 * attachments must go in one step, so this does not wait for the operation's least time. */
void deletion_end_set(ScaleSet *set);
