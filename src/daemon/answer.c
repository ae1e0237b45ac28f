#include "daemon/answer.h"

void answer_give(Answer *answer, void *result, const Error *err)
{
    answer->arrived = true;
    answer->result = result;
    answer->err = error_copy(err);
    if (answer->tasks)
        tasks_wake(answer->tasks);
}

void *answer_await(Answer *answer, Error **err)
{
    answer->tasks = tasks_current();
    while (!answer->arrived)
        task_wait();
    if (err)
        *err = answer->err;
    else
        error_free(answer->err);
    return answer->result;
}

void answer_give_outcome(const Outcome *outcome, const char *host_key G_GNUC_UNUSED,
                         const Error *err, void *arg)
{
    Outcome *copy = outcome ? g_new(Outcome, 1) : NULL;

    if (copy)
        *copy = (Outcome){outcome->status, g_strdup(outcome->problem),
                          g_string_new_len(outcome->out->str, (gssize)outcome->out->len),
                          g_string_new_len(outcome->err->str, (gssize)outcome->err->len)};
    answer_give(arg, copy, err);
}
