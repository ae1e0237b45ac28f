/* What people may ask of a rollout, and when. */
#include "core/rollout_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"

static bool allow(bool allowed, const Rollout *rollout, const char *verb, const char *remedy,
                  Error **err)
{
    if (!allowed)
        error_set(err, ERR_CONFLICT, remedy, "cannot %s an upgrade whose state is %s", verb,
                  rollout_state(rollout));
    return allowed;
}

static void unstick(Rollout *rollout)
{
    EACH (ModelLock, lock, rollout->locks)
        g_clear_pointer(&lock->stuck, g_free);
}

bool rollout_pause(Rollout *rollout, const char *who, Pass *pass, Error **err)
{
    g_autofree char *why = g_strdup_printf("paused by %s", who);

    if (!allow(rollout_is_live(rollout) && rollout->halt != HALT_CANCELLED, rollout, "pause", NULL,
               err))
        return false;
    if (pass)
        rollout_halt(rollout, pass, HALT_PAUSED, why);
    return true;
}

bool rollout_approve(Rollout *rollout, const char *who, Pass *pass, Error **err)
{
    bool asked = rollout->phase == PHASE_APPROVAL || rollout->phase == PHASE_SOAK;

    if (!allow(rollout_is_live(rollout) && rollout->halt == HALT_NONE && asked, rollout, "approve",
               rollout->halt != HALT_NONE ? "Use `pitcrew upgrade resume`."
                                          : "Approval is asked for once the canary has passed.",
               err))
        return false;
    if (pass)
        rollout_prove(rollout, pass, who);
    return true;
}

bool rollout_cancel(Rollout *rollout, const char *who, Pass *pass, Error **err)
{
    g_autofree char *why = g_strdup_printf("cancelled by %s", who);

    if (!allow(rollout_is_live(rollout), rollout, "cancel", NULL, err))
        return false;
    if (pass) {
        rollout->commits = false;
        unstick(rollout);
        rollout_halt(rollout, pass, HALT_CANCELLED, why);
    }
    return true;
}

const char *rollout_fallback(const Rollout *rollout, const ModelLock *lock, const ScaleSet *model)
{
    bool is_theirs = !rollout_is_live(rollout) && !image_equal(model->image, lock->expected) &&
                     !image_equal(model->image, lock->writing) &&
                     !image_equal(model->image, rollout->image);

    return is_theirs ? model->image : lock->fallback;
}

bool rollout_roll_back(Rollout *rollout, const char *who, Pass *pass, Error **err)
{
    g_autofree char *why = g_strdup_printf("%s asked for a rollback", who);

    if (!allow(rollout->result != RESULT_ROLLED_BACK, rollout, "roll back", NULL, err))
        return false;
    if (!pass)
        return true;

    /* Models were nobody's concern while it was over, so they are taken as they are now. */
    EACH (ModelLock, lock, rollout_is_live(rollout) ? NULL : rollout->locks) {
        const ScaleSet *model = world_set(pass->world, lock->set)->model;

        text_set(&lock->fallback, rollout_fallback(rollout, lock, model));
        text_set(&lock->expected, model->image);
        text_set(&lock->settings_hash, model->settings_hash);
    }
    EACH (PitStop, stop, pass->world->stops) {
        if (rollout_owns(rollout, stop) && stop->step == STEP_HELD && stop->fault != FAULT_NODE) {
            text_set(&stop->fallback, rollout_member(rollout, stop->vm_id)->old_image);
            stop->order = ORDER_RESTORE;
        }
    }
    unstick(rollout);
    rollout_turn_round(rollout, pass, false, why);
    members_reconsider(rollout, pass->world);
    return true;
}

bool rollout_resume(Rollout *rollout, const char *who, Pass *pass, Error **err)
{
    bool halted = rollout->halt == HALT_PAUSED || (rollout->halt == HALT_FAILED && rollout->idle);
    const char *remedy = rollout->halt == HALT_FAILED       ? "Wait until it has stopped."
                         : rollout->phase == PHASE_APPROVAL ? "Use `pitcrew upgrade approve`."
                                                            : NULL;

    if (!allow(rollout_is_live(rollout) && halted, rollout, "resume", remedy, err))
        return false;
    if (!pass)
        return true;

    rollout->halt = HALT_NONE;
    rollout->idle = false;
    g_clear_pointer(&rollout->intrusion, g_free);
    rollout->skips = 0;
    rollout->blind_ms = 0;
    rollout->announced = false;
    g_clear_pointer(&rollout->requests, g_hash_table_unref);
    rollout->commits = rollout->phase == PHASE_WAVES;
    unstick(rollout);
    members_reconsider(rollout, pass->world);
    text_setf(&rollout->why, "resumed by %s", who);
    text_set(&rollout->trouble, rollout->phase == PHASE_ROLLBACK ? rollout->why : NULL);
    pass_note(pass, "resumed", NULL, "%s", rollout->why);
    return true;
}

void rollout_waive(Rollout *rollout, char *const *checks, const char *who, Pass *pass)
{
    for (; checks && *checks; checks++) {
        if (text_listed(rollout->waivers, *checks))
            continue;
        text_append(&rollout->waivers, *checks);
        pass_note(pass, "waived", NULL, "%s waived the check %s", who, *checks);
    }
    EACH (PitStop, stop, pass->world->stops) {
        if (rollout_owns(rollout, stop))
            row_set_list(&stop->waivers, rollout->waivers);
    }
}

void rollout_allow_mixing(Rollout *rollout, const char *who, Pass *pass)
{
    if (rollout->separates)
        pass_note(pass, "mixing", NULL, "%s allowed jobs across both images", who);
    rollout->separates = false;
}
