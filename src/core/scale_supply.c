/* Backing off when VMs cannot be had, and stopping when they keep failing to boot. */
#include "core/scale_parts.h"

#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/message.h"
#include "core/rollout.h"
#include "core/shortage.h"

enum { FIRST_PAUSE_IN_POLLS = 6, MOST_DOUBLINGS = 4, MOST_BOOT_FAILURES = 3, LONGEST_REASON = 160 };

static const Field FIELDS[] = {
    FIELD(Supply, set, TEXT),          FIELD(Supply, reason, TEXT),
    FIELD(Supply, detail, TEXT),       FIELD(Supply, node, TEXT),
    FIELD(Supply, logs, TEXT),         FIELD(Supply, troubled_ms, INT64),
    FIELD(Supply, retry_ms, INT64),    FIELD(Supply, setbacks, INT),
    FIELD(Supply, boot_failures, INT), FIELD(Supply, stopped, BOOL),
    FIELD(Supply, version, INT),       FIELD(Supply, image, TEXT),
    FIELD(Supply, strangers, LIST),    FIELD(Supply, script, JSON),
    FIELD(Supply, boot, JSON),         {0},
};

const RowType SUPPLY_ROW = {"supply", sizeof(Supply), FIELDS};

Supply *scale_supply(const World *world, const SetView *set)
{
    EACH (Supply, supply, world->supplies) {
        if (g_ascii_strcasecmp(supply->set, set->id) == 0)
            return supply;
    }
    return NULL;
}

Supply *supply_of(Pass *pass, const SetView *set)
{
    Supply *supply = scale_supply(pass->world, set);

    if (!supply) {
        supply = row_new(&SUPPLY_ROW, 0, 0);
        supply->set = g_strdup(set->id);
        world_add_row(pass->world, &supply->row);
    }
    return supply;
}

bool supply_is_halted(const Supply *supply, int64_t now_ms)
{
    return supply && (supply->stopped || now_ms < supply->retry_ms);
}

static void forget(Supply *supply)
{
    g_clear_pointer(&supply->reason, g_free);
    g_clear_pointer(&supply->detail, g_free);
    g_clear_pointer(&supply->node, g_free);
    g_clear_pointer(&supply->logs, g_free);
    row_set_json(&supply->script, NULL);
    supply->setbacks = supply->boot_failures = 0;
    supply->retry_ms = 0;
    supply->stopped = false;
}

void supply_reset(Supply *supply, Pass *pass, const char *who)
{
    pass_note(pass, "scaling", NULL, "%s has let pool %s try again", who,
              world_set(pass->world, supply->set)->pool);
    forget(supply);
}

/* What new VMs would have; not what the model names in passing, for a canary. */
static const char *resting_image(const World *world, const SetView *set)
{
    const ModelLock *lock = rollout_lock(world->rollout, set);

    return lock ? lock->resting : set->model ? set->model->image : NULL;
}

void supply_next(Yard *yard)
{
    Supply *supply = yard->supply;
    const char *image = resting_image(yard->world, yard->set);

    if (!supply_is_halted(supply, yard->pass->now_ms))
        return;
    if (supply->version != yard->world->version)
        supply_reset(supply, yard->pass, "a change of the definition");
    else if (image && supply->image && !image_equal(image, supply->image))
        supply_reset(supply, yard->pass, "a change of image");
}

/* Nodes that were wanted together fail together, and count once. */
static bool is_news(const Supply *supply, const Berth *berth)
{
    return !supply->stopped && (!supply->reason || berth->wanted_ms > supply->troubled_ms);
}

static void set_reason(Supply *supply, const char *reason)
{
    g_free(supply->reason);
    supply->reason = closure_reason(reason, LONGEST_REASON);
}

static void tell(const Supply *supply, Pass *pass, Severity severity, const char *fate)
{
    const SetView *set = world_set(pass->world, supply->set);
    g_autofree char *title = g_strdup_printf("Pool %s %s", set->pool, fate);

    message_send(pass, &(Message){"scaling", severity, title, supply->detail, set->partition,
                                  (char *[]){supply->node, NULL}});
}

static void set_back(Supply *supply, Pass *pass, Berth *berth, const char *reason,
                     const char *detail)
{
    if (is_news(supply, berth)) {
        int64_t pause_ms = FIRST_PAUSE_IN_POLLS * pass->world->timing.guest_poll_ms
                           << MIN(supply->setbacks, MOST_DOUBLINGS);
        g_autofree char *pause = duration_format(pause_ms);

        set_reason(supply, reason);
        text_set(&supply->detail, detail);
        text_set(&supply->node, berth->node);
        g_clear_pointer(&supply->logs, g_free);
        row_set_json(&supply->script, NULL);
        supply->version = pass->world->version;
        text_set(&supply->image, resting_image(pass->world, world_set(pass->world, supply->set)));
        supply->troubled_ms = pass->now_ms;
        supply->retry_ms = pass->now_ms + pause_ms;
        pass_note(pass, "scaling", berth->node, "no node of its pool is started for %s: %s", pause,
                  detail);
        if (supply->setbacks++ == 0)
            tell(supply, pass, SEVERITY_WARNING, "is short of nodes");
    }
    /* A straggler's node must be set down too, or it would at once be given another VM. */
    supply->retry_ms = MAX(supply->retry_ms, pass->now_ms + pass->world->timing.guest_poll_ms);
    EACH (PitStop, stop, berth->replaces ? pass->world->stops : NULL) {
        if (text_equal(stop->node, berth->node))
            text_set(&stop->cloud_failure, detail);
    }
    berth_let_go(berth, pass, detail);
}

void supply_fall_short(Supply *supply, Pass *pass, Berth *berth, const char *refusal)
{
    static const char *const FORMS[] = {
        [SHORTAGE_NONE] = "Azure did not make a VM of size",
        [SHORTAGE_QUOTA] = "no quota left for",
        [SHORTAGE_STOCK] = "Azure is out of",
    };
    const ScaleSet *model = world_set(pass->world, supply->set)->model;
    g_autofree char *reason = g_strdup_printf("%s %s", FORMS[shortage_of(refusal)],
                                              model && model->size ? model->size : "this size");
    g_autofree char *detail = g_strdup_printf("%s: %s", reason, refusal);

    set_back(supply, pass, berth, reason, detail);
}

void supply_lose(Supply *supply, Pass *pass, Berth *berth, const char *reason)
{
    g_autofree char *detail = g_strdup_printf("%s, that of %s", reason, berth->node);

    set_back(supply, pass, berth, reason, detail);
}

static void stop(Supply *supply, Pass *pass)
{
    const SetView *set = world_set(pass->world, supply->set);
    g_autofree char *reason =
        g_strdup_printf("stopped after %d failed boots, see pitcrew status", supply->boot_failures);

    set_reason(supply, reason);
    supply->stopped = true;
    pass_note(pass, "scaling", NULL,
              "pool %s starts no more nodes until its definition changes, or somebody runs "
              "`pitcrew cluster scale --retry`",
              set->pool);
    tell(supply, pass, SEVERITY_CRITICAL, "has stopped starting nodes");
}

void supply_fail_boot(Supply *supply, Pass *pass, Berth *berth, const char *check,
                      const char *detail)
{
    g_autofree char *reason =
        g_strdup_printf("boot failed (%s: %.*s)", check, (int)strcspn(detail, "\n"), detail);
    g_autofree char *whole =
        g_strdup_printf("%s failed to boot (%s): %s", berth->node, check, detail);
    const Machine *machine = world_machine(pass->world, berth->vm_id);
    bool counts = is_news(supply, berth);

    set_back(supply, pass, berth, reason, whole);
    if (counts && machine && machine->guest)
        row_set_json(&supply->script, json_incref(machine->guest->failed_script));
    if (counts && ++supply->boot_failures >= MOST_BOOT_FAILURES)
        stop(supply, pass);
}

/* One that was wanted together with those that failed does not end their pause. */
void supply_succeed(Supply *supply, Pass *pass, const Berth *berth)
{
    if (!supply->reason || supply->stopped)
        return;
    supply->boot_failures = 0;
    if (berth->wanted_ms <= supply->troubled_ms)
        return;
    pass_note(pass, "scaling", berth->node, "its pool gets nodes again");
    forget(supply);
}
