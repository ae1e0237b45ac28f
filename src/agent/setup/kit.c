#include "agent/setup/kit.h"

#include <arpa/inet.h>
#include <string.h>

#include "agent/form.h"
#include "agent/node.h"
#include "common/text.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define ALPHANUMERIC LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS

static const Form FORM = {"kit", "Run a daemon and an agent of the same release.", 100000};

static bool is_made_of(const char *text, const char *alphabet)
{
    return text && *text && text[strspn(text, alphabet)] == '\0';
}

bool kit_is_hash(const char *text)
{
    return is_made_of(text, DIGITS "abcdef") && strlen(text) == 64;
}

static bool is_hash(const json_t *value)
{
    return kit_is_hash(json_string_value(value));
}

static bool is_string(const json_t *value)
{
    return json_is_string(value);
}

static bool is_line(const json_t *value)
{
    return is_text(value) && !strpbrk(json_string_value(value), "\r\n");
}

static bool is_lines(const json_t *value)
{
    return is_list_of(value, is_line);
}

/* Safe as a file's name, a host's name and a program's argument. */
static bool is_name(const json_t *value)
{
    const char *text = json_string_value(value);

    return is_made_of(text, ALPHANUMERIC "._+-") && !strchr(".-", *text) && strlen(text) < 254;
}

static bool is_names(const json_t *value)
{
    return is_list_of(value, is_name) && json_array_size(value) > 0;
}

static bool is_account(const json_t *value)
{
    const char *name = json_string_value(value);

    return is_name(value) && is_made_of(name, LOWER DIGITS "._-") && !g_ascii_isdigit(*name) &&
           !g_strv_contains(ARGV("pitcrew", "root", "slurm", "munge"), name);
}

static bool is_uid(const json_t *value)
{
    return is_count(value) && json_integer_value(value) >= 1000;
}

static bool is_tidy_path(const json_t *value)
{
    const char *path = json_string_value(value);
    g_autofree char *closed = g_strconcat(path, "/", NULL);

    return is_line(value) && *path == '/' && !strstr(closed, "//") && !strstr(closed, "/../") &&
           !strstr(closed, "/./");
}

static bool is_address(const json_t *value)
{
    struct in6_addr room;

    return is_text(value) && (inet_pton(AF_INET, json_string_value(value), &room) == 1 ||
                              inet_pton(AF_INET6, json_string_value(value), &room) == 1);
}

static bool is_mode(const json_t *value)
{
    return is_made_of(json_string_value(value), "01234567") && json_string_length(value) <= 4;
}

static bool is_version(const json_t *value)
{
    return is_made_of(json_string_value(value), DIGITS ".-");
}

/* slurmdbd.conf has no way to spell a double quote. */
static bool is_setting(const json_t *value)
{
    return is_line(value) && !strchr(json_string_value(value), '"');
}

static bool is_munge_key(const json_t *value)
{
    const char *text = json_string_value(value);
    gsize length = 0;

    if (is_made_of(text, ALPHANUMERIC "+/="))
        g_free(g_base64_decode(text, &length));
    return length >= 32 && length <= 1024;
}

static bool is_one_of(const json_t *value, const char *const *choices)
{
    return is_text(value) && g_strv_contains(choices, json_string_value(value));
}

static bool is_role(const json_t *value)
{
    return is_one_of(value, ARGV("scheduler", "login", "compute"));
}

static bool is_mount_type(const json_t *value)
{
    return is_one_of(value, ARGV("nfs", "lustre", "bind"));
}

static bool is_source(const json_t *value)
{
    return is_one_of(value, ARGV("image", "distribution", "repository", "packages"));
}

static const Field HOST_FIELDS[] = {
    {"address", is_address, "an IP address", true},
    {"names", is_names, "a list of host names", true},
    {NULL},
};

static const Field MOUNT_FIELDS[] = {
    {"path", is_tidy_path, "an absolute path", true},
    {"type", is_mount_type, "nfs, lustre or bind", true},
    {"source", is_line, "one line", true},
    {"options", is_string, "a text"},
    {NULL},
};

static const Field USER_FIELDS[] = {
    {"name", is_account, "the name of a person's account", true},
    {"uid", is_uid, "a whole number from 1000", true},
    {"keys", is_lines, "a list of public keys, each of one line"},
    {"sudo", is_flag, "true or false"},
    {"revoked", is_flag, "true or false"},
    {NULL},
};

static const Field FILE_FIELDS[] = {
    {"path", is_tidy_path, "an absolute path", true},
    {"content", is_string, "a text"},
    {"directory", is_flag, "true or false"},
    {"once", is_flag, "true or false"},
    {"mode", is_mode, "a text such as \"0644\""},
    {"owner", is_name, "an account's name"},
    {NULL},
};

static const Field SLURM_FIELDS[] = {
    {"version", is_version, "a version such as \"24.11\""},
    {"source", is_source, "image, distribution, repository or packages"},
    {"repository", is_line, "one line"},
    {"repository_key", is_text, "a public key"},
    {"packages", is_lines, "a list of paths or URLs"},
    {"proxy", is_line, "a URL"},
    {"containers", is_flag, "true or false"},
    {"bin", is_path, "an absolute path"},
    {"restart_key", is_string, "a text"},
    {NULL},
};

static const Field ACCOUNTING_FIELDS[] = {
    {"host", is_setting, "a host"},
    {"port", is_count, "a port"},
    {"user", is_setting, "one line without a double quote"},
    {"password", is_setting, "one line without a double quote"},
    {"name", is_setting, "one line without a double quote"},
    {"ca", is_text, "a certificate"},
    {NULL},
};

static const Field PROJECT_FIELDS[] = {
    {"name", is_name, "a name", true},
    {"spec", is_name, "a name", true},
    {"version", is_line, "a version", true},
    {"archive", is_hash, "a SHA-256 in hexadecimal", true},
    {NULL},
};

static const Field KIT_FIELDS[] = {
    {"hash", is_line, "a hash", true},
    {"cluster", is_name, "a name", true},
    {"id", is_name, "a name"},
    {"role", is_role, "scheduler, login or compute", true},
    {"name", is_name, "a host name", true},
    {"munge_key", is_munge_key, "32 to 1024 bytes in base64", true},
    {"cloud_init", is_flag, "true or false"},
    {"hosts", is_objects, "a list of objects", .inner = HOST_FIELDS},
    {"address", is_address, "an IP address"},
    {"mounts", is_objects, "a list of objects", .inner = MOUNT_FIELDS},
    {"homes", is_tidy_path, "an absolute path"},
    {"users", is_objects, "a list of objects", .inner = USER_FIELDS},
    {"files", is_objects, "a list of objects", .inner = FILE_FIELDS},
    {"slurm", is_object, "an object", .inner = SLURM_FIELDS},
    {"slurm_release", is_version, "a release such as \"24.11\""},
    {"accounting", is_object, "an object", .inner = ACCOUNTING_FIELDS},
    {"projects", is_objects, "a list of objects", .inner = PROJECT_FIELDS},
    {"test_projects", is_flag, "true or false"},
    {"config", is_object, "an object"},
    {NULL},
};

/* What is exported must be on the data disk, and must not be Slurm's own part of it. */
static bool mounts_are_safe(const json_t *kit, Error **err)
{
    JSON_EACH (mount, json_at(kit, "mounts")) {
        const char *path = json_text_at(mount, "path");
        g_autofree char *source = g_strconcat(json_text_at(mount, "source"), "/", NULL);
        bool hides_data = kit_has_role(kit, "scheduler") &&
                          (g_str_equal(path, KIT_DATA) || g_str_equal(path, KIT_SLURM_DATA));
        bool strays = text_equal(json_text_at(mount, "type"), "bind") &&
                      (!is_tidy_path(json_at(mount, "source")) ||
                       !g_str_has_prefix(json_text_at(mount, "source"), KIT_DATA "/") ||
                       g_str_has_prefix(source, KIT_SLURM_DATA "/"));

        if (hides_data || strays) {
            error_set(err, ERR_INVALID, "Give the mount another path.",
                      "the mount %.200s clashes with the scheduler's data disk", path);
            return false;
        }
    }
    return true;
}

json_t *kit_parse(const char *text, size_t length, Error **err)
{
    if (length > KIT_MAX_BYTES) {
        error_set(err, ERR_INVALID, "Move large files into a project.",
                  "the kit is larger than %d MiB", KIT_MAX_BYTES >> 20);
        return NULL;
    }
    json_error_t problem;
    /* Not json_parse(), whose error quotes the text, which may be a secret. */
    g_autoptr(json_t) kit = json_loadb(text, length, 0, &problem);

    if (!kit) {
        error_set(err, ERR_INVALID, FORM.remedy, "the kit is not JSON, at byte %d",
                  problem.position);
        return NULL;
    }
    return form_fits(&FORM, kit, "", KIT_FIELDS, err) && mounts_are_safe(kit, err)
               ? g_steal_pointer(&kit)
               : NULL;
}

static bool list_fits(const char *key, json_t *list, const Field *inner, Error **err)
{
    const Field fields[] = {{key, is_objects, "a list of objects", true, .inner = inner}, {NULL}};
    g_autoptr(json_t) wrapped = json_pack("{sO?}", key, list);

    return form_fits(&FORM, wrapped, "", fields, err);
}

bool kit_hosts_fit(json_t *hosts, Error **err)
{
    return list_fits("hosts", hosts, HOST_FIELDS, err);
}

bool kit_users_fit(json_t *users, Error **err)
{
    return list_fits("users", users, USER_FIELDS, err);
}

bool kit_has_role(const json_t *kit, const char *role)
{
    return text_equal(json_text_at(kit, "role"), role);
}

const char *kit_text(const json_t *object, const char *path, const char *fallback)
{
    const char *text = json_text_at(object, path);

    return text ? text : fallback;
}
