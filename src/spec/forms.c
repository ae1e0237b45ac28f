#include "spec/form_parts.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/text.h"
#include "core/image.h"
#include "spec/hints.h"

enum { LONGEST_TEXT = 1024, LONGEST_SCRIPT = 64 << 10, HIGHEST_PORT = 65535 };

bool form_refuse(const Value *value, const char *key, const char *what, const char *remedy,
                 Error **err)
{
    g_autofree char *shown = hint_quote(value->text);

    return refuse(err, value->place, remedy, "%s: %s is not %s", key, shown, what);
}

bool reading_mismatch(const Reading *reading, Error **err)
{
    const Form *form = reading->form;

    if (form->private)
        return refuse(err, reading->value->place, form->advice, "%s is not %s", reading->key,
                      form->what);
    return form_refuse(reading->value, reading->key, form->what, form->advice, err);
}

bool reading_object(const Reading *reading, const char *problem, const char *remedy, Error **err)
{
    return refuse(err, reading->value->place, remedy, "%s %s", reading->key, problem);
}

/* The resolver would take 10.4 or 010.0.0.4 for some other address, not for a slip. */
static bool address_is_sound(const GMatchInfo *match)
{
    g_autofree char *host = g_match_info_fetch_named(match, "host");
    g_autofree char *ipv6 = g_match_info_fetch_named(match, "ipv6");
    g_autofree char *port = g_match_info_fetch_named(match, "port");
    struct in6_addr address;

    if (host && *host && !host[strspn(host, "0123456789.")] &&
        inet_pton(AF_INET, host, &address) != 1)
        return false;
    if (ipv6 && *ipv6 && inet_pton(AF_INET6, ipv6, &address) != 1)
        return false;
    return !port || !*port || g_ascii_string_to_unsigned(port, 10, 1, HIGHEST_PORT, NULL, NULL);
}

/* The patterns are a fixed few, and compiling them is most of the work of reading a file. */
static const GRegex *compiled(const char *pattern)
{
    static GHashTable *known;
    static GMutex lock;

    g_mutex_lock(&lock);
    if (!known)
        known = g_hash_table_new(g_str_hash, g_str_equal);

    GRegex *regex = g_hash_table_lookup(known, pattern);

    if (!regex) {
        g_autofree char *whole = g_strdup_printf("\\A(?:%s)\\z", pattern);

        regex = g_regex_new(whole, 0, 0, NULL);
        g_assert(regex);
        g_hash_table_insert(known, g_strdup(pattern), regex);
    }
    g_mutex_unlock(&lock);
    return regex;
}

bool form_matches(const char *pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = NULL;

    return g_utf8_validate(text, -1, NULL) && g_regex_match(compiled(pattern), text, 0, &match) &&
           address_is_sound(match);
}

/* The armour and the start of a body, so that a script may still search for such files. */
static bool holds_private_key(const char *text)
{
    return strstr(text, "PRIVATE KEY") &&
           g_regex_match_simple("-BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z "
                                "]{0,9}-{5}(\\s|\\\\n){1,99}(Proc-Type|Version|[A-Za-z0-9+/]{20})",
                                text, G_REGEX_RAW, 0);
}

char *form_read(const Form *form, const Value *value, const char *key, Error **err)
{
    Reading reading = {form, value, key, g_strdup(value->text)};
    int longest = form->longest ? form->longest : form->verbatim ? LONGEST_SCRIPT : LONGEST_TEXT;

    if (!form->verbatim)
        g_strstrip(reading.text);

    bool sound = !form->before || form->before(&reading, err);

    if (sound && holds_private_key(reading.text))
        sound = reading_object(&reading, "holds a private key",
                               "Take it out: a cluster file is stored and shown. If the key has "
                               "been shared this way, replace it.",
                               err);
    if (sound && strlen(reading.text) > (size_t)longest)
        sound = refuse(err, value->place, form->advice, "%s is longer than %d bytes", key, longest);
    if (sound && !form_matches(form->pattern, reading.text))
        sound = reading_mismatch(&reading, err);
    if (!sound || (form->after && !form->after(&reading, err)))
        g_clear_pointer(&reading.text, g_free);
    return reading.text;
}

const char *form_advice(const Form *form)
{
    return form->advice;
}

/* Names */

const Form FORM_NAME = {
    "a name",
    "Use up to 63 letters, digits, \"-\" and \"_\", starting with a letter or a digit.",
    "[A-Za-z0-9][" WORD "-]{0,62}",
};

const Form FORM_PARTITION = {
    "a partition",
    "Give one Slurm partition's name, without the * that sinfo puts after the default one.",
    "[" WORD "][" WORD ".-]{0,63}",
};

const Form FORM_USER = {"a user name", "Give one account's name, such as azureuser.", USER};

const Form FORM_GROUP = {
    "a group name",
    "Give one Unix group's name, as `id -gn` prints it.",
    "[" WORD "][" WORD ".@ -]{0,127}",
};

const Form FORM_SERVICE = {
    "a systemd unit",
    "Give one unit's name, such as munge or nvidia-fabricmanager.service.",
    "[" WORD "][" WORD ":.@\\\\-]{0,254}",
};

const Form FORM_DNS_NAME = {
    "a host name",
    "Give a name that nodes must be able to look up, such as nfs.example.org.",
    "(?<host>" DNS_NAME ")",
};

const Form FORM_HOST = {
    "a host name or address",
    "Give the host alone, such as 10.0.0.4; the user and the port go under ssh.",
    "(?<host>" DNS_NAME ")|(?<ipv6>" IPV6 ")",
};

const Form FORM_JUMP_HOST = {
    "a jump host",
    "Write [user@]host[:port], such as azureuser@bastion.example.org:2222.",
    "([" WORD "][" WORD ".-]{0,127}@)?" HOST_AND_PORT,
};

/* Azure */

bool reading_lower_case(Reading *reading, Error **err G_GNUC_UNUSED)
{
    for (char *p = reading->text; *p; p++)
        *p = g_ascii_tolower(*p);
    return true;
}

bool reading_drop_slashes(Reading *reading, Error **err G_GNUC_UNUSED)
{
    for (size_t end = strlen(reading->text); end > 1 && reading->text[end - 1] == '/'; end--)
        reading->text[end - 1] = '\0';
    return true;
}

static bool check_image(Reading *reading, Error **err)
{
    return form_matches(VERSION, reading->text) || image_kind(reading->text) != IMAGE_INVALID ||
           reading_mismatch(reading, err);
}

const Form FORM_GUID = {
    "a GUID",
    "Give the id, not the name: 32 hexadecimal digits, grouped 8-4-4-4-12.",
    GUID,
    .after = reading_lower_case,
    .private = true,
};

const Form FORM_TENANT = {
    "a tenant",
    "Give the tenant's GUID or its domain, such as example.onmicrosoft.com.",
    GUID "|(?=.*\\.)" DNS_NAME,
    .private = true,
};

const Form FORM_RESOURCE_GROUP = {
    "a resource group",
    "Give the group's name: up to 90 ASCII letters, digits and _ - . ( ).",
    GROUP,
};

const Form FORM_SCALE_SET = {
    "a scale set",
    "Give the scale set's name, or its id: /subscriptions/GUID/resourceGroups/GROUP/providers/"
    "Microsoft.Compute/virtualMachineScaleSets/NAME.",
    "(?i:/subscriptions/" GUID "/resourceGroups/" GROUP
    "/providers/Microsoft\\.Compute/virtualMachineScaleSets/)?" SET,
    .before = reading_drop_slashes,
};

const Form FORM_IMAGE = {
    "an image",
    "Give a version such as 2.0.0, a URN (publisher:offer:sku:version) or an image's id.",
    "(?!.*/\\.)[" WORD "/][" WORD "./:()-]*",
    .before = reading_drop_slashes,
    .after = check_image,
};

const Form FORM_PRICE = {
    "a price",
    "Give what one node costs for an hour, such as 27.20: with a point, and without a currency.",
    "[0-9]{1,9}(\\.[0-9]{1,9})?",
};

const Form FORM_VERSION = {
    "an image version",
    "Give a version such as 2.0.0, or a managed image's name.",
    "[" WORD "][" WORD ".-]{0,79}",
};

/* URLs */

static bool prepare_url(Reading *reading, Error **err)
{
    if (strchr(reading->text, '@'))
        return reading_object(reading, "has a user name or password in it",
                              "Remove all up to the \"@\"; credentials go under azure.auth.", err);
    for (char *p = reading->text; g_ascii_isalpha(*p); p++)
        *p = g_ascii_tolower(*p);
    return reading_drop_slashes(reading, err);
}

static bool prepare_https_url(Reading *reading, Error **err)
{
    if (g_ascii_strncasecmp(reading->text, "http:", strlen("http:")) == 0)
        return reading_object(reading, "uses http, which would send tokens in the clear",
                              "Use https://. For a private authority, set azure.ca_file too.", err);
    return prepare_url(reading, err);
}

const Form FORM_HTTPS_URL = {
    "an https URL",
    "Write https://HOST or https://HOST:PORT, with no query.",
    "https://" HOST_AND_PORT "(/[" WORD "][" WORD ".-]*){0,8}",
    .before = prepare_https_url,
};

const Form FORM_CYCLECLOUD_NAME = {
    "a name in CycleCloud",
    "Write it as CycleCloud shows it.",
    "[" WORD "][" WORD " .@+-]{0,127}",
};

const Form FORM_KEY_PIN = {
    "the hash of a public key",
    "Write sha256// and 44 characters of base64; docs/cyclecloud.md shows how to get them.",
    "sha256//[A-Za-z0-9+/]{43}=",
};

const Form FORM_METADATA_URL = {
    "the metadata service's URL",
    "Write http://ADDRESS, with no path; Azure's instance metadata guide gives the address.",
    "http://" HOST_AND_PORT,
    .before = prepare_url,
};

const Form FORM_CONSOLE_URL = {
    "the console's URL",
    "Write https://HOST or https://HOST:PORT/PATH, with no query.",
    "https?://" HOST_AND_PORT "(/[" WORD "][" WORD ".-]*){0,8}",
    .before = prepare_url,
    .private = true,
};

/* Paths */

static bool starts_like_a_path(const char *text)
{
    return text[0] == '/' || g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../");
}

static bool refuse_secret(const Reading *reading, Error **err)
{
    return reading_object(
        reading, "seems to hold a file's contents, not its path",
        "Keep that in a file of its own and give the path, starting with / or ./. If a "
        "secret has been shared this way, replace it.",
        err);
}

static bool prepare_file(Reading *reading, Error **err)
{
    const char *text = reading->text;

    if (strchr(text, '\n') || (!starts_like_a_path(text) && hint_looks_secret(text)))
        return refuse_secret(reading, err);
    if (text[0] == '~' || strchr(text, '$'))
        return reading_object(reading, "has a ~ or a $variable, which are not expanded",
                              "Write the whole path; the daemon may run as another user than you.",
                              err);
    return true;
}

/* A secret taken for a path would come back in "cannot read ...", so be warier here. */
static bool prepare_secret_file(Reading *reading, Error **err)
{
    const char *text = reading->text;
    bool plain = form_matches("(?!" GUID "|.*[a-z0-9]{20})[a-z0-9_./-]*", text);

    if (starts_like_a_path(text) ? g_str_has_suffix(text, "=") : !plain && !strchr("~$", text[0]))
        return refuse_secret(reading, err);
    return prepare_file(reading, err);
}

/* A webhook's URL is all that it takes to post there, with or without its scheme. */
static bool prepare_url_file(Reading *reading, Error **err)
{
    if (form_matches(".*(://|\\?).*|[" WORD "-]+(\\.[" WORD "-]+)+(:[0-9]+)?/.*", reading->text))
        return reading_object(
            reading, "holds a URL, not the path of a file",
            "Put the URL alone in a file that only the daemon's user can read, and give "
            "its path, starting with / or ./. If the URL has been shared this way, "
            "make a new one.",
            err);
    return prepare_secret_file(reading, err);
}

static bool make_absolute(Reading *reading, Error **err G_GNUC_UNUSED)
{
    g_autofree char *folder = g_path_get_dirname(reading->value->place.path);
    const char *path = reading->text;

    if (g_path_is_absolute(path))
        return true;
    while (g_str_has_prefix(path, "./"))
        path += strlen("./");
    text_setf(&reading->text, "%s/%s", text_equal(folder, "/") ? "" : folder, path);
    return true;
}

/* ssh expands %-tokens and ${variables} in a key's path, including the folder that we add. */
static bool finish_key_file(Reading *reading, Error **err)
{
    make_absolute(reading, err);
    if (!form_matches("(?!.*[%$\"'`\\\\])" ONE_LINE, reading->text))
        return reading_object(reading, "leads to a path with a character that ssh would interpret",
                              "Keep the key where its whole path has no %, $, \\ or quote.", err);
    if (g_str_has_suffix(reading->text, ".pub"))
        return reading_object(reading, "names a public key", "Give the private key: drop the .pub.",
                              err);
    return true;
}

#define LOCAL_FILE "(?!-|.*\\\\)" ONE_LINE "(?<!/)"
#define FILE_ADVICE "Give a file's path on the daemon's host, with / between folders."

const Form FORM_FILE = {
    "a file's path", FILE_ADVICE, LOCAL_FILE, prepare_file, make_absolute, .private = true,
};

static bool prepare_folder(Reading *reading, Error **err)
{
    return prepare_file(reading, err) && reading_drop_slashes(reading, err);
}

const Form FORM_FOLDER = {
    "a folder's path", "Give a folder's path, with / between folders.", LOCAL_FILE, prepare_folder,
    make_absolute,
};

const Form FORM_SECRET_FILE = {
    "a file's path", FILE_ADVICE, LOCAL_FILE, prepare_secret_file, make_absolute, .private = true,
};

const Form FORM_KEY_FILE = {
    "a file's path", FILE_ADVICE, LOCAL_FILE, prepare_file, finish_key_file, .private = true,
};

const Form FORM_URL_FILE = {
    "a file's path",
    "A webhook's URL is a secret: keep it in a file of its own, and give that file's path as "
    "url_file.",
    LOCAL_FILE,
    prepare_url_file,
    make_absolute,
    .private = true,
};

const Form FORM_MOUNT = {
    "a mount point",
    "Give one absolute path, such as /shared.",
    "(?=/)(?!.*[ ,;]/)" ONE_LINE,
    .after = reading_drop_slashes,
};

const Form FORM_PROGRAM_FOLDER = {
    "a folder for PATH",
    "Give one absolute path of letters, digits and _ . + - such as /opt/slurm/bin.",
    "/[" WORD "./+-]*",
    .after = reading_drop_slashes,
};

const Form FORM_HOOKS_FOLDER = {
    "a folder for hooks",
    "Give one absolute path of letters, digits and _ . + - that the scheduler and every node see.",
    "(?!.*/\\.\\.(/|$))/[" WORD "./+-]+",
    .before = reading_drop_slashes,
};

const Form FORM_REMOTE_FILE = {
    "a file's path on the nodes",
    "Give one absolute path, as the nodes see it.",
    "(?=/)" ONE_LINE "(?<!/)",
};

const Form FORM_PROGRAM = {
    "a program",
    "Give the program alone, without arguments: its absolute path on the nodes, or a name in PATH.",
    "(/[" WORD "./+@-]*|[" WORD "][" WORD ".+-]*)(?<!/)",
};

/* Hardware */

static bool squeeze(Reading *reading, Error **err)
{
    char *to = reading->text;

    for (const char *from = g_strdelimit(reading->text, "\t", ' '); *from; from++) {
        if (from[0] != ' ' || from[1] != ' ')
            *to++ = *from;
    }
    *to = '\0';
    return reading_lower_case(reading, err);
}

static bool drop_xid(Reading *reading, Error **err G_GNUC_UNUSED)
{
    if (g_str_has_prefix(reading->text, "xid "))
        text_set(&reading->text, reading->text + strlen("xid "));
    return true;
}

static bool spell_link_layer(Reading *reading, Error **err G_GNUC_UNUSED)
{
    text_set(&reading->text, g_ascii_tolower(reading->text[0]) == 'e' ? "Ethernet" : "InfiniBand");
    return true;
}

const Form FORM_XID_RULE = {
    "a rule for an Xid",
    "Write \"[sxid] NUMBER FAULT ACTION\", such as \"79 hardware reboot\". FAULT is application, "
    "software, hardware or unknown; ACTION is none, watch, rerun, inspect, reboot, reimage or "
    "replace.",
    "(s?xid )?[0-9]{1,5} (application|software|hardware|unknown) "
    "(none|watch|rerun|inspect|reboot|reimage|replace)",
    .before = squeeze,
    .after = drop_xid,
};

const Form FORM_LINK_LAYER = {
    "a link layer",
    "Write InfiniBand, or Ethernet for RoCE.",
    "(?i:infiniband|ethernet)",
    .after = spell_link_layer,
};

const Form FORM_CONTAINER_IMAGE = {
    "a container image",
    "Give what enroot takes: a .sqsh file's path, a container's name or docker://REGISTRY#IMAGE.",
    "[" WORD "/][" WORD "./:#@$+-]*",
};

/* Patterns, scripts and options */

static bool check_selective(Reading *reading, Error **err)
{
    if (reading->text[strspn(reading->text, "*? ")])
        return true;
    return reading_object(reading, "has a pattern that matches everybody's drains",
                          "Name the reasons, such as \"NHC:*\".", err);
}

static bool check_option_is_free(Reading *reading, Error **err)
{
    static const char *const OURS[] = {
        "--array",    "--clusters", "--exclude",  "--hold",        "--job-name",
        "--nodefile", "--nodes",    "--nodelist", "--reservation", "--test-only",
        "--wait",     "--wrap",     NULL,
    };
    g_autofree char *name = g_strndup(reading->text, strcspn(reading->text, "="));

    if (!g_strv_contains(OURS, name))
        return true;
    return refuse(err, reading->value->place,
                  "Remove it: Pitcrew decides where and how the probe job runs.",
                  "%s cannot include %s", reading->key, name);
}

const Form FORM_GLOB = {
    "a pattern",
    "Give one line in quotes, in which * stands for any text.",
    ONE_LINE,
};

const Form FORM_REASON_GLOB = {
    "a pattern",
    "Give one line in quotes, such as \"NHC:*\".",
    ONE_LINE,
    .after = check_selective,
};

const Form FORM_SCRIPT = {
    "a shell script",
    "Give shell commands, in quotes or under \"|\". Keep a long script on the nodes and call it.",
    "(?=\\s*+\\S)[^\\x00-\\x08\\x0b-\\x1f\\x7f]++",
    .private = true,
    .verbatim = true,
};

const Form FORM_PROBE_OPTION = {
    "one long sbatch option",
    "Write each as --name=value or --flag, without spaces or quotes: [--account=ops, --exclusive].",
    "--[a-z][a-z0-9-]+(=[" WORD ".,:/@%+=-]+)?",
    .after = check_option_is_free,
};

const Form FORM_SRUN_OPTION = {
    "one long srun option",
    "Write each as --name=value or --flag, without spaces or quotes: [--ntasks-per-node=2].",
    "--[a-z][a-z0-9-]+(=[" WORD ".,:/@%+=-]+)?",
    .after = check_option_is_free,
};

static bool spell_signal(Reading *reading, Error **err G_GNUC_UNUSED)
{
    g_autofree char *name = g_ascii_strup(reading->text, -1);

    text_set(&reading->text, g_str_has_prefix(name, "SIG") ? name + strlen("SIG") : name);
    return true;
}

const Form FORM_SIGNAL = {
    "a signal that a job can catch",
    "Choose USR1, USR2, TERM, INT, HUP, QUIT, ALRM, URG or XCPU.",
    "(?i:(SIG)?(USR1|USR2|TERM|INT|HUP|QUIT|ALRM|URG|XCPU))",
    .after = spell_signal,
};
