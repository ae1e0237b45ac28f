#include "report/report.h"

#include "common/text.h"
#include "report/repair_text.h"

enum { LONGEST_CELL = 4000 };

static bool starts_formula(const char *text)
{
    while (g_unichar_isspace(g_utf8_get_char(text)) || *text == '"')
        text = g_utf8_next_char(text);
    return *text && g_utf8_strchr("=+-@＝＋－＠", -1, g_utf8_get_char(text));
}

/* Where the list separator is a semicolon, a spreadsheet starts a cell after each, quoted or not.
 */
static void add_cell(GString *sheet, const char *text, const char *separator)
{
    g_autofree char *line = text_line(text, LONGEST_CELL);

    g_string_append_c(sheet, '"');
    for (const char *p = line; *p; p++) {
        if ((p == line || p[-1] == ';') && starts_formula(p))
            g_string_append_c(sheet, '\'');
        if (*p == '"')
            g_string_append_c(sheet, '"');
        g_string_append_c(sheet, *p);
    }
    g_string_append_printf(sheet, "\"%s", separator);
}

static void add_row(GString *sheet, const json_t *node, const char *repairs, const json_t *check)
{
    static const char *const OF_NODE[] = {"name",    "pool",         "vm_id",       "host",
                                          "checked", "first_result", "final_result"};
    static const char *const OF_CHECK[] = {"name",         "first.status", "first.fault",
                                           "first.action", "first.detail", "final.status",
                                           "final.fault",  "final.action", "final.detail"};
    const json_t *value = json_at(check, "final.value");
    char number[G_ASCII_DTOSTR_BUF_SIZE] = "";

    for (size_t i = 0; i < G_N_ELEMENTS(OF_NODE); i++)
        add_cell(sheet, json_text_at(node, OF_NODE[i]), ",");
    add_cell(sheet, json_bool_at(node, "lemon") ? "yes" : "no", ",");
    add_cell(sheet, repairs, ",");
    for (size_t i = 0; i < G_N_ELEMENTS(OF_CHECK); i++)
        add_cell(sheet, json_text_at(check, OF_CHECK[i]), ",");
    if (json_is_number(value))
        g_ascii_formatd(number, sizeof number, "%g", json_number_value(value));
    add_cell(sheet, number, "\r\n");
}

char *report_csv(const json_t *report)
{
    GString *sheet =
        g_string_new("node,pool,vm_id,host,checked,first_result,final_result,lemon,repairs,check,"
                     "first_status,first_fault,first_action,first_detail,"
                     "final_status,final_fault,final_action,final_detail,final_gb_per_s\r\n");

    JSON_EACH (node, json_at(report, "nodes")) {
        g_autoptr(GString) repairs = g_string_new(NULL);

        JSON_EACH (repair, json_at(node, "repairs")) {
            g_autofree char *reason = repair_reason(repair), *course = repair_course(repair);

            g_string_append_printf(repairs, "%s%s (%s)", repairs->len ? " | " : "", course, reason);
        }
        JSON_EACH (check, json_at(node, "checks"))
            add_row(sheet, node, repairs->str, check);
        if (json_array_size(json_at(node, "checks")) == 0)
            add_row(sheet, node, repairs->str, NULL);
    }
    return g_string_free(sheet, FALSE);
}
