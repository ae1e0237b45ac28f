/* release.h - which of Slurm's releases work together
 *
 * From SchedMD's upgrade guide. The controller is the newest part of a cluster, and understands the
 * messages and saved state of the two releases before its own; from 24.11 on, of three. It cannot
 * read what a later release has saved.
 *
 * Versions are as Slurm prints them: "24.11.5". One that is NULL or unreadable forbids nothing.
 * Each function gives the reason against, for g_free(), or NULL.
 */
#pragma once

#include <stdbool.h>

/* A compute or login node with this version, under that controller. */
char *release_forbids_node(const char *version, const char *controller);
/* Moving the controller from one version to another. */
char *release_forbids_controller(const char *version, const char *before);

/* Whether both are known, and of different releases. */
bool releases_differ(const char *a, const char *b);
