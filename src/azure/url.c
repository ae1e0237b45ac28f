#include "azure/url.h"

#include <string.h>

#include "common/text.h"

enum { LONGEST_ID = 1024, LONGEST_LINK = 32 * 1024, MOST_DIGITS = 18 };

/* Not dots alone, which would climb the path. */
#define NAME "(?!\\.+(/|\\z))[\\w.()-]+"

bool url_check_set_id(const char *set_id, Error **err)
{
    static const char pattern[] =
        "^/subscriptions/" NAME "/resourceGroups/" NAME
        "/providers/Microsoft\\.Compute/virtualMachineScaleSets/" NAME "\\z";

    if (set_id && strlen(set_id) <= LONGEST_ID && g_utf8_validate(set_id, -1, NULL) &&
        g_regex_match_simple(pattern, set_id, G_REGEX_CASELESS, 0))
        return true;

    g_autofree char *shown = text_line(set_id, 200);

    error_set(err, ERR_INVALID,
              "Give /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Compute/"
              "virtualMachineScaleSets/NAME.",
              "\"%s\" is not the ID of a scale set", shown);
    return false;
}

bool url_is_resource_path(const char *path)
{
    return path && g_utf8_validate(path, -1, NULL) &&
           g_regex_match_simple("^/subscriptions(/" NAME ")+\\z", path, G_REGEX_CASELESS, 0);
}

bool url_is_instance_id(const char *text)
{
    size_t digits = text ? strspn(text, "0123456789") : 0;

    return digits > 0 && digits <= MOST_DIGITS && !text[digits];
}

const char *url_last_name(const char *id)
{
    const char *slash = strrchr(id, '/');

    return slash ? slash + 1 : id;
}

char *url_build(const char *base, const char *path, const char *query)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);

    return g_strconcat(base, escaped, query ? "?" : NULL, query, NULL);
}

/* "https://host:port" in lower case, without the usual port, which Azure's links often spell
 * out. *rest is what follows it. */
static char *origin_of(const char *url, const char **rest)
{
    const char *separator = strstr(url, "://");

    if (!separator)
        return NULL;
    *rest = separator + 3 + strcspn(separator + 3, "/");

    char *origin = g_ascii_strdown(url, *rest - url);

    if (g_str_has_prefix(origin, "https://") && g_str_has_suffix(origin, ":443"))
        *strrchr(origin, ':') = '\0';
    return origin;
}

char *url_follow(const char *base, const char *link)
{
    const char *rest = NULL;

    if (!link || strlen(link) > LONGEST_LINK)
        return NULL;

    g_autofree char *ours = origin_of(base, &rest);
    g_autofree char *theirs = origin_of(link, &rest);

    if (!ours || !text_equal(ours, theirs) || *rest != '/')
        return NULL;

    /* This leaves a well-formed link as it is, with its signature. */
    g_autofree char *escaped = g_uri_escape_string(rest, "%/?:@[]!$&'()*+,;=", FALSE);

    return g_strconcat(ours, escaped, NULL);
}
