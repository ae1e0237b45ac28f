/* Commands that write cluster files. */
#include "cli/cli.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/output.h"
#include "common/home.h"
#include "common/text.h"
#include "spec/definition.h"
#include "spec/starter.h"

static char *new_name;

static bool write_new_file(const char *path, const char *text, Error **err)
{
    FILE *file = fopen(path, "wxe");
    bool written = file && fputs(text, file) >= 0;

    if (file && fclose(file) != 0)
        written = false;
    if (!written)
        error_set(err, errno == EEXIST ? ERR_INVALID : ERR_FAILED,
                  errno == EEXIST ? "Choose another name, or remove it first." : NULL,
                  "cannot write %s: %s", path, g_strerror(errno));
    return written;
}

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

static int command_init(const Invocation *call, Error **err)
{
    g_autofree char *home = home_path();
    g_autofree char *defaults = g_build_filename(home, DEFAULTS_FILE, NULL);
    g_autofree char *key = own_public_key();
    g_autofree char *text =
        starter_file(new_name ? new_name : "lab", key, access(defaults, F_OK) == 0, err);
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
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *path = g_strconcat("/clone?name=", escaped, NULL);
    g_autoptr(json_t) clone = client_call(call->operands[0], path, NULL, err);

    if (!clone)
        return EXIT_FAILED;
    say_aside(show_left_out, clone);
    return deliver(call, clone, call->options->out, err);
}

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
    {0},
};
/* clang-format on */
