#include "ssh/key.h"

#include <glib.h>
#include <string.h>

static const char *next_word(const char *text)
{
    text += strcspn(text, " \t");
    return text + strspn(text, " \t");
}

char *key_fingerprint(const char *key)
{
    const char *start = key ? next_word(key) : "";
    g_autofree char *encoded = g_strndup(start, strcspn(start, " \t"));
    gsize size = 0, digest_size = 32;
    guint8 digest[32];

    if (!*encoded)
        return g_strdup("none");

    g_autofree guchar *blob = g_base64_decode(encoded, &size);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);

    g_checksum_update(sum, blob, (gssize)size);
    g_checksum_get_digest(sum, digest, &digest_size);

    g_autofree char *shown = g_base64_encode(digest, digest_size);

    return g_strdup_printf("SHA256:%.*s", (int)strcspn(shown, "="), shown);
}

const char *key_comment(const char *key)
{
    return next_word(next_word(key));
}
