/* health.h - watching nodes between pit stops
 *
 * A node is checked at intervals, when a job fails on it, when the scheduler or its own Epilog
 * takes it out of service, and on request; but never twice within the policy's gap, however many
 * jobs fail. What a check finds is acted on once: the kernel log's cursor is stored together with
 * the repair that it leads to.
 */
#pragma once

#include "core/closure.h"

/* What we know of one VM's health. It retires when the VM has gone, and `their_reason` too. */
struct Health {
    Row row;
    char *vm_id, *node, *pool;
    char *host; /* physical, or NULL */
    char *resource_name, *boot_id, *kernel_cursor;
    char *impostor; /* the other VM that last answered at its address, or NULL */

    int64_t due_ms;      /* for its next routine check */
    int64_t wanted_ms;   /* a check should begin after this */
    bool hurried;        /* by a person, so the gap does not apply */
    int64_t checked_ms;  /* when the latest began, or 0 */
    json_t *checks;      /* its guest_evidence(); NULL if it did not answer */
    char *trouble;       /* what was wrong then, or NULL */
    char **waivers;      /* checks that a person has let fail, for as long as they do */
    char *told;          /* the check whose failure has been dealt with */
    int64_t troubled_ms; /* since when that trouble has lasted */
    int64_t upset_ms;    /* when a check last found something that would kill a job */
    char *upset;
    Blame upset_blame;
    char *event; /* the latest scheduled event that has been dealt with */

    json_t *attempts; /* [{"remedy", "time_ms"}], as far back as the policy's memory */
    json_t *victims;  /* {user: time_ms} of failed jobs that no finding explains; likewise */
    bool lemon;
    char *their_reason; /* for which somebody else closed it, whatever Slurm says since */
    int64_t missing_ms;
};

extern const RowType HEALTH_ROW;

void health_next(Pass *pass);
/* Between checks of a node that nothing has happened to. */
int64_t health_interval_ms(const World *world);

/* Made if there is none. */
Health *health_of(Pass *pass, const Machine *machine);
/* Remembers who has answered, for a time when nobody does. */
void health_note_identity(Health *health, const Guest *guest);
/* NULL if it has never been looked at. */
Health *health_find(const World *world, const char *vm_id);

/* Asks for a check that begins after `since_ms`. It has been made once checked_ms >= since_ms. */
void health_want(Health *health, int64_t since_ms, bool hurried);

/* Whether it is up, and in no pit stop but one that has only closed it so far. */
bool health_can_check(const World *world, const Machine *machine);
/* The answer comes to health_next(). None may be under way. */
void health_visit(Pass *pass, Machine *machine, unsigned flags);
/* Checks that a pit stop has made of a node that it has not touched. A repair may take it over. */
void health_take(Pass *pass, const Machine *machine, const Guest *guest, char *const *waivers);
/* Whether its Epilog may drain it. */
bool health_lets_hook_drain(const World *world, const Machine *machine);
/* Whether a finding is yet to be confirmed by another check. */
bool health_is_in_doubt(const Health *health);

/* Takes note of a job that failed here while the checks passed. */
void health_add_victim(Health *health, const char *user, Pass *pass);
void health_add_attempt(Health *health, Remedy remedy, Pass *pass);
/* The lowest rung, from `least` up, that has not been tried too often of late. */
Remedy health_next_rung(const Health *health, Remedy least, const Pass *pass);
