#include "web/keyring.h"

#include <string.h>

static char *issue(Keyring *keyring, CredentialKind kind, const char *name, const char *parent,
                   int64_t expires_ms)
{
    Credential wanted = {kind, (char *)name, ROLE_OPERATOR, "user1", (char *)parent, 1, expires_ms};

    return keyring_issue(keyring, &wanted, NULL);
}

static void test_only_the_secret_opens(void)
{
    g_autoptr(Keyring) first = keyring_new(NULL);
    g_autofree char *secret = issue(first, CREDENTIAL_TOKEN, "ci", NULL, 100);
    g_autoptr(json_t) stored = keyring_to_json(first);
    g_autofree char *text = json_format(stored, false);
    g_autoptr(Keyring) keyring = keyring_new(stored);

    g_assert_null(strstr(text, strchr(secret, '_') + 1));
    g_assert_cmpint(keyring_find(keyring, secret, 99)->role, ==, ROLE_OPERATOR);
    g_assert_null(keyring_find(keyring, secret, 100));
    g_assert_null(keyring_find(keyring, keyring_named(keyring, "ci", 1)->hash, 1));
    g_assert_null(keyring_find(keyring, NULL, 1));
    for (size_t i = 0; secret[i]; i++) {
        g_autofree char *start = g_strndup(secret, i);
        g_autofree char *changed = g_strdup(secret);

        changed[i] ^= 1;
        g_assert_null(keyring_find(keyring, start, 1));
        g_assert_null(keyring_find(keyring, changed, 1));
    }
}

static void test_unknown_role_opens_nothing(void)
{
    g_autoptr(Keyring) first = keyring_new(NULL);
    g_autofree char *secret = issue(first, CREDENTIAL_TOKEN, "ci", NULL, 0);
    g_autoptr(json_t) stored = keyring_to_json(first);

    json_object_set_new(json_array_get(stored, 0), "role", json_string("owner"));

    g_autoptr(Keyring) keyring = keyring_new(stored);

    g_assert_null(keyring_find(keyring, secret, 1));
}

static void test_sessions_push_out_only_their_own(void)
{
    g_autoptr(Keyring) keyring = keyring_new(NULL);
    g_autofree char *token = issue(keyring, CREDENTIAL_TOKEN, "ci", NULL, 0);
    g_autofree char *other = issue(keyring, CREDENTIAL_SESSION, NULL, NULL, 100);
    g_autofree char *oldest = issue(keyring, CREDENTIAL_SESSION, NULL, "ci", 100);

    for (int i = 0; i < KEYRING_MOST_PER_PARENT; i++) {
        g_assert_nonnull(keyring_find(keyring, oldest, 1));
        g_free(issue(keyring, CREDENTIAL_SESSION, NULL, "ci", 100));
    }
    g_assert_null(keyring_find(keyring, oldest, 1));
    g_assert_nonnull(keyring_find(keyring, token, 1));
    keyring_revoke(keyring, "ci");

    g_autoptr(json_t) left = keyring_list(keyring, 1);

    g_assert_cmpuint(json_array_size(left), ==, 1);
    g_assert_nonnull(keyring_find(keyring, other, 1));
}

static void test_names(void)
{
    static const char *const BAD[] = {"", "-x", "a b", "a/b", "a\nb", "é", "ci"};
    g_autoptr(Keyring) keyring = keyring_new(NULL);
    g_autofree char *too_long = g_strnfill(KEYRING_LONGEST_NAME + 1, 'a');
    g_autofree char *first = issue(keyring, CREDENTIAL_TOKEN, "ci", NULL, 0);
    g_autofree char *longest = issue(keyring, CREDENTIAL_TOKEN, too_long + 1, NULL, 0);

    g_assert_true(first && longest);
    g_assert_null(issue(keyring, CREDENTIAL_TOKEN, too_long, NULL, 0));
    for (size_t i = 0; i < G_N_ELEMENTS(BAD); i++)
        g_assert_null(issue(keyring, CREDENTIAL_TOKEN, BAD[i], NULL, 0));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/keyring/only-the-secret-opens", test_only_the_secret_opens);
    g_test_add_func("/keyring/unknown-role-opens-nothing", test_unknown_role_opens_nothing);
    g_test_add_func("/keyring/sessions-push-out-only-their-own",
                    test_sessions_push_out_only_their_own);
    g_test_add_func("/keyring/names", test_names);
    return g_test_run();
}
