#include "azure/pages.h"

#include <openssl/evp.h>
#include <string.h>

#include "common/each.h"
#include "common/text.h"

#define TIME_KEY "\"time\""

struct Pages {
    json_t *known, *digests; /* [{"digest", "link"}] */
    char *digest;            /* of the latest text */
    GPtrArray *texts;        /* of every page but `last`; each holds a list */
    json_t *last;            /* if it has come, and was new */
    bool changed;
};

Pages *pages_new(json_t *known)
{
    Pages *pages = g_new(Pages, 1);

    *pages =
        (Pages){json_incref(known), json_array(), NULL, g_ptr_array_new_with_free_func(g_free)};
    return pages;
}

void pages_free(Pages *pages)
{
    if (!pages)
        return;
    json_decref(pages->known);
    json_decref(pages->digests);
    g_free(pages->digest);
    g_ptr_array_unref(pages->texts);
    json_decref(pages->last);
    g_free(pages);
}

/* Of what follows a key, if that is a time stamp; or 0. */
static size_t stamp_length(const char *text)
{
    size_t opening = strspn(text, ": ");
    size_t digits = text[opening] == '"' ? strspn(text + opening + 1, G_CSET_DIGITS "-T:.+Z") : 0;

    return digits >= strlen("2026-01-01T00:00") ? opening + 1 + digits : 0;
}

static char *digest_of(const GString *text)
{
    const char *rest = text->str, *end = text->str + text->len;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    bool well = EVP_DigestInit_ex(context, EVP_sha256(), NULL);

    while (well && rest < end) {
        const char *key = memmem(rest, end - rest, TIME_KEY, strlen(TIME_KEY));
        const char *stop = key ? key + strlen(TIME_KEY) : end;

        well = EVP_DigestUpdate(context, rest, stop - rest);
        rest = stop + stamp_length(stop);
    }
    if (!well || !EVP_DigestFinal_ex(context, digest, &size))
        g_error("OpenSSL cannot compute SHA-256");
    EVP_MD_CTX_free(context);
    return g_base64_encode(digest, size);
}

bool pages_recognise(Pages *pages, const GString *text, const char **link)
{
    json_t *known = json_array_get(pages->known, json_array_size(pages->digests));

    g_free(pages->digest);
    pages->digest = digest_of(text);
    if (!text_equal(pages->digest, json_text_at(known, "digest")))
        return false;
    g_ptr_array_add(pages->texts, g_strndup(text->str, text->len));
    json_array_append(pages->digests, known);
    *link = json_text_at(known, "link");
    return true;
}

static json_t *list_in(json_t *body)
{
    return json_is_array(body) ? body : json_at(body, "value");
}

bool pages_add(Pages *pages, const GString *text, json_t *body)
{
    const char *link = json_text_at(body, "nextLink");

    json_array_append_new(pages->digests,
                          json_pack("{ss ss?}", "digest", pages->digest, "link", link));
    pages->changed = true;
    if (!json_is_array(list_in(body)))
        return false;
    if (link && *link)
        g_ptr_array_add(pages->texts, g_strndup(text->str, text->len));
    else
        pages->last = json_incref(body);
    return true;
}

json_t *pages_items(const Pages *pages)
{
    json_t *items = pages->changed ? json_array() : NULL;

    EACH (const char, text, items ? pages->texts : NULL) {
        g_autoptr(json_t) body = json_parse(text, strlen(text), "a page", NULL);

        json_array_extend(items, list_in(body));
    }
    json_array_extend(items, list_in(pages->last));
    return items;
}

json_t *pages_digests(const Pages *pages)
{
    return pages->digests;
}
