/* repair_text.h - a repair, as the API gives it, in a few words */
#pragma once

#include "common/json.h"

/* Enough of a VM's id to tell it from others that have had its name. */
enum { SHORT_VM_ID = 8 };

/* "gpu: 7 of 8 GPUs", or "reboot asked for by root". */
char *repair_reason(const json_t *repair);
/* "reboot, reimage: repaired" */
char *repair_course(const json_t *repair);
/* The last word of that. */
const char *repair_state(const json_t *repair);
/* How it stands or how it ended, without repeating its reason. */
const char *repair_why(const json_t *repair);
