/* answer.h - waiting, from a task, for a call that ends in a callback
 *
 * The task gives the call a zeroed Answer on its own stack as the callback's argument.
 */
#pragma once

#include "daemon/task.h"
#include "ssh/ssh.h"

typedef struct {
    Tasks *tasks;
    bool arrived;
    void *result;
    Error *err;
} Answer;

/* From the callback. The result passes to the task; the error is copied. */
void answer_give(Answer *answer, void *result, const Error *err);
void *answer_await(Answer *answer, Error **err);

/* A callback whose result is the Outcome, whatever its status; or NULL, with the error. */
SshFn answer_give_outcome;
