#include "report/report.h"

#include "common/text.h"
#include "report/repair_text.h"

enum { LONGEST_TEXT = 4000 };

static const char HEAD[] =
    "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n<style>\n"
    ":root{color-scheme:light dark;--ink:#1c2128;--faint:#59636e;--page:#fff;--rule:#d8dee4;"
    "--good:#116329;--bad:#b3141f;--doubt:#7d4e00}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e6edf3;--faint:#9ba5b0;--page:#10141a;"
    "--rule:#30363d;--good:#56d364;--bad:#ff8b82;--doubt:#e3b341}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--page);"
    "max-width:1040px;margin:2em auto;padding:0 1em}\n"
    "h1{font-size:24px;margin:0}h2{font-size:18px;margin:1.8em 0 .4em}p{margin:.4em 0}\n"
    "a{color:inherit}small,th,.quiet{color:var(--faint)}small{font-size:13px}\n"
    "ul{display:flex;flex-wrap:wrap;gap:.6em;padding:0;margin:1.2em 0}\n"
    "li{list-style:none;border:1px solid var(--rule);border-radius:6px;padding:.5em 1em}\n"
    "li>strong{display:block;font-size:24px}\n"
    "div{overflow-x:auto}table{border-collapse:collapse;width:100%;margin:.4em 0 .8em}\n"
    "td,th{padding:.3em 1.2em .3em 0;text-align:left;vertical-align:top;"
    "border-bottom:1px solid var(--rule)}\n"
    "th{font-size:13px;font-weight:600}td:first-child,span{white-space:nowrap}\n"
    "details td:last-child{width:55%;min-width:10em;overflow-wrap:anywhere}\n"
    "details{margin:.3em 0}details[open]{margin-bottom:1.4em}summary{cursor:pointer}\n"
    "summary>strong{margin-right:.6em}\n"
    ".good{color:var(--good)}.bad{color:var(--bad);font-weight:600}.doubt{color:var(--doubt)}\n"
    "</style>\n";

/* Each has a sign and a word, so that colour only repeats them. The last is for any other. */
static const struct {
    const char *result, *class, *sign;
} LOOKS[] = {
    {"fail", "bad", "✕"},        {"held", "bad", "■"},      {"unreachable", "bad", "?"},
    {"repairing", "doubt", "↻"}, {"pending", "doubt", "…"}, {"unchecked", "doubt", "?"},
    {"replaced", "quiet", "⇄"},  {"gone", "quiet", "–"},    {"pass", "good", "✓"},
    {"skip", "quiet", "–"},      {"unknown", "doubt", "?"},
};

static size_t look_of(const char *result)
{
    size_t look = 0;

    while (look < G_N_ELEMENTS(LOOKS) - 1 && !text_equal(LOOKS[look].result, result))
        look++;
    return look;
}

/* The only way by which text from the report gets into the page. */
static void add(GString *page, const char *before, const char *text, const char *after)
{
    g_autofree char *line = text_line(text, LONGEST_TEXT);
    g_autofree char *escaped = g_markup_escape_text(line, -1);

    g_string_append_printf(page, "%s%s%s", before, escaped, after);
}

static void add_time(GString *page, const char *before, const char *time, const char *after)
{
    g_autoptr(GDateTime) moment = time ? g_date_time_new_from_iso8601(time, NULL) : NULL;
    g_autofree char *text = moment ? g_date_time_format(moment, "%F %R UTC") : NULL;

    add(page, before, text, after);
}

static void add_result(GString *page, const char *before, const char *result)
{
    size_t look = look_of(result);

    g_string_append(page, before);
    if (result)
        g_string_append_printf(page, "<span class=%s>%s %s</span>", LOOKS[look].class,
                               LOOKS[look].sign, LOOKS[look].result);
}

static bool is_notable(const json_t *node)
{
    return !text_equal(json_text_at(node, "final_result"), "pass") || json_bool_at(node, "lemon") ||
           json_array_size(json_at(node, "repairs")) > 0;
}

static void add_totals(GString *page, const json_t *nodes)
{
    size_t counts[G_N_ELEMENTS(LOOKS)] = {0};

    JSON_EACH (node, nodes)
        counts[look_of(json_text_at(node, "final_result"))]++;
    g_string_append(page, "<ul>");
    for (size_t look = 0; look < G_N_ELEMENTS(LOOKS); look++) {
        if (counts[look] == 0)
            continue;
        g_string_append_printf(page, "<li><strong>%zu</strong>", counts[look]);
        add_result(page, "", LOOKS[look].result);
    }
    g_string_append(page, "</ul>\n");
}

static void add_overview_row(GString *page, const json_t *node, size_t index)
{
    g_autofree char *vm = g_strndup(json_text_at(node, "vm_id"), SHORT_VM_ID);
    const char *separator = "";

    g_string_append_printf(page, "<tr><td><a href=\"#n%zu\">", index);
    add(page, "", json_text_at(node, "name"), "</a>");
    add(page, "<td class=quiet>", vm, "");
    add(page, "<td>", json_text_at(node, "pool"), "");
    add_result(page, "<td>", json_text_at(node, "first_result"));
    g_string_append(page, "<td>");
    JSON_EACH (repair, json_at(node, "repairs")) {
        g_autofree char *course = repair_course(repair);

        add(page, separator, course, "");
        separator = "<br>";
    }
    add_result(page, "<td>", json_text_at(node, "final_result"));
    g_string_append(page,
                    json_bool_at(node, "lemon") ? " <span class=doubt>▲ lemon</span>\n" : "\n");
}

static void add_evidence(GString *page, const char *label, const json_t *outcome)
{
    add(page, label, json_text_at(outcome, "detail"), "");
    if (json_at(outcome, "fault")) {
        add(page, " <small>(fault: ", json_text_at(outcome, "fault"), "");
        add(page,
            "; action: ", json_at(outcome, "action") ? json_text_at(outcome, "action") : "none",
            ")</small>");
    }
}

static void add_checks(GString *page, const json_t *checks)
{
    g_string_append(page, "<div><table><tr><th>Check<th>First<th>Final<th>Evidence\n");
    JSON_EACH (check, checks) {
        const json_t *first = json_at(check, "first"), *final = json_at(check, "final");
        bool changed = first && !json_equal(first, final) &&
                       (!final || json_at(first, "fault") ||
                        !text_equal(json_text_at(first, "status"), json_text_at(final, "status")));

        add(page, "<tr><td>", json_text_at(check, "name"), "");
        add_result(page, "<td>", json_text_at(first, "status"));
        add_result(page, "<td>", json_text_at(final, "status"));
        g_string_append(page, "<td>");
        if (changed)
            add_evidence(page, "<small>First:</small> ", first);
        if (json_at(final, "detail") && *json_text_at(final, "detail"))
            add_evidence(page, changed ? "<br><small>Final:</small> " : "", final);
        g_string_append_c(page, '\n');
    }
    g_string_append(page, "</table></div>\n");
}

static void add_repairs(GString *page, const json_t *repairs)
{
    g_string_append(page,
                    "<div><table><tr><th>Repair begun<th>What was done<th>Why, and how it went\n");
    JSON_EACH (repair, repairs) {
        g_autofree char *reason = repair_reason(repair), *course = repair_course(repair);

        add_time(page, "<tr><td>", json_text_at(repair, "started"), "");
        add(page, "<td>", course, "");
        add(page, "<td>", reason, "");
        add(page, "<br><small>", repair_why(repair), "</small>\n");
    }
    g_string_append(page, "</table></div>\n");
}

static void add_details(GString *page, const json_t *node, size_t index)
{
    g_string_append_printf(page, "<details%s>", is_notable(node) ? " open" : "");
    add(page, "<summary><strong>", json_text_at(node, "name"), "</strong>");
    add_result(page, " ", json_text_at(node, "final_result"));
    /* A link to something inside closed details opens them. */
    g_string_append_printf(page, "</summary>\n<p id=\"n%zu\">", index);
    add(page, "<small>VM ", json_text_at(node, "vm_id"), "");
    if (json_at(node, "host"))
        add(page, " on host ", json_text_at(node, "host"), "");
    if (json_at(node, "checked"))
        add_time(page, ", last checked ", json_text_at(node, "checked"), "");
    g_string_append(page, "</small></p>\n");
    if (json_bool_at(node, "lemon"))
        g_string_append(page, "<p class=doubt>▲ A lemon: several users' jobs have failed here "
                              "while its checks passed.</p>\n");
    if (json_array_size(json_at(node, "repairs")) > 0)
        add_repairs(page, json_at(node, "repairs"));
    if (json_array_size(json_at(node, "checks")) > 0)
        add_checks(page, json_at(node, "checks"));
    g_string_append(page, "</details>\n");
}

/* Those with something to tell come first. */
static void add_each(GString *page, const json_t *nodes,
                     void (*add_one)(GString *, const json_t *, size_t))
{
    for (int notable = 1; notable >= 0; notable--) {
        for (size_t i = 0; i < json_array_size(nodes); i++) {
            if (is_notable(json_array_get(nodes, i)) == notable)
                add_one(page, json_array_get(nodes, i), i);
        }
    }
}

char *report_html(const json_t *report)
{
    const json_t *nodes = json_at(report, "nodes");
    GString *page = g_string_new(HEAD);

    add(page, "<title>Node health: ", json_text_at(report, "cluster"), "</title>\n");
    add(page, "<h1>Node health: ", json_text_at(report, "cluster"), "</h1>\n");
    add_time(page, "<p class=quiet>As of ", json_text_at(report, "time"), "");
    add_time(page, ", with repairs since ", json_text_at(report, "since"), "");
    add(page, ". Repair mode: ", json_text_at(report, "mode"), ".</p>\n");
    add_totals(page, nodes);
    g_string_append(
        page,
        "<div><table><tr><th>Node<th>VM<th>Pool<th>First result<th>Repairs<th>Final result\n");
    add_each(page, nodes, add_overview_row);
    g_string_append(page, "</table></div>\n<h2>Checks and repairs</h2>\n");
    add_each(page, nodes, add_details);
    return g_string_free(page, FALSE);
}
