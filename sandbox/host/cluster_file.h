/* cluster_file.h - the YAML with which Pitcrew finds the sandbox
 *
 * It has one key a line, so that tests can edit it with sed.
 */
#pragma once

#include "cloud/cloud.h"

#define CLUSTER_FILE "demo.yaml"

/* sandbox/demo.yaml, to adopt the demo cluster. `repair` is the mode, or NULL if none was asked
 * for. */
bool cluster_file_write(const Cloud *cloud, char *const *scale_sets, int gpus, const char *repair,
                        Error **err);

/* $PITCREW_HOME/defaults.yaml, to create clusters. Refuses to replace one that is somebody's own.
 */
bool defaults_file_write(const Cloud *cloud, Error **err);
