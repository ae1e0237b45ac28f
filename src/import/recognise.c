/* Which scheduler a template is for, and which part each of its nodes plays. */
#include "import/importer.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"

enum { DEFAULT_ORDER = 1000, MOST_LISTED = 8, LONGEST_NAME = 40 };

/* The words by which its projects, settings and Chef recipes go. Slurm wins a tie. */
static const struct {
    const char *name, *words[5];
} SCHEDULERS[] = {
    {"Slurm", {"slurm"}},
    {"OpenPBS (PBS Pro)", {"pbspro", "openpbs", "pbs", "torque"}},
    {"Grid Engine", {"gridengine", "sge", "uge", "ocs"}},
    {"LSF", {"lsf"}},
    {"HTCondor", {"htcondor", "condor"}},
    {"HPC Pack", {"hpcpack"}},
    {"Symphony", {"symphony"}},
    {"Tractor", {"tractor"}},
};

static const char *const ROLE_NAMES[] = {"scheduler", "login", "compute", "other"};

json_t *block_value(const Block *block, const char *key)
{
    const Attribute *attribute = block_attribute(block, key);

    return attribute ? attribute->value : NULL;
}

bool value_is_on(const json_t *value)
{
    bool flag = false;

    return datum_flag(value, &flag) && flag;
}

ClusterInit *cluster_init_new(const char *reference, int line)
{
    const char *slash = strchr(reference, '/');
    g_auto(GStrv) parts = g_strsplit(slash ? slash + 1 : reference, ":", 3);
    unsigned count = g_strv_length(parts);
    ClusterInit *project = g_new(ClusterInit, 1);

    *project = (ClusterInit){
        .name = g_strdup(count > 0 ? parts[0] : ""),
        .spec = g_strdup(count > 1 ? parts[1] : "default"),
        .version = count > 2 ? g_strdup(parts[2]) : NULL,
        .locker = slash ? g_strndup(reference, slash - reference) : NULL,
        .order = DEFAULT_ORDER,
        .line = line,
    };
    return project;
}

void cluster_init_free(ClusterInit *project)
{
    g_free(project->name);
    g_free(project->spec);
    g_free(project->version);
    g_free(project->locker);
    g_free(project);
}

/* Schedulers */

/* Each word of the text counts, or only the first. */
static void vote(int *votes, const char *text, bool every_word)
{
    g_autofree char *lower = g_ascii_strdown(text, (gssize)strnlen(text, 1000));
    g_auto(GStrv) words = g_strsplit_set(lower, " .,:-_[]", -1);

    for (char **word = words; *word && (every_word || word == words); word++) {
        for (size_t i = 0; i < G_N_ELEMENTS(SCHEDULERS); i++)
            votes[i] += g_strv_contains(SCHEDULERS[i].words, *word);
    }
}

static void vote_for_node(int *votes, const Block *node)
{
    EACH (const Block, block, node->blocks) {
        g_autoptr(ClusterInit) project = cluster_init_new(block->name, block->line);
        g_autofree char *recipes = datum_text(block_value(block, "run_list"));

        if (text_equal(block->type, "cluster-init"))
            vote(votes, project->name, true);
        if (recipes)
            vote(votes, recipes, true);
        EACH (const Attribute, attribute, block->attributes)
            vote(votes, attribute->key, false);
    }
}

const char *cluster_scheduler(const Block *cluster)
{
    int votes[G_N_ELEMENTS(SCHEDULERS)] = {0};
    size_t best = 0;

    vote(votes, cluster->name, true);
    EACH (const Block, node, cluster->blocks)
        vote_for_node(votes, node);
    for (size_t i = 0; i < G_N_ELEMENTS(SCHEDULERS); i++)
        best = votes[i] > votes[best] ? i : best;
    return votes[best] ? SCHEDULERS[best].name : NULL;
}

static char *list_nodes(const Block *cluster)
{
    g_autoptr(json_t) nodes = import_describe(cluster);
    GString *list = g_string_new(json_array_size(nodes) ? "" : "none");

    for (size_t i = 0; i < MIN(json_array_size(nodes), MOST_LISTED); i++) {
        const json_t *node = json_array_get(nodes, i);
        const char *size = json_text_at(node, "size"), *image = json_text_at(node, "image");

        g_string_append_printf(list, "%s%.80s (%.80s, %.200s)", i ? ", " : "",
                               json_text_at(node, "name"), size && *size ? size : "no size",
                               image ? image : "no image");
    }
    return g_string_free(list, FALSE);
}

/* A template that names no scheduler may be a site's own, with Slurm in its image. */
bool check_slurm(const Block *cluster, Error **err)
{
    const char *scheduler = cluster_scheduler(cluster);
    g_autofree char *category = datum_text(block_value(cluster, "Category"));
    bool computes = false, stated = false;

    if (scheduler && !text_equal(scheduler, "Slurm")) {
        error_set(err, ERR_INVALID,
                  "Pitcrew runs only Slurm. Start from `pitcrew init`; --nodes lists this "
                  "template's sizes and images.",
                  "cluster %.80s is for %s, not Slurm", cluster->name, scheduler);
        return false;
    }
    EACH (const Block, node, cluster->blocks)
        computes |= block_is_node(node) && node_role(node, &stated) == ROLE_COMPUTE;
    if (computes && (scheduler || !category || g_ascii_strncasecmp(category, "Sched", 5) == 0))
        return true;

    g_autofree char *nodes = list_nodes(cluster);

    error_set(err, ERR_INVALID, "Give the template of a Slurm cluster, with its node arrays.",
              "cluster %.80s %s; its nodes are %s", cluster->name,
              scheduler  ? "has no node array for jobs"
              : computes ? "is not a Slurm cluster"
                         : "is not a Slurm cluster, and has no node array for jobs",
              nodes);
    return false;
}

const Block *import_choose(const Template *template, const char *name, Error **err)
{
    g_autoptr(GString) names = g_string_new(NULL);
    const Block *any = NULL, *slurm = NULL;
    int count = 0, slurm_count = 0;

    EACH (const Block, block, template->blocks) {
        if (!text_equal(block->type, "cluster"))
            continue;
        if (name && g_ascii_strcasecmp(name, block->name) == 0)
            return block;
        any = block;
        if (++count <= MOST_LISTED)
            g_string_append_printf(names, "%s%.80s", names->len ? ", " : "", block->name);
        if (text_equal(cluster_scheduler(block), "Slurm")) {
            slurm = block;
            slurm_count++;
        }
    }
    if (!name && (count == 1 || slurm_count == 1))
        return count == 1 ? any : slurm;

    g_autofree char *remedy = g_strdup_printf("Choose with --cluster: %s.", names->str);

    if (name)
        error_set(err, ERR_INVALID, remedy, "the template has no cluster %.80s", name);
    else
        error_set(err, ERR_INVALID, remedy, "the template has %d clusters", count);
    return NULL;
}

/* Roles */

static Role role_called(const char *word)
{
    static const struct {
        const char *start;
        Role role;
    } WORDS[] = {
        {"scheduler", ROLE_SCHEDULER}, {"master", ROLE_SCHEDULER}, {"head", ROLE_SCHEDULER},
        {"login", ROLE_LOGIN},         {"execute", ROLE_COMPUTE},
    };

    for (size_t i = 0; word && i < G_N_ELEMENTS(WORDS); i++) {
        if (g_ascii_strncasecmp(word, WORDS[i].start, strlen(WORDS[i].start)) == 0)
            return WORDS[i].role;
    }
    return ROLE_OTHER;
}

static Role stated_role(const Block *node)
{
    const Block *settings = block_find(node, "configuration", NULL);
    Role role = role_called(json_string_value(block_value(settings, "slurm.role")));

    EACH (const Block, block, node->blocks) {
        g_autoptr(ClusterInit) project = cluster_init_new(block->name, block->line);

        if (role == ROLE_OTHER && text_equal(block->type, "cluster-init") &&
            strcasestr(project->name, "slurm"))
            role = role_called(project->spec);
    }
    if (role == ROLE_OTHER && (value_is_on(block_value(settings, "slurm.autoscale")) ||
                               block_value(settings, "slurm.hpc")))
        return role_called(node->name) == ROLE_OTHER ? ROLE_COMPUTE : ROLE_OTHER;
    return role;
}

Role node_role(const Block *node, bool *stated)
{
    bool is_array = text_equal(node->type, "nodearray");
    Role role = stated_role(node);

    *stated = role != ROLE_OTHER;
    if (!*stated)
        role = role_called(node->name);
    if (role == ROLE_OTHER || role == ROLE_COMPUTE)
        return is_array ? ROLE_COMPUTE : ROLE_OTHER;
    return role;
}

static json_t *shown_value(const Block *node, const char *key)
{
    const Attribute *attribute = block_attribute(node, key);

    return attribute && !attribute->secret ? attribute->value : NULL;
}

json_t *import_describe(const Block *cluster)
{
    json_t *nodes = json_array();
    bool stated = false;

    EACH (const Block, node, cluster->blocks) {
        g_autofree char *size = datum_text(shown_value(node, "MachineType"));
        g_autofree char *image = node_image(node);

        if (!block_is_node(node))
            continue;
        if (image && node_image_attribute(node)->secret)
            text_set(&image, NULL);
        json_array_append_new(
            nodes,
            json_pack("{so ss ss so so sO? sO? sO?}", "name", json_text(node->name), "kind",
                      node->type, "role", ROLE_NAMES[node_role(node, &stated)], "size",
                      json_text(size), "image", json_text(image), "initial_count",
                      shown_value(node, "InitialCount"), "max_count", shown_value(node, "MaxCount"),
                      "max_core_count", shown_value(node, "MaxCoreCount")));
    }
    return nodes;
}

char *import_name(const char *cyclecloud_name)
{
    GString *name = g_string_new(NULL);

    for (const char *p = cyclecloud_name; *p && name->len < LONGEST_NAME; p++) {
        if (g_ascii_isalpha(*p) || (name->len && g_ascii_isdigit(*p)))
            g_string_append_c(name, g_ascii_tolower(*p));
        else if (name->len && name->str[name->len - 1] != '-')
            g_string_append_c(name, '-');
    }
    if (g_str_has_suffix(name->str, "-"))
        g_string_truncate(name, name->len - 1);
    return g_string_free(name->len ? name : g_string_assign(name, "slurm"), FALSE);
}
