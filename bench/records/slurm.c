/* Slurm's commands, as far as the daemon reads and upgrades a cluster with them. They print the
 * fields that it asks for, whatever the format says. The cloud starts and ends the jobs. */
#include "standin.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/text.h"

enum { PROBE_KEPT_S = 300, YEAR_S = 365 * 86400, FIRST_PROBE_ID = 10000000 };

/* What ends each record: the rest of the format, from its last "@". */
static const char *mark_of(char **args)
{
    const char *mark = "";

    for (; *args; args++)
        mark = strchr(*args, '@') ? strrchr(*args, '@') : mark;
    return mark;
}

/* NULL-terminated. Names that are no node's are left out. */
static Node **nodes_named(const Table *table, const char *list)
{
    g_auto(GStrv) names = hostlist_expand(list ? list : "", NULL);
    GPtrArray *nodes = g_ptr_array_new();

    for (char **name = names; name && *name; name++) {
        if (node_named(table, *name))
            g_ptr_array_add(nodes, node_named(table, *name));
    }
    g_ptr_array_add(nodes, NULL);
    return (Node **)g_ptr_array_free(nodes, FALSE);
}

static void print_state(const Table *table, const Node *node)
{
    if (*node->state)
        fputs(node->state, stdout);
    else
        printf("%s%s%s%s", node->job ? "allocated" : "idle", node->drained ? "+drain" : "",
               node_is_reserved(table, node, time(NULL)) ? "+maintenance+reserved" : "",
               node->on ? "" : "+not_responding");
}

static void note_time_of_asking(void)
{
    g_autofree char *path = g_build_filename(getenv("RECORDS"), "asked", NULL);
    FILE *file = fopen(path, "a");

    if (!file)
        return;
    fprintf(file, "%" G_GINT64_FORMAT "\n", clock_now_ms());
    fclose(file);
}

int run_sinfo(const Table *table, char **args)
{
    const Node *one = node_named(table, option(args, "--nodes="));
    const char *mark = mark_of(args);

    if (one) {
        print_state(table, one);
        printf("|%s%s\n", *one->reason ? one->reason : "none", mark);
        return 0;
    }
    if (!option(args, "NodeList:"))
        return refuse();
    note_time_of_asking();
    for (int i = 0; i < table->totals->nodes; i++) {
        const Node *node = &table->nodes[i];

        printf(NODE_PREFIX "%d|hpc|", i + 1);
        print_state(table, node);
        printf("|%s|" NODE_PREFIX "%d|%s/0/96|900000|gpu:8|(null)%s|%s%s\n",
               node_address(table, node), i + 1, node->job ? "96/0" : "0/96", mark,
               *node->reason ? node->reason : "none", mark);
    }
    return 0;
}

static void print_jobs(const Table *table, const char *mark)
{
    int limit_s = table->totals->time_limit_s;

    for (int i = 0; i < table->totals->nodes; i++) {
        const Node *node = &table->nodes[i];

        if (node->job)
            printf("%d|RUNNING|user%d|%d-%02d:%02d:00|%ld|%ld|" NODE_PREFIX "%d|11|train-%d%s\n",
                   node->job, 1 + (i + 1) % 2, limit_s / 86400, limit_s / 3600 % 24,
                   limit_s / 60 % 60, (long)node->job_start_s, (long)node->job_start_s + limit_s,
                   i + 1, i + 1, mark);
    }
}

static void print_probes(const Table *table, const char *mark)
{
    for (int i = MAX(table->totals->probes - table->most_probes, 0); i < table->totals->probes;
         i++) {
        const Probe *probe = &table->probes[i % table->most_probes];

        if (probe->pending)
            printf("%d|PENDING|0|%s|Resources|(null)%s\n", FIRST_PROBE_ID + i, probe->name, mark);
        else if (time(NULL) - probe->time_s < PROBE_KEPT_S)
            printf("%d|%s|%s|None|(null)%s\n", FIRST_PROBE_ID + i,
                   probe->passed ? "COMPLETED|0" : "FAILED|256", probe->name, mark);
    }
}

int run_squeue(const Table *table, char **args)
{
    if (option(args, "--states=R,"))
        print_jobs(table, mark_of(args));
    else if (option(args, "--user=root"))
        print_probes(table, mark_of(args));
    return 0;
}

/* A probe ends at once, and its script is not run. */
int run_sbatch(const Table *table, char **args)
{
    const char *name = option(args, "--job-name=");
    g_autofree Node **nodes = nodes_named(table, option(args, "--nodelist="));

    if (option(args, "--test-only"))
        return 0;
    if (!name || !*nodes)
        return refuse();

    Probe *probe = &table->probes[table->totals->probes++ % table->most_probes];

    *probe = (Probe){.time_s = time(NULL), .passed = true};
    g_strlcpy(probe->name, name, sizeof probe->name);
    for (Node **node = nodes; *node; node++) {
        probe->pending |= (*node)->job != 0;
        probe->passed &= (*node)->on && !(*node)->drained && !(*node)->job;
    }
    for (Node **node = nodes; *node; node++)
        (*node)->probed |= probe->passed;
    return 0;
}

int run_scancel(const Table *table, char **args)
{
    const char *name = option(args, "--name=");

    for (int i = 0; name && i < table->most_probes; i++) {
        if (strcmp(table->probes[i].name, name) == 0)
            table->probes[i].pending = false;
    }
    return name ? 0 : refuse();
}

static Reservation *reservation_named(const Table *table, const char *name)
{
    for (int i = 0; i < table->totals->reservations; i++) {
        if (strcmp(table->reservations[i].name, name) == 0)
            return &table->reservations[i];
    }
    return NULL;
}

static void print_reservation(const Reservation *reservation, char *const *names)
{
    g_autofree char *nodes = names ? hostlist_compress(names) : g_strdup("(null)");

    printf("ReservationName=%s StartTime=%ld EndTime=%ld Nodes=%s Features=(null) "
           "PartitionName=(null) Flags=%s%s%sIGNORE_JOBS,SPEC_NODES Users=%s Groups=(null) "
           "Accounts=(null) Licenses=(null) State=%s BurstBuffer=(null) MaxStartDelay=(null)\n",
           reservation->name, (long)reservation->start_s, (long)reservation->end_s, nodes,
           reservation->maintenance ? "MAINT," : "", reservation->magnetic ? "MAGNETIC," : "",
           reservation->flexible ? "FLEX," : "", reservation->users,
           reservation->start_s <= time(NULL) ? "ACTIVE" : "INACTIVE");
}

/* All of them if `name` is NULL. */
static int show_reservations(const Table *table, const char *name)
{
    g_autofree char ***names = g_new0(char **, table->totals->reservations + 1);

    for (int i = 0; i < table->totals->nodes; i++) {
        g_autofree char *node = g_strdup_printf(NODE_PREFIX "%d", i + 1);

        for (int j = 0; j < MOST_RESERVATIONS_OF_A_NODE; j++) {
            if (table->nodes[i].reservations[j])
                text_append(&names[table->nodes[i].reservations[j] - 1], node);
        }
    }
    for (int i = 0; i < table->totals->reservations; i++) {
        const Reservation *reservation = &table->reservations[i];

        if (*reservation->name && (!name || text_equal(name, reservation->name)))
            print_reservation(reservation, names[i]);
        g_strfreev(names[i]);
    }
    return 0;
}

static bool replace_place(Node *node, int old, int new)
{
    for (int i = 0; i < MOST_RESERVATIONS_OF_A_NODE; i++) {
        if (node->reservations[i] == old) {
            node->reservations[i] = new;
            return true;
        }
    }
    return false;
}

static void release_nodes(const Table *table, const Reservation *reservation)
{
    for (int i = 0; i < table->totals->nodes; i++)
        replace_place(&table->nodes[i], (int)(reservation - table->reservations) + 1, 0);
}

static void set_flags(Reservation *reservation, const char *flags, bool value)
{
    if (flags && strstr(flags, "maint"))
        reservation->maintenance = value;
    if (flags && strstr(flags, "magnetic"))
        reservation->magnetic = value;
    if (flags && strstr(flags, "flex"))
        reservation->flexible = value;
}

static int set_terms(const Table *table, Reservation *reservation, char **args)
{
    g_autofree Node **nodes = nodes_named(table, option(args, "Nodes="));

    set_flags(reservation, option(args, "Flags="), true);
    set_flags(reservation, option(args, "Flags+="), true);
    set_flags(reservation, option(args, "Flags-="), false);
    if (option(args, "EndTime=now+1000days"))
        reservation->end_s = time(NULL) + (int64_t)1000 * 86400;
    for (Node **node = nodes; *node; node++) {
        if (!replace_place(*node, 0, (int)(reservation - table->reservations) + 1))
            return refuse();
    }
    return 0;
}

static int create_reservation(const Table *table, const char *name, char **args)
{
    const char *start = option(args, "StartTime="), *duration = option(args, "Duration=");
    long minutes = duration ? strtol(duration, NULL, 10) : 0;
    Reservation *reservation = reservation_named(table, "");
    struct tm parts = {0};

    if (reservation_named(table, name) || !start || !option(args, "Users=") ||
        (!reservation && table->totals->reservations == table->most_reservations))
        return refuse();
    if (!reservation)
        reservation = &table->reservations[table->totals->reservations++];
    *reservation = (Reservation){
        .start_s = strptime(start, "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) : time(NULL)};
    reservation->end_s = reservation->start_s + (minutes ? 60 * minutes : YEAR_S);
    g_strlcpy(reservation->name, name, sizeof reservation->name);
    g_strlcpy(reservation->users, option(args, "Users="), sizeof reservation->users);
    return set_terms(table, reservation, args);
}

static int change_reservation(const Table *table, const char *name, char **args)
{
    Reservation *reservation = reservation_named(table, name);
    bool deleting = text_equal(args[0], "delete");

    if (!reservation)
        return refuse();
    if (deleting || option(args, "Nodes="))
        release_nodes(table, reservation);
    if (deleting)
        *reservation = (Reservation){0};
    return deleting ? 0 : set_terms(table, reservation, args);
}

static int update_node(Node *node, char **args)
{
    const char *state = option(args, "State="), *reason = option(args, "Reason=");

    if (state) {
        node->drained = text_equal(state, "drain");
        *node->state = *node->reason = '\0';
    }
    if (reason && node->drained)
        g_strlcpy(node->reason, reason, sizeof node->reason);
    return 0;
}

static int show(const Table *table, const char *what, const char *name)
{
    g_autofree Node **nodes = nodes_named(table, text_equal(what, "node") ? name : NULL);

    if (text_equal(what, "reservation"))
        return show_reservations(table, name);
    if (text_equal(what, "config"))
        printf("ClusterName = big\nSLURM_CONF = %1$s/slurm.conf\nSLURM_VERSION = 24.11.5\n"
               "SlurmctldLogFile = %1$s/slurmctld.log\n"
               "SuspendProgram = (null)\nSuspendTime = INFINITE\n",
               getenv("RECORDS"));
    if (text_equal(what, "partition"))
        puts("PartitionName=hpc DisableRootJobs=NO MaxTime=1-00:00:00 State=UP");
    for (Node **node = nodes; *node; node++)
        printf("NodeName=" NODE_PREFIX "%d Arch=x86_64 SlurmdStartTime=%ld Partitions=hpc\n",
               node_number(table, *node), (long)(*node)->booted_s);
    return 0;
}

int run_scontrol(const Table *table, char **args)
{
    const char *reservation = option(args, "ReservationName=");
    Node *node = node_named(table, option(args, "NodeName="));

    while (*args && g_str_has_prefix(*args, "--"))
        args++;
    if (text_equal(args[0], "show") && args[1])
        return show(table, args[1], args[2]);
    if (text_equal(args[0], "create") && reservation)
        return create_reservation(table, reservation, args);
    if (reservation)
        return change_reservation(table, reservation, args);
    return node && text_equal(args[0], "update") ? update_node(node, args) : refuse();
}

/* NODE STATE [REASON] */
int run_set(const Table *table, char **args)
{
    Node *node = node_named(table, args[0]);

    if (!node || !args[1])
        return refuse();
    g_strlcpy(node->state, args[1], sizeof node->state);
    g_strlcpy(node->reason, args[2] ? args[2] : "", sizeof node->reason);
    node->drained = strstr(node->state, "drain") != NULL;
    node->in_demand = strstr(node->state, "allocated") != NULL;
    node->job = node->in_demand ? node->job : 0;
    return 0;
}
