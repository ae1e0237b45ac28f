/* install.h - installing what the image lacks, with apt or dnf, from where the kit says
 *
 * Callers look first, so a machine that has everything never runs a package manager.
 */
#pragma once

#include "agent/setup/run.h"

typedef struct {
    const char *const *apt, *const *dnf;
} Packages;

/* `what` is for people: "an NFS client". */
void install(Run *run, const char *what, Packages packages);

/* Slurm's commands, munge, PMIx and these of its daemons, at the kit's version. */
void install_slurm(Run *run, const char *const *daemons);

/* Whether "24.11.5", or a package's "1:24.11.5-2", is of the version "24.11". NULL wants any. */
bool version_matches(const char *found, const char *wanted);
