/* releases.h - which Slurm each image has been seen to bring
 *
 * The cloud does not say, so it is known only of images that a machine of the cluster has booted.
 */
#pragma once

#include "daemon/cluster.h"

void releases_note(Cluster *cluster, const Guest *guest);
/* For g_free(), or NULL. */
char *releases_of_image(const Cluster *cluster, const char *image);

/* Why Slurm's rules forbid that version, which may be NULL, on the scheduler or on another machine,
 * where the controller has had `controller` so far; or NULL. For g_free(). */
char *releases_objection(const Cluster *cluster, bool scheduler, const char *version,
                         const char *controller);
