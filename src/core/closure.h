/* closure.h - keeping users' jobs off a node
 *
 * A closure has two parts. The fence, a maintenance reservation for root alone, stands from first
 * to last. The drain shows people why, and covers the reboot; it is lifted while a probe job runs,
 * since a drained node runs nothing.
 *
 * Both carry their pit stop's number, so only a stored row makes them ours. The scheduler can
 * forget either, or their removal, so each pass states what it wants and mends what it finds.
 * Somebody else's drain is never lifted or reworded.
 */
#pragma once

#include "core/pass.h"

/* How the reason of our drains begins, before the pit stop's number. */
#define STOP_REASON "pitcrew stop "
/* How a node's Epilog begins the reason when it drains its own node. */
#define HOOK_REASON "pitcrew fault: "

typedef struct {
    char *fence;        /* the reservation's name */
    char *tag;          /* how our drain reasons begin */
    char *their_reason; /* of a drain that is somebody else's */
    int64_t fenced_ms;  /* since when we have seen the fence stand */
    bool takes_over;    /* the node's troubles are our doing, so reasons that yield are ours too */
} Closure;

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names */
/* clang-format off */
#define CLOSURE_FIELDS(Struct, member)                                                             \
    FIELD(Struct, member.fence, TEXT), FIELD(Struct, member.tag, TEXT),                            \
    FIELD(Struct, member.their_reason, TEXT), FIELD(Struct, member.fenced_ms, INT64),              \
    FIELD(Struct, member.takes_over, BOOL)
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

/* One line, fit to be the reason of a drain. For g_free(). */
char *closure_reason(const char *text, size_t longest);

void closure_init(Closure *closure, int64_t stop_id, const char *node_name);

/* Whether it is out of service for a reason that is the scheduler's own, one that the site has
 * listed, or that of our hook. */
bool closure_may_take_over(const Node *node);

/* Slurm 24.11 replaces even a person's reason with its own when a node registers badly, so a drain
 * that was once theirs stays theirs until it is lifted. Call it before anything else in a pass. */
void closure_remember_drains(Pass *pass);

/* Takes note of the node as it is now. Call it first in every pass. */
void closure_observe(Closure *closure, const Node *node, const Pass *pass);

/* Says whose mark is on the node, or NULL if nobody's but ours. For g_free(). */
char *closure_foreign_mark(const Closure *closure, const Node *node, const Pass *pass);

/* Fenced, and drained or down. */
bool closure_is_shut(const Closure *closure, const Node *node);
/* Shut, and for long enough that a crash of the scheduler would not undo it. */
bool closure_is_settled(const Closure *closure, const Node *node, const Pass *pass);

/* Each asks for whatever is missing, and is true when nothing is. */
bool closure_shut(const Closure *closure, const Node *node, const char *reason, Pass *pass);
bool closure_fence(const Closure *closure, const Node *node, Pass *pass);
bool closure_admit_root(const Closure *closure, const Node *node, Pass *pass);
/* The node may be NULL. It is brought back from "down" only with `revive`. */
bool closure_open(const Closure *closure, const char *node_name, bool revive, Pass *pass);
