#include "agent/provision.h"

#include <sys/stat.h>

#include "agent/journal.h"

/* systemd's "Startup finished", under its id on a machine and its id in a container. */
#define BOOT_FINISHED_MATCHES                                                                      \
    "MESSAGE_ID=b07a249cd024414a82dd00cd181378ff", "MESSAGE_ID=eed00a68ffd84e31882105fd973abdd1"

/* How long the first boot is taken to have gone on after its mark, when nothing records it. */
#define SETTLING_MS (3 * SECOND_MS)
/* A mark can be a little older than systemd's start: the initial RAM disk may write it. */
#define EARLY_MARK_MS (2 * SECOND_MS)

/* Files written once, in a disk's first boot. The first ones come late in it, and are renewed
 * even if the image was captured carelessly. */
static const char *const MARKS[] = {
    "/var/lib/cloud/instance/sem/config_keys_to_console",
    "/var/lib/cloud/instance/sem/config_scripts_user",
    "/var/lib/waagent/provisioned",
    "/etc/machine-id",
};

static int64_t mark_time_ms(const Node *node)
{
    for (size_t i = 0; i < G_N_ELEMENTS(MARKS); i++) {
        g_autofree char *path = node_path(node, MARKS[i]);
        struct stat status;

        if (stat(path, &status) == 0)
            return status.st_mtim.tv_sec * SECOND_MS + status.st_mtim.tv_nsec / 1000000;
    }
    return -1;
}

static bool spans(int64_t start_ms, int64_t end_ms, int64_t mark_ms)
{
    return start_ms - EARLY_MARK_MS <= mark_ms && mark_ms <= end_ms;
}

/* The end of the running boot if it wrote the mark, or 0. */
static int64_t end_of_this_boot(const Boot *boot, int64_t mark_ms)
{
    int64_t now_ms = clock_now_ms();
    int64_t zero_ms = now_ms - g_get_monotonic_time() / 1000;
    int64_t end_ms = boot->finished_us ? zero_ms + boot->finished_us / 1000 : now_ms;

    if (boot->started_us == 0)
        return 0;
    return spans(zero_ms + boot->started_us / 1000, end_ms, mark_ms) ? end_ms : 0;
}

/* The end of the earlier boot that wrote the mark, or 0 if the journal has forgotten it. */
static int64_t end_in_journal(const Node *node, int64_t mark_ms)
{
    g_autoptr(json_t) boots =
        journal_read(node, ARGV("--output-fields=USERSPACE_USEC", BOOT_FINISHED_MATCHES, "_PID=1"),
                     0, NULL, NULL);

    JSON_EACH (entry, boots) {
        int64_t end_ms = journal_number(entry, "__REALTIME_TIMESTAMP") / 1000;

        if (spans(end_ms - journal_number(entry, "USERSPACE_USEC") / 1000, end_ms, mark_ms))
            return end_ms;
    }
    return 0;
}

bool provision_end(const Node *node, const Boot *boot, int64_t *end_ms, Error **err)
{
    int64_t mark_ms = mark_time_ms(node);

    if (mark_ms < 0) {
        error_set(err, ERR_FAILED, NULL,
                  "cannot tell when the disk was provisioned: it has no /etc/machine-id");
        return false;
    }
    int64_t found_ms = end_of_this_boot(boot, mark_ms);

    if (!found_ms)
        found_ms = end_in_journal(node, mark_ms);
    *end_ms = found_ms ? found_ms : mark_ms + SETTLING_MS;
    return true;
}
