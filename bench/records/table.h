/* table.h - the machines that are only records, and what Slurm knows of them
 *
 * One file, which the cloud and each run of a stand-in map into memory and lock in turn.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MOST_NODES = 50000, MOST_RESERVATIONS_OF_A_NODE = 6, PROBES_KEPT_A_NODE = 2, WORD = 64 };

#define NODE_PREFIX "big-hpc-"

typedef struct {
    char vm_id[WORD], version[16];
    int disks, boots; /* that it has had */
    int marks;        /* that the agent has written */
    bool on, has_agent;
    int64_t booted_s;

    char state[WORD]; /* as somebody has set it, or empty */
    char reason[2 * WORD];
    bool drained, in_demand;
    int reservations[MOST_RESERVATIONS_OF_A_NODE]; /* places in the table, plus 1; or 0 */
    int job;                                       /* or 0 */
    int64_t job_start_s, job_end_s;

    bool in_service;      /* it has been switched off, and not yet reopened */
    bool checked, probed; /* since then */
} Node;

typedef struct {
    char name[WORD]; /* empty if the place is free */
    char users[16];
    bool maintenance, magnetic, flexible;
    int64_t start_s, end_s;
} Reservation;

typedef struct {
    char name[WORD];
    int64_t time_s;
    bool passed, pending; /* behind a job, until it is cancelled */
} Probe;

typedef struct {
    int nodes, reservations, probes, jobs; /* the last two: how many there have been */
    int time_limit_s;                      /* of every job */
} Totals;

typedef struct {
    int fd;
    Totals *totals;
    Node *nodes;
    Reservation *reservations;
    Probe *probes; /* a ring */
    int most_reservations, most_probes;
} Table;

/* In the folder. With a number of nodes it is made, and with 0 it must exist. Exits on failure. */
Table table_open(const char *folder, int nodes);
void table_lock(const Table *table);
void table_unlock(const Table *table);

/* From 1, as in its name. */
int node_number(const Table *table, const Node *node);
/* Good until the next call. */
const char *node_address(const Table *table, const Node *node);
/* NULL if there is none. */
Node *node_named(const Table *table, const char *name);
Node *node_at(const Table *table, const char *address);

/* Whether a maintenance reservation has it at that time. */
bool node_is_reserved(const Table *table, const Node *node, int64_t time_s);
