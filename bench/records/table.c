#include "table.h"

#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum { IN_A_SUBNET = 250, SPARE_PLACES = 256, TOTALS_BYTES = 64 };

#define NETWORK "127.1."

Table table_open(const char *folder, int nodes)
{
    g_autofree char *path = g_build_filename(folder, "table", NULL);
    Table table = {open(path, O_RDWR | O_CLOEXEC | (nodes ? O_CREAT | O_EXCL : 0), 0600)};
    Totals totals = {nodes};

    if (table.fd < 0 || (!nodes && read(table.fd, &totals, sizeof totals) != sizeof totals))
        err(1, "%s", path);
    table.most_reservations = totals.nodes + SPARE_PLACES;
    table.most_probes = PROBES_KEPT_A_NODE * totals.nodes + SPARE_PLACES;

    size_t size = TOTALS_BYTES + totals.nodes * sizeof(Node) +
                  table.most_reservations * sizeof(Reservation) + table.most_probes * sizeof(Probe);
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, table.fd, 0);

    if (bytes == MAP_FAILED || (nodes && ftruncate(table.fd, (off_t)size) != 0))
        err(1, "%s", path);
    table.totals = (Totals *)bytes;
    table.nodes = (Node *)(bytes + TOTALS_BYTES);
    table.reservations = (Reservation *)(table.nodes + totals.nodes);
    table.probes = (Probe *)(table.reservations + table.most_reservations);
    if (nodes)
        *table.totals = totals;
    return table;
}

void table_lock(const Table *table)
{
    while (flock(table->fd, LOCK_EX) != 0)
        continue;
}

void table_unlock(const Table *table)
{
    flock(table->fd, LOCK_UN);
}

int node_number(const Table *table, const Node *node)
{
    return (int)(node - table->nodes) + 1;
}

const char *node_address(const Table *table, const Node *node)
{
    static char address[WORD];
    int index = node_number(table, node) - 1;

    snprintf(address, sizeof address, NETWORK "%d.%d", index / IN_A_SUBNET,
             1 + index % IN_A_SUBNET);
    return address;
}

static Node *node_numbered(const Table *table, long number)
{
    return number >= 1 && number <= table->totals->nodes ? &table->nodes[number - 1] : NULL;
}

Node *node_named(const Table *table, const char *name)
{
    return name && g_str_has_prefix(name, NODE_PREFIX)
               ? node_numbered(table, strtol(name + strlen(NODE_PREFIX), NULL, 10))
               : NULL;
}

Node *node_at(const Table *table, const char *address)
{
    char *dot = NULL;

    if (!g_str_has_prefix(address, NETWORK))
        return NULL;

    long subnet = strtol(address + strlen(NETWORK), &dot, 10);

    return *dot ? node_numbered(table, subnet * IN_A_SUBNET + strtol(dot + 1, NULL, 10)) : NULL;
}

bool node_is_reserved(const Table *table, const Node *node, int64_t time_s)
{
    for (int i = 0; i < MOST_RESERVATIONS_OF_A_NODE; i++) {
        const Reservation *reservation =
            node->reservations[i] ? &table->reservations[node->reservations[i] - 1] : NULL;

        if (reservation && reservation->maintenance && reservation->start_s <= time_s &&
            time_s < reservation->end_s)
            return true;
    }
    return false;
}
