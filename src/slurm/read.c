#include "slurm/exchange.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/probe.h"
#include "slurm/power.h"

enum { LONGEST_TEXT = 400, LONGEST_NAME = 100, MOST_GPUS = 1000 };

/* What Slurm writes by itself when a node is away, comes back changed, or fails a hook. People
 * begin their own reasons with the same words, so only Slurm's own endings are allowed. */
static char *const SLURMS_OWN_REASONS[] = {
    "Not responding",
    "Node unexpectedly rebooted",
    "Low RealMemory",
    "Low RealMemory (reported:*)",
    "Low CPUs",
    "Low socket\\*core\\*thread count",
    "Low TmpDisk",
    "gres/* count *",
    "Prolog error",
    "Epilog error",
    "batch job complete failure",
    "ResumeTimeout reached",
    "Kill task failed",
    "Kill task failed (*)",
    SET_DOWN_REASON,
    NULL,
};

typedef struct {
    SlurmExchange *exchange;
    Snapshot *snapshot;
    GHashTable *addresses, *refusals;
    Power *running, *filed;
} Reader;

static bool matches_any(char *const *globs, const char *text)
{
    for (; globs && *globs; globs++) {
        if (fnmatch(*globs, text, 0) == 0)
            return true;
    }
    return false;
}

/* Slurm joins several findings with ", ", and from 24.11 adds " : Not responding". */
static bool is_slurms_own(const char *reason)
{
    /* Thousands of nodes may bear our own. */
    if (g_str_has_prefix(reason, "pitcrew"))
        return false;

    g_auto(GStrv) parts = g_regex_split_simple(", | : ", reason, 0, 0);

    for (char **part = parts; *part; part++) {
        if (!matches_any(SLURMS_OWN_REASONS, *part))
            return false;
    }
    return *reason != '\0';
}

static int64_t epoch_ms(const char *seconds)
{
    guint64 value = 0;

    return seconds && g_ascii_string_to_unsigned(seconds, 10, 0, G_MAXUINT32, &value, NULL)
               ? (int64_t)value * SECOND_MS
               : 0;
}

static bool read_write(Reader *reader, char **field)
{
    reader->exchange->refused |= *field[1] != '\0';
    if (*field[1])
        g_hash_table_insert(reader->refusals, g_strdup(field[0]),
                            text_line(field[1], LONGEST_TEXT));
    else
        g_hash_table_remove(reader->refusals, field[0]);
    return true;
}

static bool read_address(Reader *reader, char **field)
{
    g_hash_table_insert(reader->addresses, g_strdup(field[0]), g_strdup(field[1]));
    return true;
}

static bool read_host(Reader *reader, char **field)
{
    text_set(&reader->snapshot->boot_id, field[0]);
    return true;
}

static bool read_config(Reader *reader, char **field)
{
    g_autofree char *version = setting_in(field[0], "SLURM_VERSION");

    if (version)
        text_set(&reader->snapshot->version, version);
    power_read_line(reader->running, field[0]);
    return true;
}

static bool read_file(Reader *reader, char **field)
{
    power_read_line(reader->filed, field[0]);
    return true;
}

static bool read_partition(Reader *reader, char **field)
{
    g_autofree char *state = setting_in(field[0], "State");
    g_autofree char *no_root = setting_in(field[0], "DisableRootJobs");
    g_autofree char *longest = setting_in(field[0], "MaxTime");
    Partition *partition = g_new0(Partition, 1);

    partition->longest_ms = longest ? time_limit_ms(longest) : 0;
    partition->name = setting_in(field[0], "PartitionName");
    if (!text_equal(state, "UP"))
        partition->probe_obstacle = g_strdup_printf("its state is %s", state ? state : "unknown");
    else if (text_equal(no_root, "YES"))
        partition->probe_obstacle = g_strdup("it has DisableRootJobs=YES");
    g_ptr_array_add(reader->snapshot->partitions, partition);
    power_read_line(reader->running, field[0]);
    return partition->name != NULL;
}

static ProbeState probe_state(const char *state)
{
    static char *const FAILURES[] = {"FAILED",    "CANCELLED",     "TIMEOUT",
                                     "NODE_FAIL", "OUT_OF_MEMORY", "BOOT_FAIL",
                                     "DEADLINE",  "PREEMPTED",     NULL};

    if (text_equal(state, "COMPLETED"))
        return PROBE_PASSED;
    if (text_listed(FAILURES, state))
        return PROBE_FAILED;
    return text_equal(state, "PENDING") ? PROBE_QUEUED : PROBE_RUNNING;
}

static bool read_probe(Reader *reader, char **field)
{
    enum { ID, STATE, EXIT_CODE, NAME, REASON, COMMENT };

    if (!g_str_has_prefix(field[NAME], PROBE_PREFIX))
        return true;

    ProbeJob *probe = g_new0(ProbeJob, 1);
    g_autofree char *state = g_ascii_strdown(field[STATE], -1);
    const char *said = text_equal(field[COMMENT], "(null)") ? field[REASON] : field[COMMENT];
    g_autofree char *cause = text_line(said, LONGEST_TEXT);
    bool has_cause = *cause && !text_equal(cause, "None");

    probe->name = g_strdup(field[NAME]);
    probe->state = probe_state(field[STATE]);
    probe->detail = g_strdup_printf("test job %s: %s%s%s", field[ID], state, has_cause ? ": " : "",
                                    has_cause ? cause : "");
    g_ptr_array_add(reader->snapshot->probes, probe);
    return true;
}

/* A state is a base and flags. One word that we do not know and we keep our hands off. */
static void read_state(Node *node, const char *state)
{
    static char *const HARMLESS[] = {"idle",         "maintenance",    "reserved",
                                     "planned",      "blocked",        "cloud",
                                     "dynamic_norm", "dynamic_future", NULL};
    g_auto(GStrv) words = g_strsplit(state, "+", -1);

    node->state = text_line(state, LONGEST_NAME);
    node->unfamiliar = !*state;
    node->powering_up = text_listed(words, "powering_up") || text_listed(words, "power_up");
    node->powering_down = text_listed(words, "powering_down") || text_listed(words, "power_down");
    node->switched_off = text_listed(words, "powering_down");
    for (char **word = words; *word; word++) {
        if (text_equal(*word, "allocated") || text_equal(*word, "mixed") ||
            text_equal(*word, "completing"))
            node->occupied = true;
        else if (text_equal(*word, "drain") || text_equal(*word, "fail"))
            node->drained = true;
        else if (text_equal(*word, "down"))
            node->down = true;
        else if (text_equal(*word, "not_responding") || text_equal(*word, "unknown"))
            node->silent = true;
        else if (text_equal(*word, "powered_down") || text_equal(*word, "future"))
            node->powered_down = true;
        else if (text_equal(*word, "invalid_reg"))
            node->misregistered = true;
        else if (!text_listed(HARMLESS, *word))
            node->unfamiliar = true;
    }
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *sorted_list(char **words)
{
    qsort(words, g_strv_length(words), sizeof *words, compare_words);
    return g_strjoinv(",", words);
}

/* In order, and without GRES's "(S:0-1)", which comes and goes with registration. */
static char *comparable_list(const char *list)
{
    g_autoptr(GString) plain = g_string_new(NULL);

    for (bool skipping = false; *list; list++) {
        skipping |= *list == '(';
        if (!skipping)
            g_string_append_c(plain, *list);
        skipping &= *list != ')';
    }
    g_auto(GStrv) words = g_strsplit(plain->len ? plain->str : "none", ",", -1);

    return sorted_list(words);
}

/* From "gpu:2,gpu:a100:8,nic:1". */
static int count_gpus(const char *gres)
{
    g_auto(GStrv) items = g_strsplit(gres, ",", -1);
    int gpus = 0;

    for (char **item = items; *item; item++) {
        guint64 count = 1;

        if (!text_equal(*item, "gpu") && !g_str_has_prefix(*item, "gpu:"))
            continue;
        if (strchr(*item, ':'))
            g_ascii_string_to_unsigned(strrchr(*item, ':') + 1, 10, 0, MOST_GPUS, &count, NULL);
        gpus += (int)count;
    }
    return gpus;
}

/* From "ALLOCATED/IDLE/OTHER/TOTAL". Returns the total, as it is written. */
static const char *read_cores(Node *node, const char *counts)
{
    const char *slash = strrchr(counts, '/'), *total = slash ? slash + 1 : counts;

    if (slash) {
        node->cores = (int)MIN(g_ascii_strtoull(total, NULL, 10), G_MAXUINT16);
        node->busy_cores = (int)MIN(g_ascii_strtoull(counts, NULL, 10), (guint64)node->cores);
    }
    return total;
}

/* 24.11 goes on showing the last reason of a node that is open again. */
static void read_reason(const Reader *reader, Node *node, const char *reason)
{
    if (text_equal(reason, "none") || !(node->drained || node->down || node->misregistered))
        return;
    g_free(node->reason);
    node->reason = text_line(reason, LONGEST_TEXT);
    node->reason_yields = is_slurms_own(node->reason) ||
                          matches_any(reader->exchange->take_over_reasons, node->reason);
}

/* A node has a record for each of its partitions. */
static bool read_node(Reader *reader, char **field)
{
    enum { NAME, PARTITION, STATE, ADDRESS, HOST, CPUS, MEMORY, GRES, TEXTS };
    enum { FEATURES, REASON, TEXT_COUNT };
    g_autofree char *divider = g_strconcat(reader->exchange->mark, "|", NULL);
    g_auto(GStrv) text = g_strsplit(field[TEXTS], divider, TEXT_COUNT);
    Node *node = snapshot_node(reader->snapshot, field[NAME]);

    if (g_strv_length(text) != TEXT_COUNT || !*field[NAME] ||
        field[NAME][strspn(field[NAME], G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-")])
        return false;
    if (!node) {
        g_autofree char *gres = comparable_list(field[GRES]);
        g_autofree char *features = comparable_list(text[FEATURES]);

        node = snapshot_add_node(reader->snapshot, field[NAME]);
        node->address = g_strdup(field[ADDRESS]);
        node->host_name = g_strdup(field[HOST]);
        node->resources =
            g_strdup_printf("CPUs=%s Memory=%s Gres=%s Features=%s", read_cores(node, field[CPUS]),
                            field[MEMORY], gres, features);
        node->gpus = count_gpus(gres);
        read_state(node, field[STATE]);
        read_reason(reader, node, text[REASON]);
    }
    text_append(&node->partitions, field[PARTITION]);
    return true;
}

static bool read_start(Reader *reader, char **field)
{
    Node *node = snapshot_node(reader->snapshot, field[0]);

    if (node)
        node->daemon_started_ms = epoch_ms(field[1]);
    return true;
}

/* The nodes that a host list names, or NULL if it is not one. */
static GPtrArray *nodes_named(const Reader *reader, const char *list)
{
    bool none = !*list || text_equal(list, "(null)");
    g_auto(GStrv) names = none ? g_new0(char *, 1) : hostlist_expand(list, NULL);
    GPtrArray *nodes = names ? g_ptr_array_new() : NULL;

    for (char **name = names; name && *name; name++) {
        if (snapshot_node(reader->snapshot, *name))
            g_ptr_array_add(nodes, snapshot_node(reader->snapshot, *name));
    }
    return nodes;
}

/* The first word after " KEY=" in a line of scontrol's, where "#" is no comment. Or NULL. */
static char *shown_in(const char *line, const char *key)
{
    g_autofree char *label = g_strconcat(" ", key, "=", NULL);
    const char *value = strstr(line, label);

    if (!value)
        return NULL;
    value += strlen(label);
    return g_strndup(value, strcspn(value, " "));
}

static bool shows(const char *line, const char *key, const char *expected)
{
    g_autofree char *value = shown_in(line, key);

    return text_equal(value, expected);
}

/* Fences begin with a year to run. MaxStartDelay would let other people's jobs in. */
static void read_terms(Reservation *reservation, const char *line)
{
    g_autofree char *start = shown_in(line, "StartTime");
    g_autofree char *end = shown_in(line, "EndTime");
    g_autofree char *list = shown_in(line, "Flags");
    g_auto(GStrv) flags = g_strsplit(list ? list : "", ",", -1);
    bool active = shows(line, "State", "ACTIVE");

    reservation->start_ms = epoch_ms(start);
    reservation->end_ms = epoch_ms(end);
    reservation->maintenance = text_listed(flags, "MAINT");
    reservation->exclusive = !reservation->maintenance && !text_listed(flags, "OVERLAP");
    reservation->separates =
        active && text_listed(flags, "MAGNETIC") && !text_listed(flags, "FLEX");
    reservation->fences = active && reservation->maintenance && shows(line, "Users", "root") &&
                          shows(line, "Accounts", "(null)") &&
                          shows(line, "MaxStartDelay", "(null)") &&
                          reservation->end_ms - reservation->start_ms >= 30 * DAY_MS;
}

/* The name may have spaces. A line without nodes is refused: it could be hiding anybody's. */
static bool read_reservation(Reader *reader, char **field)
{
    const char *name = strchr(field[0], '=');
    const char *line = name ? strstr(name, " StartTime=") : NULL;
    g_autofree char *list = line ? shown_in(line, "Nodes") : NULL;
    g_autoptr(GPtrArray) nodes = list ? nodes_named(reader, list) : NULL;

    if (!nodes)
        return false;

    g_autofree char *raw_name = g_strndup(name + 1, line - name - 1);
    Reservation *reservation = g_new0(Reservation, 1);

    reservation->name = text_line(raw_name, LONGEST_TEXT);
    reservation->nodes = (int)nodes->len;
    read_terms(reservation, line);
    g_ptr_array_add(reader->snapshot->reservations, reservation);
    EACH (Node, node, nodes)
        g_ptr_array_add(node->reservations, reservation);
    return true;
}

static bool read_job(Reader *reader, char **field)
{
    enum { ID, STATE, USER, LIMIT, START, END, NODES, REQUEUE_AND_BATCH, NAME };
    g_autoptr(GPtrArray) nodes = nodes_named(reader, field[NODES]);
    Job *job = g_new0(Job, 1);
    /* Backfill writes a year in place of no limit. A suspended job's clock is stopped. */
    bool unlimited = !g_ascii_isdigit(*field[LIMIT]) || g_str_has_prefix(field[LIMIT], "365-");

    job->id = text_line(field[ID], LONGEST_NAME);
    job->state = g_ascii_strdown(field[STATE], -1);
    job->user = text_line(field[USER], LONGEST_NAME);
    job->time_limit = text_line(unlimited ? "none" : field[LIMIT], LONGEST_NAME);
    job->end_ms = unlimited || text_equal(job->state, "suspended") ? 0 : epoch_ms(field[END]);
    job->start_ms = epoch_ms(field[START]);
    job->nodes = g_strdup(field[NODES]);
    /* Slurm cannot requeue one part of a heterogeneous job. */
    job->requeueable = g_str_has_prefix(field[REQUEUE_AND_BATCH], "1") &&
                       !text_equal(field[REQUEUE_AND_BATCH], "10") && !strchr(job->id, '+');
    job->name = text_line(field[NAME], LONGEST_NAME);
    g_ptr_array_add(reader->snapshot->jobs, job);
    EACH (Node, node, nodes)
        g_ptr_array_add(node->jobs, job);
    return nodes != NULL;
}

/* The queue is advice, so what cannot be understood in it is passed over. */
static bool read_waiting_job(Reader *reader, char **field)
{
    enum { ID, USER, NODES, START, PLANNED, REQUIRED };

    if (!*field[ID]) {
        reader->snapshot->stranded_jobs++;
        return true;
    }
    g_autoptr(GPtrArray) planned = nodes_named(reader, field[PLANNED]);
    int64_t start_ms = epoch_ms(field[START]);
    WideJob *job = g_new(WideJob, 1);

    *job = (WideJob){text_line(field[ID], LONGEST_NAME), text_line(field[USER], LONGEST_NAME),
                     (int)MIN(g_ascii_strtoull(field[NODES], NULL, 10), HOSTLIST_MAX_NAMES),
                     nodes_named(reader, field[REQUIRED])};
    g_ptr_array_add(reader->snapshot->wide_jobs, job);
    EACH (Node, node, start_ms ? planned : NULL)
        node->planned_ms = node->planned_ms ? MIN(node->planned_ms, start_ms) : start_ms;
    return true;
}

typedef struct {
    const char *name;
    unsigned fields;
    bool (*read)(Reader *reader, char **field);
} Section;

/* In the order in which they must come. Whatever a login prints goes before the first. */
static const Section SECTIONS[] = {
    {"", 0, NULL},
    {"writes", 2, read_write},
    {"addresses", 2, read_address},
    {"host", 1, read_host},
    {"config", 1, read_config},
    {"file", 1, read_file},
    {"partitions", 1, read_partition},
    {"probes", 6, read_probe},
    {"nodes", 9, read_node},
    {"starts", 2, read_start},
    {"reservations", 1, read_reservation},
    {"jobs", 9, read_job},
    {"queue", 6, read_waiting_job},
    {"end", 0, NULL},
};

static bool read_record(Reader *reader, const Section **section, const char *record)
{
    const char *mark = reader->exchange->mark;

    if (g_str_has_prefix(record, mark))
        return text_equal((++*section)->name, record + strlen(mark));
    if (!(*section)->read)
        return true;

    g_auto(GStrv) field = g_strsplit(record, "|", (int)(*section)->fields);

    if (!*record)
        return (*section)->fields == 1;
    return g_strv_length(field) == (*section)->fields && (*section)->read(reader, field);
}

static void complete_nodes(Reader *reader)
{
    reader->snapshot->power_saving = power_is_on(reader->running);
    reader->snapshot->shelters = power_can_shelter(reader->filed);
    EACH (Node, node, reader->snapshot->nodes) {
        g_autofree char *partitions = sorted_list(node->partitions);

        text_setf(&node->resources, "%s Partitions=%s", node->resources, partitions);
        node->stays_up = power_spares(reader->running, node) && power_spares(reader->filed, node) &&
                         (power_is_known(reader->filed) || !power_is_on(reader->running));
        node->excepted = power_excepts(reader->running, node) || power_excepts(reader->filed, node);
        node->needs_shelter = !node->stays_up && reader->snapshot->shelters &&
                              power_heeds_exception(reader->running, node) &&
                              power_heeds_exception(reader->filed, node);
        node->stays_up |= node->needs_shelter;
    }
}

Snapshot *slurm_read(SlurmExchange *exchange, const char *output, GHashTable *addresses,
                     GHashTable *refusals, Error **err)
{
    g_autoptr(Snapshot) snapshot = snapshot_new();
    g_autoptr(Power) running = power_new();
    g_autoptr(Power) filed = power_new();
    g_autofree char *ending = g_strconcat(exchange->mark, "\n", NULL);
    Reader reader = {exchange, snapshot, addresses, refusals, running, filed};
    const Section *section = SECTIONS, *last = &SECTIONS[G_N_ELEMENTS(SECTIONS) - 1];
    const char *limit = output + strlen(output), *end = NULL;

    while (section != last && (end = memmem(output, limit - output, ending, strlen(ending)))) {
        g_autofree char *record = g_strndup(output, end - output);

        if (!read_record(&reader, &section, record)) {
            g_autofree char *shown = text_line(record, LONGEST_TEXT);

            error_set(err, ERR_FAILED, "Pitcrew needs Slurm 22.05 or later.",
                      "cannot read this from Slurm, among its %s: %s", section->name, shown);
            return NULL;
        }
        output = end + strlen(ending);
    }
    if (section != last || !snapshot->version) {
        error_set(err, ERR_TRANSIENT, NULL, "Slurm's answer was cut short");
        return NULL;
    }
    /* The mark shows in `ps`, so a job's name could forge an early end and hide the jobs after it.
     */
    if (strstr(output, exchange->mark)) {
        error_set(err, ERR_TRANSIENT, NULL, "Slurm's answer goes on after its end");
        return NULL;
    }
    complete_nodes(&reader);
    return g_steal_pointer(&snapshot);
}

bool slurm_was_refused(const SlurmExchange *exchange)
{
    return exchange->refused;
}
