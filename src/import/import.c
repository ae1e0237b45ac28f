/* Gives each node its place in the file, runs the steps, and writes the result. */
#include "import/importer.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "spec/definition.h"
#include "spec/draft.h"
#include "spec/managed_forms.h"

enum { MOST_NODES = 500, MOST_NODE_SETTINGS = 2000, MOST_SETTINGS = 100000 };

static void machine_free(Machine *machine)
{
    g_free(machine->path);
    g_hash_table_unref(machine->taken);
    g_free(machine);
}

static void importer_clear(Importer *importer)
{
    json_decref(importer->file);
    g_ptr_array_unref(importer->machines);
    g_hash_table_unref(importer->comments);
    json_decref(importer->marks);
    json_decref(importer->open);
    json_decref(importer->set_aside);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Importer, importer_clear)

static size_t count_settings(const Block *block)
{
    size_t count = 1;

    EACH (const Attribute, attribute, block->attributes)
        count += 1 + json_array_size(attribute->value) + json_object_size(attribute->value);
    EACH (const Block, inner, block->blocks)
        count += count_settings(inner);
    return count;
}

static bool check_size(const Block *cluster, Error **err)
{
    bool fits = cluster->blocks->len <= MOST_NODES && count_settings(cluster) <= MOST_SETTINGS;

    EACH (const Block, node, cluster->blocks)
        fits = fits && count_settings(node) <= MOST_NODE_SETTINGS;
    if (!fits)
        error_set(err, ERR_INVALID, "Import a part of it.",
                  "the cluster has more than %d nodes and arrays, %d settings in one, or %d in all",
                  MOST_NODES, MOST_NODE_SETTINGS, MOST_SETTINGS);
    return fits;
}

/* Places */

static Machine *add_machine(Importer *importer, const Block *node, Role role, const char *path)
{
    Machine *machine = g_new(Machine, 1);

    definition_set(importer->file, path, json_object());
    *machine = (Machine){
        .importer = importer,
        .node = node,
        .settings = block_find(node, "configuration", NULL),
        .role = role,
        .path = g_strdup(path),
        .out = definition_get(importer->file, path),
        .taken = g_hash_table_new(NULL, NULL),
    };
    g_ptr_array_insert(importer->machines, role == ROLE_SCHEDULER ? 0 : -1, machine);
    return machine;
}

/* Whether a pool may have the name. If so, it is now taken. */
static bool claim_name(const Importer *importer, const char *name, GHashTable *prefixes)
{
    g_autofree char *why = NULL;
    g_autofree char *fitted = form_fit(&FORM_POOL_NAME, name, "name", &why);
    g_autofree char *prefix = managed_prefix(importer->options.name, name);

    return text_equal(fitted, name) && !text_equal(name, PENDING) &&
           strlen(prefix) <= LONGEST_PREFIX && g_hash_table_add(prefixes, g_steal_pointer(&prefix));
}

static void add_pool(Importer *importer, const Block *node, bool stated, GHashTable *prefixes)
{
    g_autofree char *name = g_strdup(node->name);
    g_autofree char *stem = import_name(node->name);

    for (int tries = 1; !claim_name(importer, name, prefixes); tries++) {
        if (tries == 1)
            text_set(&name, stem);
        else
            text_setf(&name, "%.12s%d", stem, tries);
    }
    g_autofree char *path = key_join("pools", name);
    Machine *machine = add_machine(importer, node, ROLE_COMPUTE, path);

    if (!text_equal(name, node->name))
        note_mark(importer, machine, node->line,
                  "A pool cannot be called %s, as the array was. Jobs must name the new partition.",
                  node->name);
    if (!stated && cluster_scheduler(importer->cluster))
        note_mark(importer, machine, node->line,
                  "Nothing says that Slurm runs jobs on this array. Keep the pool, or remove it.");
}

static bool is_never_started(const Block *node)
{
    return text_equal(node->type, "nodearray") && !value_is_on(block_value(node, "InitialCount")) &&
           !value_is_on(block_value(node, "InitialCoreCount"));
}

static void leave_out(Importer *importer, const Block *node, Role role)
{
    g_autofree char *size = datum_text(block_value(node, "MachineType"));
    g_autofree char *image = node_image(node);
    g_autofree char *what = g_strdup_printf("%s %s (%s, %s)", node->type, node->name,
                                            size ? size : "no size", image ? image : "no image");

    if (role == ROLE_SCHEDULER && is_never_started(node))
        set_aside(importer, "a standby scheduler that is not started", what);
    else
        note_mark(importer, NULL, node->line, "The %s was left out: %s.", what,
                  role == ROLE_SCHEDULER ? "a cluster has one scheduler"
                  : role == ROLE_LOGIN   ? "a cluster has one kind of login node"
                                         : "a cluster has only a scheduler, login nodes and pools");
}

/* A single node comes before an array, which is a standby. */
static const Block *find_scheduler(const Block *cluster)
{
    const Block *found = NULL;
    bool stated = false;

    EACH (const Block, node, cluster->blocks) {
        if (block_is_node(node) && node_role(node, &stated) == ROLE_SCHEDULER &&
            (!found || (text_equal(node->type, "node") && !text_equal(found->type, "node"))))
            found = node;
    }
    return found;
}

static void place_nodes(Importer *importer)
{
    g_autoptr(GHashTable) prefixes = seen_new();
    const Block *scheduler = find_scheduler(importer->cluster);

    EACH (const Block, node, importer->cluster->blocks) {
        bool stated = false;
        Role role = node_role(node, &stated);

        if (!block_is_node(node))
            note_mark(importer, NULL, node->line, "The section %s %s does not carry over.",
                      node->type, node->name);
        else if (node == scheduler)
            add_machine(importer, node, role, "scheduler");
        else if (role == ROLE_LOGIN && !json_at(importer->file, "login"))
            add_machine(importer, node, role, "login");
        else if (role == ROLE_COMPUTE)
            add_pool(importer, node, stated, prefixes);
        else
            leave_out(importer, node, role);
    }
    if (!scheduler) {
        leave_open(importer, "scheduler.size", "The template has no scheduler node.");
        leave_open(importer, "scheduler.image", "The template has no scheduler node.");
    }
}

/* Stricter than text_nearest(): parameters' names are long, and many differ in a single word. */
static const char *find_misspelt(const char *name, char *const *candidates)
{
    for (; *candidates; candidates++) {
        const char *other = *candidates;
        size_t start = 0, end = strlen(name), other_end = strlen(other);

        while (name[start] && g_ascii_tolower(name[start]) == g_ascii_tolower(other[start]))
            start++;
        for (; MIN(end, other_end) > start &&
               g_ascii_tolower(name[end - 1]) == g_ascii_tolower(other[other_end - 1]);
             end--)
            other_end--;
        if (MAX(end, other_end) - start <= 2)
            return other;
    }
    return NULL;
}

/* What lies outside the cluster's own section. */
static void account_for_surroundings(Importer *importer)
{
    const Template *template = importer->template;

    if (!cluster_scheduler(importer->cluster))
        note_mark(importer, NULL, 0, "The template names no scheduler; Slurm was assumed.");
    EACH (const Block, block, template->blocks) {
        if (block != importer->cluster && text_equal(block->type, "cluster"))
            set_aside(importer, "another cluster of the template", block->name);
        else if (block != importer->cluster)
            note_mark(importer, NULL, block->line, "The section %s %s does not carry over.",
                      block->type, block->name);
    }
    for (size_t i = 0; template->strangers[i]; i++) {
        const char *name = template->strangers[i];
        const char *nearest = i < MOST_NODES ? find_misspelt(name, template->unset) : NULL;

        if (nearest)
            note_mark(importer, NULL, 0, "The template has no parameter %s. Did you mean %s?", name,
                      nearest);
        else
            set_aside(importer, "not a parameter of this template", name);
    }
    for (char **name = template->defaulted; *name; name++)
        set_aside(importer, "null in the parameters, so the template's default holds", *name);
}

/* Writing */

static char *write_file(Importer *importer, const json_t *set_aside)
{
    g_autofree char *source = text_line(importer->options.source, 200);
    g_autoptr(json_t) ordered = definition_in_order(importer->file);

    note_comment(importer, "",
                 "From cluster %.80s of the CycleCloud template %s.\n"
                 "Settle each " PENDING " and remove each todo note; `pitcrew validate` lists what "
                 "is left.\nNo files, users or accounting records come along.",
                 importer->cluster->name, source);
    note_comment(importer, "todo", "What did not carry over. Line numbers are the template's.");
    if (json_array_size(set_aside) > 0)
        note_comment(importer, DEFINITION_FOOT, "Set aside, with nothing for you to do:");
    JSON_EACH (line, set_aside)
        note_comment(importer, DEFINITION_FOOT, "- %s", json_string_value(line));
    return definition_to_yaml(ordered, importer->comments);
}

static bool check_result(const char *text, Error **err)
{
    g_autoptr(Error) fault = NULL;
    g_autoptr(Spec) spec = definition_preview((SpecFile){text, "/result"}, NULL, &fault);

    if (!spec)
        error_set(err, ERR_INVALID, "Import a part of it, or start from `pitcrew init`.",
                  "the template gives more than a cluster file can hold: %s", fault->cause);
    return spec;
}

json_t *import_cluster(const Template *template, const Block *cluster, ImportOptions options,
                       Error **err)
{
    const Value typed = {VALUE_TEXT, .text = (char *)options.name};
    g_autofree char *name = form_read(&FORM_CLUSTER_NAME, &typed, "--name", err);

    if (!name || !check_size(cluster, err) || !check_slurm(cluster, err))
        return NULL;

    g_auto(Importer) importer = {
        .template = template,
        .cluster = cluster,
        .options = {options.source, name, options.has_defaults},
        .file = json_pack("{ss}", "name", name),
        .machines = g_ptr_array_new_with_free_func((GDestroyNotify)machine_free),
        .comments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .marks = json_object(),
        .open = json_array(),
        .set_aside = json_object(),
    };

    place_nodes(&importer);
    EACH (Machine, machine, importer.machines) {
        import_shape(machine);
        import_software(machine);
        import_storage(machine);
    }
    import_site(&importer);
    import_slurm(&importer);
    EACH (Machine, machine, importer.machines)
        import_rest(machine);
    import_tidy(&importer);
    account_for_surroundings(&importer);

    g_autoptr(json_t) result = notes_finish(&importer);
    g_autofree char *text = write_file(&importer, json_at(result, "set_aside"));

    json_object_set_new(result, "text", json_text(text));
    return check_result(text, err) ? g_steal_pointer(&result) : NULL;
}
