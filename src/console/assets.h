/* assets.h - the web console's files, which the build makes from console/ and puts in the binary */
#pragma once

#include <stddef.h>

typedef struct {
    const char *path; /* "/index.html" */
    const char *type; /* for Content-Type */
    const char *data;
    size_t size;
} Asset;

/* Written by console/bundle.js. It ends with an empty one. */
extern const Asset CONSOLE_ASSETS[];

/* NULL if there is no such file. */
const Asset *console_asset(const char *path);
