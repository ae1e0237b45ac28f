#include "daemon/health_view.h"

#include <string.h>

#include "common/text.h"
#include "core/breaker.h"
#include "core/folded.h"

json_t *row_as_stored(const Row *row)
{
    json_t *body = row_to_json(row);

    json_object_set_new(body, "id", json_integer(row->id));
    json_object_set_new(body, "parent", json_integer(row->parent));
    return body;
}

/* And not at a person's wish, or because Slurm will not reopen it: the verdict quotes the check. */
static bool is_held_for_a_check(const PitStop *stop)
{
    return stop && stop->step == STEP_HELD && stop->hold_check && stop->hold && stop->why &&
           strstr(stop->why, stop->hold);
}

json_t *health_evidence(const Health *health, const PitStop *stop)
{
    json_t *routine = health ? health->checks : NULL;

    if (!is_held_for_a_check(stop))
        return evidence_unfold(routine);

    /* What it showed before a wipe or a reboot is no evidence of how it is now. */
    g_autoptr(json_t) found = evidence_unfold(stop->after || stop->touched ? stop->after : routine);
    json_t *evidence = found ? json_copy(found) : json_object(), *checks = json_array();
    json_t *failed =
        json_pack("{ss ss ss}", "name", stop->hold_check, "status", "fail", "detail", stop->hold);

    JSON_EACH (check, json_at(found, "checks")) {
        if (!text_equal(json_text_at(check, "name"), stop->hold_check))
            json_array_append(checks, check);
        else
            json_object_update_missing(failed, check);
    }
    json_array_insert_new(checks, 0, failed);
    json_object_set_new(evidence, "checks", checks);
    json_object_set_new(evidence, "time", json_time(stop->ended_ms));
    return evidence;
}

const char *health_result(const Health *health, const PitStop *stop)
{
    if (is_held_for_a_check(stop))
        return text_equal(stop->hold_check, CHECK_BOOT) ? "unreachable" : "fail";
    if (!health || !health->checked_ms)
        return "unchecked";
    return health->checks ? evidence_result(health->checks) : "unreachable";
}

/* Each of `keys` is NAME or NAME=STORED_NAME. Times are stored in milliseconds, and an enum's
 * "none" is no value. */
static json_t *pick(const json_t *row, const char *keys)
{
    g_auto(GStrv) names = g_strsplit(keys, " ", -1);
    json_t *view = json_object();

    for (char **name = names; *name; name++) {
        char *stored = *name, *key = strsep(&stored, "=");
        json_t *value = json_at(row, stored ? stored : key);

        if (stored && g_str_has_suffix(stored, "_ms"))
            json_object_set_new(view, key, json_time(json_integer_value(value)));
        else if (!value || (stored && text_equal(json_string_value(value), "none")))
            json_object_set_new(view, key, json_null());
        else
            json_object_set(view, key, value);
    }
    return view;
}

json_t *repair_view(const json_t *repair)
{
    json_t *view = pick(repair, "id node vm_id host pool cause asked_by check detail fault=blame "
                                "action=remedy category stage result=cure why report new_vm_id "
                                "started=started_ms ended=ended_ms");
    json_t *done = json_at(repair, "done");

    json_object_set_new(view, "done", done ? json_incref(done) : json_array());
    return view;
}

json_t *casualty_view(const json_t *casualty)
{
    json_t *view =
        pick(casualty, "job name user group partition state exit_code nodes log restarts "
                       "step fault=blame culprit finding action requeued "
                       "started=started_ms ended=ended_ms");
    int64_t ended_ms = json_int_at(casualty, "ended_ms");

    json_object_set_new(view, "time",
                        json_time(ended_ms ? ended_ms : json_int_at(casualty, "since_ms")));
    return view;
}

json_t *upgrade_view(const json_t *pit_stop)
{
    return pick(pit_stop, "upgrade=parent node vm_id purpose image step result=outcome why "
                          "check=failed_check detail=failure started=started_ms ended=ended_ms");
}

json_t *breaker_view(const World *world)
{
    const Breaker *breaker = breaker_is_open(world) ? world->breaker : NULL;

    return json_pack("{sb so so}", "open", breaker != NULL, "since",
                     json_time(breaker ? breaker->opened_ms : 0), "why",
                     json_text(breaker ? breaker->why : NULL));
}

/* The report */

static const json_t *find_check(const json_t *evidence, const char *name)
{
    JSON_EACH (check, json_at(evidence, "checks")) {
        if (text_equal(json_text_at(check, "name"), name))
            return check;
    }
    return NULL;
}

static json_t *outcome_of(const json_t *check)
{
    return check ? pick(check, "status detail fault=fault action=action value") : json_null();
}

static json_t *compare_checks(const json_t *first, const json_t *final)
{
    const json_t *both[] = {first, final};
    json_t *checks = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        JSON_EACH (check, json_at(both[i], "checks")) {
            const char *name = json_text_at(check, "name");

            if (i == 0 || !find_check(first, name))
                json_array_append_new(checks,
                                      json_pack("{so so so}", "name", json_text(name), "first",
                                                outcome_of(find_check(first, name)), "final",
                                                outcome_of(find_check(final, name))));
        }
    }
    return checks;
}

static bool is(const json_t *row, const char *key, const char *name)
{
    return text_equal(json_text_at(row, key), name);
}

/* Routine checks skip the deep ones, whose latest results are then a pit stop's. */
static json_t *with_deep_checks(const json_t *latest, const json_t *verified)
{
    json_t *checks = json_array();

    JSON_EACH (check, json_at(latest, "checks")) {
        const json_t *earlier = find_check(verified, json_text_at(check, "name"));

        json_array_append(checks, is(check, "status", "skip") && is(earlier, "status", "pass")
                                      ? (json_t *)earlier
                                      : check);
    }
    return json_pack("{so}", "checks", checks);
}

static const char *final_result(const Machine *machine, const json_t *last_repair,
                                const char *checked)
{
    if (is(last_repair, "cure", CURE_NAMES[CURE_REPLACED]))
        return "replaced";
    if (is(last_repair, "stage", STAGE_NAMES[STAGE_HELD]))
        return "held";
    if (last_repair && !is(last_repair, "stage", STAGE_NAMES[STAGE_ENDED]))
        return "repairing";
    return machine ? checked : "gone";
}

/* A node that is lost outright has a fault, but no checks to show for it. */
static const json_t *earliest_with_a_result(const json_t *repairs)
{
    JSON_EACH (repair, repairs) {
        if (json_at(repair, "first") || is(repair, "cause", CAUSE_NAMES[CAUSE_FAULT]))
            return repair;
    }
    return NULL;
}

json_t *report_node(const Machine *machine, const Health *health, const PitStop *stop,
                    const json_t *repairs)
{
    const json_t *earliest = earliest_with_a_result(repairs);
    const json_t *last = json_array_get(repairs, json_array_size(repairs) - 1);
    const json_t *verified = json_at(last, "new_vm_id") ? NULL : json_at(last, "final");
    bool checked_since = health && health->checked_ms > json_int_at(last, "ended_ms");
    /* A repair that holds it has told its own story. */
    const PitStop *held =
        is_held_for_a_check(stop) && !is(last, "stage", STAGE_NAMES[STAGE_HELD]) ? stop : NULL;
    g_autoptr(json_t) latest = health_evidence(health, held);
    const json_t *final = held || (health && (checked_since || !verified)) ? latest : verified;
    const char *result =
        final && final == verified ? evidence_result(final) : health_result(health, held);
    g_autoptr(json_t) whole = with_deep_checks(final, verified);
    const json_t *first = earliest ? json_at(earliest, "first") : whole;
    const char *first_result = is(earliest, "cause", CAUSE_NAMES[CAUSE_FAULT]) ? "fail"
                               : earliest ? evidence_result(first)
                                          : result;
    const char *host = health && health->host ? health->host : json_text_at(last, "host");
    json_t *views = json_array();

    JSON_EACH (repair, repairs)
        json_array_append_new(views, repair_view(repair));
    return json_pack("{so so so so sb ss ss so so so}", "name",
                     json_text(machine ? machine_name(machine) : json_text_at(last, "node")),
                     "pool", json_text(machine ? machine->set->pool : json_text_at(last, "pool")),
                     "vm_id", json_text(machine ? machine->vm_id : json_text_at(last, "vm_id")),
                     "host", json_text(host), "lemon", health && health->lemon, "first_result",
                     first_result, "final_result",
                     final_result(machine, last, held ? "held" : result), "checked",
                     json_text(json_text_at(final, "time")), "checks", compare_checks(first, whole),
                     "repairs", views);
}
