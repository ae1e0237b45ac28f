/* instances.c - listing a scale set's instances, with their addresses
 *
 * Addresses come from a second list, which is asked for only when needed. They are remembered
 * by vmId, since a new machine may get an old one's instance id.
 */
#include "azure/client.h"
#include "azure/reply.h"
#include "azure/url.h"
#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"

#define ADDRESS_LIFETIME_MS (3 * MINUTE_MS)

struct AddressBook {
    GHashTable *addresses; /* vmId → address */
    int64_t written_at_ms;
};

/* A set's last listing, less the addresses. */
struct Roster {
    json_t *pages;
    GPtrArray *instances;
};

typedef struct {
    Azure *azure;
    char *set_id;
    GPtrArray *known; /* the roster's instances when it was asked for, or NULL */
    GPtrArray *instances;
    bool complete; /* every instance has an address, if an old one */
    AzureInstancesFn *done;
    void *arg;
} Listing;

void address_book_free(AddressBook *book)
{
    g_hash_table_unref(book->addresses);
    g_free(book);
}

void roster_free(Roster *roster)
{
    json_decref(roster->pages);
    g_ptr_array_unref(roster->instances);
    g_free(roster);
}

static Instance *instance_copy(const Instance *instance)
{
    Instance *copy = g_new(Instance, 1);

    *copy = *instance;
    copy->vm_id = g_strdup(instance->vm_id);
    copy->instance_id = g_strdup(instance->instance_id);
    copy->computer_name = g_strdup(instance->computer_name);
    copy->address = g_strdup(instance->address);
    copy->image = g_strdup(instance->image);
    copy->generation = g_strdup(instance->generation);
    copy->settings = g_hash_table_ref(instance->settings);
    return copy;
}

static GPtrArray *read_instances(Listing *listing, const ArmReply *reply, Error **err)
{
    GPtrArray *instances =
        reply->body ? reply_instances(reply->body, err) : g_ptr_array_ref(listing->known);

    if (!instances)
        return NULL;

    GPtrArray *copies = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    Roster *roster = g_new(Roster, 1);

    *roster = (Roster){json_incref(reply->pages), instances};
    g_hash_table_replace(listing->azure->rosters, g_strdup(listing->set_id), roster);
    EACH (const Instance, instance, instances)
        g_ptr_array_add(copies, instance_copy(instance));
    return copies;
}

static void finish(Listing *listing, const Error *err)
{
    g_autoptr(GPtrArray) instances = listing->instances;

    listing->done(err ? NULL : g_steal_pointer(&instances), err, listing->arg);
    g_clear_pointer(&listing->known, g_ptr_array_unref);
    g_free(listing->set_id);
    g_free(listing);
}

static void remember_addresses(Listing *listing, GHashTable *by_instance_id)
{
    AddressBook *book = g_new(AddressBook, 1);

    book->addresses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    book->written_at_ms = pace_now_ms();
    EACH (Instance, instance, listing->instances) {
        text_set(&instance->address, g_hash_table_lookup(by_instance_id, instance->instance_id));
        g_hash_table_replace(book->addresses, g_strdup(instance->vm_id),
                             g_strdup(instance->address));
    }
    g_hash_table_replace(listing->azure->address_books, g_strdup(listing->set_id), book);
}

static void on_interfaces(const ArmReply *reply, const Error *err, void *arg)
{
    Listing *listing = arg;

    if (err) {
        finish(listing, listing->complete && err->kind == ERR_TRANSIENT ? NULL : err);
        return;
    }

    g_autoptr(GHashTable) addresses = reply_addresses(reply->body);

    remember_addresses(listing, addresses);
    finish(listing, NULL);
}

/* Whether the remembered addresses will do. */
static bool recall_addresses(Listing *listing)
{
    const AddressBook *book = g_hash_table_lookup(listing->azure->address_books, listing->set_id);

    if (!book)
        return listing->instances->len == 0;
    listing->complete = true;
    EACH (Instance, instance, listing->instances) {
        instance->address = g_strdup(g_hash_table_lookup(book->addresses, instance->vm_id));
        listing->complete = listing->complete && instance->address;
    }
    return listing->complete && pace_now_ms() - book->written_at_ms < ADDRESS_LIFETIME_MS;
}

static void on_instances(const ArmReply *reply, const Error *err, void *arg)
{
    static const SetRequest interfaces = {
        .verb = "list the network interfaces of",
        .path = "/networkInterfaces",
        .query = API_NETWORK,
        .own_limit = true,
        .request = {.lane = LANE_LIST, .list = true},
    };
    Listing *listing = arg;
    g_autoptr(Error) unreadable = NULL;

    listing->instances = err ? NULL : read_instances(listing, reply, &unreadable);
    if (!listing->instances)
        finish(listing, err ? err : unreadable);
    else if (recall_addresses(listing))
        finish(listing, NULL);
    else
        client_send(listing->azure, listing->set_id, &interfaces, on_interfaces, listing);
}

void azure_list_instances(Azure *azure, const char *set_id, AzureInstancesFn *done, void *arg)
{
    const Roster *roster = g_hash_table_lookup(azure->rosters, set_id);
    SetRequest instances = {
        .verb = "list the instances of",
        .path = "/virtualMachines",
        .query = API_COMPUTE "&$expand=instanceView",
        .request = {.lane = LANE_LIST, .list = true, .known = roster ? roster->pages : NULL},
    };
    Listing *listing = g_new(Listing, 1);

    *listing =
        (Listing){azure, g_strdup(set_id), roster ? g_ptr_array_ref(roster->instances) : NULL,
                  .done = done, .arg = arg};
    client_send(azure, set_id, &instances, on_instances, listing);
}
