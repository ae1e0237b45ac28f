/* unit.h - systemd's services as they should be
 *
 * Slurm's daemons have a *gate*: a condition in their units that holds them back until set-up lets
 * them through, whatever a package's or a project's script may try. It stays open across reboots.
 */
#pragma once

#include "agent/setup/run.h"

#define UNIT_DIR "/etc/systemd/system"
#define BOOT_UNIT "pitcrew-boot.service"
/* The debt of any change to a unit or to fstab. */
#define DEBT_SYSTEMD "systemd"

bool unit_exists(Run *run, const char *unit);
bool unit_is_active(Run *run, const char *unit);
/* Its latest messages. */
const char *unit_journal(Run *run, const char *unit);

/* Pays DEBT_SYSTEMD. */
void units_reload(Run *run);
void unit_ensure_enabled(Run *run, const char *unit);
/* Enables and starts it, or restarts it if a debt of its own name is owed. True if it did either.
 */
bool unit_ensure_running(Run *run, const char *unit);
void unit_ensure_stopped(Run *run, const char *unit);

const char *unit_gate(Run *run, const char *unit);
bool unit_gate_is_open(Run *run, const char *unit);
void unit_open_gate(Run *run, const char *unit);
