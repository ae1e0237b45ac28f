#include "web/keyring.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <string.h>

#include "common/each.h"
#include "common/text.h"

enum { SECRET_BYTES = 32, NAME_BYTES = 6 };

static const char *const KIND_NAMES[] = {"token", "link", "session", NULL};

struct Keyring {
    GPtrArray *credentials; /* oldest first */
};

static void credential_free(void *arg)
{
    Credential *credential = arg;

    g_free(credential->name);
    g_free(credential->made_by);
    g_free(credential->parent);
    g_free(credential->hash);
    g_free(credential);
}

static int index_of(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++) {
        if (text_equal(names[i], name))
            return i;
    }
    return -1;
}

bool role_parse(const char *name, Role *role, Error **err)
{
    int index = index_of(ROLE_NAMES, name);

    if (index < 0) {
        error_set(err, ERR_INVALID, "The roles are viewer, operator and admin.",
                  "there is no role \"%.40s\"", name ? name : "");
        return false;
    }
    *role = (Role)index;
    return true;
}

static void load(Keyring *keyring, const json_t *item)
{
    int kind = index_of(KIND_NAMES, json_text_at(item, "kind"));
    const char *name = json_text_at(item, "name"), *hash = json_text_at(item, "hash");
    Role role = ROLE_VIEWER;

    if (kind < 0 || !name || !hash || !role_parse(json_text_at(item, "role"), &role, NULL))
        return;

    Credential *credential = g_new(Credential, 1);

    *credential = (Credential){.kind = (CredentialKind)kind,
                               .name = g_strdup(name),
                               .role = role,
                               .made_by = g_strdup(json_text_at(item, "made_by")),
                               .parent = g_strdup(json_text_at(item, "parent")),
                               .created_ms = json_int_at(item, "created_ms"),
                               .expires_ms = json_int_at(item, "expires_ms"),
                               .hash = g_strdup(hash)};
    g_ptr_array_add(keyring->credentials, credential);
}

static json_t *save(const Credential *credential)
{
    return json_pack("{ss ss ss so so sI sI ss}", "kind", KIND_NAMES[credential->kind], "name",
                     credential->name, "role", ROLE_NAMES[credential->role], "made_by",
                     json_text(credential->made_by), "parent", json_text(credential->parent),
                     "created_ms", (json_int_t)credential->created_ms, "expires_ms",
                     (json_int_t)credential->expires_ms, "hash", credential->hash);
}

Keyring *keyring_new(const json_t *stored)
{
    Keyring *keyring = g_new(Keyring, 1);

    keyring->credentials = g_ptr_array_new_with_free_func(credential_free);
    JSON_EACH (item, stored)
        load(keyring, item);
    return keyring;
}

void keyring_free(Keyring *keyring)
{
    if (!keyring)
        return;
    g_ptr_array_unref(keyring->credentials);
    g_free(keyring);
}

json_t *keyring_to_json(const Keyring *keyring)
{
    json_t *stored = json_array();

    EACH (const Credential, credential, keyring->credentials)
        json_array_append_new(stored, save(credential));
    return stored;
}

static bool is_good(const Credential *credential, int64_t now_ms)
{
    return !credential->expires_ms || now_ms < credential->expires_ms;
}

const Credential *keyring_find(const Keyring *keyring, const char *secret, int64_t now_ms)
{
    g_autofree char *hash =
        secret ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1) : NULL;

    EACH (const Credential, credential, hash ? keyring->credentials : NULL) {
        if (strlen(credential->hash) == strlen(hash) &&
            CRYPTO_memcmp(credential->hash, hash, strlen(hash)) == 0 && is_good(credential, now_ms))
            return credential;
    }
    return NULL;
}

const Credential *keyring_named(const Keyring *keyring, const char *name, int64_t now_ms)
{
    EACH (const Credential, credential, keyring->credentials) {
        if (text_equal(credential->name, name) && is_good(credential, now_ms))
            return credential;
    }
    return NULL;
}

void keyring_revoke(Keyring *keyring, const char *name)
{
    g_autofree char *doomed = g_strdup(name);

    for (unsigned i = keyring->credentials->len; i-- > 0;) {
        const Credential *credential = keyring->credentials->pdata[i];

        if (text_equal(credential->name, doomed) || text_equal(credential->parent, doomed))
            g_ptr_array_remove_index(keyring->credentials, i);
    }
}

static char *random_text(const char *prefix, size_t count)
{
    unsigned char bytes[SECRET_BYTES];
    GString *text = g_string_new(prefix);

    if (RAND_bytes(bytes, sizeof bytes) != 1)
        g_error("there is no source of randomness");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}

static bool name_is_free(const Keyring *keyring, const char *name, int64_t now_ms, Error **err)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._@-");

    if (!g_ascii_isalnum(*name) || name[length] || length > KEYRING_LONGEST_NAME) {
        error_set(err, ERR_INVALID,
                  "Use up to 64 letters, digits, dots, dashes, _ and @, starting with a letter or "
                  "a digit.",
                  "\"%.80s\" cannot be a token's name", name);
        return false;
    }
    if (keyring_named(keyring, name, now_ms)) {
        error_set(err, ERR_CONFLICT, "Revoke that one first, or choose another name.",
                  "there is already a token named %s", name);
        return false;
    }
    return true;
}

static bool make_room(Keyring *keyring, const Credential *wanted, Error **err)
{
    bool is_token = wanted->kind == CREDENTIAL_TOKEN;
    unsigned alike = 0;

    for (unsigned i = keyring->credentials->len; i-- > 0;) {
        const Credential *other = keyring->credentials->pdata[i];
        bool good = is_good(other, wanted->created_ms);
        bool counts =
            good && other->kind == wanted->kind && text_equal(other->parent, wanted->parent);

        alike += counts;
        if (!good || (counts && !is_token && alike >= KEYRING_MOST_PER_PARENT))
            g_ptr_array_remove_index(keyring->credentials, i);
    }
    if (is_token && alike >= KEYRING_MOST_TOKENS) {
        error_set(err, ERR_CONFLICT, "Revoke some.", "there are already %u tokens", alike);
        return false;
    }
    return true;
}

char *keyring_issue(Keyring *keyring, const Credential *wanted, Error **err)
{
    g_autofree char *secret = random_text("pitcrew_", SECRET_BYTES);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
    g_autofree char *made_up = random_text("console-", NAME_BYTES);
    Credential credential = *wanted;

    credential.hash = hash;
    if (wanted->kind != CREDENTIAL_TOKEN)
        credential.name = made_up;
    if (!name_is_free(keyring, credential.name, wanted->created_ms, err))
        return NULL;

    /* Copied first, because its texts may be those of one that makes room. */
    g_autoptr(json_t) copy = save(&credential);

    credential.parent = (char *)json_text_at(copy, "parent");
    if (!make_room(keyring, &credential, err))
        return NULL;
    load(keyring, copy);
    return g_steal_pointer(&secret);
}

json_t *credential_to_json(const Credential *credential)
{
    return json_pack("{ss ss ss so so so}", "name", credential->name, "kind",
                     KIND_NAMES[credential->kind], "role", ROLE_NAMES[credential->role], "made_by",
                     json_text(credential->made_by), "created_at",
                     json_time(credential->created_ms), "expires_at",
                     json_time(credential->expires_ms));
}

json_t *keyring_list(const Keyring *keyring, int64_t now_ms)
{
    json_t *list = json_array();

    EACH (const Credential, credential, keyring->credentials) {
        if (is_good(credential, now_ms))
            json_array_append_new(list, credential_to_json(credential));
    }
    return list;
}
