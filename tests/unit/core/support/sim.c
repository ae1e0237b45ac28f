/* The clock, and what tests see of the model. */
#include "parts.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#include "core/breaker.h"
#include "core/scale.h"

#define START_MS INT64_C(1800000000000)
#define LONGEST_WAIT_MS (2 * DAY_MS)

enum { JOURNAL_SHOWN = 20000 };

const char OLD_IMAGE[] = "maker:hpc:gen2:1.0.0";
const char NEW_IMAGE[] = "maker:hpc:gen2:2.0.0";
const char THIRD_IMAGE[] = "maker:hpc:gen2:1.5.0";

static const Sim *latest;

/* Safe in a signal handler. */
static void say(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        return;
}

static void show_journal(const Sim *sim)
{
    const GString *journal = sim->journal;
    size_t length = MIN(journal->len, JOURNAL_SHOWN);

    say(journal->str + journal->len - length);
    if (!sim->replay)
        return;
    say("Replay it with: ");
    say(sim->replay);
    say("\n");
}

/* A failed assertion says little without what led up to it. */
static void on_death(void)
{
    if (latest && !latest->breached)
        show_journal(latest);
}

static void on_signal(int signal_number G_GNUC_UNUSED)
{
    on_death();
}

static void watch_for_death(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};

    sigaction(SIGABRT, &action, NULL);
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_set_death_callback(on_death);
#else
    sigaction(SIGSEGV, &action, NULL);
#endif
}

Sim *sim_new(Setup setup)
{
    Sim *sim = g_new0(Sim, 1);

    latest = sim;
    watch_for_death();
    setup.nodes = setup.nodes ? setup.nodes : 4;
    setup.sets = setup.sets ? setup.sets : 1;
    setup.budget = setup.budget ? setup.budget : 2;
    sim->setup = setup;
    sim->rand = g_rand_new_with_seed(setup.seed);
    sim->now_ms = START_MS - 10 * MINUTE_MS;
    sim->journal = g_string_new(NULL);
    sim->nodes = g_ptr_array_new_with_free_func(g_free);
    sim->sets = g_ptr_array_new_with_free_func(g_free);
    sim->probes = g_ptr_array_new_with_free_func(g_free);
    sim->jobs = g_ptr_array_new_with_free_func(g_free);
    sim->reservations = g_ptr_array_new_with_free_func(g_free);
    sim->operations = g_ptr_array_new_with_free_func(g_free);

    for (int i = 0; i < setup.sets; i++) {
        SimSet *set = g_new0(SimSet, 1);

        g_snprintf(set->id, sizeof set->id, "/sets/set%d", i + 1);
        set->image = OLD_IMAGE;
        g_ptr_array_add(sim->sets, set);
    }
    if (setup.managed)
        power_lay_out(sim);
    for (int i = 0; i < setup.nodes && !setup.managed; i++)
        cloud_add(sim, sim->sets->pdata[i % setup.sets]);
    g_string_truncate(sim->journal, 0);
    for (; sim->now_ms < START_MS; sim->now_ms += MINUTE_MS) {
        cloud_tick(sim);
        slurm_tick(sim);
    }
    sim->next_second_ms = sim->now_ms;
    daemon_start(sim);
    return sim;
}

void sim_free(Sim *sim)
{
    if (g_test_verbose())
        g_printerr("%s", sim->journal->str);
    latest = NULL;
    daemon_free(sim);
    g_ptr_array_unref(sim->nodes);
    g_ptr_array_unref(sim->sets);
    g_ptr_array_unref(sim->probes);
    g_ptr_array_unref(sim->operations);
    g_ptr_array_unref(sim->jobs);
    g_ptr_array_unref(sim->reservations);
    g_strfreev(sim->scale.names);
    g_strfreev(sim->scale.keep_alive);
    g_string_free(sim->journal, TRUE);
    g_free(sim->replay);
    g_rand_free(sim->rand);
    g_free(sim);
}

SimNode *sim_node(const Sim *sim, int number)
{
    return each_at(sim->nodes, (unsigned)number - 1);
}

PitStop *sim_stop(const Sim *sim, const SimNode *node)
{
    return world_stop(sim->world, node->vm_id);
}

int sim_count_on(const Sim *sim, const char *image)
{
    int count = 0;

    EACH (const SimNode, node, sim->nodes)
        count += node->actual.exists && node->disk.image == image;
    return count;
}

int sim_wipes(const Sim *sim)
{
    int wipes = 0;

    EACH (const SimNode, node, sim->nodes)
        wipes += node->wipes;
    return wipes;
}

int64_t sim_away_until_ms(const Sim *sim)
{
    return MAX(MAX(sim->daemon_away_until_ms, sim->cloud_away_until_ms),
               MAX(sim->slurm_away_until_ms, sim->slurm_late_until_ms));
}

/* Both ends are included. */
int sim_random(Sim *sim, int from, int to)
{
    return g_rand_int_range(sim->rand, from, to + 1);
}

void sim_log(Sim *sim, const char *format, ...)
{
    va_list args;

    g_string_append_printf(sim->journal, "%9.1f ", (double)(sim->now_ms - START_MS) / SECOND_MS);
    va_start(args, format);
    g_string_append_vprintf(sim->journal, format, args);
    va_end(args);
    g_string_append_c(sim->journal, '\n');
}

void sim_count(const Sim *sim, const char *what)
{
    GHashTable *counts = sim->setup.counts;
    int64_t *count = counts ? g_hash_table_lookup(counts, what) : NULL;

    if (counts && !count)
        g_hash_table_insert(counts, g_strdup(what), count = g_new0(int64_t, 1));
    if (count)
        ++*count;
}

void judge_breach(Sim *sim, Rule rule, const char *format, ...)
{
    va_list args;

    if (sim->breached)
        return;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    sim->breached = true;
    if (rule)
        sim_log(sim, "BREACH of rule %d with seed %u: %s", rule, sim->setup.seed, text);
    else
        sim_log(sim, "BREACH with seed %u: %s", sim->setup.seed, text);
    show_journal(sim);
    g_test_fail();
}

void sim_step(Sim *sim)
{
    sim->now_ms = MAX(sim->now_ms, MIN(sim->next_second_ms, daemon_next_ms(sim)));
    if (sim->now_ms < sim->next_second_ms) {
        daemon_step(sim);
        return;
    }
    sim->next_second_ms += SECOND_MS;
    cloud_tick(sim);
    slurm_tick(sim);
    judge_tick(sim);
}

void sim_run(Sim *sim, int64_t duration_ms)
{
    for (int64_t end_ms = sim->now_ms + duration_ms; sim->now_ms < end_ms && !sim->breached;)
        sim_step(sim);
}

void sim_give_up(Sim *sim, const char *what)
{
    EACH (const PitStop, stop, sim->world->stops)
        sim_log(sim, "%s is %s: %s", stop->node, STEP_NAMES[stop->step], stop->why);
    EACH (const Repair, repair, sim->world->repairs)
        sim_log(sim, "%s's repair is %s: %s", repair->node, STAGE_NAMES[repair->stage],
                repair->why);
    if (sim->world->rollout)
        sim_log(sim, "the rollout is %s: %s", rollout_state(sim->world->rollout),
                sim->world->rollout->why);
    EACH (const Berth, berth, sim->world->berths)
        sim_log(sim, "%s is %s: %s", berth->node, BERTH_STEP_NAMES[berth->step], berth->why);
    judge_breach(sim, RULE_ENDS, "waited for ever for %s", what);
}

bool sim_may_wait(Sim *sim, int64_t since_ms, const char *what)
{
    if (sim->now_ms - since_ms >= LONGEST_WAIT_MS && !sim->breached)
        sim_give_up(sim, what);
    return !sim->breached;
}

static SimNode *node_at(const Sim *sim, Step step)
{
    EACH (SimNode, node, sim->nodes) {
        const PitStop *stop = sim_stop(sim, node);

        if (stop && stop->step == step)
            return node;
    }
    return NULL;
}

SimNode *sim_await_step(Sim *sim, Step step)
{
    SIM_AWAIT(sim, node_at(sim, step));
    g_assert_false(sim->breached);
    return node_at(sim, step);
}

static bool any_held(const Sim *sim)
{
    return node_at(sim, STEP_HELD) != NULL;
}

static bool is_at_rest(const Sim *sim)
{
    const Rollout *rollout = sim->world->rollout;
    bool awaits_decision = breaker_is_open(sim->world) || rollout_is_live(rollout) || any_held(sim);

    EACH (const PitStop, stop, sim->world->stops) {
        bool awaits_person = stop->step == STEP_HELD || pitstop_is_parked(stop) ||
                             (stop->step == STEP_CLOSING && stop->waits && awaits_decision);

        if (!awaits_person || stop->order != ORDER_NONE)
            return false;
    }
    EACH (const SetView, set, sim->world->sets) {
        if (set->update)
            return false;
    }
    return !rollout_is_live(rollout) || rollout->idle;
}

/* It must still be at rest after a while, in which anything that is amiss would have been seen. */
const char *sim_settle(Sim *sim)
{
    int64_t since_ms = sim->now_ms;

    for (int64_t moved_ms = since_ms; sim->now_ms - moved_ms < 3 * MINUTE_MS; sim_step(sim)) {
        if (!sim_may_wait(sim, since_ms, "the rollout to come to rest"))
            break;
        if (!is_at_rest(sim) || sim->now_ms < sim_away_until_ms(sim))
            moved_ms = sim->now_ms;
    }
    judge_rest(sim);
    if (!sim->world->rollout)
        return "none";
    return sim->breached ? "breached" : rollout_state(sim->world->rollout);
}

static Pass *begin_request(Sim *sim)
{
    SIM_AWAIT(sim, daemon_sees_all(sim));
    return daemon_begin(sim);
}

void sim_upgrade(Sim *sim)
{
    Pass *pass = begin_request(sim);
    Rollout *rollout = row_new(&ROLLOUT_ROW, ++sim->world->last_id, 0);

    /* What an earlier rollout has put into service is now simply what the cluster has. */
    EACH (SimNode, node, sim->nodes) {
        node->was_current = node->actual.image == NEW_IMAGE;
        if (!sim_stop(sim, node))
            node->disk.ours = node->disk.unproven = false;
    }
    sim->approved = false;
    rollout->pool = g_strdup("hpc");
    rollout->image = g_strdup(NEW_IMAGE);
    rollout->asked_by = g_strdup("user1");
    rollout->budget.amount = sim->setup.budget;
    rollout->pace = sim->setup.pace;
    rollout->max_wait_ms = sim->setup.max_wait_ms;
    rollout->service_ms = sim->setup.service_ms;
    rollout->auto_approve = !sim->setup.asks_approval;
    rollout->separates = sim->setup.separates;
    rollout->soak_ms = sim->setup.soak_ms;
    rollout_begin(rollout, pass);
    rollout_waive(rollout, (char *[]){(char *)sim->setup.waiver, NULL}, "user1", pass);
    daemon_commit(sim, pass);
}

bool sim_command(Sim *sim, Command *command)
{
    Pass *pass = begin_request(sim);
    bool accepted =
        !sim->breached && sim->world->rollout && command(sim->world->rollout, "user1", pass, NULL);

    daemon_commit(sim, pass);
    return accepted;
}

void sim_order_verify(Sim *sim, const SimNode *node)
{
    Pass *pass = begin_request(sim);
    PitStop *stop = sim_stop(sim, node);

    if (stop && stop->step == STEP_HELD)
        stop->order = ORDER_VERIFY;
    daemon_commit(sim, pass);
}

void sim_reset_breaker(Sim *sim)
{
    Pass *pass = begin_request(sim);

    breaker_reset(pass, "user1");
    daemon_commit(sim, pass);
}
