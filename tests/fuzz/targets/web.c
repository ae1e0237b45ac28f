/* Links in Azure's replies, the Host header, and the stored keyring. */
#include "azure/url.h"
#include "fuzz/fuzz.h"
#include "web/guard.h"
#include "web/keyring.h"

#define ORIGIN "https://arm.test"

/* A token follows no link to another host. */
static bool try_link(const char *text)
{
    Error *err = NULL;
    g_autofree char *url = url_follow(ORIGIN, text);

    expect_line(url);
    g_assert_true(!url || (g_str_has_prefix(url, ORIGIN "/") && !strpbrk(url, " \\")));
    return expect_outcome(url_check_set_id(text, &err), &err) || url;
}

static bool try_host(const char *text)
{
    Error *err = NULL;
    Listener listener = {.fd = -1, .origin = "http://pitcrew.test:7465"};
    int port = 0;
    g_autofree char *name = authority_split(text, &port);

    g_assert_true(!name || (port >= -1 && port <= G_MAXUINT16));
    if (!expect_outcome(guard_host(&listener, text, &err), &err))
        return false;
    g_assert_true(text_equal(name, "pitcrew.test") || text_equal(name, "localhost") ||
                  (name && !name[strspn(name, G_CSET_DIGITS "abcdef.:")]));
    return true;
}

static bool try_keyring(Input input)
{
    g_autoptr(json_t) stored = json_parse(input.text, input.length, "the keyring", NULL);
    g_autoptr(Keyring) keyring = keyring_new(stored);
    g_autoptr(json_t) saved = keyring_to_json(keyring);
    g_autoptr(Keyring) again = keyring_new(saved);
    g_autoptr(json_t) saved_again = keyring_to_json(again);

    g_assert_true(json_equal(saved, saved_again));
    g_assert_null(keyring_find(keyring, "a guess", 0));
    expect_json(keyring_list(keyring, 1));
    keyring_revoke(keyring, "ci");
    g_assert_null(keyring_named(keyring, "ci", 0));
    return json_array_size(saved) > 0;
}

bool fuzz_web(Input input)
{
    bool accepted = try_link(input.text);

    accepted |= try_host(input.text);
    accepted |= try_keyring(input);
    return accepted;
}
