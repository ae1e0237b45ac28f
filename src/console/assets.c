#include "console/assets.h"

#include <string.h>

const Asset *console_asset(const char *path)
{
    for (const Asset *asset = CONSOLE_ASSETS; asset->path; asset++) {
        if (strcmp(asset->path, path) == 0)
            return asset;
    }
    return NULL;
}
