/* command_query.c - the commands that read the sandbox's records and settings */
#include <stdio.h>

#include "host/commands.h"
#include "host/control.h"

/* The command's name is also the request. The output is JSON with or without --json. */
static int print_record(char **argv, const char *summary, const char *example, Error **err)
{
    bool json = false;
    Usage usage = {.summary = summary, .example = example, .json = &json};
    g_auto(GStrv) operands = usage_parse(&usage, argv, err);
    g_autoptr(json_t) record = operands ? control_ask(argv[0], NULL, err) : NULL;

    if (!record)
        return 1;
    print_json(record);
    return 0;
}

int command_calls(char **argv, Error **err)
{
    return print_record(argv, "Print every request to Resource Manager, as JSON.",
                        "calls | jq '.[] | select(.method != \"GET\")'", err);
}

int command_vms(char **argv, Error **err)
{
    return print_record(
        argv,
        "Print the scale sets and their instances, as JSON. An instance's image is\n"
        "what the cloud claims; its version is what is on its disk.",
        "vms | jq '.[].instances[] | {node, version}'", err);
}

int command_history(char **argv, Error **err)
{
    return print_record(argv, "Print what has happened to the machines and the daemon, as JSON.",
                        "history | jq '.[] | select(.job_steps > 0)'", err);
}

int command_events(char **argv, Error **err)
{
    return print_record(argv, "Print every Scheduled Event, ended ones too, as JSON.",
                        "events | jq '.[] | {type, resource, approved_by}'", err);
}

int command_reports(char **argv, Error **err)
{
    return print_record(argv, "Print the Guest Health Reports that were accepted, as JSON.",
                        "reports | jq '.[].properties.impactCategory'", err);
}

int command_messages(char **argv, Error **err)
{
    return print_record(argv, "Print what the webhook was sent, and how it answered, as JSON.",
                        "messages | jq '.[] | select(.status == 202) | .body'", err);
}

static void print_settings(const json_t *settings)
{
    JSON_EACH (setting, settings)
        printf("%s = %s\n    %s\n", json_text_at(setting, "name"), json_text_at(setting, "value"),
               json_text_at(setting, "about"));
}

int command_set(char **argv, Error **err)
{
    bool json = false;
    Usage usage = {
        .operands = "[NAME VALUE]",
        .summary = "List the cloud's settings, or change one.",
        .example = "set reimage-time 30s",
        .json = &json,
    };
    g_auto(GStrv) words = usage_parse(&usage, argv, err);

    if (!words)
        return 1;
    if (words[0] && g_strv_length(words) != 2)
        return usage_error(err, "set", "expected a name and a value, or neither");

    g_autoptr(json_t) result = control_ask(words[0] ? "set" : "settings", words, err);

    if (!result)
        return 1;
    if (json)
        print_json(result);
    else if (!words[0])
        print_settings(result);
    return 0;
}
