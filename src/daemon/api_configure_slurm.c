/* The site's part of a managed cluster's Slurm configuration. Its versions are the definition's. */
#include "daemon/api_configure.h"

#include <string.h>

#include "common/text.h"
#include "daemon/amend.h"
#include "daemon/kit_parts.h"
#include "slurm/conf.h"
#include "slurm/conf_lines.h"

static const char *const TEXTS[] = {"extra", "prolog", "epilog", "prolog_slurmctld",
                                    "epilog_slurmctld"};

json_t *api_slurm(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    const Kits *kits = cluster->kits;
    g_autoptr(json_t) conf =
        configure_is_ours(request, err) ? kit_slurm_conf(kits, cluster->spec, err) : NULL;

    if (!conf)
        return NULL;

    json_t *reply =
        json_pack("{si sb sO ss ss ss?}", "version", cluster->version, "in_force",
                  json_equal(conf, json_at(kits->accepted, "conf")), "partitions",
                  json_at(conf, "partitions"), "slurm_conf", conf_file(conf, CONF_MAIN),
                  "site_conf", kits->site_text, "site_conf_problem", kits->site_problem);

    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++)
        json_object_set_new(
            reply, TEXTS[i],
            json_text(json_text_at(json_at(cluster->definition, "slurm"), TEXTS[i])));
    return reply;
}

static json_t *differences(const json_t *before, const json_t *after)
{
    g_autoptr(json_t) old = kit_slurm_section(before), new = kit_slurm_section(after);
    g_auto(GStrv) lines = definition_diff(old, new);

    return json_strv(lines);
}

static bool has_equal(const json_t *list, const json_t *item)
{
    JSON_EACH (each, list) {
        if (json_equal(each, item))
            return true;
    }
    return false;
}

static void tell_of_partitions(json_t *changes, const json_t *before, const json_t *conf)
{
    JSON_EACH (partition, json_at(conf, "partitions")) {
        const char *name = json_text_at(partition, "name");
        const char *options = json_text_at(partition, "options");

        if (has_equal(json_at(before, "partitions"), partition))
            continue;
        if (json_bool_at(partition, "leaving"))
            json_append_textf(changes,
                              "The partition %s takes no new job, and goes when it has none left.",
                              name);
        else if (!json_bool_at(partition, "live"))
            json_append_textf(changes, "The partition %s is not live: none of its nodes exists.",
                              name);
        else
            json_append_textf(changes, "The partition %s%s has %s%s%s.", name,
                              json_bool_at(partition, "default") ? ", the default," : "",
                              json_text_at(partition, "nodes"), *options ? ", with " : "", options);
    }
    if (before && !json_equal(json_at(before, "restart_key"), json_at(conf, "restart_key")))
        json_append_textf(changes, "Slurm's daemons restart for this. Jobs go on running.");
}

static json_t *change_to(Request *request, const json_t *definition, const char *why, Error **err)
{
    Cluster *cluster = request->cluster;
    int version = cluster->version;
    g_autoptr(json_t) tidy = definition_tidy(definition, err);
    g_autoptr(Spec) spec = tidy ? definition_spec(tidy, err) : NULL;

    if (!spec || !kit_slurm_try(cluster->kits, spec, err))
        return NULL;
    if (cluster->version != version) {
        error_set(err, ERR_CONFLICT, "Try again.", "the cluster was changed meanwhile");
        return NULL;
    }
    json_t *changes = differences(cluster->definition, tidy);
    g_autoptr(json_t) conf = kit_slurm_conf(cluster->kits, spec, NULL);

    if (conf && json_array_size(changes) > 0)
        tell_of_partitions(changes, json_at(cluster->kits->accepted, "conf"), conf);
    return configure_amend(request, tidy, changes, why, err);
}

static void set_text(json_t *definition, const char *key, const char *text)
{
    g_autofree char *path = g_strconcat("slurm.", key, NULL);

    definition_set(definition, path, text && text[strspn(text, " \t\n")] ? json_text(text) : NULL);
}

static bool edit_lines(json_t *definition, const json_t *edits,
                       char *(*edit)(const char *, const char *, Error **), Error **err)
{
    JSON_EACH (item, edits) {
        const char *words = json_string_value(item);
        g_autofree char *text =
            edit(json_text_at(definition, "slurm.extra"), words ? words : "", err);

        if (!text)
            return false;
        set_text(definition, "extra", text);
    }
    return true;
}

static int index_of(const json_t *partitions, const char *name)
{
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        if (text_equal(json_text_at(json_array_get(partitions, i), "name"), name))
            return (int)i;
    }
    return -1;
}

static bool edit_partitions(json_t *definition, const json_t *input, Error **err)
{
    json_t *stored = json_at(definition, "slurm.partitions"), *put = json_at(input, "partition");
    g_autoptr(json_t) partitions = stored ? json_copy(stored) : json_array();

    JSON_EACH (item, json_at(input, "remove_partitions")) {
        const char *name = json_string_value(item);

        if (json_array_remove(partitions, index_of(partitions, name)) != 0) {
            error_set(err, ERR_INVALID, "Each pool's own partition, and `all`, always exist.",
                      "the site has added no partition named \"%.60s\"", name ? name : "");
            return false;
        }
    }
    int index = index_of(partitions, json_text_at(put, "name"));

    if (put && index >= 0)
        json_array_set(partitions, index, put);
    else if (put)
        json_array_append(partitions, put);
    definition_set(definition, "slurm.partitions",
                   json_array_size(partitions) > 0 ? json_incref(partitions) : NULL);
    return true;
}

json_t *api_slurm_set(Request *request, Error **err)
{
    const json_t *input = request->input;
    g_autoptr(json_t) definition = amend_begin(request->cluster);

    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++) {
        if (json_text_at(input, TEXTS[i]))
            set_text(definition, TEXTS[i], json_text_at(input, TEXTS[i]));
    }
    if (!edit_lines(definition, json_at(input, "unset"), conf_without_key, err) ||
        !edit_lines(definition, json_at(input, "lines"), conf_with_line, err) ||
        !edit_partitions(definition, input, err))
        return NULL;
    return change_to(request, definition, "changed the Slurm settings", err);
}

static json_t *version_numbered(const Cluster *cluster, int64_t number, Error **err)
{
    return amend_version(cluster, (int)CLAMP(number, 0, G_MAXINT), err);
}

json_t *api_slurm_revert(Request *request, Error **err)
{
    int64_t number = json_int_at(request->input, "version");
    g_autoptr(json_t) earlier = version_numbered(request->cluster, number, err);
    g_autoptr(json_t) definition = amend_begin(request->cluster);
    g_autofree char *why =
        g_strdup_printf("went back to the Slurm settings of version %d", (int)number);

    if (!earlier)
        return NULL;
    kit_slurm_put_section(definition, earlier);
    return change_to(request, definition, why, err);
}

json_t *api_slurm_history(Request *request, Error **err)
{
    const Cluster *cluster = request->cluster;
    g_autoptr(json_t) all = configure_is_ours(request, err) ? amend_history(cluster, err) : NULL;
    g_autoptr(json_t) versions = json_array(), before = json_object();

    JSON_EACH (entry, all) {
        json_t *definition = version_numbered(cluster, json_int_at(entry, "version"), err);

        if (!definition)
            return NULL;
        json_object_set_new(entry, "changes", differences(before, definition));
        if (json_array_size(json_at(entry, "changes")) > 0 || json_array_size(versions) == 0)
            json_array_append(versions, entry);
        row_set_json(&before, definition);
    }
    return all ? json_pack("{sO}", "versions", versions) : NULL;
}

json_t *api_slurm_diff(Request *request, Error **err)
{
    int64_t from = 1, to = request->cluster->version;

    if (!configure_is_ours(request, err) || !request_number(request, "from", &from, err) ||
        !request_number(request, "to", &to, err))
        return NULL;

    g_autoptr(json_t) before = version_numbered(request->cluster, from, err);
    g_autoptr(json_t) after = before ? version_numbered(request->cluster, to, err) : NULL;

    return after ? json_pack("{si si so}", "from", (int)from, "to", (int)to, "changes",
                             differences(before, after))
                 : NULL;
}
