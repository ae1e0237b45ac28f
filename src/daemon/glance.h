/* glance.h - a look at one node because a person is looking at its page
 *
 * A glance installs and changes nothing. Only a few run at once, so that they cannot fill the SSH
 * queue that pit stops use.
 */
#pragma once

#include "daemon/api.h"

Handler api_node_logs, api_node_gpus;

/* The lines of nvidia-smi's CSV, which come from a node and are not trusted. */
json_t *gpus_read(const char *csv);
