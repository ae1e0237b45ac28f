#include "core/estate.h"

#include "common/text.h"

const char *const CLUSTER_STATE_NAMES[] = {"Creating",    "Running",    "Failed",
                                           "Terminating", "Terminated", NULL};

static const Field FIELDS[] = {
    FIELD_OF(Estate, state, CLUSTER_STATE_NAMES),
    FIELD(Estate, why, TEXT),
    FIELD(Estate, remedy, TEXT),
    FIELD(Estate, id, TEXT),
    FIELD(Estate, created_ms, INT64),
    FIELD(Estate, ended_ms, INT64),
    FIELD(Estate, built, BOOL),
    FIELD(Estate, sizes, JSON),
    FIELD(Estate, heads, JSON),
    FIELD(Estate, leaving_pools, LIST),
    FIELD(Estate, upgrades, JSON),
    FIELD(Estate, ended_by, TEXT),
    FIELD(Estate, forced, BOOL),
    FIELD(Estate, deleting, BOOL),
    FIELD(Estate, heads_in_service, BOOL),
    FIELD(Estate, resources, JSON),
    FIELD(Estate, drawn, TEXT),
    FIELD(Estate, public_key, TEXT),
    FIELD(Estate, tag_names, LIST),
    FIELD(Estate, followed, TEXT),
    FIELD(Estate, stalled, BOOL),
    FIELD(Estate, since_ms, INT64),
    FIELD(Estate, login_tries, INT),
    FIELD(Estate, sent_ms, INT64),
    FIELD(Estate, step, TEXT),
    FIELD(Estate, attempt, INT),
    FIELD(Estate, deadline_ms, INT64),
    FIELD(Estate, ticket, TEXT),
    FIELD(Estate, unanswered, TEXT),
    {0},
};

const RowType ESTATE_ROW = {"estate", sizeof(Estate), FIELDS};

ClusterState estate_state(const Estate *estate)
{
    return estate ? estate->state : CLUSTER_RUNNING;
}

bool estate_is_emptying(const Estate *estate, const char *pool)
{
    return estate &&
           (estate->state >= CLUSTER_TERMINATING || text_listed(estate->leaving_pools, pool));
}

bool estate_has_made(const Estate *estate, const char *id)
{
    JSON_EACH (entry, estate->resources) {
        if (g_ascii_strcasecmp(json_text_at(entry, "id"), id) == 0)
            return json_bool_at(entry, "made");
    }
    return false;
}

bool estate_size(const Estate *estate, const char *name, VmSize *size)
{
    JSON_EACH (item, estate->sizes) {
        if (g_ascii_strcasecmp(json_text_at(item, "name"), name) != 0)
            continue;
        *size = (VmSize){.name = json_text_at(item, "name"),
                         .family = json_text_at(item, "family"),
                         .vcpus = (int)json_int_at(item, "vcpus"),
                         .threads_per_core = (int)json_int_at(item, "threads_per_core"),
                         .memory_mib = (int)json_int_at(item, "memory_mib"),
                         .gpus = (int)json_int_at(item, "gpus"),
                         .infiniband = json_bool_at(item, "infiniband"),
                         .accelerated_network = json_bool_at(item, "accelerated_network")};
        return true;
    }
    return false;
}

GArray *estate_heads(const Estate *estate)
{
    GArray *heads = g_array_new(false, false, sizeof(Head));

    JSON_EACH (item, estate->heads) {
        Head head = {.scheduler = json_bool_at(item, "scheduler"),
                     .name = json_text_at(item, "name"),
                     .vm_id = json_text_at(item, "vm_id"),
                     .address = json_text_at(item, "address"),
                     .public_address = json_text_at(item, "public_address"),
                     .image = json_text_at(item, "image"),
                     .instance_id = json_text_at(item, "instance_id")};

        g_array_append_val(heads, head);
    }
    return heads;
}
