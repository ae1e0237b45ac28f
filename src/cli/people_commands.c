/* pitcrew keys and user */
#include "cli/configure_commands.h"

#include <string.h>

#include "cli/output.h"
#include "common/file.h"
#include "spec/managed_forms.h"

static struct {
    gboolean sudo;
    char *uid;
} own;

static bool add_keys_of(const char *path, json_t *keys, Error **err)
{
    g_autofree char *text = file_read_text(path, MOST_FILE_BYTES, err);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);

    if (text && (strstr(text, "PRIVATE KEY-----") || strstr(text, "PuTTY-User-Key-File"))) {
        error_set(err, ERR_INVALID,
                  "Give the matching .pub file; `ssh-keygen -y -f FILE` prints it.",
                  "%s holds a private key; expected a public one", path);
        return false;
    }
    if (text && strstr(text, "BEGIN SSH2 PUBLIC KEY")) {
        error_set(err, ERR_INVALID, "Convert it with `ssh-keygen -i -f FILE`.",
                  "%s has a key as PuTTY saves it, not as authorized_keys has it", path);
        return false;
    }
    for (int i = 0; lines[i]; i++) {
        if (!*g_strstrip(lines[i]) || *lines[i] == '#')
            continue;

        g_autofree char *key =
            form_read(&FORM_PUBLIC_KEY, &(Value){VALUE_TEXT, .text = lines[i]}, "key", NULL);

        if (!key) {
            error_set(err, ERR_INVALID,
                      "Give the whole line of a .pub file, which starts with ssh-ed25519, ssh-rsa "
                      "or ecdsa-sha2, and no options before it.",
                      "%s, line %d: that is not a public SSH key, or is cut short", path, i + 1);
            return false;
        }
        json_array_append_new(keys, json_text(key));
    }
    return text != NULL;
}

static json_t *body_with_keys(char *const *paths, Error **err)
{
    g_autoptr(json_t) keys = json_array();

    for (; *paths; paths++) {
        if (!add_keys_of(*paths, keys, err))
            return NULL;
    }
    return json_pack("{sO}", "public_keys", keys);
}

static int command_keys_set(const Invocation *call, Error **err)
{
    return configure(call, "/keys/set", body_with_keys(call->operands + 1, err), err);
}

static void show_keys(const json_t *reply)
{
    Table *table = table_new("", "ACCOUNT\tFINGERPRINT\tCOMMENT");

    JSON_EACH (key, json_at(reply, "public_keys"))
        table_row(table, shown(reply, "account"), shown(key, "fingerprint"), shown(key, "comment"),
                  NULL);
    table_finish(table);
}

static int command_keys_list(const Invocation *call, Error **err)
{
    return look(call, "/keys", show_keys, err);
}

static int command_user_add(const Invocation *call, Error **err)
{
    json_t *body = body_with_keys(call->operands + 2, err);

    json_object_set_new(body, "name", json_text(call->operands[1]));
    json_object_set_new(body, "uid", json_text(own.uid));
    json_object_set_new(body, "sudo", json_boolean(own.sudo));
    return configure(call, "/users/add", body, err);
}

static int command_user_revoke(const Invocation *call, Error **err)
{
    return configure(call, "/users/revoke", json_pack("{so}", "name", json_text(call->operands[1])),
                     err);
}

static void show_users(const json_t *reply)
{
    if (json_array_size(json_at(reply, "users")) == 0) {
        say("There are no login users.");
        return;
    }
    Table *table = table_new("", "USER\tUID\tSTATE\tSUDO\tKEYS\tHOME");

    JSON_EACH (user, json_at(reply, "users")) {
        g_autofree char *uid = g_strdup_printf("%d", (int)json_int_at(user, "uid"));
        g_autofree char *keys =
            g_strdup_printf("%zu", json_array_size(json_at(user, "public_keys")));

        table_row(table, shown(user, "name"), uid,
                  json_bool_at(user, "revoked") ? "revoked" : "active",
                  json_bool_at(user, "sudo") ? "yes" : "no", keys, shown(user, "home"), NULL);
    }
    table_finish(table);
}

static int command_user_list(const Invocation *call, Error **err)
{
    return look(call, "/users", show_users, err);
}

static const GOptionEntry USER_FLAGS[] = {
    VALUE("uid", &own.uid, "N", "The UID that their files already bear; otherwise one is chosen"),
    SWITCH("sudo", &own.sudo, "Let them be root on every machine"),
    {0},
};

const Command PEOPLE_COMMANDS[] = {
    {"keys set", "CLUSTER FILE...", CHANGING, command_keys_set,
     "Replace the administrators' SSH keys with those in the files",
     "lab admin1.pub admin2.pub --wait"},
    {"keys list", "CLUSTER", "json", command_keys_list, "List the administrators' SSH keys", "lab"},
    {"user add", "CLUSTER NAME KEY_FILE...", CHANGING, command_user_add,
     "Add a login user, or give one other keys", "lab user1 user1.pub --wait", USER_FLAGS},
    {"user list", "CLUSTER", "json", command_user_list, "List the login users", "lab"},
    {"user revoke", "CLUSTER NAME", CHANGING, command_user_revoke,
     "Shut a login user out, keeping their files", "lab user1 --wait"},
    {0},
};
