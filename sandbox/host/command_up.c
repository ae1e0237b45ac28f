/* command_up.c - up, down and images: a sandbox's life
 *
 * An `up` that fails takes down what it started. The logs stay until the next `up`.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/home.h"
#include "common/text.h"
#include "host/cluster_file.h"
#include "host/commands.h"
#include "host/control.h"
#include "host/drive.h"
#include "host/enclosure.h"
#include "host/files.h"
#include "host/images.h"
#include "host/layout.h"
#include "host/supervisor.h"

enum { DEFAULT_NODES = 4, MOST_NODES = 250, MOST_SCALE_SETS = 26, SHUTDOWN_GRACE_MS = 15000 };

typedef struct {
    int nodes, scale_sets, gpus;
    char *suite, *repair, **settings;
    gboolean empty, no_daemon, gallery, cloud_init, cyclecloud;
} UpOptions;

static void up_options_clear(UpOptions *options)
{
    g_free(options->suite);
    g_free(options->repair);
    g_strfreev(options->settings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(UpOptions, up_options_clear)

static bool check_root(Error **err)
{
    if (geteuid() == 0)
        return true;
    error_set(err, ERR_DENIED, "Run it with sudo.", "the sandbox's containers need root");
    return false;
}

static bool check_program(const char *program, const char *remedy, Error **err)
{
    g_autofree char *found = g_find_program_in_path(program);

    if (!found)
        error_set(err, ERR_FAILED, remedy, "cannot find %s", program);
    return found != NULL;
}

static bool check_host(const UpOptions *options, Error **err)
{
    g_autofree char *pitcrew = sibling_program("pitcrew");

    return check_root(err) && check_program("systemd-nspawn", "Install systemd-container.", err) &&
           (options->no_daemon || check_program(pitcrew, "Build it, or pass --no-daemon.", err));
}

static bool check_options(const UpOptions *options, Error **err)
{
    int most_sets = MIN(options->nodes, MOST_SCALE_SETS);

    if (options->nodes < 1 || options->nodes > MOST_NODES) {
        usage_error(err, "up", "--nodes is %d; expected 1 to %d", options->nodes, MOST_NODES);
        return false;
    }
    if (options->scale_sets < 1 || options->scale_sets > most_sets) {
        usage_error(err, "up", "--scale-sets is %d; expected 1 to %d", options->scale_sets,
                    most_sets);
        return false;
    }
    if (options->gpus < 0 || options->gpus > MOST_GPUS) {
        usage_error(err, "up", "--gpus is %d; expected 0 to %d", options->gpus, MOST_GPUS);
        return false;
    }
    if (options->repair && !text_equal(options->repair, "observe") &&
        !text_equal(options->repair, "auto")) {
        usage_error(err, "up", "--repair is \"%s\"; expected observe or auto", options->repair);
        return false;
    }
    if (options->cyclecloud &&
        (options->empty || options->scale_sets > 1 || text_equal(options->suite, "bookworm"))) {
        usage_error(err, "up", "--cyclecloud needs a cluster with one scale set, on trixie");
        return false;
    }
    for (char **setting = options->settings; setting && *setting; setting++) {
        if (!strchr(*setting, '=')) {
            usage_error(err, "up", "--set is \"%s\"; expected NAME=VALUE", *setting);
            return false;
        }
    }
    return images_check_suite(options->suite, err);
}

static bool take_down(Error **err)
{
    int supervisor = control_supervisor_pid(NULL);
    bool asked = supervisor > 0 && kill(supervisor, SIGTERM) == 0;

    return enclosure_remove(asked ? SHUTDOWN_GRACE_MS : 0, err);
}

/* The folder is emptied only if a sandbox made it, as shown by its log. */
static bool reset_state(const char *log, Error **err)
{
    g_autofree char *folder = state_path(NULL);

    if (access(log, F_OK) == 0 && !tree_remove(folder, err))
        return false;
    if (rmdir(folder) != 0 && access(folder, F_OK) == 0) {
        error_set(err, ERR_INVALID, "Move it away, or set another PITCREW_HOME.",
                  "%s exists and is not a sandbox's folder", folder);
        return false;
    }
    return g_mkdir_with_parents(folder, 0700) == 0 || system_error(err, "create", folder);
}

/* An earlier sandbox's daemon knew other VMs and host keys, so its database is set aside. Any
 * other daemon's is never touched, nor run against the sandbox. */
static bool set_aside_database(const char *claim, bool needed, Error **err)
{
    static const char *const PARTS[] = {"", "-wal", "-shm"};
    g_autofree char *home = home_path();
    g_autofree char *database = g_build_filename(home, "state.db", NULL);
    g_autofree char *note = g_build_filename(home, "daemon.note", NULL);

    if (access(database, F_OK) != 0)
        return true;
    if (access(claim, F_OK) != 0) {
        if (needed)
            error_set(err, ERR_INVALID, "Set PITCREW_HOME to a new folder.",
                      "%s belongs to a daemon that no sandbox started", database);
        return !needed;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++) {
        g_autofree char *from = g_strconcat(database, PARTS[i], NULL);
        g_autofree char *to = g_strconcat(home, "/previous.db", PARTS[i], NULL);

        unlink(to);
        if (rename(from, to) != 0 && access(from, F_OK) == 0)
            return system_error(err, "move", from);
    }
    unlink(note);
    return true;
}

static bool bring_up(const UpOptions *options, const char *layers, Error **err)
{
    g_autofree char *log = state_path("supervisor.log");
    g_autofree char *claim = state_path("started-the-daemon");
    SandboxConfig config = {
        .layers = layers,
        .nodes = options->empty ? 0 : options->nodes,
        .scale_sets = options->scale_sets,
        .gpus = options->gpus,
        .repair = options->repair,
        .gallery = options->gallery,
        .cloud_init = options->cloud_init,
        .cyclecloud = options->cyclecloud,
        .settings = options->settings,
    };

    if (!set_aside_database(claim, !options->no_daemon, err) || !reset_state(log, err) ||
        !enclosure_launch(supervisor_run, &config, log, err))
        return false;
    if (!options->no_daemon && (!file_write(claim, "", 0600, err) || !drive_start_daemon(err)))
        return false;
    if (options->empty)
        return true;
    return drive_wait_for_cluster(err) && (options->no_daemon || drive_adopt_cluster(err));
}

static void print_summary(const UpOptions *options, bool json)
{
    g_autofree char *folder = state_path(NULL);
    g_autofree char *file = options->empty ? NULL : state_path(CLUSTER_FILE);
    g_autoptr(json_t) summary =
        json_pack("{s:o, s:s, s:i, s:b, s:o}", "directory", json_text(folder), "suite",
                  options->suite, "nodes", options->empty ? 0 : options->nodes, "daemon",
                  !options->no_daemon, "cluster_file", json_text(file));

    if (json)
        print_json(summary);
    else if (options->empty)
        puts("The sandbox is up, with no cluster.");
    else
        printf("The sandbox is up. Cluster demo has %d idle node%s on image 1.0.0.\n",
               options->nodes, options->nodes == 1 ? "" : "s");
}

int command_up(char **argv, Error **err)
{
    g_auto(UpOptions) options = {.nodes = DEFAULT_NODES, .scale_sets = 1};
    bool json = false;
    const GOptionEntry entries[] = {
        {"nodes", 0, 0, G_OPTION_ARG_INT, &options.nodes, "Compute nodes (4)", "N"},
        {"suite", 0, 0, G_OPTION_ARG_STRING, &options.suite,
         "bookworm for Slurm 22.05 (the default), or trixie for 24.11", "SUITE"},
        {"scale-sets", 0, 0, G_OPTION_ARG_INT, &options.scale_sets,
         "Split the nodes over this many scale sets (1)", "N"},
        {"gpus", 0, 0, G_OPTION_ARG_INT, &options.gpus,
         "Stand-in GPUs, and as many InfiniBand ports, on each node (0)", "N"},
        {"repair", 0, 0, G_OPTION_ARG_STRING, &options.repair,
         "observe (the default) only reports sick nodes; auto repairs them", "MODE"},
        {"gallery", 0, 0, G_OPTION_ARG_NONE, &options.gallery,
         "Use a gallery image instead of a marketplace one"},
        {"cloud-init", 0, 0, G_OPTION_ARG_NONE, &options.cloud_init, "Run cloud-init on the nodes"},
        {"cyclecloud", 0, 0, G_OPTION_ARG_NONE, &options.cyclecloud,
         "Let a stand-in for CycleCloud own the cluster, with power saving on"},
        {"set", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.settings,
         "Change a setting of the cloud; may be repeated", "NAME=VALUE"},
        {"empty", 0, 0, G_OPTION_ARG_NONE, &options.empty, "Start no cluster"},
        {"no-daemon", 0, 0, G_OPTION_ARG_NONE, &options.no_daemon,
         "Start no daemon, and adopt nothing"},
        {0},
    };
    Usage usage = {
        .summary = "Start a cloud, a Slurm cluster named demo, and a daemon that has adopted it.",
        .example = "up --nodes 8 --suite trixie",
        .options = entries,
        .json = &json,
    };
    g_auto(GStrv) operands = usage_parse(&usage, argv, err);

    if (!options.suite)
        options.suite = g_strdup(options.cyclecloud ? "trixie" : image_suites[0]);
    if (!operands || !check_options(&options, err) || !check_host(&options, err))
        return 1;

    g_autofree char *layers = images_ensure(options.suite, err);

    if (!layers || !enclosure_create(err))
        return 1;
    if (!bring_up(&options, layers, err)) {
        take_down(NULL);
        return 1;
    }
    print_summary(&options, json);
    return 0;
}

int command_down(char **argv, Error **err)
{
    Usage usage = {
        .summary = "Stop the sandbox, or clear away what is left of one. Its logs are kept.",
        .example = "down",
    };
    g_auto(GStrv) operands = usage_parse(&usage, argv, err);

    return operands && check_root(err) && take_down(err) ? 0 : 1;
}

int command_images(char **argv, Error **err)
{
    g_autofree char *only = NULL;
    bool json = false;
    const GOptionEntry entries[] = {
        {"suite", 0, 0, G_OPTION_ARG_STRING, &only, "bookworm or trixie (both)", "SUITE"},
        {0},
    };
    Usage usage = {
        .summary = "Build the images that are not yet cached, as 'up' otherwise would.",
        .example = "images --suite bookworm",
        .options = entries,
        .json = &json,
    };
    g_auto(GStrv) operands = usage_parse(&usage, argv, err);
    g_autoptr(json_t) built = json_array();
    const char *const chosen[] = {only, NULL};

    if (!operands || (only && !images_check_suite(only, err)) || !check_root(err))
        return 1;
    for (const char *const *suite = only ? chosen : image_suites; *suite; suite++) {
        g_autofree char *layers = images_ensure(*suite, err);

        if (!layers)
            return 1;
        json_array_append_new(built, json_pack("{s:s, s:s}", "suite", *suite, "directory", layers));
        if (!json)
            printf("%-9s %s\n", *suite, layers);
    }
    if (json)
        print_json(built);
    return 0;
}
