/* What a machine runs: its image, cloud-init and cluster-init projects. */
#include "import/importer.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "spec/definition.h"
#include "spec/managed_forms.h"
#include "spec/schema.h"

static void import_image(Machine *machine)
{
    static const char *const PARTS[] = {"Azure.Offer", "Azure.Sku", "Azure.ImageVersion"};
    const Attribute *source = node_image_attribute(machine->node);
    bool usable = source && take_value(machine, machine->node, source->key);
    bool in_parts = usable && source == block_attribute(machine->node, "Azure.Publisher");

    for (size_t i = 0; in_parts && i < G_N_ELEMENTS(PARTS); i++) {
        if (!take_value(machine, machine->node, PARTS[i]) && block_value(machine->node, PARTS[i]))
            usable = false;
    }
    g_autofree char *image = usable ? node_image(machine->node) : NULL;

    machine_put(machine, "image", &FORM_WHOLE_IMAGE, image,
                source && !in_parts ? source->key : "image");
}

static void import_cloud_init(Machine *machine)
{
    const Attribute *source = block_attribute(machine->node, "CloudInit");
    g_autofree char *text = take_text(machine, machine->node, "CloudInit");

    if (!text)
        return;

    /* cloud-init knows its input by the first line. A form on Windows leaves CRLF in a value. */
    g_auto(GStrv) lines = g_strsplit(g_strstrip(text), "\r\n", -1);
    g_autofree char *joined = g_strjoinv("\n", lines);
    g_autofree char *script = g_strconcat(joined, "\n", NULL);

    machine_put(machine, "cloud_init", &FORM_CLOUD_INIT, script, "CloudInit");
    if (source->doubtful && source->parameters) {
        g_autofree char *names = g_strjoinv(", ", source->parameters);

        note_mark(
            machine->importer, machine, source->line,
            "CloudInit has parameters filled in: %s. Check that none is the script's own variable.",
            names);
    }
}

/* Projects */

static void override(char **slot, const json_t *value)
{
    g_autofree char *text = datum_text(value);

    if (text && *text)
        text_set(slot, text);
}

static ClusterInit *read_block(Machine *machine, const Block *block)
{
    ClusterInit *project = cluster_init_new(block->name, block->line);

    g_hash_table_add(machine->taken, (Block *)block);
    override(&project->name, take_value(machine, block, "Project"));
    override(&project->spec, take_value(machine, block, "Spec"));
    override(&project->version, take_value(machine, block, "Version"));
    override(&project->locker, take_value(machine, block, "Locker"));
    datum_number(take_value(machine, block, "Order"), &project->order);
    return project;
}

static const json_t *member(const json_t *record, const char *wanted)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach ((json_t *)record, key, value) {
        if (g_ascii_strcasecmp(key, wanted) == 0)
            return value;
    }
    return NULL;
}

static ClusterInit *read_record(const char *reference, const json_t *record, int line)
{
    ClusterInit *project = cluster_init_new(reference ? reference : "", line);

    project->order = 10000; /* where CycleCloud's form starts them */
    override(&project->name, member(record, "Project"));
    override(&project->spec, member(record, "Spec"));
    override(&project->version, member(record, "Version"));
    override(&project->locker, member(record, "Locker"));
    datum_number(member(record, "Order"), &project->order);
    return project;
}

static int by_order(const void *a, const void *b)
{
    double first = (*(ClusterInit *const *)a)->order, second = (*(ClusterInit *const *)b)->order;

    return (first > second) - (first < second);
}

static GPtrArray *list_projects(Machine *machine)
{
    GPtrArray *projects = g_ptr_array_new_with_free_func((GDestroyNotify)cluster_init_free);
    json_t *more = take_value(machine, machine->node, "AdditionalClusterInitSpecs"), *record = NULL;
    int line = block_line(machine->node, "AdditionalClusterInitSpecs");
    const char *reference = NULL;

    EACH (const Block, block, machine->node->blocks) {
        if (text_equal(block->type, "cluster-init"))
            g_ptr_array_add(projects, read_block(machine, block));
    }
    json_object_foreach (more, reference, record)
        g_ptr_array_add(projects, read_record(reference, record, line));
    JSON_EACH (entry, more)
        g_ptr_array_add(projects, read_record(json_string_value(entry), entry, line));
    if (more && !json_is_object(more) && !json_is_array(more))
        g_ptr_array_add(projects, read_record(json_string_value(more), NULL, line));
    g_ptr_array_sort(projects, by_order); /* stable, so ties keep the template's order */
    return projects;
}

static bool is_called(const char *name, const char *wanted)
{
    return name && g_ascii_strcasecmp(name, wanted) == 0;
}

/* Whether Pitcrew does the project's work itself. */
static bool replace_project(Machine *machine, const ClusterInit *project)
{
    Importer *importer = machine->importer;
    bool stock = is_called(project->locker, "cyclecloud");
    g_autofree char *shown = g_strconcat("project ", project->name, NULL);

    if (is_called(project->name, "slurm") && is_called(project->spec, "pyxis"))
        definition_set(importer->file, "slurm.containers", json_string("true"));
    if (is_called(project->name, "slurm") && !stock)
        note_mark(importer, NULL, 0,
                  "The site's own copy of the slurm project was left out, as Pitcrew sets Slurm up "
                  "itself. Move what you changed in it to slurm.extra or to a project.");
    else if (is_called(project->name, "slurm"))
        set_aside(importer, "Pitcrew sets Slurm up itself", shown);
    else if (stock && is_called(project->name, "healthagent"))
        set_aside(importer, "Pitcrew has its own health checks", shown);
    else if (stock && is_called(project->name, "monitoring") &&
             !value_is_on(block_value(machine->settings, "cyclecloud.monitoring.enabled")) &&
             !value_is_on(block_value(machine->settings, "monitoring.enabled")))
        set_aside(importer, SWITCHED_OFF, shown);
    else
        return false;
    return true;
}

static void add_project(Machine *machine, const ClusterInit *project)
{
    g_autofree char *why = NULL;
    g_autofree char *name = form_fit(&FORM_PROJECT, project->name, "project", &why);
    g_autofree char *spec = name ? form_fit(&FORM_PROJECT, project->spec, "spec", &why) : NULL;

    if (!spec) {
        note_mark(machine->importer, machine, project->line, "A cluster-init was left out. %s",
                  why);
        return;
    }
    g_autoptr(json_t) entry = json_pack("{ss ss}", "name", name, "spec", spec);

    if (project->version) {
        g_autofree char *version =
            form_fit(&FORM_PROJECT_VERSION, project->version, "version", &why);

        json_object_set_new(entry, "version", json_string(version ? version : PENDING));
        if (!version)
            note_mark(machine->importer, machine, project->line, "Project %s: %s", name, why);
    }
    JSON_EACH (other, json_at(machine->out, "projects")) {
        if (json_equal(other, entry))
            return;
    }
    append_to(machine->out, "projects", g_steal_pointer(&entry));
    note_mark(
        machine->importer, NULL, 0,
        "Project %s is in %s: fetch its folder, and store it with `pitcrew project upload`. Its "
        "cluster-init runs, but no Chef.",
        name, is_called(project->locker, "cyclecloud") ? "CycleCloud itself" : "a locker");
}

void import_software(Machine *machine)
{
    g_autoptr(GPtrArray) projects = list_projects(machine);

    import_image(machine);
    import_cloud_init(machine);
    EACH (const ClusterInit, project, projects) {
        if (!replace_project(machine, project))
            add_project(machine, project);
    }
}
