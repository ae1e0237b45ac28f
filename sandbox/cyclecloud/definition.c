/* The cluster's definition. Of a template it reads only which nodes and arrays there are, and each
 * one's own ImageName, which is a text or one parameter. */
#include "cyclecloud/parts.h"

#include <string.h>

#include "common/text.h"

/* The first group of the pattern, for g_free(); NULL if the line does not match. */
static char *capture(const char *pattern, const char *line)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex, line, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

bool definition_import(StandIn *server, const char *template, const char *section,
                       json_t *parameters, Error **err)
{
    g_auto(GStrv) lines = g_strsplit(template, "\n", -1);
    g_autoptr(json_t) images = json_object();
    g_autoptr(json_t) arrays = json_array();
    g_autofree char *node = NULL;
    bool inside = false;

    for (char **line = lines; *line; line++) {
        g_autofree char *top = capture("^\\s*\\[(\\w+ [^]]+)\\]", *line);
        g_autofree char *name = capture("^\\s*\\[\\[node(?:array)? ([\\w-]+)\\]\\]", *line);
        g_autofree char *image = capture("^\\s*ImageName\\s*=\\s*(\\S+)", *line);

        if (top)
            inside = g_str_has_prefix(top, "cluster ") && text_equal(strchr(top, ' ') + 1, section);
        if (inside && name)
            text_set(&node, name);
        if (inside && name && strstr(*line, "[nodearray "))
            json_array_append_new(arrays, json_text(name));
        if (inside && node && image)
            json_object_set_new(
                images, node,
                json_text(*image == '$' ? json_text_at(parameters, image + 1) : image));
    }
    if (!json_text_at(images, ARRAY)) {
        error_set(err, ERR_INVALID, NULL, "Template %s has no node array " ARRAY " with an image",
                  section);
        return false;
    }
    json_decref(server->images);
    json_decref(server->arrays);
    json_decref(server->parameters);
    server->images = g_steal_pointer(&images);
    server->arrays = g_steal_pointer(&arrays);
    server->parameters = json_incref(parameters);
    return true;
}

static json_t *array_status(const StandIn *server, const char *name)
{
    int most = text_equal(name, ARRAY) ? server->max_count : 0;
    int active = most ? (int)json_array_size(server->nodes) : 0;
    json_t *attributes =
        json_pack("{ss sO* ss s{s{sb}}}", "Name", name, "ImageName", json_at(server->images, name),
                  "Region", CLOUD_REGION, "Configuration", "slurm", "autoscale", true);

    return json_pack("{ss si so s[{ss sb si si si}]}", "name", name, "maxCount", most, "nodearray",
                     attributes, "buckets", "bucketId", name, "valid", true, "maxCount", most,
                     "activeCount", active, "availableCount", most - active);
}

json_t *definition_status(const StandIn *server)
{
    json_t *arrays = json_array();

    JSON_EACH (name, server->arrays)
        json_array_append_new(arrays, array_status(server, json_string_value(name)));
    return json_pack("{ss ss si so}", "state", "Started", "targetState", "Started", "maxCount",
                     server->max_count, "nodearrays", arrays);
}
