#include "core/model_lock.h"

#include "common/text.h"
#include "core/image.h"

static const Field FIELDS[] = {
    FIELD(ModelLock, set, TEXT),           FIELD(ModelLock, resting, TEXT),
    FIELD(ModelLock, fallback, TEXT),      FIELD(ModelLock, old_image, TEXT),
    FIELD(ModelLock, expected, TEXT),      FIELD(ModelLock, writing, TEXT),
    FIELD(ModelLock, settings_hash, TEXT), FIELD(ModelLock, changed_ms, INT64),
    FIELD(ModelLock, stuck, TEXT),         {0},
};

const RowType MODEL_LOCK_ROW = {"model-lock", sizeof(ModelLock), FIELDS};

bool model_lock_is_resting(const ModelLock *lock)
{
    return !lock->writing && image_equal(lock->expected, lock->resting);
}

char *model_lock_watch(ModelLock *lock, const SetView *set, const char *unproven, Pass *pass)
{
    const ScaleSet *model = set->model;
    char *intrusion = NULL;

    if (!model)
        return NULL;
    if (!image_equal(model->image, lock->expected)) {
        if (image_equal(model->image, lock->writing)) {
            pass_note(pass, "model", NULL, "the model of %s now names %s", set->name,
                      image_version(model->image));
            g_clear_pointer(&lock->writing, g_free);
        } else {
            intrusion = g_strdup_printf("somebody else has changed the image of scale set %s to %s",
                                        set->name, model->image);
            if (!image_equal(model->image, unproven))
                text_set(&lock->fallback, model->image);
        }
        text_set(&lock->expected, model->image);
        lock->changed_ms = pass->now_ms;
    }
    if (!text_equal(model->settings_hash, lock->settings_hash)) {
        text_set(&lock->settings_hash, model->settings_hash);
        if (!intrusion)
            intrusion = g_strdup_printf("somebody else has changed the model of scale set %s, and "
                                        "upgraded nodes would take that change too",
                                        set->name);
    }
    return intrusion;
}

bool model_lock_is_quiet(const ModelLock *lock, const SetView *set, Pass *pass)
{
    /* A listing can lag behind the instances that it should show. */
    int64_t sure_ms = lock->changed_ms + pass->world->timing.outcome_grace_ms;

    if (set->update)
        return false;
    return lock->stuck || (model_lock_is_resting(lock) && pass->now_ms >= sure_ms &&
                           pass_has_listing(pass, set, sure_ms));
}
