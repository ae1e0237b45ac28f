/* What the template says of Slurm itself. */
#include "import/importer.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "spec/definition.h"
#include "spec/managed_forms.h"

#define ACCOUNTING "slurm.accounting."

static void import_version(Importer *importer)
{
    g_autofree char *version = take_common(importer, true, "slurm.version");

    if (!version)
        return;
    put_text(importer, "slurm.version", &FORM_SLURM_VERSION, version, "slurm.version");
    leave_open(
        importer, "slurm.source",
        "CycleCloud installs Slurm from Microsoft's repository. Say where this version comes "
        "from: image or distribution; or replace this by a repository or packages.");
}

static void import_database(Importer *importer)
{
    g_autofree char *host = take_common(importer, true, ACCOUNTING "url");
    g_autofree char *user = take_common(importer, true, ACCOUNTING "user");
    g_autofree char *name = take_common(importer, true, ACCOUNTING "storageloc");

    if (text_equal(host, "localhost")) {
        definition_set(importer->file, "slurm.accounting", json_string("local"));
        set_aside(importer, "Pitcrew makes the scheduler's database and its account",
                  ACCOUNTING "user, storageloc and password");
        return;
    }
    put_text(importer, "slurm.database.host", &FORM_SERVER, host, ACCOUNTING "url");
    put_text(importer, "slurm.database.user", &FORM_USER, user, ACCOUNTING "user");
    if (name)
        put_text(importer, "slurm.database.name", &FORM_DATABASE, name, ACCOUNTING "storageloc");
    leave_open(importer, "slurm.database.password_file",
               "A file on the daemon's host that holds " ACCOUNTING "password.");
}

static void import_accounting(Importer *importer)
{
    g_autofree char *text = take_common(importer, true, ACCOUNTING "enabled");
    g_autoptr(json_t) enabled = json_text(text);
    bool on = false;

    if (text && !datum_flag(enabled, &on))
        note_mark(importer, NULL, 0,
                  ACCOUNTING "enabled is neither true nor false, so accounting was left out.");
    else if (on)
        import_database(importer);
    else if (text)
        set_aside(importer, SWITCHED_OFF, ACCOUNTING "*");
    EACH (Machine, machine, importer->machines) {
        EACH (Attribute, attribute, machine->settings ? machine->settings->attributes : NULL) {
            if (on ? g_ascii_strcasecmp(attribute->key, ACCOUNTING "password") == 0
                   : text && !g_ascii_strncasecmp(attribute->key, ACCOUNTING, strlen(ACCOUNTING)))
                g_hash_table_add(machine->taken, attribute);
        }
    }
}

/* slurm.conf */

static bool import_suspend_time(Importer *importer, const char *line)
{
    g_autoptr(GRegex) regex = g_regex_new(
        "^SuspendTime\\s*=\\s*(-1|INFINITE|[0-9]{1,7})\\s*(#.*)?$", G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(regex, line, 0, &match))
        return false;

    g_autofree char *seconds = g_match_info_fetch(match, 1);

    JSON_EACH (pool, json_at(importer->file, "pools")) {
        if (!json_at(pool, "idle_time"))
            json_object_set_new(pool, "idle_time",
                                g_ascii_isdigit(*seconds) ? json_textf("%ss", seconds)
                                                          : json_string("never"));
    }
    return true;
}

/* Lines that name CycleCloud's nodes, files or programs would break the new cluster. */
static void add_line(Importer *importer, GString *lines, char *line)
{
    if (!*g_strstrip(line) || import_suspend_time(importer, line))
        return;
    if (g_regex_match_simple("Pass(word)?\\s*=", line, G_REGEX_CASELESS, 0))
        note_mark(importer, NULL, 0,
                  "A line of slurm.additional.config holds a password, and was left out.");
    else if (*line != '#' &&
             g_regex_match_simple("^(Include\\b|NodeName|NodeSet|PartitionName|Suspend|Resume|"
                                  "SlurmctldHost|ClusterName|AccountingStorage(Host|Type))|"
                                  "/sched/|/opt/(cycle|azurehpc)/",
                                  line, G_REGEX_CASELESS, 0))
        note_mark(
            importer, NULL, 0,
            "This line of slurm.additional.config names CycleCloud's nodes or files, or sets what "
            "Pitcrew does, and was left out: %s",
            line);
    else
        g_string_append_printf(lines, "%s\n", line);
}

static void import_lines(Importer *importer)
{
    g_autofree char *launch = take_common(importer, true, "slurm.launch_parameters");
    g_autofree char *extra = take_common(importer, true, "slurm.additional.config");
    g_auto(GStrv) given = g_strsplit(extra ? extra : "", "\n", -1);
    g_autoptr(GString) lines = g_string_new(NULL);

    if (launch)
        g_string_append_printf(lines, "LaunchParameters=%s\n", launch);
    for (char **line = given; *line; line++)
        add_line(importer, lines, *line);
    if (lines->len)
        put_text(importer, "slurm.extra", &FORM_SLURM_LINES, lines->str, "slurm.additional.config");
}

/* Partitions */

static json_t *find_named(const json_t *list, const char *name)
{
    JSON_EACH (entry, list) {
        if (g_ascii_strcasecmp(json_text_at(entry, "name"), name) == 0)
            return entry;
    }
    return NULL;
}

/* Gives the entry that stands for the array's partition: its pool, or one of slurm.partitions. */
static json_t *import_partition(Machine *machine)
{
    Importer *importer = machine->importer;
    g_autofree char *given = take_text(machine, machine->settings, "slurm.partition");
    g_autofree char *why = NULL;
    g_autofree char *name = form_fit(&FORM_PARTITION, given, "slurm.partition", &why);
    const char *pool = json_text_at(machine->out, "name");

    if (!given || text_equal(name, pool))
        return machine->out;
    if (!name || find_named(json_at(importer->file, "pools"), name) ||
        !g_ascii_strcasecmp(name, "all") || !g_ascii_strcasecmp(name, "default")) {
        note_mark(
            importer, machine, block_line(machine->settings, "slurm.partition"),
            "The array was in partition %s, which cannot have more pools here. Its jobs now go to "
            "partition %s; slurm.partitions can join pools under a new name.",
            given, pool);
        return machine->out;
    }
    if (!json_at(importer->file, "slurm"))
        json_object_set_new(importer->file, "slurm", json_object());

    json_t *partition = find_named(json_at(importer->file, "slurm.partitions"), name);

    if (!partition) {
        partition = json_pack("{ss}", "name", name);
        append_to(json_at(importer->file, "slurm"), "partitions", partition);
    }
    append_to(partition, "pools", json_text(pool));
    return partition;
}

static void import_partitions(Importer *importer)
{
    json_t *usual = NULL;

    EACH (Machine, machine, importer->machines) {
        json_t *partition = machine->role == ROLE_COMPUTE ? import_partition(machine) : NULL;

        if (!partition || !take_flag(machine, machine->settings, "slurm.default_partition", false))
            continue;
        if (!usual)
            usual = partition;
        if (usual != partition)
            note_mark(
                importer, machine, block_line(machine->settings, "slurm.default_partition"),
                "slurm.default_partition is set here too, and Slurm has one default: %s has it.",
                json_text_at(usual, "name"));
    }
    json_object_set_new(usual, "default", json_string("true"));
}

void import_slurm(Importer *importer)
{
    import_version(importer);
    import_accounting(importer);
    import_lines(importer);
    import_partitions(importer);
}
