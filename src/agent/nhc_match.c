/* nhc_match.c - NHC's match strings */
#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "agent/nhc_check.h"
#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"

enum { LARGEST_PATTERN = 2000, DEEPEST_PATTERN = 8 };

/* With none of the three set, it is a faulty one, and matches nothing. */
struct NhcPattern {
    bool negated, is_regex;
    const char *glob;
    char **hosts;
    regex_t regex;
};

/* How many times "{2,5}" has its subject written out. */
static size_t copies_in(const char *bounds)
{
    char *rest = NULL;
    size_t least = MIN(g_ascii_strtoull(bounds + 1, &rest, 10), LARGEST_PATTERN);
    size_t most = *rest == ',' ? MIN(g_ascii_strtoull(rest + 1, NULL, 10), LARGEST_PATTERN) : 0;

    return MAX(least, most) + 1;
}

/* The last character of the escape or bracket expression that begins here; else this one. */
static const char *atom_end(const char *at)
{
    if (*at != '[')
        return at + (*at == '\\' && at[1]);

    const char *first = at + 1 + (at[1] == '^');
    const char *end = *first ? strchr(first + 1, ']') : NULL;

    while (end && strchr(":.=", end[-1]) && memchr(first, '[', end - first) && strchr(end + 1, ']'))
        first = end + 1, end = strchr(first, ']');
    return end ? end : at;
}

/* The C library recurses into brackets and writes repetitions out, and so would run out of stack
 * or memory on a short text such as a{999}{999}{999}. */
static bool is_modest(const char *source, bool is_regex)
{
    size_t opened_at[DEEPEST_PATTERN], depth = 0, size = 0, last = 0;

    for (const char *at = source; *at && size <= LARGEST_PATTERN; at++) {
        size_t copies = !is_regex ? 0 : *at == '{' ? copies_in(at) : *at == '+' ? 2 : 0;

        size++;
        if (*at == '(' && depth == DEEPEST_PATTERN)
            return false;
        if (*at == '(') {
            opened_at[depth++] = size;
        } else if (*at == ')' && depth > 0) {
            last = size - opened_at[--depth];
        } else if (copies) {
            size += last * (copies - 1);
            last *= copies;
            at += *at == '{' ? strspn(at + 1, G_CSET_DIGITS ",") : 0;
        } else if (!strchr("*?}", *at)) {
            last = 1;
            at = atom_end(at);
        }
    }
    return size <= LARGEST_PATTERN;
}

static void compile_regex(NhcCall *call, NhcPattern *pattern, const char *source)
{
    int status = regcomp(&pattern->regex, source, REG_EXTENDED | REG_NOSUB);
    char why[100];

    pattern->is_regex = status == 0;
    if (status != 0) {
        regerror(status, &pattern->regex, why, sizeof why);
        nhc_refuse(call, "/%.60s/ is not a regular expression: %s", source, why);
    }
}

NhcPattern *nhc_pattern_new(NhcCall *call, const char *text)
{
    NhcPattern *pattern = g_new0(NhcPattern, 1);

    pattern->negated = *text == '!';
    text += pattern->negated;

    size_t length = strlen(text);
    g_autofree char *inside = length >= 2 ? g_strndup(text + 1, length - 2) : NULL;
    bool is_regex = inside && text[0] == '/' && text[length - 1] == '/';
    g_autoptr(Error) err = NULL;

    if (inside && text[0] == '{' && text[length - 1] == '}')
        pattern->hosts = hostlist_expand(inside, &err);
    else if (!is_modest(text, is_regex))
        nhc_refuse(call,
                   "the pattern %.60s is more than %d brackets deep, or %d characters long with "
                   "its repetitions written out",
                   text, DEEPEST_PATTERN, LARGEST_PATTERN);
    else if (is_regex)
        compile_regex(call, pattern, inside);
    else
        pattern->glob = text;
    if (err)
        nhc_refuse(call, "%s", err->cause);
    return pattern;
}

bool nhc_pattern_matches(const NhcPattern *pattern, const char *text)
{
    bool matches = pattern->is_regex ? regexec(&pattern->regex, text, 0, NULL, 0) == 0
                   : pattern->glob   ? fnmatch(pattern->glob, text, FNM_EXTMATCH) == 0
                                     : text_listed(pattern->hosts, text);

    return matches != pattern->negated;
}

void nhc_pattern_free(NhcPattern *pattern)
{
    if (!pattern)
        return;
    if (pattern->is_regex)
        regfree(&pattern->regex);
    g_strfreev(pattern->hosts);
    g_free(pattern);
}

bool nhc_matches(NhcCall *call, const char *pattern, const char *text)
{
    g_autoptr(NhcPattern) compiled = nhc_pattern_new(call, pattern);

    return nhc_pattern_matches(compiled, text);
}

Verdict nhc_match_lines(NhcCall *call, char *const *patterns, const GPtrArray *lines,
                        const char *what)
{
    for (char *const *text = patterns; text && *text; text++) {
        bool forbidden = **text == '!', seen = false;
        g_autoptr(NhcPattern) pattern = nhc_pattern_new(call, *text + forbidden);

        EACH (const char, line, lines) {
            if ((seen = nhc_pattern_matches(pattern, line)))
                break;
        }
        /* The line itself is not shown: the file may be /etc/shadow. */
        if (seen == forbidden)
            return verdict(CHECK_FAIL, "%s line of %s matches %s", seen ? "a" : "no", what,
                           *text + forbidden);
    }
    return verdict(CHECK_PASS, "%s is as expected", what);
}
