/* clock_source.h - for a program that keeps its own time */
#pragma once

#include <stdint.h>

/* From now on, clock_now_ms() gives what this makes of the wall clock. */
void clock_filter(int64_t (*filter)(int64_t wall_ms));
