/* The scripts that Slurm runs. For a job that went well they start no other program of ours. */
#include "slurm/hook_parts.h"

#include <string.h>

#include "common/shell.h"
#include "common/text.h"
#include "slurm/hook_spool.h"
#include "slurm/script_parts.h"

#define PREAMBLE                                                                                   \
    "#!/bin/sh\n"                                                                                  \
    "# Written by Pitcrew. From an adopted cluster, `pitcrew hooks remove` takes it away.\n"

/* The derived code is that of the worst step, which may have failed though the job did not. Slurm
 * waits for whatever holds the script's output open, so the agent does not get it. */
static const char CALL_AGENT[] =
    "agent=" INSTALLED_AGENT "\n"
    "\n"
    "if [ \"${SLURM_JOB_EXIT_CODE:-0}:${SLURM_JOB_DERIVED_EC:-0}\" != 0:0 ] && [ -x $agent ]; "
    "then\n"
    "    (PATH=%s/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \\\n"
    "        $agent hook epilog) </dev/null >/dev/null 2>&1\n"
    "fi\n";

/* As in Slurm's prep_script_slurmd.c. A pattern that matches nothing fails there too. */
static const char RUN_MATCHES[] = "# As Slurm would run them: in reverse order, until one fails.\n"
                                  "pattern=%s\n"
                                  "IFS=\n"
                                  "set --\n"
                                  "for script in $pattern; do set -- \"$script\" \"$@\"; done\n"
                                  "for script; do \"$script\" || exit; done\n";

static char *whole_script(const char *ours, const char *site_script, bool may_be_pattern)
{
    g_autofree char *quoted = g_shell_quote(site_script ? site_script : "");
    GString *script = g_string_new(PREAMBLE);

    g_string_append_printf(script, "%s\n", ours);
    if (!site_script)
        g_string_append(script, "exit 0\n");
    else if (may_be_pattern && strpbrk(site_script, "*?["))
        g_string_append_printf(script, RUN_MATCHES, quoted);
    else
        g_string_append_printf(script, "exec %s\n", quoted);
    return g_string_free(script, FALSE);
}

char *hook_node_script(const char *bin, const char *site_script)
{
    g_autofree char *prefix = script_path_prefix(bin);
    g_autofree char *ours = g_strdup_printf(CALL_AGENT, prefix);

    return whole_script(ours, site_script, true);
}

char *hook_controller_script(const char *spool, const char *site_script)
{
    g_autofree char *ours = spool_writer(spool);

    return whole_script(ours, site_script, false);
}

char *hook_power_script(const char *spool)
{
    g_autofree char *quoted = g_shell_quote(spool);
    g_autofree char *ours = g_strdup_printf("echo " SPOOL_POWER " >>%s/ended\n", quoted);

    return whole_script(ours, NULL, false);
}

char *hook_script_with(const char *script, char *const *words)
{
    GString *whole = g_string_new("set --");

    for (; words && *words; words++)
        shell_add_word(whole, "", *words);
    g_string_append_printf(whole, "\nfail() { printf '%%s\\n' \"$1\" >&2; exit 1; }\n%s\n", script);
    return g_string_free(whole, FALSE);
}

char *hook_ask(const HookSite *site, Error **err, const char *script, ...)
{
    g_auto(GStrv) words = NULL;
    va_list args;

    va_start(args, script);
    for (const char *word = NULL; (word = va_arg(args, const char *));)
        text_append(&words, word);
    va_end(args);

    g_autofree char *prefix = script_path_prefix(site->bin);
    g_autofree char *body = hook_script_with(script, words);
    g_autofree char *whole =
        g_strdup_printf("unset SLURM_CLUSTERS; export LC_ALL=C; PATH=%s$PATH\n%s", prefix, body);

    return site->on_scheduler(whole, site->arg, err);
}
