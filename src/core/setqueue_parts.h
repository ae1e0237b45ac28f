/* setqueue_parts.h - shared by the files that make up a scale set's queue; for nobody else */
#pragma once

#include "core/setqueue.h"

enum { MOST_WRITES = 8 };

typedef struct {
    SetView *set;
    SetUpdate *update;
    ModelLock *lock;
    Pass *pass;
    const Timing *timing;
    const GPtrArray *stops;
} Queue;

/* setqueue.c */
/* True when there is no more to learn from the ticket. */
bool queue_follow_ticket(Queue *queue);

/* setqueue_scale.c */
/* Since when a berth has waited for the queue, or INT64_MAX. *grows is what for. */
int64_t resize_wanted_ms(const Queue *queue, bool *grows);
void resize_begin(Queue *queue, bool grows);
void resize_next(Queue *queue);
