/* Each kind is a function that gives false if it does not apply to this cluster at this moment. */
#include "trouble.h"

#include "core/drain.h"
#include "core/service.h"
#include "parts.h"
#include "pools.h"

enum { MOST_VMS = 40 };

static bool heads(Sim *sim)
{
    return sim_random(sim, 0, 1);
}

static bool is_in_service(const SimNode *node)
{
    return node->actual.exists && node->joined && node->marks.power == POWER_ON;
}

/* The daemon, and what lies between it and the world. */

static bool crash(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    sim_crash(sim, heads(sim));
    return true;
}

static bool crash_at_a_commit(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    if (heads(sim))
        sim->crash_at_commit = sim->commits + sim_random(sim, 1, 20);
    else
        sim->crash_in_commit = sim_random(sim, 1, 20);
    sim->crash_loses_effects = heads(sim);
    return true;
}

static bool begin_outage(Sim *sim, const char *what, int64_t *until_ms)
{
    int seconds = sim_random(sim, 1, sim_random(sim, 0, 7) ? 200 : 4000);

    sim_log(sim, "* %s goes away for %d s", what, seconds);
    *until_ms = MAX(*until_ms, sim->now_ms + seconds * SECOND_MS);
    return true;
}

static bool stop_daemon(Sim *sim, SimNode *node)
{
    return begin_outage(sim, "the daemon", &sim->daemon_away_until_ms) && crash(sim, node);
}

static bool reboot_host(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    sim_reboot_host(sim);
    return true;
}

static bool lose_slurm(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    return begin_outage(sim, "Slurm", &sim->slurm_away_until_ms);
}

static bool lose_cloud(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    return begin_outage(sim, "the cloud", &sim->cloud_away_until_ms);
}

static bool restart_controller(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    slurm_forget(sim);
    return true;
}

static bool spoil_replies(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    *(heads(sim) ? &sim->lost_replies : &sim->late_replies) = sim_random(sim, 1, 8);
    return true;
}

static bool set_clock(Sim *sim, int sign)
{
    int seconds = sign * sim_random(sim, 1, heads(sim) ? 300 : 7200);

    sim_log(sim, "* the wall clock jumps by %d s", seconds);
    sim->clock_error_ms += seconds * SECOND_MS;
    return true;
}

static bool set_clock_forward(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    return set_clock(sim, 1);
}

static bool set_clock_back(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    return set_clock(sim, -1);
}

/* The cloud. */

static bool spoil_writes(Sim *sim, Mishap worst, int most)
{
    bool disks = heads(sim);

    *(disks ? &sim->disk_mishap : &sim->model_mishap) = sim_random(sim, 1, worst);
    *(disks ? &sim->disk_mishaps : &sim->model_mishaps) = sim_random(sim, 1, most);
    return true;
}

static bool delay_a_write(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    if (sim_random(sim, 0, 2))
        return spoil_writes(sim, MISHAP_REPLY_LOST, 1);
    sim->late_requests = 1;
    return true;
}

static bool fail_writes(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    return spoil_writes(sim, MISHAP_COUNT - 1, 4);
}

static bool evict(Sim *sim, SimNode *node)
{
    if (!sim->setup.spot || !node->actual.exists || node->preempt_ms)
        return false;
    cloud_evict(sim, node);
    return true;
}

static bool run_short(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    if (sim->setup.managed)
        *(heads(sim) ? &sim->quota : &sim->stock) = sim_random(sim, 0, sim->setup.nodes + 2);
    return sim->setup.managed;
}

/* Machines. */

static bool spoil_disks(Sim *sim, SimNode *node)
{
    Flaw flaw = sim_random(sim, 1, FLAW_FAILED_EPILOG);
    bool only_new = heads(sim);

    sim_log(sim, "* %s gets flaw %d on its next disks%s", node->vm_id, flaw,
            only_new ? " with the new image" : "");
    *(only_new ? &node->flaw_on_new : &node->flaw_on_any) = flaw;
    return true;
}

static bool spoil_boots(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    if (!sim->setup.managed)
        return false;
    sim->boot_flaw = sim->boot_flaw ? FLAW_NONE : sim_random(sim, 1, FLAW_NO_SLURMD);
    sim_log(sim, "* new VMs get flaw %d", sim->boot_flaw);
    return true;
}

static bool hang(Sim *sim, SimNode *node)
{
    if (is_in_service(node))
        guest_hang(sim, node, sim_random(sim, 30, 2000) * SECOND_MS);
    return is_in_service(node);
}

static bool break_hardware(Sim *sim, SimNode *node)
{
    if (!is_in_service(node) || sim->setup.policy.mode == REPAIR_OFF)
        return false;
    if (sim_random(sim, 0, 3) == 0)
        node_log_xid(sim, node);
    else
        node_sicken(sim, node, sim_random(sim, REMEDY_REBOOT, REMEDY_REPLACE));
    if (node->job_ends_ms && heads(sim)) {
        node->job_ends_ms = 0;
        job_fail(sim, node, "user1");
    }
    return true;
}

/* People who do not use Pitcrew. */

static bool submit_jobs(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    if (sim->setup.managed)
        submit(sim, sim_random(sim, 1, 4), sim_random(sim, 5, 600) * SECOND_MS);
    return sim->setup.managed;
}

static bool drain_in_slurm(Sim *sim, SimNode *node)
{
    admin_drain(sim, node);
    return node->joined;
}

static bool resume_in_slurm(Sim *sim, SimNode *node)
{
    if (!is_in_service(node) || !(node->marks.drained || node->marks.down))
        return false;
    admin_resume(sim, node);
    return true;
}

static bool reserve_in_slurm(Sim *sim, SimNode *node)
{
    if (node->joined)
        admin_reserve(sim, node, !node->their_reservation);
    return node->joined;
}

static bool power_down_in_slurm(Sim *sim, SimNode *node)
{
    if (!sim->setup.managed || !is_in_service(node))
        return false;
    admin_power_down(sim, node);
    return true;
}

static bool add_vm(Sim *sim, SimNode *node)
{
    if (sim->setup.managed || sim->nodes->len >= MOST_VMS)
        return false;
    cloud_add(sim, node->set);
    return true;
}

static bool delete_vm(Sim *sim, SimNode *node)
{
    if (!node->actual.exists)
        return false;
    cloud_delete(sim, node);
    return true;
}

static bool change_model(Sim *sim, SimNode *node, const char *image)
{
    if (rollout_is_live(sim->world->rollout))
        cloud_change_model(sim, node->set, image);
    return rollout_is_live(sim->world->rollout);
}

static bool change_setting(Sim *sim, SimNode *node)
{
    return change_model(sim, node, NULL);
}

static bool change_image(Sim *sim, SimNode *node)
{
    return change_model(sim, node, THIRD_IMAGE);
}

/* Administrators. */

bool trouble_may_upgrade(const Sim *sim)
{
    const Rollout *rollout = sim->world->rollout;

    return !rollout ||
           (!rollout_is_live(rollout) && !sim->approved && rollout->result != RESULT_FAILED);
}

static bool upgrade(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    if (!trouble_may_upgrade(sim))
        return false;
    sim_upgrade(sim);
    return true;
}

static bool steer_upgrade(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    static Command *const COMMANDS[] = {rollout_pause,   rollout_resume,    rollout_resume,
                                        rollout_approve, rollout_roll_back, rollout_cancel};

    return sim->world->rollout &&
           sim_command(sim, COMMANDS[sim_random(sim, 0, G_N_ELEMENTS(COMMANDS) - 1)]);
}

static bool resume_node(Sim *sim, SimNode *node)
{
    const PitStop *stop = sim_stop(sim, node);

    if (!stop || stop->step != STEP_HELD)
        return false;
    sim_order_verify(sim, node);
    return true;
}

/* NULL unless the daemon knows it, and its node. */
static const Machine *machine_of(Sim *sim, const SimNode *node)
{
    const Machine *machine = world_machine(sim->world, node->vm_id);

    return daemon_sees_all(sim) && machine && machine->node ? machine : NULL;
}

static bool drain_node(Sim *sim, SimNode *node)
{
    const Machine *machine = machine_of(sim, node);

    if (!machine || !drain_may_begin(sim->world, machine, NULL))
        return false;

    Pass *pass = daemon_begin(sim);

    node->asked_for = true;
    drain_begin(pass, machine, "user1", NULL);
    daemon_commit(sim, pass);
    return true;
}

static bool request_repair(Sim *sim, SimNode *node)
{
    const Machine *machine = machine_of(sim, node);
    Remedy remedy = sim_random(sim, REMEDY_REBOOT, REMEDY_REPLACE);
    g_autoptr(Pass) pass = daemon_begin(sim);

    if (!machine || !repair_may_request(pass, machine, remedy, NULL))
        return false;
    node->asked_for = true;
    node->reimage_asked |= remedy == REMEDY_REIMAGE;
    repair_request(pass, machine, remedy, "user1");
    daemon_commit(sim, g_steal_pointer(&pass));
    return true;
}

static bool call_off_repair(Sim *sim, SimNode *node)
{
    Repair *repair = machine_of(sim, node) ? repair_of(sim->world, node->vm_id) : NULL;
    g_autoptr(Pass) pass = daemon_begin(sim);

    if (!repair || !repair_withdraw(repair, pass, "user1", false, NULL))
        return false;
    daemon_commit(sim, g_steal_pointer(&pass));
    return true;
}

static bool restart_workers(Sim *sim, SimNode *node G_GNUC_UNUSED)
{
    Service *service = sim->world->service;

    if (!sim->setup.managed || !daemon_sees_all(sim) || rollout_is_live(sim->world->rollout))
        return false;

    Pass *pass = daemon_begin(sim);

    sim_log(sim, "* a restart of the workers is %s",
            service_is_live(service) ? "cancelled" : "asked for");
    EACH (SimNode, worker, sim->nodes)
        worker->asked_for = true;
    if (service_is_live(service))
        service_cancel(service, pass, "user1");
    else
        service_begin(pass, SERVICE_RESTART_WORKERS, false, NULL, "user1");
    daemon_commit(sim, pass);
    return true;
}

static bool resize_pool(Sim *sim, SimNode *node)
{
    if (!sim->setup.managed || node->number < 2)
        return false;
    (sim->retired >> node->number & 1 ? restore : retire)(sim, node->number);
    return true;
}

static const struct Trouble {
    const char *name;
    bool (*befall)(Sim *sim, SimNode *node);
    int weight;
    bool harms;
} TROUBLES[] = {
    {"crashes between commits", crash, 1},
    {"crashes lying in wait", crash_at_a_commit, 4},
    {"outages of the daemon", stop_daemon, 1},
    {"reboots of its host", reboot_host, 1},
    {"outages of Slurm", lose_slurm, 1},
    {"outages of the cloud", lose_cloud, 1},
    {"controller restarts", restart_controller, 3},
    {"spells of bad replies", spoil_replies, 3},
    {"clock jumps forward", set_clock_forward, 1},
    {"clock jumps back", set_clock_back, 1},
    {"spells of slow writes", delay_a_write, 3},
    {"spells of failing writes", fail_writes, 3, true},
    {"evictions", evict, 3, true},
    {"shortages", run_short, 1, true},
    {"flawed disks", spoil_disks, 1, true},
    {"flawed boots", spoil_boots, 1, true},
    {"hung guests", hang, 1, true},
    {"hardware faults", break_hardware, 5, true},
    {"bursts of jobs", submit_jobs, 8},
    {"drains by others", drain_in_slurm, 1, true},
    {"resumes by others", resume_in_slurm, 2},
    {"reservations by others", reserve_in_slurm, 1},
    {"power-downs by others", power_down_in_slurm, 1, true},
    {"VMs added by others", add_vm, 1},
    {"VMs deleted by others", delete_vm, 1, true},
    {"settings changed by others", change_setting, 1},
    {"images changed by others", change_image, 1, true},
    {"upgrades started", upgrade, 6},
    {"upgrades steered", steer_upgrade, 4},
    {"nodes resumed", resume_node, 4},
    {"nodes drained", drain_node, 1},
    {"repairs asked for", request_repair, 3},
    {"repairs called off", call_off_repair, 2},
    {"restarts of all workers", restart_workers, 1},
    {"pools resized", resize_pool, 3},
};

const char *trouble_name(unsigned index)
{
    return index < G_N_ELEMENTS(TROUBLES) ? TROUBLES[index].name : NULL;
}

static void befall(Sim *sim, bool may_harm)
{
    enum { HEAVIEST = 8 };

    for (;;) {
        const struct Trouble *trouble = &TROUBLES[sim_random(sim, 0, G_N_ELEMENTS(TROUBLES) - 1)];

        if (sim_random(sim, 1, HEAVIEST) <= trouble->weight && (may_harm || !trouble->harms) &&
            trouble->befall(sim, sim_node(sim, sim_random(sim, 1, (int)sim->nodes->len)))) {
            sim_count(sim, trouble->name);
            return;
        }
    }
}

void trouble_annoy(Sim *sim)
{
    befall(sim, false);
}

void trouble_disturb(Sim *sim)
{
    befall(sim, true);
}

void trouble_cease(Sim *sim)
{
    sim_log(sim, "* the trouble ceases");
    sim->disk_mishaps = sim->model_mishaps = sim->lost_replies = sim->late_replies = 0;
    sim->crash_at_commit = sim->crash_in_commit = sim->late_requests = 0;
    sim->quota = sim->stock = G_MAXINT;
    sim->boot_flaw = FLAW_NONE;
    sim->setup.load = 0;
    sim->version++;
    EACH (SimNode, node, sim->nodes) {
        if (node->their_reservation)
            admin_reserve(sim, node, false);
        if (node->their_drain ||
            (node->marks.down && g_str_has_prefix(node->marks.reason, THEIR_REASON)))
            admin_resume(sim, node);
        /* Slurm will not resume one that registered badly. */
        if (node->their_drain && sim->setup.managed && !node->actual.exists)
            admin_power_down(sim, node);
    }
}
