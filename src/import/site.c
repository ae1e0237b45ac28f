/* Where the cluster lives: region, network, tags and people. */
#include "import/importer.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "spec/definition.h"
#include "spec/draft.h"
#include "spec/managed_forms.h"

static void import_azure(Importer *importer)
{
    g_autofree char *region = take_common(importer, false, "Region");

    put_text(importer, "azure.location", &FORM_LOCATION, region, "Region");
    if (importer->options.has_defaults) {
        note_comment(importer, "azure",
                     "The rest comes from " DEFAULTS_FILE " in the daemon's home.");
        return;
    }
    note_comment(importer, "azure", "All but the location may move to " DEFAULTS_FILE ".");
    definition_set(importer->file, "azure.cloud", json_string("public"));
    leave_open(importer, "azure.subscription", "That of CycleCloud's credentials, or another.");
    leave_open(importer, "azure.metadata_url",
               "http://ADDRESS, from Azure's guide to instance metadata.");
    leave_open(importer, "azure.auth.method",
               "How the daemon signs in: managed-identity, azure-cli, client-secret or "
               "federated-token.");
}

static void import_network(Importer *importer)
{
    g_autofree char *subnet = take_common(importer, false, "SubnetId");

    if (subnet)
        put_text(importer, "network.subnet", &FORM_SUBNET, subnet, "SubnetId");
    else
        leave_open(importer, "network.subnet",
                   "The template gives no SubnetId. Write GROUP/NETWORK/SUBNET, or remove this for "
                   "a new network.");
    EACH (Machine, machine, importer->machines) {
        EACH (const Block, block, machine->node->blocks) {
            if (subnet && text_equal(json_string_value(block_value(block, "SubnetId")), subnet))
                take_value(machine, block, "SubnetId");
        }
    }
}

/* Tags */

/* Both Tags.team = x and a record in Tags, whose own dots may have made records within it. */
static void collect_tags(json_t *tags, const char *name, json_t *value)
{
    const char *key = NULL;
    json_t *member = NULL;
    g_autofree char *text = datum_text(value);

    if (text && !json_is_object(value))
        json_object_set_new(tags, name ? name : "", json_text(text));
    json_object_foreach (value, key, member) {
        g_autofree char *inner = key_join(name, key);

        collect_tags(tags, inner, member);
    }
}

static json_t *take_tags(Machine *machine)
{
    json_t *tags = json_object();

    collect_tags(tags, NULL, take_value(machine, machine->node, "Tags"));
    EACH (const Attribute, attribute, machine->node->attributes) {
        if (g_ascii_strncasecmp(attribute->key, "Tags.", strlen("Tags.")) == 0)
            collect_tags(tags, attribute->key + strlen("Tags."),
                         take_value(machine, machine->node, attribute->key));
    }
    return tags;
}

static bool is_shared(const json_t *all, const char *name, json_t *value)
{
    JSON_EACH (tags, all) {
        if (!json_equal(json_object_get(tags, name), value))
            return false;
    }
    return true;
}

static void add_tag(Importer *importer, json_t *kept, GHashTable *seen, const char *name,
                    const char *text)
{
    g_autofree char *why = NULL;
    g_autofree char *key = form_fit(&FORM_TAG, name, "tag", &why);
    g_autofree char *value = key ? form_fit(&FORM_TAG_VALUE, text, "value", &why) : NULL;

    if (!value)
        note_mark(importer, NULL, 0, "Tag %s was left out. %s", name, why);
    else if (json_object_size(kept) == MOST_TAGS ||
             !g_hash_table_add(seen, g_ascii_strdown(key, -1)))
        note_mark(importer, NULL, 0,
                  "Tag %s was left out: it is a second of its name, or one of over %d.", name,
                  MOST_TAGS);
    else
        json_object_set_new(kept, key, json_text(value));
}

/* Ours go on every resource, and some change how a VM runs; so only shared ones carry over. */
static void import_tags(Importer *importer)
{
    g_autoptr(json_t) all = json_array();
    g_autoptr(json_t) kept = json_object();
    g_autoptr(GHashTable) seen = seen_new();
    const char *name = NULL;
    json_t *value = NULL;

    EACH (Machine, machine, importer->machines)
        json_array_append_new(all, take_tags(machine));
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_object_foreach (json_array_get(all, i), name, value) {
            if (sounds_secret(name))
                note_mark(
                    importer, importer->machines->pdata[i], 0,
                    "Tag %s may be a secret, and was left out. If it is none, add it to tags.",
                    name);
            else if (!is_shared(all, name, value))
                note_mark(importer, importer->machines->pdata[i], 0,
                          "Tag %s = %s was left out: tags are for the whole cluster.", name,
                          json_string_value(value));
            else if (i == 0)
                add_tag(importer, kept, seen, name, json_string_value(value));
        }
    }
    if (json_object_size(kept) > 0)
        json_object_set(importer->file, "tags", kept);
}

static void import_people(Importer *importer)
{
    g_autofree char *homes = take_common(importer, true, "cuser.base_home_dir");
    g_autofree char *why = NULL;
    g_autofree char *folder = form_fit(&FORM_EXPORT, homes, "cuser.base_home_dir", &why);

    leave_open(importer, "admin.key_files", "The path of an administrator's public SSH key.");
    note_comment(importer, "admin",
                 "CycleCloud keeps its users outside the template. List them under \"users\", with "
                 "their uids if their homes come along.");
    if (folder && path_is_within(folder, SHARED_FOLDER))
        json_object_set_new(importer->file, "homes", json_text(folder));
    else if (homes)
        note_mark(importer, NULL, 0,
                  "cuser.base_home_dir is %s. Set \"homes\" to a folder on a top-level mount.",
                  homes);
}

void import_site(Importer *importer)
{
    import_azure(importer);
    import_network(importer);
    import_tags(importer);
    import_people(importer);
}
