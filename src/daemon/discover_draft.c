/* What an adoption file says before anything has been discovered: the ways in. */
#include "daemon/discover.h"

#include <string.h>

#include "common/text.h"
#include "spec/document.h"

/* What a site's file can lend to another cluster's. It may be a managed cluster's defaults. */
static const struct {
    const char *section, *keys; /* NULL for all */
} LENT[] = {
    {"azure", "cloud endpoints ca_file subscription metadata_url auth limits"},
    {"ssh", "user key_file port jump_host fan_out"},
    {"checks"},
    {"repair"},
    {"notify"},
    {"prices"},
    {"console_url"},
    {"timing"},
};

/* {key of the request, section, key of the file} */
static const char *const GIVEN[][3] = {
    {"cluster", "cyclecloud", "cluster"},
    {"url", "cyclecloud", "url"},
    {"user", "cyclecloud", "user"},
    {"password_file", "cyclecloud", "password_file"},
    {"ca_file", "cyclecloud", "ca_file"},
    {"pin", "cyclecloud", "pin"},
    {"template_file", "cyclecloud", "template_file"},
    {"cli", "cyclecloud", "cli"},
    {"ssh_user", "ssh", "user"},
    {"ssh_key", "ssh", "key_file"},
    {"resource_group", "azure", "resource_group"},
};

/* The new file may be kept in another folder, so paths become whole. */
static json_t *lend(const Value *value, const char *name, char *const *keys, const char *folder)
{
    if (value->kind == VALUE_TEXT)
        return g_str_has_suffix(name, "_file") && !strchr("/~", *value->text)
                   ? json_textf("%s/%s", folder, value->text)
                   : json_text(value->text);

    json_t *copy = value->kind == VALUE_MAP ? json_object() : json_array();

    for (unsigned i = 0; i < value->items->len; i++) {
        const Value *item = value->items->pdata[i];
        const Value *key = value->kind == VALUE_MAP ? value->keys->pdata[i] : NULL;

        if (item->kind == VALUE_NOTHING || (key && keys && !text_listed(keys, key->text)))
            continue;
        if (key)
            json_object_set_new(copy, key->text, lend(item, key->text, NULL, folder));
        else
            json_array_append_new(copy, lend(item, name, NULL, folder));
    }
    return copy;
}

static json_t *draft_of(const json_t *input, const Value *site)
{
    g_autofree char *folder = g_path_get_dirname(site->place.path);
    const char *name = json_text_at(input, json_at(input, "name") ? "name" : "cluster");
    g_autofree char *plain = g_strdelimit(g_strdup(name), " .@+", '-');
    json_t *draft = json_pack("{so s{} s{} s{} s{} s[]}", "name", json_text(plain), "cyclecloud",
                              "azure", "ssh", "scheduler", "pools");

    for (size_t i = 0; i < G_N_ELEMENTS(LENT); i++) {
        const Value *section = value_get(site, LENT[i].section);
        g_auto(GStrv) keys = LENT[i].keys ? g_strsplit(LENT[i].keys, " ", -1) : NULL;

        if (section)
            json_object_set_new(draft, LENT[i].section, lend(section, "", keys, folder));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(GIVEN); i++) {
        if (json_text_at(input, GIVEN[i][0]))
            json_object_set(json_at(draft, GIVEN[i][1]), GIVEN[i][2], json_at(input, GIVEN[i][0]));
    }
    return draft;
}

json_t *discover_draft(const json_t *input, Error **err)
{
    const char *text = json_text_at(input, "site.text"), *path = json_text_at(input, "site.path");

    if (!json_text_at(input, "url") || !json_text_at(input, "cluster") || !text || !path ||
        !g_path_is_absolute(path)) {
        error_set(err, ERR_INVALID, NULL,
                  "the request needs \"url\", \"cluster\", and a \"site\" with its \"text\" and "
                  "absolute \"path\"");
        return NULL;
    }
    g_autoptr(Document) site = document_parse(text, path, err);
    g_autoptr(json_t) draft = site ? draft_of(input, site->root) : NULL;

    if (draft && !(json_at(draft, "ssh.user") && json_at(draft, "ssh.key_file"))) {
        error_set(err, ERR_INVALID, "Give --ssh-user and --ssh-key.",
                  "%s does not say how to reach the nodes over SSH", path);
        return NULL;
    }
    return g_steal_pointer(&draft);
}
