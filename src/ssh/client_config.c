#include "ssh/client_config.h"

#include <string.h>

#include "common/text.h"

#define WORD G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

static bool is_made_of(const char *text, const char *allowed)
{
    return text && *text && *text != '-' && !text[strspn(text, allowed)];
}

static bool is_usable(const json_t *machine)
{
    const char *public_address = json_text_at(machine, "public_address");

    return is_made_of(json_text_at(machine, "name"), WORD) &&
           is_made_of(json_text_at(machine, "address"), WORD ":") &&
           (!public_address || is_made_of(public_address, WORD ":")) &&
           is_made_of(json_text_at(machine, "host_key"), WORD " +/=@");
}

static const json_t *first_with_role(const json_t *access, const char *role)
{
    JSON_EACH (machine, json_at(access, "machines")) {
        if (text_equal(json_text_at(machine, "role"), role) && is_usable(machine))
            return machine;
    }
    return NULL;
}

const json_t *client_config_machine(const json_t *access, const char *name, Error **err)
{
    const json_t *login = first_with_role(access, "login");
    const json_t *found = login || name ? login : first_with_role(access, "scheduler");
    g_autofree char *whole = g_strconcat(json_text_at(access, "cluster"), "-", name, NULL);

    if (name && !text_equal(name, "login"))
        found = NULL;
    JSON_EACH (machine, name ? json_at(access, "machines") : NULL) {
        if (text_equal(json_text_at(machine, "name"), name) ||
            (!found && text_equal(json_text_at(machine, "name"), whole)))
            found = machine;
    }
    if (found && is_usable(found))
        return found;
    if (found || !name)
        error_set(err, ERR_TRANSIENT, "Try again when it has booted.",
                  "%s has not answered Pitcrew yet, so its host key is unknown",
                  name ? name : "the scheduler");
    else
        error_set(err, ERR_NOT_FOUND, "`pitcrew status` lists the nodes that are up.",
                  "no machine named %s is up", name);
    return NULL;
}

/* ssh expands %-tokens and ${VARIABLES} in paths, and has no way to quote the second. */
static bool put_path(GString *text, const char *key, const char *path, Error **err)
{
    g_auto(GStrv) parts = g_strsplit(path, "%", -1);
    g_autofree char *literal = g_strjoinv("%%", parts);

    if (strpbrk(path, "\"\\\n\r") || strstr(path, "${")) {
        error_set(err, ERR_INVALID, "Use a path without quotes, backslashes or \"${\".",
                  "ssh cannot be given the path %s", path);
        return false;
    }
    g_string_append_printf(text, "    %s \"%s\"\n", key, literal);
    return true;
}

static void put_host(GString *text, const json_t *access, const json_t *machine, const char *common,
                     bool direct)
{
    const json_t *login = direct ? NULL : first_with_role(access, "login");
    const char *name = json_text_at(machine, "name"), *jump = json_text_at(access, "jump_host");
    bool is_login = text_equal(json_text_at(machine, "role"), "login");
    const char *public_address = is_login && !jump ? json_text_at(machine, "public_address") : NULL;
    bool is_door = machine == client_config_machine(access, NULL, NULL);

    g_string_append_printf(text, "Host %s%s%s\n    HostName %s\n    HostKeyAlias %s\n%s", name,
                           is_door ? " " : "", is_door ? json_text_at(access, "cluster") : "",
                           public_address ? public_address : json_text_at(machine, "address"), name,
                           common);
    if (login && !is_login)
        jump = json_text_at(login, "name");
    if (jump)
        g_string_append_printf(text, "    ProxyJump %s\n", jump);
    g_string_append_c(text, '\n');
}

char *client_config_text(const json_t *access, const ClientSettings *settings, Error **err)
{
    g_autoptr(GString) common = g_string_new(NULL);

    if (!is_made_of(settings->user, WORD "@")) {
        error_set(err, ERR_INVALID, NULL, "\"%s\" is not an account's name", settings->user);
        return NULL;
    }
    g_string_printf(common,
                    "    User %s\n    Port %d\n    StrictHostKeyChecking yes\n"
                    "    CheckHostIP no\n    UpdateHostKeys no\n",
                    settings->user, (int)json_int_at(access, "port"));
    if (!put_path(common, "UserKnownHostsFile", settings->known_hosts_file, err) ||
        (settings->identity_file &&
         !put_path(common, "IdentityFile", settings->identity_file, err)))
        return NULL;
    if (settings->identity_file)
        g_string_append(common, "    IdentitiesOnly yes\n");

    GString *text = g_string_new(NULL);

    JSON_EACH (machine, json_at(access, "machines")) {
        if (is_usable(machine))
            put_host(text, access, machine, common->str, settings->direct);
    }
    return g_string_free(text, FALSE);
}

char *client_config_known_hosts(const json_t *access)
{
    GString *text = g_string_new(NULL);

    JSON_EACH (machine, json_at(access, "machines")) {
        if (is_usable(machine))
            g_string_append_printf(text, "%s %s\n", json_text_at(machine, "name"),
                                   json_text_at(machine, "host_key"));
    }
    return g_string_free(text, FALSE);
}
