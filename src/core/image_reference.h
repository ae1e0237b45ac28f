/* image_reference.h - between the string of image.h and a VM's imageReference */
#pragma once

#include "common/json.h"

/* Both give NULL for what is not an image. */
char *image_from_reference(const json_t *reference);
json_t *image_to_reference(const char *image);
