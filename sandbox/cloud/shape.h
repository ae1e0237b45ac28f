/* shape.h - whether a request's body has the members and types that Azure's specification gives
 *
 * A shape is written as text:
 *
 *     text  int  number  bool  any     a value of that type
 *     (Static|Dynamic)                 one of these words, in any case
 *     [SHAPE]                          an array
 *     {name:SHAPE other!:SHAPE etag}   an object with no other members. "!" marks one that is
 *                                      required, and one with no shape may be anything.
 */
#pragma once

#include "cloud/call.h"

/* Checks the call's body, or answers 400. A `partial` body may lack what is required. */
bool shape_check(const Call *call, const char *shape, bool partial);
