/* url.h - what may go into a URL, and where a token may go */
#pragma once

#include <stdbool.h>

#include "common/error.h"

#define API_COMPUTE "api-version=2024-11-01"
#define API_GALLERY "api-version=2024-03-03"
#define API_NETWORK "api-version=2018-10-01" /* of a scale set's network interfaces */
#define API_IMPACT "api-version=2025-01-01-preview"
#define API_AUTHORIZATION "api-version=2022-04-01"

bool url_check_set_id(const char *set_id, Error **err);
/* False for an empty name, or one of dots, which would make it the path of something larger. */
bool url_is_resource_path(const char *path);
/* Whether it is a decimal number. */
bool url_is_instance_id(const char *text);
/* The last part of a resource ID. Borrowed. */
const char *url_last_name(const char *id);

/* Escapes `path` but not `query`. */
char *url_build(const char *base, const char *path, const char *query);

/* The URL to use for a link from a reply, or NULL unless it has the scheme, host and port of
 * `base`. The result takes those from `base`, so no parser can read another host out of it. */
char *url_follow(const char *base, const char *link);
