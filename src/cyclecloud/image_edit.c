#include "cyclecloud/image_edit.h"

#include <string.h>

#include "common/text.h"
#include "core/image.h"
#include "cyclecloud/records.h"

#define OTHER_TEMPLATE                                                                             \
    "Importing it would change that too. Set cyclecloud.template_file to the template that the "   \
    "cluster was last imported from, with any edits made in CycleCloud's pages since."

/* Those that the server shows just as a template has them. */
static const char *const COMPARED[] = {"MachineType", "MaxCount",      "MaxCoreCount",
                                       "SubnetId",    "Interruptible", NULL};

static const json_t *attributes_in(const json_t *layout, const char *name)
{
    return json_at(record_get(layout, name), "attributes");
}

static bool contradicts(const json_t *a, const json_t *b)
{
    if (json_is_string(a) && json_is_string(b))
        return g_ascii_strcasecmp(json_string_value(a), json_string_value(b)) != 0;
    if (json_is_number(a) && json_is_number(b))
        return json_number_value(a) != json_number_value(b);
    return json_is_boolean(a) && json_is_boolean(b) && !json_equal(a, b);
}

static bool array_is_as_laid_out(const json_t *array, const json_t *layout, Error **err)
{
    const char *name = record_text(array, "name");
    const json_t *ours = name ? attributes_in(layout, name) : NULL;
    const json_t *theirs = json_at(array, "nodearray");
    g_autofree char *our_image = attributes_image(ours), *their_image = attributes_image(theirs);
    const char *differs =
        our_image && their_image && !image_equal(our_image, their_image) ? "image" : NULL;

    for (const char *const *key = COMPARED; *key; key++) {
        if (contradicts(record_get(ours, *key), record_get(theirs, *key)))
            differs = *key;
    }
    if (!ours)
        error_set(err, ERR_UNSAFE, OTHER_TEMPLATE, "the template lacks the cluster's node array %s",
                  name ? name : "without a name");
    else if (differs)
        error_set(err, ERR_UNSAFE, OTHER_TEMPLATE,
                  "the template gives node array %s another %s than it has in CycleCloud", name,
                  differs);
    return ours && !differs;
}

static bool is_own_template(const json_t *status, json_t *layout, Error **err)
{
    const char *name = NULL;
    const json_t *entry = NULL;

    JSON_EACH (array, json_at(status, "nodearrays")) {
        if (!array_is_as_laid_out(array, layout, err))
            return false;
    }
    json_object_foreach (layout, name, entry) {
        if (json_bool_at(entry, "array") && !status_array(status, name)) {
            error_set(err, ERR_UNSAFE, OTHER_TEMPLATE,
                      "the template has a node array %s, which the cluster does not", name);
            return false;
        }
    }
    return true;
}

static json_t *others_changed(json_t *before, const json_t *after, const char *array)
{
    json_t *names = json_array();
    const char *name = NULL;
    const json_t *entry = NULL;

    json_object_foreach (before, name, entry) {
        if (g_ascii_strcasecmp(name, array) != 0 &&
            !json_equal(entry, json_object_get(after, name)))
            json_array_append_new(names, json_text(name));
    }
    return names;
}

/* An expression may stand between a parameter and the image, so the template is asked. */
static json_t *try_value(const ImageEdit *edit, json_t *before, const char *parameter,
                         const char *value)
{
    g_autoptr(json_t) parameters = json_deep_copy(edit->parameters);

    json_object_set_new(parameters, parameter, json_text(value));

    g_autoptr(json_t) after = edit->lay_out(parameters, edit->arg, NULL);
    g_autofree char *image = attributes_image(attributes_in(after, edit->array));

    if (!image_equal(image, edit->image))
        return NULL;
    return json_pack("{ss sO so so}", "parameter", parameter, "old_value",
                     json_object_get(edit->parameters, parameter), "new_value", json_text(value),
                     "shared_with", others_changed(before, after, edit->array));
}

json_t *image_edit_plan(const ImageEdit *edit, Error **err)
{
    g_autoptr(json_t) layout = edit->lay_out(edit->parameters, edit->arg, err);
    g_autofree char *current = attributes_image(attributes_in(layout, edit->array));
    const char *name = NULL;
    const json_t *value = NULL;

    if (!layout || !is_own_template(edit->status, layout, err))
        return NULL;
    json_object_foreach ((json_t *)edit->parameters, name, value) {
        const char *text = json_string_value(value);
        json_t *plan = NULL;

        if (image_equal(text, current))
            plan = try_value(edit, layout, name, edit->image);
        else if (current && text_equal(text, image_version(current)))
            plan = try_value(edit, layout, name, image_version(edit->image));
        if (plan)
            return plan;
    }
    error_set(err, ERR_FAILED,
              "Change the image in the template itself, and import that; `pitcrew align --print` "
              "shows the commands.",
              "no one parameter gives node array %s its image", edit->array);
    return NULL;
}

static bool is_unset(const json_t *value)
{
    return !value || json_is_null(value);
}

char **parameters_differing(const json_t *a, const json_t *b)
{
    g_autoptr(json_t) all = json_deep_copy(a);
    char **names = NULL;
    const char *name = NULL;
    const json_t *value = NULL;

    json_object_update_missing(all, (json_t *)b);
    json_object_foreach (all, name, value) {
        const json_t *left = json_object_get(a, name), *right = json_object_get(b, name);

        if (!json_equal(left, right) && !(is_unset(left) && is_unset(right)))
            text_append(&names, name);
    }
    return names;
}

static char *shell_word(const char *text)
{
    return g_regex_match_simple("^[\\w./:@+=-]+\\z", text, 0, 0) ? g_strdup(text)
                                                                 : g_shell_quote(text);
}

/* The stock templates call it HPCImageName, GPUImageName and so on. */
static char *stock_parameter(const char *array)
{
    g_autofree char *name = g_ascii_strup(array, strlen(array) > 3 ? 1 : -1);

    return g_strconcat(name, array + strlen(name), "ImageName", NULL);
}

json_t *image_edit_commands(const CycleCloudAccess *access, const char *section, const json_t *edit,
                            const char *array, const char *image)
{
    g_autofree char *stock = stock_parameter(array);
    g_autofree char *assignment = g_strconcat(edit ? json_text_at(edit, "parameter") : stock, "=",
                                              edit ? json_text_at(edit, "new_value") : image, NULL);
    g_autofree char *change = shell_word(assignment), *cluster = shell_word(access->cluster);
    g_autofree char *template =
        shell_word(access->template_file ? access->template_file : "slurm_template.txt");
    g_autofree char *name = shell_word(section ? section : "Slurm");
    json_t *lines = json_array();

    json_append_textf(lines, "cyclecloud export_parameters %s > before.json", cluster);
    json_append_textf(lines,
                      "cyclecloud import_cluster %s -c %s -f %s -p before.json -P %s --force",
                      cluster, name, template, change);
    json_append_textf(lines, "cyclecloud export_parameters %s | diff before.json -", cluster);
    return lines;
}
