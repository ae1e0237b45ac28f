/* target.h - finding what a request's path names */
#pragma once

#include "cloud/call.h"

/* Fills in the call's id, group, parent, resource, set and instance. Answers and returns false if
 * one is missing, or if the call would change what is being deleted. */
bool target_find(Call *call);
