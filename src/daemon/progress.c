#include "daemon/progress.h"

#include "common/each.h"
#include "common/text.h"
#include "core/folded.h"
#include "core/image.h"
#include "core/pool.h"
#include "daemon/daemon.h"

static bool is_gone(const World *world, const Member *member)
{
    const SetView *set = world_machine(world, member->vm_id) ? NULL : world_set(world, member->set);

    return set && set->instances;
}

static const char *member_state(const World *world, const Member *member, const PitStop *stop)
{
    if (stop && pitstop_is_working(stop))
        return "working";
    if (is_gone(world, member))
        return "gone";
    return MEMBER_STATE_NAMES[member->claimed && member->state == MEMBER_WAITING ? MEMBER_EXCUSED
                                                                                 : member->state];
}

/* The options that bear on users' jobs, and what has come of them. */
static void add_promises(const Rollout *rollout, json_t *description)
{
    json_t *long_jobs = json_array(), *entry = NULL;
    const char *id = NULL;

    json_object_foreach (rollout->evictions, id, entry) {
        const char *step = json_text_at(entry, "step");

        json_array_append_new(long_jobs, json_pack("{ss ss? ss? ss}", "id", id, "user",
                                                   json_text_at(entry, "user"), "nodes",
                                                   json_text_at(entry, "nodes"), "step",
                                                   step ? step : "listed"));
    }
    g_autoptr(json_t) promises =
        json_pack("{sb so sb so so so so so}", "allow_mixed", !rollout->separates, "by",
                  json_time(rollout->deadline_ms), "deadline_lost", rollout->deadline_lost,
                  "window", json_time(rollout->window_ms), "hours", json_text(rollout->hours),
                  "waiting_job", json_text(rollout->starved), "refusal",
                  json_text(rollout->refusal), "long_jobs", long_jobs);

    json_object_update(description, promises);
}

static json_t *describe_rollout(const Rollout *rollout)
{
    g_autofree char *budget = budget_format(rollout->budget);
    json_t *description = json_pack(
        "{sI ss sb sb so so ss ss ss ss ss so so so}", "id", (json_int_t)rollout->row.id, "state",
        rollout_state(rollout), "ended", !rollout_is_live(rollout), "needs_person",
        rollout_is_live(rollout) && rollout->idle, "why", json_text(rollout->why), "trouble",
        json_text(rollout->trouble), "pool", rollout->pool, "image", rollout->image, "version",
        image_version(rollout->image), "max_unavailable", budget, "pace", PACE_NAMES[rollout->pace],
        "ticket", json_text(rollout->ticket), "started_at", json_time(rollout->started_ms),
        "ended_at", json_time(rollout->ended_ms));

    json_object_set_new(description, "turned_by_fault", json_boolean(rollout->turned_by_fault));
    add_promises(rollout, description);
    return description;
}

json_t *progress_summary(const World *world)
{
    const Rollout *rollout = world->rollout;
    json_t *progress = describe_rollout(rollout);
    json_t *counts =
        json_pack("{si si si}", "total", (int)rollout->members->len, "working", 0, "gone", 0);
    int under_curfew = 0;

    for (const char *const *name = MEMBER_STATE_NAMES; *name; name++)
        json_object_set_new(counts, *name, json_integer(0));
    EACH (const Member, member, rollout->members) {
        json_t *count =
            json_object_get(counts, member_state(world, member, world_stop(world, member->vm_id)));

        json_integer_set(count, json_integer_value(count) + 1);
        under_curfew += member->curfew_ms != 0;
    }
    json_object_set_new(progress, "budget",
                        json_integer(pool_budget(world, rollout->pool, rollout->budget)));
    json_object_set_new(progress, "under_curfew", json_integer(under_curfew));
    json_object_set_new(progress, "counts", counts);
    return progress;
}

json_t *progress_to_json(const World *world)
{
    json_t *progress = progress_summary(world), *nodes = json_array();

    EACH (const Member, member, world->rollout->members) {
        const Machine *machine = world_machine(world, member->vm_id);
        const PitStop *stop = world_stop(world, member->vm_id);
        const char *state = member_state(world, member, stop);

        if (stop && stop->step == STEP_OPENED)
            stop = NULL;
        json_array_append_new(
            nodes,
            json_pack("{so ss so ss so so sb}", "name", json_text(member->name), "vm_id",
                      member->vm_id, "image",
                      json_text(machine ? image_version(machine->instance->image) : NULL), "state",
                      state, "step", json_text(stop ? STEP_NAMES[stop->step] : NULL), "why",
                      json_text(stop ? stop->why : member->note), "canary", member->canary));
    }
    json_object_set_new(progress, "nodes", nodes);
    return progress;
}

static json_t *failure_to_json(const char *check, const char *detail)
{
    return check ? json_pack("{so so}", "check", json_text(check), "detail", json_text(detail))
                 : json_null();
}

static json_t *stop_to_json(const PitStop *stop)
{
    json_t *applied = stop->touched ? json_pack("{sb sb}", "before", !stop->model_was_stale,
                                                "after", stop->model_is_latest)
                                    : json_null();

    return json_pack("{sI ss ss ss so so so so? so? so? so so so so so so}", "id",
                     (json_int_t)stop->row.id, "purpose", PURPOSE_NAMES[stop->purpose], "image",
                     stop->image, "outcome", OUTCOME_NAMES[stop->outcome], "summary",
                     json_text(stop->why), "started_at", json_time(stop->started_ms), "ended_at",
                     json_time(stop->ended_ms), "before", evidence_unfold(stop->before),
                     "at_failure", evidence_unfold(stop->at_failure), "after",
                     evidence_unfold(stop->after), "latest_model_applied", applied, "failure",
                     failure_to_json(stop->failed_check, stop->failure), "held_for",
                     failure_to_json(stop->hold_check, stop->hold), "at_fault",
                     json_text(stop->fault ? FAULT_NAMES[stop->fault] : NULL), "not_probed",
                     json_text(stop->unprobed), "logs", json_strv(stop->logs));
}

static json_t *member_record(const Member *member, const World *present, json_t *stops)
{
    const json_t *after = NULL;

    JSON_EACH (stop, stops)
        after = json_at(stop, "after") ? json_at(stop, "after") : after;
    return json_pack("{so ss ss sb so so so? sO? so}", "name", json_text(member->name), "vm_id",
                     member->vm_id, "state", member_state(present, member, NULL), "canary",
                     member->canary, "note", json_text(member->note), "old_image",
                     json_text(member->state == MEMBER_CURRENT ? NULL : member->old_image),
                     "before", evidence_unfold(member->baseline), "after", after, "pit_stops",
                     stops ? json_incref(stops) : json_array());
}

/* Laid out as a case of the forecast, whose price and GPUs for a node it borrows. */
static json_t *outcome_to_json(const Rollout *rollout)
{
    static const char *const IN_PROPORTION[] = {"lost_gpu_hours", "cost"};
    const json_t *expected = json_at(rollout->plan, "forecast.expected");
    double hours = (double)rollout_lost_node_ms(rollout, daemon_now_ms()) / HOUR_MS;
    double expected_hours = json_number_value(json_at(expected, "lost_node_hours"));
    json_t *finish = rollout->ended_ms
                         ? json_real((double)(rollout->ended_ms - rollout->started_ms) / HOUR_MS)
                         : json_null();
    json_t *outcome = json_pack("{so sf si}", "finish_hours", finish, "lost_node_hours", hours,
                                "peak_unavailable", rollout->peak_unavailable);

    for (size_t i = 0; i < G_N_ELEMENTS(IN_PROPORTION); i++) {
        const json_t *figure = expected_hours > 0 ? json_at(expected, IN_PROPORTION[i]) : NULL;

        json_object_set_new(outcome, IN_PROPORTION[i],
                            figure ? json_real(json_number_value(figure) * hours / expected_hours)
                                   : json_null());
    }
    return outcome;
}

json_t *record_to_json(const World *history, const World *present)
{
    const Rollout *rollout = history->rollout;
    g_autoptr(json_t) stops_by_vm = json_object();
    json_t *record = describe_rollout(rollout), *nodes = json_array(), *left = json_array();

    EACH (const PitStop, stop, history->stops) {
        if (!json_object_get(stops_by_vm, stop->vm_id))
            json_object_set_new(stops_by_vm, stop->vm_id, json_array());
        json_array_append_new(json_object_get(stops_by_vm, stop->vm_id), stop_to_json(stop));
    }
    EACH (const Member, member, rollout->members) {
        json_array_append_new(
            nodes, member_record(member, present, json_object_get(stops_by_vm, member->vm_id)));
        if (member->state != MEMBER_UPGRADED && member->state != MEMBER_CURRENT &&
            !is_gone(present, member))
            json_array_append_new(left, json_text(member->name));
    }
    g_autoptr(json_t) more =
        json_pack("{so so so so sO? so so}", "asked_by", json_text(rollout->asked_by),
                  "approved_by", json_text(rollout->approved_by), "approved_at",
                  json_time(rollout->approved_ms), "waivers", json_strv(rollout->waivers), "plan",
                  rollout->plan, "nodes", nodes, "still_on_old_image", left);
    json_t *forecast = json_at(rollout->plan, "forecast");

    json_object_update(record, more);
    json_object_set(record, "forecast", forecast ? forecast : json_null());
    json_object_set_new(record, "outcome", outcome_to_json(rollout));
    return record;
}
