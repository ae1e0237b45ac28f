/* From sections to blocks. A node is [[node defaults]], then each that it extends, then itself:
 * later attributes replace earlier ones, and blocks of one type and name merge likewise. */
#include "template/template.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "template/scope.h"

enum { MOST_GENERATIONS = 64, COPY_EFFORT = 32, BLOCK_EFFORT = 1024 };

/* A block that can be merged into. */
typedef struct {
    Block block;
    char *heading;          /* "type name" */
    GHashTable *attributes; /* key → position, from 1 */
    GHashTable *layers;     /* heading → Layer */
    const Block *lineage;   /* of a node: itself over all that it extends, once known */
    int generations;        /* in that lineage */
    bool busy;
} Layer;

typedef struct {
    Scope *scope;
    Template *template;
} Builder;

static void layer_free(Layer *layer)
{
    g_free(layer->block.type);
    g_free(layer->block.name);
    g_ptr_array_unref(layer->block.attributes);
    g_ptr_array_unref(layer->block.blocks);
    g_free(layer->heading);
    g_hash_table_unref(layer->attributes);
    g_hash_table_unref(layer->layers);
    g_free(layer);
}

static Layer *layer_new(const Builder *builder, const char *type, const char *name, int line)
{
    Layer *layer = g_new0(Layer, 1);

    layer->block =
        (Block){g_strdup(type), g_strdup(name), line, g_ptr_array_new(), g_ptr_array_new()};
    layer->heading = g_strconcat(type, " ", name, NULL);
    layer->attributes = caseless_table_new(NULL);
    layer->layers = caseless_table_new(NULL);
    g_ptr_array_add(builder->template->all_blocks, layer);
    scope_spend(builder->scope, BLOCK_EFFORT + strlen(layer->heading), line);
    return layer;
}

static Layer *layer_find(const Layer *parent, const char *type, const char *name)
{
    g_autofree char *heading = g_strconcat(type, " ", name, NULL);

    return g_hash_table_lookup(parent->layers, heading);
}

/* Makes it if need be. */
static Layer *layer_within(const Builder *builder, Layer *parent, const char *type,
                           const char *name, int line)
{
    Layer *layer = layer_find(parent, type, name);

    if (!layer) {
        layer = layer_new(builder, type, name, line);
        g_hash_table_insert(parent->layers, layer->heading, layer);
        g_ptr_array_add(parent->block.blocks, layer);
    }
    return layer;
}

static void layer_set(Layer *layer, Attribute *attribute)
{
    GPtrArray *all = layer->block.attributes;
    unsigned position = GPOINTER_TO_UINT(g_hash_table_lookup(layer->attributes, attribute->key));

    if (position) {
        all->pdata[position - 1] = attribute;
        return;
    }
    g_ptr_array_add(all, attribute);
    g_hash_table_insert(layer->attributes, attribute->key, GUINT_TO_POINTER(all->len));
}

const Attribute *block_attribute(const Block *block, const char *key)
{
    const Layer *layer = (const Layer *)block;
    unsigned position = layer ? GPOINTER_TO_UINT(g_hash_table_lookup(layer->attributes, key)) : 0;

    return position ? block->attributes->pdata[position - 1] : NULL;
}

const Block *block_find(const Block *parent, const char *type, const char *name)
{
    EACH (const Block, block, parent ? parent->blocks : NULL) {
        if (text_equal(block->type, type) && (!name || g_ascii_strcasecmp(block->name, name) == 0))
            return block;
    }
    return NULL;
}

/* Sections as they are written */

/* With its references filled in. One that has no value stays as it is, to be seen. */
static char *name_of(Scope *scope, const Section *section)
{
    g_autofree char *quoted = g_strconcat("\"", section->name, "\"", NULL);
    const Entry entry = {section->type, strchr("\"'", *section->name) ? section->name : quoted,
                         .line = section->line};
    Attribute *attribute = scope_evaluate(scope, &entry);
    char *name = attribute && !attribute->secret ? datum_text(attribute->value) : NULL;

    attribute_free(attribute);
    return name ? name : g_strdup(section->name);
}

static bool add_entries(const Builder *builder, Layer *layer, const Section *section,
                        const char *prefix)
{
    EACH (const Entry, entry, section->entries) {
        Attribute *attribute = scope_evaluate(builder->scope, entry);

        if (!attribute)
            return false;
        g_ptr_array_add(builder->template->all_attributes, attribute);
        if (!scope_spend(builder->scope, strlen(prefix), entry->line))
            return false;
        if (*prefix)
            text_setf(&attribute->key, "%s.%s", prefix, entry->key);
        layer_set(layer, attribute);
    }
    return true;
}

static bool add_sections(const Builder *builder, Layer *parent, const Section *holder)
{
    EACH (const Section, section, holder->sections) {
        if (text_equal(section->type, "parameter") || text_equal(section->type, "parameters"))
            continue;

        g_autofree char *name = name_of(builder->scope, section);
        bool prefixed = text_equal(section->type, "configuration");
        Layer *layer =
            layer_within(builder, parent, section->type, prefixed ? "" : name, section->line);

        if (builder->scope->refusal ||
            !add_entries(builder, layer, section, prefixed ? name : "") ||
            !add_sections(builder, layer, section))
            return false;
    }
    return true;
}

/* Inheritance */

static bool merge(const Builder *builder, Layer *into, const Block *from)
{
    EACH (Attribute, attribute, from->attributes) {
        if (!scope_spend(builder->scope, COPY_EFFORT + strlen(attribute->key), into->block.line))
            return false;
        if (g_ascii_strcasecmp(attribute->key, "Extends") != 0 &&
            g_ascii_strcasecmp(attribute->key, "Abstract") != 0)
            layer_set(into, attribute);
    }
    EACH (const Block, block, from->blocks) {
        if (!scope_spend(builder->scope, COPY_EFFORT + strlen(block->name), into->block.line) ||
            !merge(builder, layer_within(builder, into, block->type, block->name, block->line),
                   block))
            return false;
    }
    return true;
}

bool block_is_node(const Block *block)
{
    return text_equal(block->type, "node") || text_equal(block->type, "nodearray");
}

static Layer *find_node(const Layer *cluster, const char *name)
{
    Layer *node = layer_find(cluster, "node", name);

    return node ? node : layer_find(cluster, "nodearray", name);
}

static bool refuse_parent(Scope *scope, const Layer *cluster, const Attribute *extends,
                          const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    EACH (const Block, block, cluster->block.blocks)
        g_ptr_array_add(names, block->name);
    g_ptr_array_add(names, NULL);

    const char *nearest = text_nearest(name, (const char *const *)names->pdata);
    g_autofree char *remedy = nearest ? g_strdup_printf("Did you mean \"%.80s\"?", nearest)
                                      : g_strdup("Name a node or node array of this cluster.");

    return refuse_line(&scope->refusal, scope->path, extends->line, remedy,
                       "Extends: there is no node \"%.80s\"", name);
}

/* The defaults stay out of it, or a second parent would bring them back over the first. */
static bool trace_lineage(const Builder *builder, const Layer *cluster, Layer *node, int depth)
{
    Scope *scope = builder->scope;
    const Attribute *extends = block_attribute(&node->block, "Extends");

    if (node->lineage)
        return true;
    if (extends && extends->problem)
        return refuse_line(&scope->refusal, scope->path, extends->line, "Name the nodes plainly.",
                           "Extends cannot be worked out: %s", extends->problem);

    g_autofree char *list = extends ? datum_text(extends->value) : NULL;
    g_auto(GStrv) names = g_strsplit(list ? list : "", ",", -1);
    Layer *lineage = layer_new(builder, node->block.type, node->block.name, node->block.line);

    node->busy = true;
    for (char **name = names; extends && *name; name++) {
        Layer *parent = find_node(cluster, g_strstrip(*name));

        if (!parent)
            return refuse_parent(scope, cluster, extends, *name);
        if (parent->busy)
            return refuse_line(&scope->refusal, scope->path, extends->line,
                               "Remove one Extends of the cycle.",
                               "an inheritance cycle: %.80s extends %.80s, which leads back to it",
                               node->block.name, parent->block.name);
        if (depth < MOST_GENERATIONS && !trace_lineage(builder, cluster, parent, depth + 1))
            return false;
        node->generations = MAX(node->generations, parent->generations + 1);
        if (!parent->lineage || node->generations > MOST_GENERATIONS)
            return refuse_line(&scope->refusal, scope->path, extends->line, "Shorten the chain.",
                               "inheritance is nested more than %d deep", MOST_GENERATIONS);
        if (!merge(builder, lineage, parent->lineage))
            return false;
    }
    node->busy = false;
    node->lineage = &lineage->block;
    return merge(builder, lineage, &node->block);
}

static bool is_abstract(const Block *node)
{
    const Attribute *abstract = block_attribute(node, "Abstract");
    bool flag = false;

    return g_ascii_strcasecmp(node->name, "defaults") == 0 ||
           (abstract && datum_flag(abstract->value, &flag) && flag);
}

/* Puts each node with its inheritance in the place of the node as written. */
static bool inherit(const Builder *builder, Layer *cluster)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new();
    const Layer *defaults = layer_find(cluster, "node", "defaults");
    const Layer *array_defaults = layer_find(cluster, "nodearray", "defaults");

    EACH (Layer, node, cluster->block.blocks) {
        if (block_is_node(&node->block) && !trace_lineage(builder, cluster, node, 0))
            return false;
    }
    EACH (Layer, written, cluster->block.blocks) {
        const Block *block = &written->block;

        if (!block_is_node(block))
            g_ptr_array_add(blocks, written);
        if (!block_is_node(block) || is_abstract(block))
            continue;

        Layer *node = layer_new(builder, block->type, block->name, block->line);

        if ((defaults && !merge(builder, node, defaults->lineage)) ||
            (array_defaults && text_equal(block->type, "nodearray") &&
             !merge(builder, node, array_defaults->lineage)) ||
            !merge(builder, node, written->lineage))
            return false;
        g_ptr_array_add(blocks, node);
    }
    g_ptr_array_unref(cluster->block.blocks);
    cluster->block.blocks = g_steal_pointer(&blocks);
    return true;
}

static bool build(const Builder *builder, const Section *root)
{
    Scope *scope = builder->scope;
    Layer *file = layer_new(builder, "", "", 1);

    builder->template->blocks = file->block.blocks;
    if (!add_sections(builder, file, root))
        return false;
    if (!block_find(&file->block, "cluster", NULL))
        return refuse_line(&scope->refusal, scope->path, 1,
                           "Give the file that `cyclecloud import_cluster -f` takes.",
                           "this is not a cluster template: it has no [cluster NAME] section");
    EACH (Layer, layer, file->block.blocks) {
        if (text_equal(layer->block.type, "cluster") && !inherit(builder, layer))
            return false;
    }
    return !scope->refusal;
}

Template *template_read(const char *text, const char *path, const json_t *given,
                        const char *cluster_name, Error **err)
{
    g_autoptr(Section) root = outline_read(text, path, err);
    g_autoptr(Template) template = g_new0(Template, 1);
    g_auto(Scope) scope = {path};

    template->all_blocks = g_ptr_array_new_with_free_func((GDestroyNotify)layer_free);
    template->all_attributes = g_ptr_array_new_with_free_func((GDestroyNotify)attribute_free);
    if (!root)
        return NULL;
    if (!scope_open(&scope, root, given, cluster_name) ||
        !build(&(Builder){&scope, template}, root)) {
        if (err)
            *err = g_steal_pointer(&scope.refusal);
        return NULL;
    }
    scope_report(&scope, root, given, template);
    return g_steal_pointer(&template);
}

void template_free(Template *template)
{
    if (!template)
        return;
    g_ptr_array_unref(template->all_blocks);
    g_ptr_array_unref(template->all_attributes);
    g_strfreev(template->unset);
    g_strfreev(template->strangers);
    g_strfreev(template->defaulted);
    g_free(template);
}
