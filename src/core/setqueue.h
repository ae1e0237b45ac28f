/* setqueue.h - the one queue of writes to a scale set
 *
 * A scale set has one model, and new instances take it at once. So the model names an unproven
 * image, or a rollback image, only while one update needs it, and then goes back to its resting
 * image. An update reads the model, writes it if it must (with If-Match), reads it back, and then
 * sends one request for all the nodes that are ready at that moment.
 *
 * The step that says "sent" is stored before the request leaves. Finding that step with no reply
 * awaited means a crash: the outcome is unknown, and is observed rather than asked for again.
 */
#pragma once

#include "core/model_lock.h"

typedef enum {
    UPDATE_READING,
    UPDATE_WRITING,
    UPDATE_AWAITING_WRITE,
    UPDATE_GATHERING,
    UPDATE_SENDING,
    UPDATE_AWAITING_DISKS,
    UPDATE_OBSERVING,
} UpdateStep;

struct SetUpdate {
    Row row;
    char *set, *image;
    bool model_only, reimage;
    Remedy remedy; /* of a repair */
    bool grows;    /* by one instance, to `capacity`, in place of one that a repair has deleted */
    bool resizes;  /* it serves berths and not pit stops: as many as want to grow, or are spent */
    bool in_doubt; /* a write of `capacity` may have been carried out */
    int capacity;
    char *etag; /* that it went with */
    UpdateStep step;
    int attempt;
    int64_t since_ms, deadline_ms;
    char *ticket, *failure;
    bool outcome_known;
};

extern const RowType SET_UPDATE_ROW;

/* Without a lock only repairs and berths are served. They never change the model's image. */
void setqueue_next(SetView *set, ModelLock *lock, const GPtrArray *stops, Pass *pass);
/* The `stops` for that, borrowed: most of a large pool may only be waiting for jobs. */
GPtrArray *setqueue_clients(const World *world);
