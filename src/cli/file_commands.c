/* Commands that write cluster files. */
#include "cli/cli.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/files.h"
#include "cli/output.h"
#include "common/file.h"
#include "common/home.h"
#include "common/text.h"
#include "import/import.h"
#include "spec/definition.h"
#include "spec/starter.h"

static char *new_name, *parameter_file, *section_name, **overrides;
static gboolean only_nodes;

static void show_written(const json_t *result)
{
    say("Wrote %s. Next: pitcrew validate %s", shown(result, "path"), shown(result, "path"));
}

/* Puts the result's "text" in a new file, or on standard output if `path` is NULL or "-". */
static int deliver(const Invocation *call, json_t *result, const char *path, Error **err)
{
    bool to_file = path && !text_equal(path, "-");
    g_autofree char *printable = text_printable(json_text_at(result, "text"));

    if (to_file && !write_new_file(path, printable, err))
        return EXIT_FAILED;
    if (to_file)
        json_object_set_new(result, "path", json_text(path));
    if (call->options->json)
        say_json(result);
    else if (to_file)
        show_written(result);
    else
        fputs(printable, stdout);
    return EXIT_DONE;
}

static char *own_public_key(void)
{
    static const char *const NAMES[] = {"id_ed25519.pub", "id_ecdsa.pub", "id_rsa.pub"};

    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        g_autofree char *path = g_build_filename(g_get_home_dir(), ".ssh", NAMES[i], NULL);

        if (access(path, R_OK) == 0)
            return g_steal_pointer(&path);
    }
    return NULL;
}

static bool has_defaults(void)
{
    g_autofree char *home = home_of_daemon();
    g_autofree char *defaults = g_build_filename(home, DEFAULTS_FILE, NULL);

    return access(defaults, F_OK) == 0;
}

static int command_init(const Invocation *call, Error **err)
{
    g_autofree char *key = own_public_key();
    g_autofree char *text = starter_file(new_name ? new_name : "lab", key, has_defaults(), err);
    g_autoptr(json_t) result = text ? json_pack("{ss}", "text", text) : NULL;

    return result ? deliver(call, result,
                            call->operands[0] ? call->operands[0] : call->options->out, err)
                  : EXIT_USAGE;
}

static int command_schema(const Invocation *call G_GNUC_UNUSED, Error **err G_GNUC_UNUSED)
{
    g_autoptr(json_t) schema = spec_json_schema();

    say_json(schema);
    return EXIT_DONE;
}

static void show_left_out(const json_t *clone)
{
    JSON_EACH (line, json_at(clone, "left_out"))
        say("Left out: %s.", json_string_value(line));
    say("Nothing was created.");
}

static int command_clone(const Invocation *call, Error **err)
{
    const char *given = call->operands[1] ? call->operands[1] : new_name;
    g_autofree char *name = given ? g_strdup(given) : g_strconcat(call->operands[0], "-copy", NULL);
    g_autofree char *path = client_query("/clone", "name", name);
    g_autoptr(json_t) clone = client_call(call->operands[0], path, NULL, err);

    if (!clone)
        return EXIT_FAILED;
    say_aside(show_left_out, clone);
    return deliver(call, clone, call->options->out, err);
}

/* Importing */

static const char *source_name(const char *path)
{
    return text_equal(path, "-") ? "standard input" : path;
}

static json_t *read_parameters(Error **err)
{
    g_autofree char *text =
        parameter_file ? file_read_text(parameter_file, TEMPLATE_MAX_BYTES, err) : g_strdup("{}");
    g_autoptr(json_t) given =
        text
            ? template_read_parameters(text, parameter_file ? source_name(parameter_file) : "", err)
            : NULL;

    for (char **pair = overrides; given && pair && *pair; pair++) {
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);

        /* It goes last, to win over the same name in another letter case. */
        json_object_del(given, parts[0] ? parts[0] : "");
        if (!parts[0] || !parts[1] || json_object_set_new(given, parts[0], json_text(parts[1]))) {
            error_set(err, ERR_INVALID, "Write --set NAME=VALUE.", "a --set gives no value");
            return NULL;
        }
    }
    return g_steal_pointer(&given);
}

static Template *read_template(const char *path, const json_t *given, Error **err)
{
    g_autofree char *text = file_read_text(path, TEMPLATE_MAX_BYTES, err);

    return text ? template_read(text, source_name(path), given, new_name, err) : NULL;
}

static char *cell(const json_t *node, const char *key)
{
    char *text = datum_text(json_at(node, key));

    return text ? text : g_strdup("-");
}

static void show_nodes(const json_t *nodes)
{
    Table *table = table_new("", "NAME\tKIND\tSIZE\tIMAGE\tINITIAL\tMAX NODES\tMAX CORES");

    JSON_EACH (node, nodes) {
        g_autofree char *initial = cell(node, "initial_count");
        g_autofree char *most = cell(node, "max_count");
        g_autofree char *cores = cell(node, "max_core_count");

        table_row(table, shown(node, "name"), shown(node, "kind"), shown(node, "size"),
                  shown(node, "image"), initial, most, cores, NULL);
    }
    table_finish(table);
}

static void show_marks(const json_t *result)
{
    say_lines("Set aside: ", json_at(result, "set_aside"));
    say_lines("TODO: ", json_at(result, "marks"));
    say("`pitcrew cluster create` refuses the file until each TODO is settled.");
}

static int command_import(const Invocation *call, Error **err)
{
    const char *path = call->operands[0];

    if (text_equal(path, "-") && text_equal(parameter_file, "-")) {
        error_set(err, ERR_INVALID, "Give one of them as a file.",
                  "the template and the parameters cannot both be standard input");
        return EXIT_USAGE;
    }
    g_autoptr(json_t) given = read_parameters(err);
    g_autoptr(Template) template = given ? read_template(path, given, err) : NULL;
    const Block *cluster = template ? import_choose(template, section_name, err) : NULL;

    if (!cluster)
        return EXIT_USAGE;

    g_autoptr(json_t) listing = json_pack("{so so}", "cluster", json_text(cluster->name), "nodes",
                                          import_describe(cluster));

    if (only_nodes) {
        if (call->options->json)
            say_json(listing);
        else
            show_nodes(json_at(listing, "nodes"));
        return EXIT_DONE;
    }
    const char *old_name = json_text_at(given, "ClusterName");
    g_autofree char *name = import_name(old_name ? old_name : cluster->name);
    g_autofree char *source = g_path_get_basename(source_name(path));
    ImportOptions options = {source, new_name ? new_name : name, has_defaults()};
    g_autoptr(json_t) result = import_cluster(template, cluster, options, err);

    if (!result)
        return EXIT_USAGE;
    json_object_update(result, listing);
    say_aside(show_marks, result);
    return deliver(call, result, call->options->out, err);
}

static const GOptionEntry IMPORT_FLAGS[] = {
    VALUE("params", &parameter_file, "FILE", "The parameters, as JSON or Java properties"),
    VALUES("set", &overrides, "NAME=VALUE", "One parameter, over the file's; may be repeated"),
    VALUE("cluster", &section_name, "NAME", "Which [cluster] of the template, if it has several"),
    VALUE("name", &new_name, "NAME", "What to call the new cluster"),
    SWITCH("nodes", &only_nodes, "Only list the template's nodes, whatever its scheduler"),
    {0},
};

static const GOptionEntry NAME_FLAG[] = {
    VALUE("name", &new_name, "NAME", "What to call the new cluster"),
    {0},
};

/* clang-format off */
const Command FILE_COMMANDS[] = {
    {"init", "[FILE]", "out json", command_init,
     "Write a commented file for a new cluster", "cluster.yaml --name lab", NAME_FLAG},
    {"schema", "", "json", command_schema,
     "Print the JSON Schema of cluster files, for editors", "> cluster.schema.json"},
    {"cluster clone", "CLUSTER [NAME]", "out json", command_clone,
     "Print a file for another cluster of the same shape", "lab lab2 > lab2.yaml", NAME_FLAG},
    {"import cyclecloud", "TEMPLATE", "out json", command_import,
     "Print a cluster file made from a CycleCloud template",
     "slurm.txt --params prod.json > cluster.yaml", IMPORT_FLAGS},
    {0},
};
/* clang-format on */
