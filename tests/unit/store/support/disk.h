/* disk.h - SQLite's own file layer, but for the calls that are made to fail */
#pragma once

#include <stdbool.h>

/* Counted from 1 and from now. With `lasting`, so does every call after it. */
void disk_fail_at(int call, bool lasting);
/* True if a call has failed. */
bool disk_mend(void);

/* A new folder for one test. */
char *scratch_new(void);
/* Takes it. */
void scratch_remove(char *folder);
