/* power.h - whether power saving would take a closed node; for src/slurm only
 *
 * Slurm suspends drained and reserved nodes like idle ones, and on a cloud cluster that deletes
 * the VM. An exclusion made with scontrol is lost at the next reconfigure, so a node must be safe
 * both under the running configuration and under the file.
 *
 * The rules are those of slurmctld's power_save.c. What we cannot follow, such as a node set,
 * spares nothing.
 */
#pragma once

#include "core/scheduler.h"

typedef struct Power Power;

Power *power_new(void);
void power_free(Power *power);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Power, power_free)

/* Takes a line of KEY=VALUE words, as slurm.conf and scontrol have them. */
void power_read_line(Power *power, const char *line);

/* False after the line "Unread=PATH", which stands for a file that could not be read. */
bool power_is_known(const Power *power);
bool power_is_on(const Power *power);
bool power_spares(const Power *power, const Node *node);
/* Whether SuspendExcNodes names it; and whether it would be spared if so. */
bool power_excepts(const Power *power, const Node *node);
bool power_heeds_exception(const Power *power, const Node *node);
/* True after the line "Shelter=yes", which says that we can make exceptions that last. */
bool power_can_shelter(const Power *power);

/* The value of a key in such a line, for g_free(), or NULL. Keys ignore case. */
char *setting_in(const char *line, const char *key);
