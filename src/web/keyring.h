/* keyring.h - the secrets that open the API over TCP
 *
 * A token is made by name, for a program or a person. A link is good once, for a few minutes.
 * Either can be exchanged for a session, which is what a browser keeps. A secret is 256 random
 * bits, is shown once, and is kept only as its SHA-256.
 *
 * There is no I/O here. Any change ends pointers to credentials.
 */
#pragma once

#include "common/clock.h"
#include "common/json.h"
#include "core/actions.h"

#define LINK_LIFE_MS (10 * MINUTE_MS)
#define SESSION_LIFE_MS (12 * HOUR_MS)

enum { KEYRING_MOST_TOKENS = 1000, KEYRING_MOST_PER_PARENT = 50, KEYRING_LONGEST_NAME = 64 };

typedef enum { CREDENTIAL_TOKEN, CREDENTIAL_LINK, CREDENTIAL_SESSION } CredentialKind;

typedef struct {
    CredentialKind kind;
    char *name; /* unique. Those of links and sessions are made up. */
    Role role;
    char *made_by;                  /* who made a token; whose a link or a session is */
    char *parent;                   /* the token that it ends with, or NULL */
    int64_t created_ms, expires_ms; /* a token may have no end, which is 0 */
    char *hash;
} Credential;

typedef struct Keyring Keyring;

/* From what keyring_to_json() gave, or NULL. What is not understood opens nothing. */
Keyring *keyring_new(const json_t *stored);
void keyring_free(Keyring *keyring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keyring, keyring_free)
json_t *keyring_to_json(const Keyring *keyring);

/* Adds one like `wanted`, as of its created_ms, and gives its secret for g_free(). The oldest link
 * or session of a parent that has too many makes room. */
char *keyring_issue(Keyring *keyring, const Credential *wanted, Error **err);
/* Ends it, and all that came from it. */
void keyring_revoke(Keyring *keyring, const char *name);

/* These give NULL for NULL, and for what has expired by then; by 0, nothing has. */
const Credential *keyring_find(const Keyring *keyring, const char *secret, int64_t now_ms);
const Credential *keyring_named(const Keyring *keyring, const char *name, int64_t now_ms);

/* For people: without hashes. */
json_t *keyring_list(const Keyring *keyring, int64_t now_ms);
json_t *credential_to_json(const Credential *credential);

bool role_parse(const char *name, Role *role, Error **err);
