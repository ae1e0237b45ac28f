/* pitcrew report */
#include "cli/cli.h"

#include <stdio.h>

#include "cli/client.h"
#include "cli/files.h"
#include "cli/output.h"
#include "common/text.h"
#include "report/report.h"

/* In ASCII, as say_json() has it, so that no job's name can steer a terminal. */
static char *report_json(const json_t *report)
{
    g_autofree char *text = json_dumps(report, JSON_INDENT(2) | JSON_ENSURE_ASCII);

    return g_strconcat(text, "\n", NULL);
}

static const struct {
    const char *name, *suffix;
    char *(*render)(const json_t *report);
} FORMATS[] = {
    {"html", ".html", report_html}, {"csv", ".csv", report_csv}, {"json", ".json", report_json}};

/* By --format, or else --json, or else the file's ending. -1 if that is no format. */
static int choose_format(const Options *options, const char *file, Error **err)
{
    const char *name = options->format ? options->format : options->json && !file ? "json" : NULL;
    g_autofree char *out = g_ascii_strdown(file ? file : "", -1);

    if (options->json && !file && g_ascii_strcasecmp(name, "json") != 0) {
        error_set(err, ERR_INVALID, "Keep one, or give --out.",
                  "--json and --format %.40s both want standard output", name);
        return -1;
    }
    for (int i = 0; i < (int)G_N_ELEMENTS(FORMATS); i++) {
        if (name ? g_ascii_strcasecmp(name, FORMATS[i].name) == 0
                 : g_str_has_suffix(out, FORMATS[i].suffix))
            return i;
    }
    if (name)
        error_set(err, ERR_INVALID, "Choose html, csv or json.", "there is no format \"%.40s\"",
                  name);
    return name ? -1 : 0;
}

int command_report(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    const char *out = text_equal(options->out, "-") ? NULL : options->out;
    int format = choose_format(options, out, err);
    g_autofree char *path = client_query("/report", "since", options->since);
    g_autoptr(json_t) report = format < 0 ? NULL : client_call(call->operands[0], path, NULL, err);
    g_autofree char *text = report ? FORMATS[format].render(report) : NULL;

    if (!text || (out && !write_file(out, text, "--out", err)))
        return EXIT_FAILED;
    if (!out)
        fputs(text, stdout);
    else if (options->json)
        say_json(report);
    else
        say("Saved the report on %zu node%s as %s.", json_array_size(json_at(report, "nodes")),
            plural((int64_t)json_array_size(json_at(report, "nodes"))), out);
    return EXIT_DONE;
}
