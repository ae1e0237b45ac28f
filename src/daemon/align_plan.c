/* What an alignment would change, or why it is left to a person. */
#include "daemon/align.h"

#include "common/each.h"
#include "common/file.h"
#include "common/text.h"
#include "core/image.h"
#include "cyclecloud/image_edit.h"
#include "cyclecloud/records.h"
#include "daemon/findings.h"
#include "daemon/owner.h"
#include "template/template.h"

typedef struct {
    Cluster *cluster;
    const PoolSpec *pool;
    json_t *plan, *changes, *warnings;
    const json_t *status; /* NULL without access */
    const char *to;
} Planner;

/* The image that the pool's models name and all its VMs have. */
static char *pool_image(const World *world, const PoolSpec *pool, Error **err)
{
    const char *image = world_set(world, pool->scale_sets[0])->model->image;
    const char *other = image ? NULL : "its first scale set";

    EACH (const SetView, set, world->sets) {
        if (text_equal(set->pool, pool->name) && !image_equal(set->model->image, image))
            other = set->name;
    }
    EACH (const Machine, machine, other || image_floats(image) ? NULL : world->machines) {
        if (text_equal(machine->set->pool, pool->name) &&
            !image_equal(machine->instance->image, image))
            other = machine_name(machine);
    }
    if (other)
        error_set(err, ERR_UNSAFE,
                  "`pitcrew drift` shows the images. Upgrade the pool to one of them first.",
                  "pool %s has no one image to align with: %s differs", pool->name, other);
    return other ? NULL : g_strdup(image);
}

const char *align_obstacle(const Cluster *cluster)
{
    const CycleCloudAccess *access = &cluster->spec->cyclecloud;

    if (!access->url)
        return "Pitcrew has no access to CycleCloud (cyclecloud.url)";
    if (!access->template_file)
        return "Pitcrew does not have the cluster's template (cyclecloud.template_file)";
    return owner_has_cli(cluster) ? NULL
                                  : "CycleCloud's CLI is not installed here (cyclecloud.cli)";
}

typedef struct {
    const CycleCloudAccess *access;
    const char *text, *array;
    char *section; /* of the template, once it has been laid out */
} Source;

/* A file may hold several clusters. */
static const Block *find_section(const Template *template, const Source *source)
{
    const Block *found = NULL;

    EACH (const Block, block, template->blocks) {
        if (text_equal(block->type, "cluster") && block_find(block, "nodearray", source->array) &&
            (!found || text_equal(block->name, source->access->cluster)))
            found = block;
    }
    return found;
}

static json_t *lay_out(const json_t *parameters, void *arg, Error **err)
{
    Source *source = arg;
    const char *path = source->access->template_file;
    g_autoptr(Template) template =
        template_read(source->text, path, parameters, source->access->cluster, err);
    const Block *section = template ? find_section(template, source) : NULL;

    if (template && !section)
        error_set(err, ERR_UNSAFE, "Set cyclecloud.template_file to the cluster's own template.",
                  "%s has no node array %s", path, source->array);
    if (!section)
        return NULL;

    json_t *layout = json_object();

    text_set(&source->section, section->name);
    EACH (const Block, node, section->blocks) {
        json_t *attributes = json_object();

        EACH (const Attribute, attribute, node->attributes) {
            if (attribute->value)
                json_object_set(attributes, attribute->key, attribute->value);
        }
        json_object_set_new(layout, node->name,
                            json_pack("{sb so}", "array", text_equal(node->type, "nodearray"),
                                      "attributes", attributes));
    }
    return layout;
}

json_t *align_edit(Cluster *cluster, const json_t *status, const PoolSpec *pool, const char *image,
                   json_t **kept, Error **err)
{
    const CycleCloudAccess *access = &cluster->spec->cyclecloud;
    g_autofree char *text = file_read_regular(access->template_file, TEMPLATE_MAX_BYTES, err);
    g_autoptr(json_t) parameters = text ? owner_export(cluster, err) : NULL;
    Source source = {access, text, pool->node_array};
    const ImageEdit wanted = {status, parameters, pool->node_array, image, lay_out, &source};
    json_t *edit = parameters ? image_edit_plan(&wanted, err) : NULL;

    if (edit)
        json_object_set_new(edit, "section", json_text(source.section));
    if (edit && kept)
        *kept = json_pack("{so sO}", "template", json_text(text), "parameters", parameters);
    g_free(source.section);
    return edit;
}

static void warn_of_sharing(const Planner *self, const json_t *edit)
{
    g_auto(GStrv) others = json_strv_at(edit, "shared_with");
    g_autofree char *names = g_strjoinv(", ", others);

    if (*others)
        finding_add(self->warnings,
                    "They will name the new image too, and CycleCloud may refuse them new nodes "
                    "while they have old ones. To keep them apart, give each its own parameter.",
                    "the parameter %s is shared with %s", json_text_at(edit, "parameter"), names);
}

static void leave_to_person(const Planner *self, const char *obstacle)
{
    const Spec *spec = self->cluster->spec;
    g_autoptr(json_t) edit =
        obstacle || !self->status
            ? NULL
            : align_edit(self->cluster, self->status, self->pool, self->to, NULL, NULL);

    json_append_textf(self->changes,
                      "%s%sTo give node array %s the image %s, run this where CycleCloud's CLI is "
                      "set up:",
                      obstacle ? obstacle : "", obstacle ? ". " : "", self->pool->node_array,
                      self->to);
    json_object_set_new(self->plan, "commands",
                        image_edit_commands(&spec->cyclecloud, json_text_at(edit, "section"), edit,
                                            self->pool->node_array, self->to));
    json_object_set_new(self->plan, "needless", json_true());
    warn_of_sharing(self, edit);
    if (!edit)
        finding_add(
            self->warnings,
            "The import replaces the whole definition, so use the template that the cluster "
            "was made from, and see whether other arrays share the parameter.",
            "the names of the section and the parameter are the stock template's");
    finding_add(self->warnings,
                "Start one node. If it fails so, import before.json again, without -P.",
                "CycleCloud may then refuse new nodes as not matching their scale set");
    if (!self->status)
        finding_add(self->warnings,
                    "Then give the pool that image in the cluster file, and adopt it again.",
                    "`pitcrew drift` cannot see the change, and goes on showing drift");
}

static bool plan_import(const Planner *self, json_t **kept, Error **err)
{
    json_t *edit = align_edit(self->cluster, self->status, self->pool, self->to, kept, err);

    if (!edit)
        return false;
    json_object_set_new(self->plan, "edit", edit);
    json_append_textf(self->changes,
                      "Back up the parameters of CycleCloud's cluster %s, and import it again from "
                      "%s with one change:",
                      self->cluster->spec->cyclecloud.cluster,
                      self->cluster->spec->cyclecloud.template_file);
    json_append_textf(self->changes, "  - %s = %s", json_text_at(edit, "parameter"),
                      json_text_at(edit, "old_value"));
    json_append_textf(self->changes, "  + %s = %s", json_text_at(edit, "parameter"),
                      json_text_at(edit, "new_value"));
    warn_of_sharing(self, edit);
    if (!json_bool_at(self->plan, "test"))
        finding_add(self->warnings, "Add --test to try one node now, and revert if it fails.",
                    "CycleCloud may then refuse new nodes as not matching their scale set");
    return true;
}

static bool plan_test(const Planner *self, const json_t *array, Error **err)
{
    if (array_room(array) == 0) {
        error_set(err, ERR_FAILED, "Raise its limit or its quota, or test when it has fewer nodes.",
                  "node array %s has no room for a test node", self->pool->node_array);
        return false;
    }
    json_append_textf(
        self->changes,
        "Add one node to array %s, outside Slurm, and terminate it once it has a VM.%s",
        self->pool->node_array,
        json_at(self->plan, "edit") ? " If it gets none, put the old image back." : "");
    return true;
}

json_t *align_plan(Cluster *cluster, const PoolSpec *pool, bool test, bool by_hand, json_t **kept,
                   Error **err)
{
    const char *obstacle = align_obstacle(cluster);
    bool has_access = cluster->spec->cyclecloud.url != NULL;
    g_autofree char *to = pool_image(cluster->world, pool, err);
    g_autoptr(json_t) status =
        to && has_access ? owner_status(cluster, by_hand ? NULL : err) : NULL;
    const json_t *array = status ? owner_array(status, pool, err) : NULL;
    g_autofree char *from = attributes_image(json_at(array, "nodearray"));

    if (!to || (status ? !array : has_access && !by_hand))
        return NULL;

    g_autoptr(json_t) plan = json_pack("{ss ss so ss sb sb s[] s[]}", "pool", pool->name, "array",
                                       pool->node_array, "from", json_text(from), "to", to, "test",
                                       test, "needless", false, "changes", "warnings");
    const Planner self = {cluster, pool, plan, json_at(plan, "changes"), json_at(plan, "warnings"),
                          status,  to};

    if (image_equal(from, to)) {
        json_append_textf(self.changes, "Node array %s already names %s.", pool->node_array, to);
        json_object_set_new(plan, "needless", json_boolean(!test || by_hand));
    } else if (obstacle || by_hand) {
        leave_to_person(&self, obstacle);
    } else if (!plan_import(&self, kept, err)) {
        return NULL;
    }
    if (test && !json_bool_at(plan, "needless") && !plan_test(&self, array, err))
        return NULL;
    return g_steal_pointer(&plan);
}
