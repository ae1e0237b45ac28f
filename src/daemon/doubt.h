/* doubt.h - a cluster whose journal has been restored
 *
 * It is observed, and nothing else, until a person has seen how it differs from the world and has
 * said to go on. core/recovery.h says what is then done.
 */
#pragma once

#include "daemon/api.h"

extern const Route RECOVERY_ROUTES[];

/* Why nothing is done to it, or NULL. */
Error *doubt_error(const Cluster *cluster);
/* Only what corrects its definition or its host keys is available meanwhile. */
bool doubt_allows(const Cluster *cluster, Action action, Error **err);
