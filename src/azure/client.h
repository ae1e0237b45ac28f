/* client.h - what the files behind azure.h share */
#pragma once

#include "azure/arm.h"
#include "azure/azure.h"

struct Azure {
    const CloudAccess *access;
    Arm *arm;
    GHashTable *address_books; /* set ID → AddressBook */
    GHashTable *rosters;       /* set ID → Roster */
};

/* A request about a scale set. */
typedef struct {
    const char *verb;   /* precedes "scale set NAME" in errors */
    const char *path;   /* follows the set's ID, or NULL */
    const char *query;  /* with the API version */
    bool own_limit;     /* it does not count against the set's own rate limit */
    ArmRequest request; /* but for `what`, `url` and `resource` */
} SetRequest;

/* Checks the ID, and sends the request or refuses it. */
void client_send(Azure *azure, const char *set_id, const SetRequest *set_request, ArmFn *done,
                 void *arg);

/* How to follow the write that had this reply, for g_free(); or NULL. */
char *client_ticket(Azure *azure, const HttpReply *reply);

typedef struct AddressBook AddressBook;
void address_book_free(AddressBook *book);
typedef struct Roster Roster;
void roster_free(Roster *roster);
