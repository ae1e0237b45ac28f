/* status_text.h - a cluster's status, for people */
#pragma once

#include "common/json.h"

void show_status(const json_t *status);
