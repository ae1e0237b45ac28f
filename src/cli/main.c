/* pitcrew - the table of commands, and reading the command line */
#include <curl/curl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/client.h"
#include "cli/complete.h"
#include "cli/output.h"
#include "common/each.h"
#include "common/text.h"

static Options options;

#define FLAG(name, field, about) SWITCH(name, &options.field, about)
#define TEXT(name, field, value, about) VALUE(name, &options.field, value, about)

/* clang-format off */
static const GOptionEntry FLAGS[] = {
    TEXT("trace", trace, "FILE", "A job log: SWF, or the output of `sacct -P`; - is standard input"),
    TEXT("nodes", nodes, "N", "How many nodes the cluster has"),
    TEXT("cores", cores, "C", "How many cores each has"),
    TEXT("service", service, "DURATION", "How long one node is away (10m)"),
    TEXT("start", start, "P%|DURATION", "How far into the log the rollout starts (30%)"),
    TEXT("html", html, "FILE", "Also save a page with a node-by-time chart of each strategy"),
    TEXT("image", image, "IMAGE", "A version, \"latest\", a URN or an image's resource id"),
    TEXT("pool", pool, "POOL", "Which pool, if the cluster has several"),
    TEXT("max-unavailable", max_unavailable, "N|P%", "How many nodes may be out of service at once"),
    TEXT("pace", pace, "PACE", "gentle, balanced (the default), fast or window"),
    TEXT("max-wait", max_wait, "DURATION", "How long gentle waits for nodes to empty before it turns balanced (14d)"),
    TEXT("by", by, "TIME", "Finish by then at the least cost, or refuse: \"36h\", \"Sat 06:00\" or \"2027-01-15T06:00Z\""),
    TEXT("at", at, "TIME", "When --pace window starts; by default the earliest certain time"),
    TEXT("hours", hours, "SPEC", "Begin pit stops only then, such as \"Mon-Fri 22:00-06:00; weekends\""),
    FLAG("allow-mixed", allow_mixed, "Let one job span the old and the new image"),
    FLAG("auto-approve", auto_approve, "Go on after the canary without asking"),
    TEXT("soak", soak, "DURATION", "Let the canaries run users' jobs this long first"),
    TEXT("ticket", ticket, "ID", "A change ticket, for the record"),
    TEXT("expect-kernel", expect_kernel, "GLOB", "What `uname -r` must show on the new image"),
    TEXT("exclude", exclude, "NODES", "Leave these nodes alone"),
    VALUES("waive", &options.waive, "CHECK", "Let this check fail; may be repeated"),
    FLAG("deep", deep, "Close the nodes, wait for their jobs, and add NCCL, containers and a job across them"),
    TEXT("format", format, "html|csv|json", "A page (the default), a spreadsheet or data"),
    TEXT("since", since, "DURATION", "How far back to list repairs (7d)"),
    TEXT("webhook", webhook, "NAME", "Only this one"),
    TEXT("out", out, "FILE", "Save it in this file"),
    TEXT("plan", plan, "FILE", "Start a saved plan, unless it has gone stale"),
    TEXT("id", id, "N", "An earlier upgrade than the latest"),
    TEXT("limit", limit, "N", "How many of the latest to show (100)"),
    FLAG("follow", follow, "Go on showing events as they happen"),
    FLAG("force", force, "Even with held nodes, or nodes that cannot be reached"),
    FLAG("wait", wait, "Show progress until it ends or needs you"),
    FLAG("dry-run", dry_run, "Show what would be done, and do nothing"),
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &options.yes, "Do not ask", NULL},
    TEXT("idempotency-key", idempotency_key, "KEY", "Act only once, however often this is run with that key"),
    FLAG("json", json, "Print JSON"),
};

#define UPGRADE "image pool max-unavailable pace max-wait by at hours allow-mixed auto-approve soak ticket expect-kernel exclude waive "

static const Command COMMANDS[] = {
    {"validate", "FILE", "json", command_validate,
     "Check a cluster file, without a daemon", "prod.yaml"},
    {"cluster adopt", "FILE", CHANGING, command_cluster_adopt,
     "Take on an existing cluster, or update its settings", "prod.yaml"},
    {"cluster list", "", "json", command_cluster_list,
     "List the clusters", ""},
    {"cluster show", "CLUSTER", "json", command_cluster_show,
     "Show which Slurm node is which VM", "prod"},
    {"cluster release", "CLUSTER", "force " CHANGING, command_cluster_release,
     "Remove every trace of Pitcrew from a cluster", "prod"},
    {"cluster actions", "CLUSTER", "json", command_actions,
     "Show what can be done to it now, and why not the rest", "prod"},
    {"doctor", "CLUSTER", "json", command_doctor,
     "Try every permission and connection", "prod"},
    {"status", "CLUSTER", "json", command_status,
     "Show each node's image and state", "prod"},
    {"drift", "CLUSTER", "json", command_drift,
     "Compare definition, models and guests; exit 1 if they differ", "prod"},
    {"events", "CLUSTER", "follow limit json", command_events,
     "Show what Pitcrew has done, and why", "prod --follow"},
    {"upgrade plan", "CLUSTER", UPGRADE "out json", command_upgrade_plan,
     "Show what an upgrade would do", "prod --image 24.04.2026092501 --out plan.json"},
    {"upgrade start", "CLUSTER", UPGRADE "plan " CHANGING, command_upgrade_start,
     "Roll a new OS image through a pool", "prod --image 24.04.2026092501 --soak 2h --wait"},
    {"upgrade status", "CLUSTER", "json", command_upgrade_status,
     "Show where the upgrade stands", "prod"},
    {"upgrade watch", "CLUSTER", "json", command_upgrade_watch,
     "Follow the upgrade until it ends or needs you", "prod"},
    {"upgrade approve", "CLUSTER", "allow-mixed " CHANGING, command_upgrade_control,
     "Go on from the canary to the other nodes", "prod --wait"},
    {"upgrade pause", "CLUSTER", CHANGING, command_upgrade_control,
     "Start no more nodes", "prod"},
    {"upgrade resume", "CLUSTER", "max-unavailable allow-mixed waive " CHANGING, command_upgrade_control,
     "Go on after a pause or a failure", "prod --max-unavailable 4"},
    {"upgrade rollback", "CLUSTER", "max-unavailable allow-mixed waive " CHANGING, command_upgrade_control,
     "Put the old image back, midway or after the end", "prod --wait"},
    {"upgrade cancel", "CLUSTER", CHANGING, command_upgrade_control,
     "End the upgrade, leaving each node on the image that it has", "prod"},
    {"upgrade record", "CLUSTER", "id json", command_upgrade_record,
     "Print the evidence for a change ticket", "prod > CHG-1042.txt"},
    {"simulate", "", "trace nodes cores service start max-unavailable by hours allow-mixed html json", command_simulate,
     "Replay a job log under each pace, without a daemon", "--trace jobs.txt --nodes 100 --cores 96 --allow-mixed"},
    {"node check", "CLUSTER NODES", "deep " CHANGING, command_node_check,
     "Check nodes now; exit 1 unless all pass", "prod 'prod-gpu-[1-8]'"},
    {"node reboot", "CLUSTER NODES", CHANGING, command_node_repair,
     "Reboot nodes once their jobs have ended, and verify them", "prod prod-gpu-7 --wait"},
    {"node reimage", "CLUSTER NODES", CHANGING, command_node_repair,
     "Wipe the OS disks of nodes once their jobs have ended, and verify them", "prod prod-gpu-7 --wait"},
    {"node replace", "CLUSTER NODES", CHANGING, command_node_repair,
     "Give up the VMs of nodes once their jobs have ended, and ask for new ones", "prod prod-gpu-7 --dry-run"},
    {"node cancel", "CLUSTER NODES", CHANGING, command_node_repair,
     "Call off a reboot, reimage, replacement or deep check that still waits", "prod prod-gpu-7"},
    {"node history", "CLUSTER NODES", "limit json", command_node_history,
     "Show the repairs, failed jobs and upgrades of nodes", "prod prod-gpu-7"},
    {"node resume", "CLUSTER NODES", "waive " CHANGING, command_node_resume,
     "Verify held nodes again, and reopen those that pass", "prod prod-hpc-7 --wait"},
    {"node trust", "CLUSTER NODES", CHANGING, command_node_trust,
     "Accept the changed SSH host key of nodes, or of \"scheduler\"", "prod 'prod-hpc-[7-8]'"},
    {"repair status", "CLUSTER", "json", command_repair_status,
     "Show what is being repaired, or would have been", "prod"},
    {"repair reset", "CLUSTER", CHANGING, command_repair_reset,
     "Close the breaker, so that repairs go on", "prod"},
    {"report", "CLUSTER", "format since out json", command_report,
     "Write each node's checks, repairs and result", "prod --out health.html"},
    {"notify test", "CLUSTER", "webhook " CHANGING, command_notify_test,
     "Send a test message to each webhook; exit 1 unless all take it", "prod --webhook ops"},
    {"hooks install", "CLUSTER", "force " CHANGING, command_hooks,
     "Add our Epilog and EpilogSlurmctld beside the site's own", "prod --dry-run"},
    {"hooks status", "CLUSTER", "json", command_hooks,
     "Show whether they are installed; exit 1 if they are damaged", "prod"},
    {"hooks remove", "CLUSTER", CHANGING, command_hooks,
     "Take them away, and restore the site's lines", "prod"},
    {0},
};
/* clang-format on */

static const Command *const TABLES[] = {
    COMMANDS,           FILE_COMMANDS,       LIFECYCLE_COMMANDS, SCALE_COMMANDS,   HEAD_COMMANDS,
    CONFIGURE_COMMANDS, PEOPLE_COMMANDS,     SLURM_COMMANDS,     PROJECT_COMMANDS, CONNECT_COMMANDS,
    COST_COMMANDS,      CYCLECLOUD_COMMANDS, ACCESS_COMMANDS,    STATE_COMMANDS,   NULL};

/* Commands that share their first word stand together. */
static GPtrArray *commands;

static void gather_commands(void)
{
    commands = g_ptr_array_new();
    for (const Command *const *table = TABLES; *table; table++) {
        for (const Command *command = *table; command->name; command++) {
            size_t length = strcspn(command->name, " ") + 1;
            int place = -1;

            for (unsigned i = 0; i < commands->len; i++) {
                if (strncmp(((Command *)commands->pdata[i])->name, command->name, length) == 0)
                    place = (int)i + 1;
            }
            g_ptr_array_insert(commands, place, (void *)command);
        }
    }
}

static void show_overview(const char *group)
{
    Table *table = table_new("  ", NULL);
    const Command *example = NULL;

    say("Pitcrew creates, scales, upgrades and repairs Slurm clusters on Azure.\n");
    say("Usage: pitcrew COMMAND [OPTION...]\n\nCommands:");
    EACH (const Command, command, commands) {
        g_autofree char *usage = g_strjoin(" ", command->name, command->operands, NULL);

        if (!g_str_has_prefix(command->name, group))
            continue;
        table_row(table, usage, command->about, NULL);
        if (!example || command->run == command_upgrade_start)
            example = command;
    }
    table_finish(table);
    if (example)
        say("\nExample:\n  pitcrew %s %s", example->name, example->example);
    say("\nEach command has --help. Exit status: 0 done, 1 failed, 2 bad usage or input,\n"
        "3 rolled back, 4 refused as unsafe.");
}

static bool is_help(const char *word)
{
    return text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help");
}

static bool is_group(const char *word)
{
    g_autofree char *start = g_strconcat(word, " ", NULL);

    EACH (const Command, command, word ? commands : NULL) {
        if (g_str_has_prefix(command->name, start))
            return true;
    }
    return false;
}

static const Command *find_command(const char *name, Error **err)
{
    g_autofree const char **names = g_new0(const char *, commands->len + 1);
    size_t count = 0;

    EACH (const Command, command, commands) {
        if (text_equal(command->name, name))
            return command;
        names[count++] = command->name;
    }
    const char *nearest = text_nearest(name, names);

    /* The shared first word makes all of a group look alike. */
    if (nearest && strchr(name, ' ') && strchr(nearest, ' ') &&
        !text_nearest(strchr(name, ' ') + 1, (const char *[]){strchr(nearest, ' ') + 1, NULL}))
        nearest = NULL;

    g_autofree char *remedy = nearest ? g_strdup_printf("Did you mean `pitcrew %s`?", nearest)
                                      : g_strdup("`pitcrew --help` lists the commands.");

    error_set(err, ERR_INVALID, remedy, "there is no command \"%s\"", name);
    return NULL;
}

static GOptionEntry *flags_of(const Command *command)
{
    GArray *flags = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    g_auto(GStrv) wanted = g_strsplit(command->flags, " ", -1);

    for (const GOptionEntry *own = command->own_flags; own && own->long_name; own++)
        g_array_append_vals(flags, own, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(FLAGS); i++) {
        if (text_listed(wanted, FLAGS[i].long_name))
            g_array_append_vals(flags, &FLAGS[i], 1);
    }
    return (void *)g_array_free(flags, FALSE);
}

static GOptionContext *context_for(const Command *command)
{
    GOptionContext *context = g_option_context_new(command->operands);
    g_autofree GOptionEntry *flags = flags_of(command);
    g_autofree char *example =
        g_strdup_printf("Example:\n  pitcrew %s %s\n", command->name, command->example);
    g_autofree char *program = g_strconcat("pitcrew ", command->name, NULL);

    g_set_prgname(program);
    g_option_context_set_summary(context, command->about);
    g_option_context_set_description(context, example);
    g_option_context_add_main_entries(context, flags, NULL);
    return context;
}

static bool takes(const Command *command, unsigned count)
{
    g_auto(GStrv) operands = g_strsplit(command->operands, " ", -1);
    unsigned needed = 0;

    for (char **operand = operands; *operand; operand++)
        needed += **operand != '[';
    return count >= needed &&
           (count <= g_strv_length(operands) || strstr(command->operands, "..."));
}

static unsigned count_trailing(char **argv)
{
    while (*argv && !text_equal(*argv, "--"))
        argv++;
    return *argv ? g_strv_length(argv + 1) : 0;
}

/* GLib leaves it in when what follows looks like an option. */
static void drop_separator(char **words)
{
    while (*words && !text_equal(*words, "--"))
        words++;
    g_free(*words);
    for (; *words; words++)
        *words = words[1];
}

/* argv[0] is the command's last word. */
static int run_command(const Command *command, char **argv, Error **err)
{
    g_autoptr(GOptionContext) context = context_for(command);
    g_auto(GStrv) words = g_strdupv(argv);
    g_autofree char *remedy = g_strdup_printf("See `pitcrew %s --help`.", command->name);
    g_autoptr(GError) usage_error = NULL;

    if (!g_option_context_parse_strv(context, &words, &usage_error)) {
        error_set(err, ERR_INVALID, remedy, "%s", usage_error->message);
        return EXIT_USAGE;
    }
    drop_separator(words);
    if (!takes(command, g_strv_length(words + 1)) ||
        (text_listed(words + 1, "") && !count_trailing(argv))) {
        error_set(err, ERR_INVALID, remedy, "`pitcrew %s` takes %s", command->name,
                  *command->operands ? command->operands : "no operand");
        return EXIT_USAGE;
    }
    client_use_key(options.idempotency_key);
    return command->run(&(Invocation){argv[0], words + 1, &options, count_trailing(argv)}, err);
}

static int run(char **argv, Error **err)
{
    if (text_equal(argv[0], "--complete"))
        return complete(commands, flags_of, argv + 1) ? EXIT_DONE : EXIT_FAILED;
    if (text_equal(argv[0], "--json")) {
        options.json = true;
        argv++;
    }
    bool grouped = is_group(argv[0]);
    const char *verb = grouped ? argv[1] : argv[0];

    if (text_equal(argv[0], "--version")) {
        say("pitcrew " PITCREW_VERSION);
        return EXIT_DONE;
    }
    if (!verb || is_help(verb)) {
        show_overview(grouped ? argv[0] : "");
        return verb ? EXIT_DONE : EXIT_USAGE;
    }
    g_autofree char *name = grouped ? g_strjoin(" ", argv[0], verb, NULL) : g_strdup(verb);
    const Command *command = find_command(name, err);

    return command ? run_command(command, argv + grouped, err) : EXIT_USAGE;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_autoptr(Error) err = NULL;

    setlocale(LC_CTYPE, "C.UTF-8");
    curl_global_init(CURL_GLOBAL_DEFAULT);
    gather_commands();

    int status = run(argv + 1, &err);

    if (!err && status == EXIT_DONE)
        output_finish(&err);
    if (err && text_listed(argv, "--json")) {
        g_autoptr(json_t) failure = error_to_json(err);

        say_json(failure);
    }
    if (err)
        error_print("pitcrew", err);
    curl_global_cleanup();
    return err ? error_exit_status(err) : status;
}
