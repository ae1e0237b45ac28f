/* Asking the scheduler about newcomers. A name or UID that its image has already would fail the
 * set-up of every machine, and so keep new nodes from starting. */
#include "daemon/kit_parts.h"

#include "common/clock.h"
#include "common/text.h"
#include "daemon/answer.h"

enum { LONGEST_CLASH = 200 };

static json_t *newcomers(const Cluster *cluster, json_t *uids)
{
    g_autoptr(json_t) known = kit_recall(cluster->daemon, cluster->spec->name, KIT_UIDS);
    json_t *users = json_array(), *uid = NULL;
    const char *name = NULL;

    json_object_foreach (uids, name, uid) {
        if (!json_object_get(known, name))
            json_array_append_new(users, json_pack("{ss sO}", "name", name, "uid", uid));
    }
    return users;
}

bool kit_vet_people(Kits *kits, json_t *uids, Error **err)
{
    Cluster *cluster = kits->cluster;
    g_autoptr(json_t) body = json_pack("{so}", "users", newcomers(cluster, uids));

    if (json_array_size(json_at(body, "users")) == 0 || !kit_scheduler_answers(kits))
        return true;

    g_autoptr(GBytes) input = agent_input(body);
    Target target = kit_target(kits, kit_scheduler(kits));
    Answer answer = {0};

    agent_call(cluster, &target, &(AgentOrder){"setup vet", input, MINUTE_MS}, answer_give_outcome,
               &answer);

    g_autoptr(Outcome) outcome = answer_await(&answer, NULL);
    g_autoptr(json_t) reply = outcome ? agent_reply(outcome, NULL) : NULL;
    g_autofree char *clash = text_line(json_text_at(reply, "clash"), LONGEST_CLASH);

    if (*clash)
        error_set(err, ERR_INVALID, "Give the person another name, or another UID.",
                  "on the scheduler, %s", clash);
    return !*clash;
}
