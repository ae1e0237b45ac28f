#include "agent/setup/install.h"

#include <string.h>

#include "agent/setup/ensure.h"
#include "common/each.h"
#include "common/text.h"

#define APT_KEY "/etc/apt/keyrings/pitcrew-slurm.asc"
#define RPM_KEY "/etc/pki/rpm-gpg/pitcrew-slurm"
#define DOWNLOADS_DIR "/var/cache/pitcrew-packages"
#define SOURCE_REMEDY                                                                              \
    "Check slurm.version, slurm.repository and slurm.proxy, or use an image that has it."

bool version_matches(const char *found, const char *wanted)
{
    const char *epoch_end = strchr(found, ':');

    found = epoch_end ? epoch_end + 1 : found;
    return !wanted || (g_str_has_prefix(found, wanted) && !g_ascii_isdigit(found[strlen(wanted)]));
}

static bool has_source(const Run *run, const char *source)
{
    return g_str_equal(kit_text(run->kit, "slurm.source", "distribution"), source);
}

/* The version to take if it is on offer, or NULL for the newest. */
static const char *preferred_version(const Run *run)
{
    return kit_text(run->kit, "slurm.version", json_text_at(run->kit, "slurm_release"));
}

static bool uses_apt(const Run *run)
{
    return node_has(run->node, "/etc/debian_version");
}

/* The proxy goes in the environment, since its URL may hold a password. */
static Outcome *run_online(Run *run, const char *const *argv)
{
    const char *proxy = json_text_at(run->kit, "slurm.proxy");

    /* needrestart, on Ubuntu, would restart daemons that have jobs. */
    return run_program(
        run,
        (Command){argv, ARGV("LC_ALL=C", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1",
                             proxy ? run_text(run, "http_proxy=%s", proxy) : NULL,
                             proxy ? run_text(run, "https_proxy=%s", proxy) : NULL)});
}

static void apt_describe_sources(Run *run)
{
    const char *repository = json_text_at(run->kit, "slurm.repository");
    const char *key = json_text_at(run->kit, "slurm.repository_key");
    const char *version = preferred_version(run);

    if (repository) {
        const char *trust = key                                     ? "[signed-by=" APT_KEY "] "
                            : g_str_has_prefix(repository, "file:") ? "[trusted=yes] "
                                                                    : "";

        ensure_file(run, (File){APT_KEY, key});
        ensure_file(run, (File){"/etc/apt/sources.list.d/pitcrew-slurm.list",
                                run_text(run, "deb %s%s%s\n", trust, repository,
                                         strchr(repository, ' ') ? "" : " ./")});
    }
    /* A pin also chooses the packages that these depend on, and holds off unattended upgrades.
     * Azure's HPC images give every version in Microsoft's repository 990. */
    ensure_file(run, (File){"/etc/apt/preferences.d/pitcrew-slurm",
                            version ? run_text(run,
                                               "Package: slurm* libslurm*\nPin: version "
                                               "/^([0-9]+:)?%s[^0-9]/\nPin-Priority: 999\n",
                                               version)
                                    : NULL});
}

/* Returns its complaints. One source out of reach is no failure while another has the packages. */
static const char *apt_update(Run *run)
{
    g_autoptr(Outcome) outcome = NULL;

    /* A first boot's own apt may hold the lock on the lists, which apt does not wait for. */
    do {
        outcome_free(outcome);
        outcome = run_online(run, ARGV("apt-get", "update", "-q", "-o", "Acquire::http::Timeout=20",
                                       "-o", "Acquire::Retries=1"));
    } while (strstr(outcome->err->str, "Could not get lock") && run_pause(run, 2 * SECOND_MS));
    return run_text(run, "%s", outcome->err->str);
}

static bool apt_offers(Run *run, const char *package, const char *version)
{
    g_autoptr(GPtrArray) rows = lines_split(run_ask(run, ARGV("apt-cache", "madison", package)));

    EACH (const char, row, rows) {
        g_auto(GStrv) cells = g_strsplit(row, "|", 3);

        if (g_strv_length(cells) == 3 && g_str_has_suffix(row, "Packages") &&
            version_matches(g_strstrip(cells[1]), version))
            return true;
    }
    return false;
}

static void dnf_describe_sources(Run *run)
{
    const char *repository = json_text_at(run->kit, "slurm.repository");
    const char *key = json_text_at(run->kit, "slurm.repository_key");

    if (!repository)
        return;
    ensure_file(run, (File){RPM_KEY, key});
    ensure_file(
        run,
        (File){"/etc/yum.repos.d/pitcrew-slurm.repo",
               run_text(run,
                        "[pitcrew-slurm]\nname=Slurm\nbaseurl=%s\npriority=10\ngpgcheck=%d\n%s",
                        repository, key || !g_str_has_prefix(repository, "file:"),
                        key ? "gpgkey=file://" RPM_KEY "\n" : "")});
}

static Outcome *try_install(Run *run, const char *const *names)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();

    if (uses_apt(run)) {
        words_add(argv,
                  ARGV("apt-get", "install", "-qy", "--no-install-recommends", "--no-remove", "-o",
                       "DPkg::Lock::Timeout=600", "-o", "Dpkg::Options::=--force-confold"));
    } else {
        /* Some of Slurm's needs are in a repository that is off by default: powertools on release 8
         * and crb on 9. Azure's HPC images exclude slurm* from updates. */
        words_add(argv, ARGV("dnf", "install", "-y", "--setopt=install_weak_deps=False",
                             "--setopt=*.skip_if_unavailable=True", "--disableexcludes=all"));
        if (node_has(run->node, "/etc/yum.repos.d/almalinux-powertools.repo"))
            words_add(argv, ARGV("--enablerepo=powertools"));
        if (node_has(run->node, "/etc/yum.repos.d/almalinux-crb.repo"))
            words_add(argv, ARGV("--enablerepo=crb"));
    }
    words_add(argv, names);
    g_ptr_array_add(argv, NULL);
    return run_online(run, (const char *const *)argv->pdata);
}

/* apt's lists are fetched only if those at hand will not do, so that offline sites do not wait. */
static void install_names(Run *run, const char *what, const char *const *names)
{
    if (run->failure)
        return;

    g_autoptr(Outcome) outcome = try_install(run, names);

    if (outcome->status != 0 && uses_apt(run)) {
        const char *complaints = apt_update(run);

        outcome_free(outcome);
        outcome = try_install(run, names);
        g_string_prepend(outcome->err, complaints);
    }
    if (outcome->status != 0)
        run_fail_with(run, outcome, SOURCE_REMEDY, run_text(run, "installing %s", what));
}

/* dnf takes a URL, and apt does not. */
static const char *package_file(Run *run, const char *place, unsigned index)
{
    if (*place == '/' || !uses_apt(run) || run->failure)
        return place;

    const char *file = run_path(run, run_text(run, DOWNLOADS_DIR "/%u.deb", index));
    g_autoptr(Outcome) outcome =
        run_online(run, ARGV("curl", "--fail", "--silent", "--show-error", "--location", "--retry",
                             "3", "--create-dirs", "--output", file, "--url", place));

    if (outcome->status != 0)
        run_fail_with(run, outcome, SOURCE_REMEDY,
                      run_text(run, "fetching entry %u of slurm.packages", index + 1));
    return file;
}

static void install_named_packages(Run *run)
{
    const json_t *places = json_at(run->kit, "slurm.packages");
    g_autoptr(GPtrArray) files = g_ptr_array_new();

    JSON_EACH (place, places)
        g_ptr_array_add(files, (char *)package_file(run, json_string_value(place), files->len));
    g_ptr_array_add(files, NULL);
    install_names(run, "slurm.packages", (const char *const *)files->pdata);
    run_tool(run, ARGV("rm", "-rf", run_path(run, DOWNLOADS_DIR)));
}

static bool begin(Run *run, const char *what)
{
    if (has_source(run, "image"))
        run_fail(run, NULL, "Use an image that has it, or choose another slurm.source.",
                 "the image lacks %s", what);
    else if (!run_has_tool(uses_apt(run) ? "apt-get" : "dnf"))
        run_fail(run, NULL, "Use an image that has it.",
                 "the image lacks %s, and has neither apt nor dnf", what);
    if (!run_change(run, "install %s", what))
        return false;
    if (uses_apt(run))
        apt_describe_sources(run);
    else
        dnf_describe_sources(run);
    return !run->failure;
}

void install(Run *run, const char *what, Packages packages)
{
    if (!begin(run, what))
        return;
    /* An offline site names everything that it needs. */
    if (has_source(run, "packages"))
        install_named_packages(run);
    install_names(run, what, uses_apt(run) ? packages.apt : packages.dnf);
}

/* SchedMD's packages, which Microsoft's repository also has, are named unlike Debian's. */
static void add_apt_names(Run *run, const char *const *daemons, GPtrArray *names)
{
    const char *version = preferred_version(run), *complaints = apt_update(run);

    if (!apt_offers(run, "slurm-smd-client", version) && !apt_offers(run, "slurm-client", version))
        version = json_text_at(run->kit, "slurm.version");

    bool upstream = apt_offers(run, "slurm-smd-client", version);

    if (!upstream && !apt_offers(run, "slurm-client", version)) {
        const char *offers =
            run_ask(run, ARGV("apt-cache", "madison", "slurm-client", "slurm-smd-client"));

        run_fail(run, run_text(run, "%s\n%s", complaints, offers ? offers : ""), SOURCE_REMEDY,
                 "no repository offers Slurm%s%s", version ? " " : "", version ? version : "");
    }
    words_add(names, ARGV("munge", upstream ? "slurm-smd-client" : "slurm-client"));
    for (; *daemons; daemons++)
        words_add(names, ARGV(run_text(run, "%s%s", upstream ? "slurm-smd-" : "", *daemons)));
    /* Slurm opens PMIx by a name that only the development package has. */
    if (apt_offers(run, "libpmix-dev", NULL))
        words_add(names, ARGV("libpmix-dev"));
}

static bool dnf_offers(Run *run, const char *version)
{
    g_autoptr(Outcome) outcome =
        run_online(run, ARGV("dnf", "list", "-qy", "--setopt=*.skip_if_unavailable=True",
                             "--disableexcludes=all", run_text(run, "slurm-%s*", version)));

    return outcome->status == 0;
}

static void add_dnf_names(Run *run, const char *const *daemons, GPtrArray *names)
{
    const char *version = preferred_version(run);

    /* EPEL has the distribution's Slurm, and libraries that other builds need. */
    outcome_free(try_install(run, ARGV("epel-release")));
    if (version && !dnf_offers(run, version))
        version = json_text_at(run->kit, "slurm.version");

    const char *suffix = version ? run_text(run, "-%s*", version) : "";

    words_add(names, ARGV("munge", "pmix", run_text(run, "slurm%s", suffix)));
    for (; *daemons; daemons++)
        words_add(names, ARGV(run_text(run, "slurm-%s%s", *daemons, suffix)));
}

void install_slurm(Run *run, const char *const *daemons)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    if (!begin(run, "Slurm"))
        return;
    if (has_source(run, "packages")) {
        install_named_packages(run);
        if (!run_has_tool("munged"))
            install_names(run, "munge", ARGV("munge"));
        return;
    }
    if (uses_apt(run))
        add_apt_names(run, daemons, names);
    else
        add_dnf_names(run, daemons, names);
    g_ptr_array_add(names, NULL);
    install_names(run, "Slurm", (const char *const *)names->pdata);
}
