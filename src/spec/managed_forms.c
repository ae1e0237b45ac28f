#include "spec/managed_forms.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/text.h"
#include "core/image.h"
#include "spec/form_parts.h"
#include "spec/hints.h"

#define LINES "[^\\x00-\\x08\\x0b-\\x1f\\x7f]"
#define SOME_LINES "(?=\\s*+\\S)" LINES "++"
#define PATH_PART "(?!\\.\\.?(/|$))[" WORD ".+@-]+"
#define URL_TAIL "[" WORD "./:~+%$-]+"

/* Names */

static bool check_pool_name(Reading *reading, Error **err)
{
    if (form_matches("(?i:scheduler|login)", reading->text))
        return reading_object(reading,
                              "would give nodes the names of the scheduler or the login nodes",
                              "Choose another name.", err);
    if (form_matches("(?i:all|default)", reading->text))
        return reading_object(reading,
                              "cannot be a pool's: the partition \"all\" holds every node, and "
                              "Slurm reserves \"default\"",
                              "Choose another name.", err);
    return true;
}

static bool check_account(Reading *reading, Error **err)
{
    if (form_matches(
            "root|daemon|bin|sys|sync|adm|lp|mail|news|uucp|man|games|proxy|backup|list|irc|"
            "operator|nobody|halt|shutdown|ftp|sshd|dbus|messagebus|syslog|chrony|_.*|systemd-.*|"
            "sudo|wheel|users|munge|slurm|mysql|pitcrew",
            reading->text))
        return reading_object(
            reading, "names an account or group that Linux, Slurm or Pitcrew has for itself",
            "Choose another name.", err);
    return true;
}

static bool check_nodes(Reading *reading, Error **err)
{
    return hostlist_count(reading->text) >= 0 || reading_mismatch(reading, err);
}

const Form FORM_CLUSTER_NAME = {
    "a name for a new cluster",
    "Use lower-case letters, digits and \"-\", from a letter to a letter or digit, as Linux's host "
    "names need; Slurm allows 40.",
    "[a-z][a-z0-9-]{0,39}(?<!-)",
};

const Form FORM_POOL_NAME = {
    "a pool's name",
    "Use letters, digits, \"-\" and \"_\", with a letter or digit at each end, as Azure's names "
    "need.",
    "[A-Za-z0-9][" WORD "-]{0,62}(?<![_-])",
    .after = check_pool_name,
};

const Form FORM_ACCOUNT = {
    "a name for an account",
    "Linux takes up to 32 lower-case letters, digits and _ . - with a letter first.",
    "[a-z_][a-z0-9_.-]{0,31}(?<!\\.)",
    .after = check_account,
};

const Form FORM_NODES = {
    "a host range",
    "Give node names in quotes, such as \"lab-hpc-[1-4,7]\".",
    "[A-Za-z0-9][" WORD ",\\[\\]-]*",
    .after = check_nodes,
};

/* SSH keys */

static bool prepare_public_key(Reading *reading, Error **err)
{
    if (strstr(reading->text, "PRIVATE KEY") || strstr(reading->text, "PuTTY-User-Key"))
        return reading_object(
            reading, "has a private key where a public one belongs",
            "Give the matching .pub file. If the private key has been shared this way, replace it.",
            err);
    if (strstr(reading->text, "BEGIN SSH2 PUBLIC KEY"))
        return reading_object(reading, "has a key in PuTTY's format, not in OpenSSH's",
                              "Convert it with `ssh-keygen -i -f FILE`.", err);
    g_strdelimit(reading->text, "\t", ' ');
    return true;
}

/* A key is a row of strings, each after its length, and the first repeats its type (RFC 4253,
 * section 6.6). One that was cut short in a paste does not add up. */
static bool check_public_key(Reading *reading, Error **err)
{
    size_t type_length = strcspn(reading->text, " "), size = 0, at = 0;
    const char *body = reading->text + type_length + strspn(reading->text + type_length, " ");
    g_autofree char *encoded = g_strndup(body, strcspn(body, " "));
    g_autofree guchar *key = g_base64_decode(encoded, &size);
    int strings = 0;

    for (uint32_t length = 0; at + sizeof length <= size; strings++) {
        memcpy(&length, key + at, sizeof length);
        at += sizeof length + ntohl(length);
    }
    if (at == size && strings >= 2 && size > 4 + type_length && strlen(encoded) % 4 == 0 &&
        memcmp(key + 4, reading->text, type_length) == 0)
        return true;
    return reading_object(reading, "has a public key that is damaged or cut short",
                          "Copy the whole line of its .pub file.", err);
}

const Form FORM_PUBLIC_KEY = {
    "a public SSH key",
    "Give the line of a .pub file, which starts with ssh-ed25519, ssh-rsa or ecdsa-sha2. Paths go "
    "under key_files.",
    "(ssh-(ed25519|rsa)|ecdsa-sha2-nistp(256|384|521)|sk-(ssh-ed25519|ecdsa-sha2-nistp256)@"
    "openssh\\.com)"
    " +[A-Za-z0-9+/]++={0,2}( " ONE_LINE ")?",
    prepare_public_key,
    check_public_key,
    .private = true,
    .longest = 4096,
};

/* Azure */

static bool spell_location(Reading *reading, Error **err)
{
    g_auto(GStrv) words = g_strsplit(reading->text, " ", -1);

    g_free(reading->text);
    reading->text = g_strjoinv("", words);
    return reading_lower_case(reading, err);
}

/* Standard_NC24ads_A100_v4: the family and the accelerator are in capitals. */
static bool spell_size(Reading *reading, Error **err)
{
    reading_lower_case(reading, err);

    g_auto(GStrv) parts = g_strsplit(reading->text, "_", -1);

    for (int i = 0; parts[i]; i++) {
        size_t capitals = 0;

        if (i == 0 || text_equal(parts[i], "promo"))
            capitals = 1;
        else if (i == 1)
            capitals = strspn(parts[i], G_CSET_a_2_z);
        else if (form_matches("(?!v[0-9]{1,2}$).*[0-9].*|ndr", parts[i]))
            capitals = strlen(parts[i]);
        for (size_t j = 0; j < capitals; j++)
            parts[i][j] = g_ascii_toupper(parts[i][j]);
    }
    g_free(reading->text);
    reading->text = g_strjoinv("_", parts);
    return true;
}

/* An alias of CycleCloud's passes here, and is a mark in layers.c. */
static bool check_whole_image(Reading *reading, Error **err)
{
    g_autofree char *alias = hint_image_alias(reading->text);

    return alias || image_kind(reading->text) != IMAGE_INVALID || reading_mismatch(reading, err);
}

static bool check_tag(Reading *reading, Error **err)
{
    return !form_matches("(?i:pitcrew).*", reading->text) ||
           reading_object(reading, "has a name that starts with \"pitcrew\", as Pitcrew's own do",
                          "Choose another name.", err);
}

#define SIZE "(?i:(standard|basic)_[a-z]+[0-9][a-z0-9-]{0,20}(_[a-z0-9]{1,20}){0,4})"

const Form FORM_LOCATION = {
    "an Azure region",
    "Give a region, such as westus2.",
    "[A-Za-z][A-Za-z0-9 ]{0,63}",
    .after = spell_location,
};

const Form FORM_SIZE = {
    "a VM size",
    "Give one size's whole name, such as Standard_HB120rs_v3.",
    SIZE,
    .after = spell_size,
};

const Form FORM_WHOLE_IMAGE = {
    "an image",
    "Give a URN (publisher:offer:sku:version) or an image's id.",
    "(?!.*/\\.)[" WORD "/][" WORD "./:()-]*",
    .before = reading_drop_slashes,
    .after = check_whole_image,
};

const Form FORM_DISK = {
    "a managed disk",
    "Give its id: /subscriptions/GUID/resourceGroups/GROUP/providers/Microsoft.Compute/disks/NAME.",
    "(?i:/subscriptions/" GUID "/resourceGroups/" GROUP
    "/providers/Microsoft\\.Compute/disks/)[" WORD "][" WORD ".-]{0,79}",
    reading_drop_slashes,
};

const Form FORM_TAG = {
    "a tag's name",
    "Azure takes up to 512 characters, but none of < > % & \\ ? /.",
    "(?=.{1,512}$)(?!.*[<>%&\\\\?/])" ONE_LINE,
    .after = check_tag,
};

const Form FORM_TAG_VALUE = {
    "a tag's value",
    "Azure takes one line of up to 256 characters.",
    "(?=.{0,256}$)(" ONE_LINE ")?",
};

/* Networks */

static bool check_range(Reading *reading, Error **err)
{
    g_auto(GStrv) parts = g_strsplit(reading->text, "/", 2);
    int bits = parts[1] ? (int)g_ascii_strtoll(parts[1], NULL, 10) : 32;
    struct in_addr address = {0};

    if (inet_pton(AF_INET, parts[0], &address) != 1 || bits > 32)
        return reading_mismatch(reading, err);
    if (bits < 32 && ntohl(address.s_addr) << bits != 0)
        return reading_object(
            reading, "has a range that does not start at its first address",
            "Write the first address, as in 10.1.0.0/16, or /32 for a single one.", err);
    text_setf(&reading->text, "%s/%d", parts[0], bits);
    return true;
}

#define VIRTUAL_NETWORK                                                                            \
    "/subscriptions/" GUID "/resourceGroups/" GROUP                                                \
    "/providers/Microsoft\\.Network/virtualNetworks/" SET
#define VIRTUAL_NETWORK_ID                                                                         \
    "/subscriptions/GUID/resourceGroups/GROUP/providers/Microsoft.Network/virtualNetworks/NAME"

const Form FORM_ADDRESS_SPACE = {
    "an address space",
    "Give an IPv4 range from /8 to /24, such as 10.60.0.0/16.",
    "[0-9.]{7,15}/([89]|1[0-9]|2[0-4])",
    .after = check_range,
};

const Form FORM_ADDRESS_RANGE = {
    "an address range",
    "Give an IPv4 address or range, such as 203.0.113.0/24.",
    "[0-9.]{7,15}(/[0-9]{1,2})?",
    .after = check_range,
};

const Form FORM_VIRTUAL_NETWORK = {
    "a virtual network",
    "Give its id: " VIRTUAL_NETWORK_ID ".",
    "(?i:" VIRTUAL_NETWORK ")",
    .before = reading_drop_slashes,
};

const Form FORM_SUBNET = {
    "a subnet",
    "Give GROUP/NETWORK/SUBNET, or its id: " VIRTUAL_NETWORK_ID "/subnets/NAME.",
    "(?i:" VIRTUAL_NETWORK "/subnets/|" GROUP "/" SET "/)[A-Za-z0-9][" WORD ".-]{0,79}(?<!\\.)",
    .before = reading_drop_slashes,
};

/* Prices */

static bool upper_case(Reading *reading, Error **err G_GNUC_UNUSED)
{
    for (char *p = reading->text; *p; p++)
        *p = g_ascii_toupper(*p);
    return true;
}

const Form FORM_CURRENCY = {
    "a currency",
    "Give its three letters, such as EUR.",
    "[A-Za-z]{3}",
    .after = upper_case,
};

const Form FORM_EXACT_PRICE = {
    "a price",
    "Give what one VM costs for an hour, such as 3.60: with a point, at most six decimals and no "
    "currency.",
    "[0-9]{1,6}(\\.[0-9]{1,6})?",
};

const Form FORM_SPOT_PRICE = {
    "a highest price",
    "Give US dollars an hour, with at most five decimals; or leave it out, never to be evicted for "
    "price.",
    "(?=.*[1-9])[0-9]{1,6}(\\.[0-9]{1,5})?",
};

const Form FORM_PRICED_SIZE = {
    "a VM size",
    "Give a size, such as Standard_F2s_v2, or Standard_F2s_v2/spot.",
    SIZE "(?i:/spot)?",
    .after = reading_lower_case,
};

/* Customising */

static bool check_mount_point(Reading *reading, Error **err)
{
    if (form_matches("/home(/pitcrew)?", reading->text))
        return reading_object(reading,
                              "would hide the home of Pitcrew's own account, and lock it out",
                              "Mount it elsewhere, and point \"homes\" at it.", err);
    if (form_matches("/(bin|boot|dev|etc|lib|lib64|proc|root|run|sbin|sys)(/.*)?|/"
                     "(mnt|tmp|usr|var|var/lib)|/var/lib/pitcrew.*",
                     reading->text))
        return reading_object(reading, "would hide a folder that the system needs",
                              "Mount it elsewhere.", err);
    return true;
}

const Form FORM_MOUNT_POINT = {
    "a mount point",     "Give one absolute path of letters, digits and _ . + @ - such as /apps.",
    "(/" PATH_PART ")+", reading_drop_slashes,
    check_mount_point,
};

const Form FORM_EXPORT = {
    "a folder's path",
    "Give one absolute path of letters, digits and _ . + @ -.",
    "/|(/" PATH_PART ")+",
    reading_drop_slashes,
};

const Form FORM_SERVER = {
    "a host name or address",
    "Give the server alone, such as 10.0.1.4, without a port or a path.",
    "(?<host>" DNS_NAME ")",
};

const Form FORM_MOUNT_OPTIONS = {
    "a list of mount options",
    "Write them in quotes and without spaces, as in \"vers=3,nconnect=8\".",
    "[" WORD "][" WORD ".,:/=@+-]*",
};

const Form FORM_CLOUD_INIT = {
    "text for cloud-init",
    "Give a #cloud-config or a script under \"|\"; Azure takes up to 64 KiB.",
    SOME_LINES,
    .private = true,
    .verbatim = true,
};

const Form FORM_PROJECT = {
    "a project's or a spec's name",
    "Use letters, digits and _ . -; the spec and the version have keys of their own.",
    "[A-Za-z0-9][" WORD ".-]{0,63}",
};

const Form FORM_PROJECT_VERSION = {
    "a project's version",
    "Give the version in its project.ini, such as 1.0.0.",
    "[A-Za-z0-9][" WORD ".+-]{0,63}",
};

const Form FORM_CONFIG_KEY = {
    "a key for jetpack",
    "Join words of letters, digits, _ and - with dots, as in myapp.licence.port.",
    "[" WORD "][" WORD "-]*(\\.[" WORD "-]+)*",
};

const Form FORM_CONFIG_VALUE = {
    "text",           "Give each dotted key one value, as in myapp.licence.port: 27000.",
    LINES "*+",       .private = true,
    .verbatim = true,
};

/* Slurm */

/* A tool that took 23.02 or 22.10 for a number leaves the first alone and makes 22.1 of the
 * second, which therefore gets no guess. */
const Form FORM_SLURM_VERSION = {
    "a version of Slurm",
    "Give a release with both digits of its month, such as 24.11 or 24.05.8.",
    "[0-9]{2}\\.[0-9]{2}(\\.[0-9]{1,2}(-[0-9]{1,2})?)?",
};

const Form FORM_SLURM_LINES = {
    "text for slurm.conf", "Give its lines under \"|\".", SOME_LINES, .private = true,
    .verbatim = true,
};

static bool check_partition_option(Reading *reading, Error **err)
{
    return !form_matches("(?i:PartitionName|Nodes|Default)=.*", reading->text) ||
           reading_object(reading, "sets what has a key of its own",
                          "Use the partition's name, pools, nodes and default.", err);
}

const Form FORM_PARTITION_OPTION = {
    "one setting of a partition",
    "Write each as Name=value without spaces, and in quotes if it has a comma: [MaxTime=8:00:00].",
    "[A-Za-z]+=[" WORD ".,:/=+%\\[\\]-]+",
    .after = check_partition_option,
};

const Form FORM_DATABASE = {
    "a database's name",
    "Use up to 64 letters, digits and _.",
    "[" WORD "]{1,64}",
};

const Form FORM_REPOSITORY = {
    "a repository",
    "Give an http, https or file URL without a password, and for apt the suite and components "
    "after it.",
    "(https?|file):/" URL_TAIL "( [" WORD "./][" WORD "./-]*){0,8}",
    .private = true,
};

const Form FORM_SIGNING_KEY = {
    "an ASCII-armoured public key",
    "Give what `gpg --export --armor` prints.",
    "\\s*-----BEGIN PGP PUBLIC KEY BLOCK-----" LINES "++",
    .private = true,
    .verbatim = true,
};

const Form FORM_PACKAGE = {
    "a package's path or URL",
    "Give an absolute path on the machines, or an http or https URL without a password.",
    "(https?:/)?/[" WORD "./:~+%*-]+",
    .private = true,
};

const Form FORM_PROXY = {
    "a proxy",
    "Write http://HOST:PORT, without a password.",
    "https?://" HOST_AND_PORT,
    reading_drop_slashes,
    .private = true,
};
