/* model_lock.h - our hold on a scale set's model, for the length of a rollout */
#pragma once

#include "core/pass.h"

typedef struct {
    Row row;
    char *set;
    char *resting;       /* what the model names between updates */
    char *fallback;      /* what it names if the rollout is undone */
    char *old_image;     /* the same, pinned: for instances that never had an old image */
    char *expected;      /* what we last read back */
    char *writing;       /* what we have asked for and not yet read back */
    char *settings_hash; /* the rest of the model, as the plan showed it */
    int64_t changed_ms;
    char *stuck; /* why the resting image cannot be written, or NULL */
} ModelLock;

extern const RowType MODEL_LOCK_ROW;

/* Whether we last read the resting image, and have asked for no other since. */
bool model_lock_is_resting(const ModelLock *lock);

/* Compares the model with what we left there. If somebody else has changed it, accepts the change
 * and describes it, for g_free(). Their image becomes the fallback, unless it is `unproven`. */
char *model_lock_watch(ModelLock *lock, const SetView *set, const char *unproven, Pass *pass);

/* Whether the model rests, and we have since seen every instance that it may have made. */
bool model_lock_is_quiet(const ModelLock *lock, const SetView *set, Pass *pass);
