/* The report's page and spreadsheet say what the data says, and other people's text stays text. */
#include <string.h>

#include "report/report.h"

enum { COLUMNS = 19, ROUNDS = 300 };

typedef char *Cell;

/* Every text that may come from outside is `text`. */
static json_t *report_with(const char *text)
{
    g_autoptr(json_t) t = json_text(text);
    g_autoptr(json_t) outcome =
        json_pack("{sO sO sO sO}", "status", t, "detail", t, "fault", t, "action", t);
    g_autoptr(json_t) repair = json_pack("{sO sO sO sO sO s[O]}", "check", t, "detail", t, "why", t,
                                         "result", t, "started", t, "done", t);

    return json_pack("{sO sO sO s[{sO sO sO sO sO sO sO s[O] s[{sO sO sO}]}]}", "cluster", t,
                     "mode", t, "time", t, "nodes", "name", t, "pool", t, "vm_id", t, "host", t,
                     "checked", t, "first_result", t, "final_result", t, "repairs", repair,
                     "checks", "name", t, "first", outcome, "final", outcome);
}

static json_t *report_of_three(void)
{
    g_autofree char *text = g_strdelimit(
        g_strdup(
            "{'cluster': 'prod', 'mode': 'auto', 'time': '2027-01-15T06:00:00.000Z', 'nodes': ["
            " {'name': 'gpu-1', 'first_result': 'pass', 'final_result': 'pass', 'checks': ["
            "   {'name': 'nccl', 'final': {'status': 'pass', 'detail': 'fast', 'value': 470.5}}]},"
            " {'name': 'gpu-2', 'first_result': 'fail', 'final_result': 'pass', 'lemon': true,"
            "  'repairs': [{'check': 'gpu', 'detail': 'one is lost', 'result': 'repaired',"
            "               'done': ['reboot', 'reimage']}],"
            "  'checks': [{'name': 'gpu', 'final': {'status': 'pass', 'detail': 'all are there'},"
            "              'first': {'status': 'fail', 'detail': 'one is lost', 'fault': "
            "'hardware',"
            "                        'action': 'reboot'}}]},"
            " {'name': 'gpu-3', 'first_result': 'unchecked', 'final_result': 'unchecked'}]}"),
        "'", '"');

    return json_loads(text, 0, NULL);
}

static char *random_text(void)
{
    static const char *const PIECES[] = {
        "<script>", "</td>", "<!--",    "&amp;", "\"",     "'",  "=",      "+",
        "-",        "@",     "＝",      ";",     ",",      " ",  "\u00a0", "\t",
        "\r",       "\n",    "\x1b[2J", "\xff",  "\u202e", "%s", "cmd|x",  "é",
    };
    GString *text = g_string_new(NULL);

    for (int pieces = g_test_rand_int_range(1, 7); pieces > 0; pieces--)
        g_string_append(text, PIECES[g_test_rand_int_range(0, G_N_ELEMENTS(PIECES))]);
    return g_string_free(text, FALSE);
}

/* As a spreadsheet reads it, which honours a quote only where a cell starts. */
static GPtrArray *read_sheet(const char *sheet, char separator)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_auto(GStrv) lines = g_strsplit(sheet, "\r\n", -1);

    for (char **line = lines; **line; line++) {
        GPtrArray *cells = g_ptr_array_new();

        for (const char *p = *line; *p; p += *p != '\0') {
            GString *cell = g_string_new(NULL);
            bool quoted = *p == '"';

            for (p += quoted; *p && (quoted || *p != separator); p++) {
                if (quoted && *p == '"' && p[1] != '"')
                    quoted = false;
                else
                    g_string_append_c(cell, quoted && *p == '"' ? *p++ : *p);
            }
            g_ptr_array_add(cells, g_string_free(cell, FALSE));
        }
        g_ptr_array_add(cells, NULL);
        g_ptr_array_add(rows, g_ptr_array_free(cells, FALSE));
    }
    return rows;
}

static void assert_row(const GPtrArray *rows, unsigned index, const char *expected)
{
    g_autofree char *row = g_strjoinv("|", rows->pdata[index]);

    g_assert_cmpstr(row, ==, expected);
}

static void test_sheet(void)
{
    g_autoptr(json_t) report = report_of_three();
    g_autofree char *sheet = report_csv(report);
    g_autoptr(GPtrArray) rows = read_sheet(sheet, ',');

    g_assert_cmpuint(rows->len, ==, 4);
    g_assert_cmpuint(g_strv_length(rows->pdata[0]), ==, COLUMNS);
    assert_row(rows, 1, "gpu-1|||||pass|pass|no||nccl|||||pass|||fast|470.5");
    assert_row(rows, 2,
               "gpu-2|||||fail|pass|yes|reboot, reimage: repaired (gpu: one is lost)|gpu|"
               "fail|hardware|reboot|one is lost|pass|||all are there|");
    assert_row(rows, 3, "gpu-3|||||unchecked|unchecked|no|||||||||||");
}

static void test_no_formula(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *text = random_text();
        g_autoptr(json_t) report = report_with(text);
        g_autofree char *sheet = report_csv(report);

        for (const char *separator = ",;"; *separator; separator++) {
            g_autoptr(GPtrArray) rows = read_sheet(sheet, *separator);

            g_assert_cmpuint(rows->len, ==, 2);
            g_assert_true(*separator == ';' || g_strv_length(rows->pdata[1]) == COLUMNS);
            for (Cell *cell = rows->pdata[1]; *cell; cell++)
                g_assert_false(
                    g_regex_match_simple("^[\\s\u00a0]*[-=+@＝]|[\\x00-\\x1f]", *cell, 0, 0));
        }
    }
}

static void test_page(void)
{
    g_autoptr(json_t) report = report_of_three();
    g_autofree char *page = report_html(report);

    g_assert_nonnull(strstr(page, "As of 2027-01-15 06:00 UTC"));
    g_assert_nonnull(strstr(page, "<strong>2</strong><span class=good>✓ pass"));
    g_assert_nonnull(
        strstr(page, "✕ fail</span><td>reboot, reimage: repaired<td><span class=good>✓ pass"));
    g_assert_nonnull(strstr(page, "one is lost <small>(fault: hardware; action: reboot)"));
    g_assert_nonnull(strstr(page, "▲ lemon"));
    g_assert_true(strstr(page, "gpu-3") < strstr(page, "gpu-1"));
    g_assert_false(g_regex_match_simple("<script|<link|src=|url\\(|href=\"[^#]", page, 0, 0));
}

static char *tags_of(const char *text)
{
    g_autoptr(json_t) report = report_with(text);
    g_autofree char *page = report_html(report);
    g_autoptr(GRegex) between = g_regex_new(">[^<>]*", 0, 0, NULL);

    g_assert_true(g_utf8_validate(page, -1, NULL));
    g_assert_false(g_regex_match_simple("[\\x00-\\x09\\x0b-\\x1f\u202e]", page, 0, 0));
    return g_regex_replace_literal(between, page, -1, 0, ">", 0, NULL);
}

static void test_no_markup(void)
{
    g_autofree char *plain = tags_of("plain");

    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *text = random_text();
        g_autofree char *tags = tags_of(text);

        g_assert_cmpstr(tags, ==, plain);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/report/the-sheet-has-a-row-for-each-check", test_sheet);
    g_test_add_func("/report/no-text-becomes-a-formula", test_no_formula);
    g_test_add_func("/report/the-page-stands-alone-and-puts-trouble-first", test_page);
    g_test_add_func("/report/no-text-becomes-markup", test_no_markup);
    return g_test_run();
}
