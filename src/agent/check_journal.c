/* check_journal.c - errors logged while the node booted
 *
 * Every healthy VM logs a few lines at priority err, so those fail the check only if they name
 * real trouble. Anything worse fails it unless it is known to be harmless.
 */
#include <fnmatch.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "agent/check.h"
#include "agent/journal.h"

/* Drivers and mounts may still be settling when systemd calls the boot finished. */
#define AFTER_BOOT_US (2 * MINUTE_MS * 1000)

enum { ERROR_BYTES = 4 << 20, FIRST_ENTRY_BYTES = 32 << 10, FIRST_USER_UID = 1000 };

static const char *const TROUBLE[] = {
    /* The kernel and the machine */
    "BUG: *",
    "*kernel BUG at*",
    "Oops*",
    "*general protection fault*",
    "*unable to handle kernel*",
    "*soft lockup*",
    "*hard lockup*",
    "*blocked for more than * seconds*",
    "*rcu*detected stall*",
    "*[[]Hardware Error]*",
    "*out of memory: kill*",
    /* Disks and file systems */
    "*I/O error*",
    "*critical medium error*",
    "EXT[234]-fs error*",
    "BTRFS error*",
    "XFS *corrupt*",
    "*remounting filesystem read-only*",
    "*aborting journal*",
    /* Modules and firmware */
    "*failed to insert *",
    "*failed to find module*",
    "*could not insert *",
    "*modprobe: FATAL*",
    "*unknown symbol*",
    "*disagrees about version of symbol*",
    "*failed to load*firmware*",
    "*firmware*failed to load*",
    "*firmware load*failed*",
    NULL,
};

static const char *const HARMLESS[] = {
    /* Azure's provisioning DVD is ejected under the guest, and Hyper-V's floppy drive is empty. */
    "*I/O error*dev sr[0-9]*",
    "*I/O error*dev fd[0-9]*",
    /* Red Hat's kernels announce their support policy at priority crit. */
    "Warning: Deprecated *",
    "Warning: Unmaintained *",
    "*has not undergone*testing*",
    NULL,
};

typedef struct {
    int serious, minor, ignored;
    GString *examples;
} Tally;

static bool any_matches(const char *const *globs, const char *text)
{
    for (; globs && *globs; globs++) {
        if (fnmatch(*globs, text, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

/* A mistyped sudo password is an alert, and any user can log anything. Neither is the image's. */
static bool is_about_a_user(const json_t *entry)
{
    int64_t facility = journal_number(entry, "SYSLOG_FACILITY");

    return facility == LOG_FAC(LOG_AUTH) || facility == LOG_FAC(LOG_AUTHPRIV) ||
           journal_number(entry, "_UID") >= FIRST_USER_UID;
}

static bool is_serious(const json_t *entry, const char *message)
{
    if (is_about_a_user(entry) || any_matches(HARMLESS, message))
        return false;
    return journal_number(entry, "PRIORITY") <= LOG_CRIT || any_matches(TROUBLE, message);
}

static void tally_add(Tally *tally, const json_t *entry, const char *const *ignore)
{
    g_autofree char *message = journal_text(entry, "MESSAGE");
    g_autofree char *source = journal_text(entry, "SYSLOG_IDENTIFIER");
    g_autofree char *line = g_strconcat(source, *source ? ": " : "", message, NULL);

    if (any_matches(ignore, message) || any_matches(ignore, line)) {
        tally->ignored++;
    } else if (!is_serious(entry, message)) {
        tally->minor++;
    } else {
        tally->serious++;
        if (tally->examples->len < CHECK_DETAIL_CHARS && !strstr(tally->examples->str, line))
            list_append(tally->examples, "; ", "%s", line);
    }
}

static bool is_after_boot(const json_t *entry, const Boot *boot)
{
    return boot->finished_us > 0 &&
           journal_number(entry, "__MONOTONIC_TIMESTAMP") - AFTER_BOOT_US > boot->finished_us;
}

/* Finding no error proves nothing unless the journal has the boot in it. */
static Verdict judge_quiet_boot(const CheckInput *input, const char *counts)
{
    g_autoptr(Error) err = NULL;
    g_autoptr(json_t) entries = journal_read(input->node, ARGV("--boot", "--output-fields=_UID"),
                                             FIRST_ENTRY_BYTES, NULL, &err);
    const json_t *first = json_array_get(entries, 0);

    if (!entries)
        return verdict_doubt("%s", err->cause);
    if (!first)
        return verdict_doubt("the journal has no entry of this boot that we may read");
    if (geteuid() != 0 && journal_number(first, "_UID") == geteuid())
        return verdict_doubt("only root may read the system's journal");
    if (is_after_boot(first, input->boot))
        return verdict(CHECK_SKIP, "the journal no longer reaches back to the boot");
    return verdict(CHECK_PASS, "nothing serious (%s)", counts);
}

Verdict check_boot_errors(const CheckInput *input)
{
    const char *fields = "--output-fields=MESSAGE,PRIORITY,SYSLOG_IDENTIFIER,SYSLOG_FACILITY,_UID";
    g_autoptr(Error) err = NULL;
    bool cut = false;
    g_autoptr(json_t) entries = journal_read(
        input->node, ARGV("--boot", "--priority=err", "--all", fields), ERROR_BYTES, &cut, &err);
    g_autoptr(GString) examples = g_string_new(NULL);
    Tally tally = {.examples = examples};
    bool saw_the_end = !cut;

    if (!entries)
        return verdict_doubt("%s", err->cause);
    JSON_EACH (entry, entries) {
        if (is_after_boot(entry, input->boot))
            saw_the_end = true;
        else
            tally_add(&tally, entry, (const char *const *)input->settings->ignore_boot_errors);
    }
    g_autofree char *counts = g_strdup_printf("%d minor, %d ignored", tally.minor, tally.ignored);

    if (tally.serious > 0)
        return verdict(CHECK_FAIL, "%d serious (%s): %s", tally.serious, counts, examples->str);
    if (!saw_the_end)
        return verdict_doubt("could not read all of the boot's errors (%s so far)", counts);
    return judge_quiet_boot(input, counts);
}
