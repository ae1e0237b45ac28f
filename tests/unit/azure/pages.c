#include "azure/pages.h"

#define FIRST(time, state)                                                                         \
    "{\"value\":[{\"time\": \"" time "\",\"state\":\"" state "\"}],\"nextLink\":\"second\"}"
#define SECOND(state) "{\"value\":[{\"state\":\"" state "\"}]}"
#define THEN "2026-01-01T00:00:00.1+00:00"
#define NOW "2026-01-01T00:01:07+00:00"

/* The states that it lists, or "known". Replaces *known. */
static char *read_list(json_t **known, const char *const *texts)
{
    Pages *pages = pages_new(*known);
    GString *states = g_string_new(NULL);

    for (; *texts; texts++) {
        g_autoptr(GString) text = g_string_new(*texts);
        g_autoptr(json_t) body = json_parse(text->str, text->len, "the page", NULL);
        const char *link = NULL;

        if (pages_recognise(pages, text, &link))
            g_assert_cmpstr(link, ==, json_text_at(body, "nextLink"));
        else
            g_assert_true(pages_add(pages, text, body));
    }
    g_autoptr(json_t) items = pages_items(pages);

    JSON_EACH (item, items)
        g_string_append(states, json_text_at(item, "state"));
    if (!items)
        g_string_append(states, "known");
    json_decref(*known);
    *known = json_incref(pages_digests(pages));
    pages_free(pages);
    return g_string_free(states, FALSE);
}

static void test_changes(void)
{
    static const struct {
        const char *texts[3], *want;
    } READS[] = {
        {{FIRST(THEN, "a"), SECOND("b")}, "ab"},
        {{FIRST(THEN, "a"), SECOND("b")}, "known"},
        {{FIRST(NOW, "a"), SECOND("b")}, "known"},
        {{FIRST(NOW, "a"), SECOND("c")}, "ac"},
        {{FIRST(NOW, "d"), SECOND("c")}, "dc"},
        {{SECOND("c")}, "c"},
        {{FIRST("1", "d"), SECOND("c")}, "dc"},
        {{FIRST("2", "d"), SECOND("c")}, "dc"},
        {{"{\"value\":[]}"}, ""},
        {{"{\"value\":[]}"}, "known"},
    };
    g_autoptr(json_t) known = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(READS); i++) {
        g_autofree char *got = read_list(&known, READS[i].texts);

        g_assert_cmpstr(got, ==, READS[i].want);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/pages/any-change-but-a-time-stamp-gives-the-whole-list", test_changes);
    return g_test_run();
}
