/* token.h - the access token, and getting a new one
 *
 * Only the configured method is tried. One fetch runs at a time, and a failed one is followed
 * by a pause. Secrets are read at each fetch, and neither they nor a token reach an error.
 */
#pragma once

#include "common/json.h"
#include "core/settings.h"
#include "http/http.h"

typedef struct Token Token;

/* Runs from the loop after every fetch. */
typedef void TokenFn(const Error *err, void *arg);

Token *token_new(struct event_base *loop, Http *http, const CloudAccess *access, TokenFn *fetched,
                 void *arg);
/* Abandons a fetch silently. */
void token_free(Token *token);

/* A token that is good now, borrowed until the loop runs; or NULL. Starts a fetch if there is
 * none or its end is near. */
const char *token_get(Token *token);

/* Forgets a token that Azure rejected, unless it has been replaced since. */
void token_drop(Token *token, const char *rejected);

/* Forgets whichever it has. */
void token_forget(Token *token);

/* Reads the reply of any of the methods. `now_ms` counts from the Unix epoch. The result is
 * borrowed from the reply, and NULL if that has no token. */
const char *token_parse(const json_t *reply, int64_t now_ms, int64_t *lifetime_ms);
