#include "daemon/canvass.h"

typedef struct {
    Canvass *canvass;
    char *node;
} Question;

Canvass canvass_begin(void)
{
    return (Canvass){tally_new(), tally_new(), .tasks = tasks_current()};
}

void canvass_clear(Canvass *canvass)
{
    g_hash_table_unref(canvass->failed);
    g_hash_table_unref(canvass->unreached);
}

void *canvass_ask(Canvass *canvass, const char *node)
{
    Question *question = g_new(Question, 1);

    *question = (Question){canvass, g_strdup(node)};
    canvass->asked++;
    canvass->pending++;
    return question;
}

void canvass_hear(const Outcome *outcome, const char *host_key G_GNUC_UNUSED, const Error *err,
                  void *arg)
{
    g_autofree Question *question = arg;
    g_autofree char *node = question->node;
    g_autofree char *why = outcome ? outcome_describe(outcome) : g_strdup(err->cause);
    Canvass *canvass = question->canvass;

    if (!outcome || outcome->status != 0)
        tally_add(outcome ? canvass->failed : canvass->unreached, node, why);
    if (--canvass->pending == 0)
        tasks_wake(canvass->tasks);
}

void canvass_await(const Canvass *canvass)
{
    while (canvass->pending > 0)
        task_wait();
}
