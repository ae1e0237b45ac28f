/* Asking the scheduler's own Slurm what it makes of a configuration. */
#include "slurm/conf_parts.h"

#include <string.h>

#include "common/text.h"
#include "slurm/script_parts.h"

/* Any command reads the whole configuration first. This one needs no controller. */
#define PARSE "scontrol show hostnames x 2>&1 >/dev/null"
#define SURVEY_MARK "\n@survey\n"

enum { LONGEST_COMPLAINT = 500 };

static char *without_include(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "Include " CONF_SITE "\n", -1);

    return g_strjoinv("", parts);
}

char *conf_trial_script(const json_t *conf)
{
    GString *script = g_string_new("cd \"$(mktemp -d)\" || exit\ntrap 'rm -rf \"$PWD\"' EXIT\n");

    JSON_EACH (file, json_at(conf, "files")) {
        g_autofree char *name = g_path_get_basename(json_text_at(file, "path"));
        g_autofree char *text = without_include(json_text_at(file, "content"));
        g_autofree char *quoted = g_shell_quote(text);

        g_string_append_printf(script, "printf %%s %s >%s || exit\n", quoted, name);
    }
    g_string_append(script,
                    "for script in site-*; do\n"
                    "    read -r first <$script; set -f; set -- ${first#??}; set +f\n"
                    "    [ -x \"$1\" ] || echo \"error: $script: there is no interpreter $1\"\n"
                    "    case $first in\n"
                    "    *[/\\ ]bash | */bash\\ *) bash -n $script 2>&1 | sed 's/^/error: /' ;;\n"
                    "    */sh | */sh\\ *) sh -n $script 2>&1 | sed 's/^/error: /' ;;\n"
                    "    esac\n"
                    "done\n"
                    "said=$(SLURM_CONF=$PWD/slurm.conf " PARSE
                    ") || said=\"$said\nerror: Slurm cannot read it\"\n"
                    "printf '%s\\n' \"$said\" | sed \"s|$PWD/||g\"");
    return g_string_free(script, FALSE);
}

/* The first few errors, on one line; or NULL. */
static char *complaint_in(const char *output)
{
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    g_autoptr(GString) all = g_string_new(NULL);
    int count = 0;

    for (char **line = lines; *line && count < 2; line++) {
        const char *error = strstr(*line, "error: "),
                   *start = error ? error : strstr(*line, "fatal: ");

        if (start)
            g_string_append_printf(all, "%s%s", count++ ? "; " : "", start + strlen("error: "));
    }
    return count ? text_line(all->str, LONGEST_COMPLAINT) : NULL;
}

bool conf_trial_read(const char *output, Error **err)
{
    g_autofree char *complaint = complaint_in(output);

    if (complaint)
        error_set(err, ERR_INVALID, "Nothing was changed. See `man slurm.conf` on the scheduler.",
                  "the scheduler cannot use that configuration: %s", complaint);
    return !complaint;
}

static void check_hook(GString *script, const json_t *conf, const char *path)
{
    g_autofree char *hash =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, conf_file(conf, path), -1);

    g_string_append_printf(script, "intact %s %s\n", path, hash);
}

char *conf_hooks_script(const json_t *conf, const char *bin, bool on_controller)
{
    g_autofree char *prefix = script_path_prefix(bin);
    GString *script = g_string_new(NULL);

    g_string_printf(script,
                    "PATH=%s$PATH\n"
                    "fail() { echo \"$1\" >&2; exit 1; }\n"
                    "intact() {\n"
                    "    [ -x $1 ] && [ \"$(sha256sum <$1)\" = \"$2  -\" ] ||\n"
                    "        fail \"$1 is not as we left it\"\n"
                    "}\n",
                    prefix);
    check_hook(script, conf, CONF_EPILOG);
    if (!on_controller)
        return g_string_free(script, FALSE);
    check_hook(script, conf, CONF_CONTROLLER_EPILOG);
    g_string_append(script, "config=$(scontrol show config) || exit\n"
                            "for hook in " CONF_EPILOG " " CONF_CONTROLLER_EPILOG "; do\n"
                            "    echo \"$config\" | grep -q \"^Epilog.* = $hook\\$\" ||\n"
                            "        fail \"Slurm does not run $hook\"\n"
                            "done");
    return g_string_free(script, FALSE);
}

/* The text is read once more at the end, lest the parser have seen another. */
char *conf_survey_script(const char *bin, bool with_partitions)
{
    g_autofree char *prefix = script_path_prefix(bin);

    return g_strdup_printf("PATH=%s$PATH; export LC_ALL=C\n"
                           "read_site() { head -c %d " CONF_SITE " | base64 -w0; }\n"
                           "[ -f " CONF_SITE " ] && text=$(read_site) || exit\n"
                           "said=$(" PARSE " | tr '\\n' '\\t')\n"
                           "busy=?\n"
                           "if %s && queue=$(squeue --all --noheader --format=%%P); then\n"
                           "    busy=$(printf '%%s\\n' \"$queue\" | sort -u | tr '\\n' ,)\n"
                           "fi\n"
                           "[ \"$text\" = \"$(read_site)\" ] && printf '"
                           "\\n@survey\\n"
                           "%%s\\n%%s\\n%%s\\n' \"$text\" \"$said\" \"$busy\"\n",
                           prefix, CONF_MOST_BYTES + 1, with_partitions ? "true" : "false");
}

ConfSurvey *conf_survey_read(const char *output)
{
    enum { TEXT, SAID, BUSY, END, PARTS };
    const char *mark = strstr(output, SURVEY_MARK);
    g_auto(GStrv) parts = g_strsplit(mark ? mark + strlen(SURVEY_MARK) : "", "\n", -1);

    if (g_strv_length(parts) != PARTS)
        return NULL;

    ConfSurvey *survey = g_new(ConfSurvey, 1);
    gsize length = 0;
    g_autofree char *bytes = (char *)g_base64_decode(parts[TEXT], &length);
    g_autofree char *text = g_strndup(bytes ? bytes : "", length);

    survey->site_text = g_utf8_make_valid(text, -1);
    survey->complaint = complaint_in(g_strdelimit(parts[SAID], "\t", '\n'));
    survey->busy_partitions =
        text_equal(parts[BUSY], "?") ? NULL : g_strsplit(parts[BUSY], ",", -1);
    return survey;
}

void conf_survey_free(ConfSurvey *survey)
{
    if (!survey)
        return;
    g_free(survey->site_text);
    g_free(survey->complaint);
    g_strfreev(survey->busy_partitions);
    g_free(survey);
}
