/* Changing a definition, and making one from another. */
#include "spec/definition.h"

#include <string.h>

#include "common/text.h"
#include "spec/draft.h"

static int index_of(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (text_equal(json_text_at(json_array_get(list, i), "name"), name))
            return (int)i;
    }
    return -1;
}

/* The length of the entry's name at the start of `path`. A name may have dots, so it runs up to
 * the first word that is one of the entry's keys, unless an entry has the whole path for a name. */
static size_t name_length(const json_t *list, const Field *fields, const char *path)
{
    for (const char *dot = index_of(list, path) < 0 ? strchr(path, '.') : NULL; dot;
         dot = strchr(dot + 1, '.')) {
        g_autofree char *word = g_strndup(dot + 1, strcspn(dot + 1, "."));

        if (field_find(fields, word))
            return dot - path;
    }
    return strlen(path);
}

/* Where a path leads: a key of an object, or a name in a list. */
typedef struct {
    json_t *holder;
    const char *last;
} Spot;

static Spot find_spot(json_t *object, const Field *fields, const char *path, bool make)
{
    g_autofree char *key = g_strndup(path, strcspn(path, "."));
    const Field *field = fields ? field_find(fields, key) : NULL;

    if (!field || !path[strlen(key)])
        return (Spot){object, path};

    const char *rest = path + strlen(key) + 1;

    if (make && !json_at(object, key))
        json_object_set_new(object, key,
                            field->kind == FIELD_RECORDS ? json_array() : json_object());

    json_t *inner = json_object_get(object, key);

    if (field->kind != FIELD_RECORDS)
        return find_spot(inner, field->fields, rest, make);

    g_autofree char *name = g_strndup(rest, name_length(inner, field->fields, rest));

    if (!rest[strlen(name)])
        return (Spot){inner, rest};
    if (make && index_of(inner, name) < 0)
        json_array_append_new(inner, json_pack("{so}", "name", json_text(name)));
    return find_spot(json_array_get(inner, index_of(inner, name)), field->fields,
                     rest + strlen(name) + 1, make);
}

json_t *definition_get(const json_t *definition, const char *path)
{
    Spot spot = find_spot((json_t *)definition, MANAGED_KEYS, path, false);

    return json_is_array(spot.holder)
               ? json_array_get(spot.holder, index_of(spot.holder, spot.last))
               : json_object_get(spot.holder, spot.last);
}

void definition_set(json_t *definition, const char *path, json_t *value)
{
    Spot spot = find_spot(definition, MANAGED_KEYS, path, value);
    int index = index_of(spot.holder, spot.last);

    if (!json_is_array(spot.holder)) {
        if (value)
            json_object_set_new(spot.holder, spot.last, value);
        else
            json_object_del(spot.holder, spot.last);
    } else if (!value) {
        json_array_remove(spot.holder, index);
    } else {
        json_object_set_new(value, "name", json_text(spot.last));
        if (index < 0)
            json_array_append_new(spot.holder, value);
        else
            json_array_set_new(spot.holder, index, value);
    }
}

static json_t *in_order(const json_t *value, const Field *fields)
{
    if (!fields || !(json_is_array(value) || json_is_object(value)))
        return json_deep_copy(value);

    json_t *copy = json_is_array(value) ? json_array() : json_object();

    JSON_EACH (entry, value)
        json_array_append_new(copy, in_order(entry, fields));
    for (const Field *field = fields; field->key; field++) {
        if (json_object_get(value, field->key))
            json_object_set_new(copy, field->key,
                                in_order(json_object_get(value, field->key), field->fields));
    }
    return copy;
}

json_t *definition_in_order(const json_t *definition)
{
    return in_order(definition, MANAGED_KEYS);
}

static void keep(json_t *next, const json_t *stored, const char *path)
{
    if (!definition_get(next, path) && definition_get(stored, path))
        definition_set(next, path, json_deep_copy(definition_get(stored, path)));
}

void definition_keep_people(json_t *next, const json_t *stored)
{
    const json_t *known = json_at(stored, "users");

    keep(next, stored, "users");
    keep(next, stored, "admin.keys");
    JSON_EACH (user, json_at(next, "users")) {
        const json_t *before = json_array_get(known, index_of(known, json_text_at(user, "name")));

        keep(user, before, "uid");
        keep(user, before, "revoked");
    }
}

/* Cloning */

static void note(char ***left_out, const char *format, const char *name)
{
    g_autofree char *line = g_strdup_printf(format, name);

    text_append(left_out, line);
}

static void clone_pool(json_t *pool, char ***left_out)
{
    const char *name = json_text_at(pool, "name");

    json_object_del(pool, "retired");
    if (json_array_size(json_at(pool, "keep_alive")) > 0)
        note(left_out,
             "the keep-alive nodes of pool %s, which are named; min_nodes keeps a number up", name);
    json_object_del(pool, "keep_alive");
}

static void clone_partitions(json_t *clone, char ***left_out)
{
    g_autoptr(json_t) kept = json_array();

    JSON_EACH (partition, definition_get(clone, "slurm.partitions")) {
        if (json_at(partition, "nodes"))
            note(left_out, "partition %s, which names nodes", json_text_at(partition, "name"));
        else
            json_array_append(kept, partition);
    }
    definition_set(clone, "slurm.partitions", json_array_size(kept) ? json_incref(kept) : NULL);
}

static void clone_extra(json_t *clone, const char *old_name, char ***left_out)
{
    const char *extra = json_text_at(clone, "slurm.extra");
    g_auto(GStrv) lines = g_strsplit(extra ? extra : "", "\n", -1);
    g_autofree char *machines = g_strconcat("(?<![\\w-])", old_name, "-", NULL);
    g_autoptr(GString) kept = g_string_new(NULL);

    for (char **line = lines; *line; line++) {
        if (g_regex_match_simple(machines, *line, 0, 0))
            note(left_out, "a line of slurm.extra that names machines: %s", *line);
        else
            g_string_append_printf(kept, line[1] ? "%s\n" : "%s", *line);
    }
    definition_set(clone, "slurm.extra",
                   kept->str[strspn(kept->str, " \t\n")] ? json_text(kept->str) : NULL);
}

json_t *definition_clone(const json_t *definition, const char *name, char ***left_out, Error **err)
{
    g_autoptr(json_t) clone = json_deep_copy(definition);
    g_auto(GStrv) notes = NULL;
    const char *old_name = json_text_at(definition, "name");

    if (text_equal(name, old_name)) {
        error_set(err, ERR_INVALID, "Choose another name for the new cluster.",
                  "%s is the name that it has", name);
        return NULL;
    }
    text_append(&notes,
                "live state: jobs, accounting, files, running nodes, upgrades and any commitment");
    definition_set(clone, "name", json_text(name));
    JSON_EACH (pool, json_at(clone, "pools"))
        clone_pool(pool, &notes);
    clone_partitions(clone, &notes);
    if (definition_get(clone, "scheduler.data_disk")) {
        note(&notes, "scheduler.data_disk, which holds the files of %s", old_name);
        definition_set(clone, "scheduler.data_disk", NULL);
    }
    clone_extra(clone, old_name, &notes);
    if (json_array_size(json_at(clone, "network.peers")) > 0) {
        note(&notes, "network.peers: a second peering needs an address space other than %s's",
             old_name);
        definition_set(clone, "network.peers", NULL);
    }

    json_t *tidy = definition_tidy(clone, err);

    if (tidy)
        *left_out = g_steal_pointer(&notes);
    return tidy;
}
