#include "agent/jetpack.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "agent/setup/stages.h"
#include "common/text.h"

/* Some scripts read it themselves. */
#define CONFIG_FILE JETPACK_HOME "/config/node.json"
#define LOG_FILE JETPACK_HOME "/logs/jetpack.log"
#define USAGE                                                                                      \
    "Use config [--json] [KEY [DEFAULT]], download [--project NAME] FILE [DESTINATION], or log "   \
    "[--level LEVEL] MESSAGE."

static const char WRAPPER[] = "#!/bin/sh\nexec " NODE_STATE_DIR "/agent jetpack \"$@\"\n";

/* Takes the value. Where one key is the beginning of another, the longer wins. */
static void config_set(json_t *config, const char *key, json_t *value)
{
    g_auto(GStrv) parts = g_strsplit(key, ".", -1);
    char **part = parts;

    for (; *part && part[1]; config = json_object_get(config, *part++)) {
        if (!json_is_object(json_object_get(config, *part)))
            json_object_set_new(config, *part, json_object());
    }
    if (*part && !json_is_object(json_object_get(config, *part)))
        json_object_set(config, *part, value);
    json_decref(value);
}

/* A cluster file's values are text, and a template's true and false were not. */
static json_t *typed(json_t *value)
{
    const char *text = json_string_value(value);

    if (text && (g_ascii_strcasecmp(text, "true") == 0 || g_ascii_strcasecmp(text, "false") == 0))
        return json_boolean(g_ascii_tolower(*text) == 't');
    return json_deep_copy(value);
}

static json_t *os_release(Run *run, const char *key)
{
    g_autofree char *value = field_text(memo_read(run, "/etc/os-release"), key, '=');

    return json_text(value ? g_strstrip(g_strdelimit(value, "\"'", ' ')) : "");
}

static json_t *config_of(Run *run)
{
    const char *name = json_text_at(run->kit, "name"), *role = json_text_at(run->kit, "role");
    json_t *config = json_object(), *given = json_at(run->kit, "config");
    struct utsname system;

    uname(&system);
    config_set(config, "hostname", json_text(name));
    config_set(config, "os", json_text("linux"));
    config_set(config, "kernel.machine", json_text(system.machine));
    config_set(config, "platform", os_release(run, "ID"));
    config_set(config, "platform_version", os_release(run, "VERSION_ID"));
    config_set(config, "platform_family",
               json_text(node_has(run->node, "/etc/debian_version") ? "debian" : "rhel"));
    config_set(config, "cyclecloud.home", json_text(JETPACK_HOME));
    config_set(config, "cyclecloud.bootstrap", json_text(JETPACK_BOOTSTRAP));
    config_set(config, "cyclecloud.cluster.name", json_text(json_text_at(run->kit, "cluster")));
    config_set(config, "cyclecloud.node.name", json_text(name));
    config_set(config, "slurm.role", json_text(g_str_equal(role, "compute") ? "execute" : role));
    if (run->slurm_version)
        config_set(config, "slurm.version", json_text(run->slurm_version));
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at))
        config_set(config, json_object_iter_key(at), typed(json_object_iter_value(at)));
    return config;
}

void jetpack_install(Run *run)
{
    g_autoptr(json_t) config = config_of(run);
    g_autofree char *text = json_format(config, true);

    ensure_file(run, (File){JETPACK_HOME "/bin/jetpack", WRAPPER, .mode = 0755});
    /* Not /usr/local/bin, which AlmaLinux's sudo leaves off PATH. */
    ensure_file(run, (File){"/usr/bin/jetpack", WRAPPER, .mode = 0755});
    ensure_file(run, (File){CONFIG_FILE, text, .mode = 0600});
    ensure_folder(run, JETPACK_BOOTSTRAP, 0, NULL);
    ensure_folder(run, JETPACK_HOME "/logs", 0, NULL);
}

typedef struct {
    const char *operands[2];
    const char *project, *level, *priority;
    bool json;
} Arguments;

/* The slot of the option that the word is, as in "--level" or "--level=warn"; or NULL. */
static const char **option_slot(Arguments *arguments, const char *word)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "="));

    if (g_str_equal(name, "--project"))
        return &arguments->project;
    if (g_strv_contains(ARGV("--level", "-l"), name))
        return &arguments->level;
    return g_strv_contains(ARGV("--priority", "-p"), name) ? &arguments->priority : NULL;
}

/* Options may come anywhere. A default may begin with one dash, as -1 does. */
static bool arguments_parse(char *const *words, Arguments *arguments, Error **err)
{
    size_t count = 0;

    for (bool options = true; *words; words++) {
        const char **slot = options ? option_slot(arguments, *words) : NULL;

        if (slot && (strchr(*words, '=') || words[1])) {
            *slot = strchr(*words, '=') ? strchr(*words, '=') + 1 : *++words;
        } else if (options && g_str_equal(*words, "--json")) {
            arguments->json = true;
        } else if (options && g_str_equal(*words, "--")) {
            options = false;
        } else if (count < G_N_ELEMENTS(arguments->operands) &&
                   !(options && g_str_has_prefix(*words, "--"))) {
            arguments->operands[count++] = *words;
        } else {
            error_set(err, ERR_INVALID, USAGE, "jetpack cannot understand \"%.60s\"", *words);
            return false;
        }
    }
    return true;
}

static char *do_config(Run *run, const Arguments *arguments, Error **err)
{
    const char *key = arguments->operands[0], *fallback = arguments->operands[1];
    g_autoptr(json_t) config = memo_read_json(run->node, CONFIG_FILE);
    g_autoptr(json_t) value = json_incref(key ? json_at(config, key) : config);

    if (!config) {
        error_set(err, ERR_FAILED, "Run jetpack as root.", "cannot read " CONFIG_FILE);
        return NULL;
    }
    if (!value && !fallback) {
        error_set(err, ERR_FAILED,
                  g_str_has_prefix(key, "cyclecloud.config.")
                      ? "This cluster has no CycleCloud server for a script to call."
                      : "Add it under config in the cluster's file, or give a default.",
                  "jetpack has no setting %.200s", key);
        return NULL;
    }
    value = value ? value : json_text(fallback);
    /* Scripts compare with Python's spelling. */
    if (!arguments->json && json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "True\n" : "False\n");
    if (!arguments->json && json_is_string(value))
        return g_strconcat(json_string_value(value), "\n", NULL);

    g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_INDENT(2));

    return g_strconcat(text, "\n", NULL);
}

static char *do_download(Run *run, const Arguments *arguments, Error **err)
{
    const char *blob = arguments->operands[0], *destination = arguments->operands[1];
    const char *name =
        arguments->project ? arguments->project : g_getenv("CYCLECLOUD_PROJECT_NAME");
    g_autoptr(json_t) kit = memo_read_json(run->node, KIT_FILE);

    if (!blob || !name) {
        error_set(err, ERR_INVALID, USAGE, "jetpack download needs %s",
                  blob ? "--project outside a project's script" : "a file");
        return NULL;
    }
    JSON_EACH (project, json_at(kit, "projects")) {
        const char *path = run_text(run, "%s/blobs/%s", project_folder(run, project), blob);

        if (!text_equal(json_text_at(project, "name"), name) || strstr(path, "/../") ||
            !node_has(run->node, path))
            continue;
        run->deadline_us += HOUR_MS * 1000;
        run_tool(run, ARGV("cp", "--", run_path(run, path), destination ? destination : "."));
        return run_succeeded(run, err) ? g_strdup("") : NULL;
    }
    error_set(err, ERR_FAILED,
              "Put it in the blobs/ of a project that this machine has, and upload that again.",
              "the project %.60s has no blob %.200s here", name, blob);
    return NULL;
}

static char *do_log(Run *run, const Arguments *arguments, Error **err)
{
    if (!arguments->operands[0]) {
        error_set(err, ERR_INVALID, USAGE, "jetpack log needs a message");
        return NULL;
    }
    g_autofree char *now = clock_format(clock_now_ms());
    g_autofree char *line =
        text_line(run_text(run, "%s %s %s", now, arguments->level ? arguments->level : "info",
                           arguments->operands[0]),
                  4000);
    FILE *log = fopen(run_path(run, LOG_FILE), "ae");

    if (log)
        fprintf(log, "%s\n", line);
    if (!log || fclose(log) != 0) {
        error_set(err, ERR_FAILED, NULL, "cannot write " LOG_FILE ": %s", strerror(errno));
        return NULL;
    }
    return g_strdup("");
}

char *jetpack(const Node *node, char *const *words, Error **err)
{
    g_autoptr(Run) run = run_new(node, NULL);
    Arguments arguments = {{NULL}};

    if (!*words || g_strv_contains(ARGV("--help", "-h"), *words))
        return g_strdup("Pitcrew's stand-in for CycleCloud's jetpack.\n" USAGE
                        "\nExample: jetpack config cyclecloud.cluster.name\n");
    if (!g_strv_contains(ARGV("config", "download", "log"), *words)) {
        error_set(err, ERR_INVALID, USAGE, "Pitcrew's jetpack has no command \"%.60s\"", *words);
        return NULL;
    }
    if (!arguments_parse(words + 1, &arguments, err))
        return NULL;
    if (g_str_equal(*words, "config"))
        return do_config(run, &arguments, err);
    return g_str_equal(*words, "log") ? do_log(run, &arguments, err)
                                      : do_download(run, &arguments, err);
}
