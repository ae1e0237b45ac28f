#include "agent/command.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/capture.h"
#include "agent/check.h"
#include "agent/explain.h"
#include "agent/hook.h"
#include "agent/inspect.h"
#include "agent/jetpack.h"
#include "agent/logs.h"
#include "agent/nhc.h"
#include "agent/options.h"
#include "agent/settings.h"
#include "agent/setup.h"
#include "common/text.h"

static const char HELP[] =
    "Usage: " PROGRAM " COMMAND [OPTION...]\n"
    "\n"
    "Describes and checks the node that it runs on. All but explain and nccl need root.\n"
    "\n"
    "Commands:\n"
    "  check         Run the checks, and exit with 1 if any fails\n"
    "  explain FILE  Say whose fault a saved kernel log, or the output of nvidia-smi, ibstat\n"
    "                or nccl-tests shows; - is standard input\n"
    "  logs          Print up to 1 MB of the logs that explain a failed boot\n"
    "  inspect       Answer the daemon's JSON request on standard input with a JSON reply\n"
    "  setup VERB    Set the machine up from the daemon's kit; \"setup status\" says how it went\n"
    "  jetpack ...   What a CycleCloud project's scripts call; see docs/customise.md\n"
    "  hook epilog   What Slurm's Epilog runs after a failed job; see docs/hooks.md\n"
    "  nccl          Judge nccl-tests' output on standard input, and exit with 1 if it fails\n"
    "\n"
    "Options:\n"
    "  --json                Print JSON\n"
    "  --size SIZE           With check or explain: expect this Azure VM size's hardware\n"
    "  --deep                With check: also run the benchmarks, if the node has no jobs\n"
    "  --nhc-conf FILE       With check: run this nhc.conf instead, and show each line's result\n"
    "  --nhc PROGRAM         The NHC for lines that need it (default: the installed nhc)\n"
    "  --ports N             With explain: expect so many ports to be up\n"
    "  --link-layer NAME     With explain: the fabric is InfiniBand (the default) or Ethernet\n"
    "  --min-bandwidth GBPS  With explain or nccl: the least bus bandwidth, in GB/s\n"
    "  --ranks N             With nccl: expect one run of so many ranks\n"
    "  --state-dir DIR       The agent's own folder (default " NODE_STATE_DIR ")\n"
    "  --root DIR            Read /etc, /proc, /run, /var and the rest under DIR\n"
    "  -h, --help            Print this text\n"
    "  --version             Print the version\n"
    "\n"
    "Examples:\n"
    "  " PROGRAM " check --deep\n"
    "  " PROGRAM " check --nhc-conf /etc/nhc/nhc.conf\n"
    "  dmesg | " PROGRAM " explain -\n"
    "  " PROGRAM " explain all_reduce.txt --size Standard_ND96isr_H100_v5\n"
    "  " PROGRAM " logs > node.log\n"
    "  " PROGRAM " inspect < request.json\n"
    "\n"
    "A request, in which only metadata_url is required (docs/checks.md has every key):\n"
    "  {\"metadata_url\": \"http://ADDRESS\", \"renew_disk_id\": false, \"disk_report\": true,\n"
    "   \"checks\": {\"services\": [\"munge\"], \"mounts\": [\"/shared\"], \"dns\": "
    "[\"scheduler\"],\n"
    "              \"users\": [\"user1\"], \"ignore_boot_errors\": [\"*sdb*\"], \"kernel\": "
    "\"6.8.*\",\n"
    "              \"commands\": [{\"name\": \"fabric\", \"run\": \"ibstat\", \"timeout_ms\": "
    "60000}]}}\n";

/* Returns the exit status, which is ignored if *err is set. */
typedef int CommandFn(const Node *node, const Options *options, Error **err);

static void print_json(const json_t *value, bool indented)
{
    g_autofree char *text = json_format(value, indented);

    puts(text);
}

static int run_inspect(const Node *node, const Options *options G_GNUC_UNUSED, Error **err)
{
    g_autofree char *text = g_malloc(REQUEST_MAX_BYTES + 1);
    size_t length = fread(text, 1, REQUEST_MAX_BYTES + 1, stdin);
    g_autoptr(Request) request = request_parse(text, length, err);
    g_autoptr(json_t) reply = request ? inspect(node, request, err) : NULL;

    if (reply)
        print_json(reply, false);
    return EXIT_SUCCESS;
}

static int run_logs(const Node *node, const Options *options, Error **err G_GNUC_UNUSED)
{
    g_autofree char *bundle = logs_collect(node);
    g_autoptr(json_t) wrapped = options->json ? json_pack("{so}", "logs", json_text(bundle)) : NULL;

    if (wrapped)
        print_json(wrapped, true);
    else
        fputs(bundle, stdout);
    return EXIT_SUCCESS;
}

static int print_checks(json_t *results, bool json)
{
    const char *row = "%-12s %-8s %s\n";
    g_autoptr(json_t) wrapped = json_pack("{sO}", "checks", results);
    bool failed = false;

    if (json)
        print_json(wrapped, true);
    else
        printf(row, "CHECK", "STATUS", "DETAIL");
    JSON_EACH (result, results) {
        const char *status = json_text_at(result, "status");
        g_autoptr(GString) detail = g_string_new(json_text_at(result, "detail"));

        if (json_at(result, "fault"))
            g_string_append_printf(detail, " [%s: %s]", json_text_at(result, "fault"),
                                   json_text_at(result, "action"));
        failed |= text_equal(status, check_status_name(CHECK_FAIL));
        if (!json)
            printf(row, json_text_at(result, "name"), status, detail->str);
    }
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool size_is_known(const char *size, Error **err)
{
    if (!size || vm_size_find(size).name)
        return true;
    error_set(err, ERR_INVALID, "Give one that docs/checks.md lists, or leave --size out.",
              "the size \"%.60s\" is not built in", size);
    return false;
}

static int run_check(const Node *node, const Options *options, Error **err)
{
    g_autoptr(Settings) saved = size_is_known(options->size, err) ? settings_load(node, err) : NULL;

    if (!saved)
        return EXIT_FAILURE;

    CheckInput input = {node, NULL, saved->checks, options->size ? options->size : saved->vm_size,
                        saved->kernel_cursor};

    saved->checks->deep = options->deep;
    if (options->nhc)
        text_set(&saved->checks->nhc.program, options->nhc);
    if (options->nhc_conf) {
        text_set(&saved->checks->nhc.conf, options->nhc_conf);
        return nhc_command(&input, options->json, err);
    }
    g_autoptr(Boot) boot = boot_read(node);

    input.boot = boot;

    g_autoptr(json_t) results = checks_run(&input);

    return print_checks(results, options->json);
}

static int run_explain(const Node *node G_GNUC_UNUSED, const Options *options, Error **err)
{
    const char *path = options->operands[0], *layer = options->link_layer;
    CheckSettings settings = {.infiniband = {options->ports, .link_layer = (char *)layer},
                              .nccl.min_bandwidth = options->min_bandwidth};
    Expected expected = expected_of(&settings, options->size);

    if (!path) {
        error_set(err, ERR_INVALID, SEE_HELP, "explain needs a file, or - for standard input");
        return EXIT_FAILURE;
    }
    if (layer && g_ascii_strcasecmp(layer, "InfiniBand") != 0 &&
        g_ascii_strcasecmp(layer, "Ethernet") != 0) {
        error_set(err, ERR_INVALID, SEE_HELP, "--link-layer must be InfiniBand or Ethernet");
        return EXIT_FAILURE;
    }
    g_autofree char *text =
        size_is_known(options->size, err) ? capture_read(path, EXPLAIN_MAX_BYTES, err) : NULL;

    if (!text)
        return EXIT_FAILURE;

    g_autoptr(json_t) explanation = explain(text, &expected);
    g_autofree char *words = explain_format(explanation);

    if (options->json)
        print_json(explanation, true);
    else
        fputs(words, stdout);
    return EXIT_SUCCESS;
}

/* For the job that tests several nodes together. */
static int run_nccl(const Node *node G_GNUC_UNUSED, const Options *options, Error **err)
{
    g_autofree char *text = capture_read("-", EXPLAIN_MAX_BYTES, err);

    if (!text)
        return EXIT_FAILURE;

    Verdict found = check_nccl_output(text, options->ranks.value, options->min_bandwidth.value);
    g_autoptr(json_t) result = check_result_new("nccl", found);

    if (options->json)
        print_json(result, true);
    else
        puts(json_text_at(result, "detail"));
    return found.status == CHECK_PASS ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_hook(const Node *node, const Options *options, Error **err)
{
    if (!text_equal(options->operands[0], "epilog")) {
        error_set(err, ERR_INVALID, SEE_HELP, "the only hook is \"epilog\"");
        return EXIT_FAILURE;
    }
    g_autofree char *did = hook_epilog(node, g_getenv("SLURMD_NODENAME"));

    puts(did);
    return EXIT_SUCCESS;
}

static int run_setup(const Node *node, const Options *options, Error **err)
{
    g_autoptr(json_t) reply =
        setup_command(node, options->operands[0], options->operands[1], stdin, err);

    if (reply)
        print_json(reply, text_equal(options->operands[0], "status"));
    return EXIT_SUCCESS;
}

typedef struct {
    const char *name;
    CommandFn *run;
    int operands; /* at most */
} Subcommand;

static const Subcommand *command_find(const char *name, Error **err)
{
    static const Subcommand commands[] = {
        {"check", run_check},     {"explain", run_explain, 1}, {"logs", run_logs},
        {"inspect", run_inspect}, {"nccl", run_nccl},          {"hook", run_hook, 1},
        {"setup", run_setup, 2},
    };
    const char *names[G_N_ELEMENTS(commands) + 1] = {NULL};

    if (!name) {
        error_set(err, ERR_INVALID, SEE_HELP, "no command was given");
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(name, commands[i].name))
            return &commands[i];
        names[i] = commands[i].name;
    }
    const char *nearest = text_nearest(name, names);
    g_autofree char *remedy = nearest ? g_strdup_printf("Did you mean \"%s\"?", nearest) : NULL;

    error_set(err, ERR_INVALID, remedy ? remedy : SEE_HELP, "there is no command \"%.60s\"", name);
    return NULL;
}

static int run(const Options *options, Error **err)
{
    if (options->help || options->version) {
        fputs(options->help ? HELP : PROGRAM " " PITCREW_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    const Subcommand *command = command_find(options->command, err);
    g_autofree char *root = realpath(options->root, NULL);

    if (!command)
        return EXIT_FAILURE;
    if (options->operands[command->operands]) {
        error_set(err, ERR_INVALID, SEE_HELP, "cannot understand \"%.60s\"",
                  options->operands[command->operands]);
        return EXIT_FAILURE;
    }
    if (!root || !g_file_test(root, G_FILE_TEST_IS_DIR)) {
        error_set(err, ERR_INVALID, SEE_HELP, "--root %s is not a folder", options->root);
        return EXIT_FAILURE;
    }
    if (!g_path_is_absolute(options->state_dir)) {
        error_set(err, ERR_INVALID, SEE_HELP, "--state-dir must be an absolute path");
        return EXIT_FAILURE;
    }
    Node node = {g_str_equal(root, "/") ? "" : root, options->state_dir, NODE_TIMEOUT_MS};

    return command->run(&node, options, err);
}

static int run_jetpack(char **words, Error **err)
{
    g_autofree char *output = jetpack(&(Node){"", NODE_STATE_DIR, NODE_TIMEOUT_MS}, words, err);

    if (output)
        fputs(output, stdout);
    return EXIT_SUCCESS;
}

int command_main(int argc, char **argv)
{
    Options options;
    g_autoptr(Error) err = NULL;

    signal(SIGPIPE, SIG_IGN);
    /* If whoever started us ignores it, exit statuses would be lost. */
    signal(SIGCHLD, SIG_DFL);

    int status = EXIT_FAILURE;

    /* Its options are CycleCloud's, not ours. */
    if (argc > 1 && g_str_equal(argv[1], "jetpack"))
        status = run_jetpack(argv + 2, &err);
    else if (options_parse(argc, argv, &options, &err))
        status = run(&options, &err);

    if (!err && (fflush(stdout) != 0 || ferror(stdout)))
        err = error_new(ERR_FAILED, NULL, "cannot write the output: %s", strerror(errno));
    if (!err)
        return status;
    error_print(PROGRAM, err);
    return error_exit_status(err);
}
