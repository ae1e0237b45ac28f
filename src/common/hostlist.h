/* hostlist.h - host ranges such as gpu-[001-064,070] */
#pragma once

#include "common/error.h"

enum { HOSTLIST_MAX_NAMES = 200000 };

/* The names in order, for g_strfreev(). A name may have several bracket groups. */
char **hostlist_expand(const char *text, Error **err);
/* How many that would be, without the cost of making them; -1 if it would fail. */
int hostlist_count(const char *text);

/* The shortest usual spelling: sorted, without repeats. */
char *hostlist_compress(char *const *names);

/* Orders hpc-2 before hpc-10. */
int hostlist_compare(const char *a, const char *b);
