/* conf_parts.h - what making and checking a configuration share; for src/slurm only */
#pragma once

#include "slurm/conf.h"
#include "slurm/conf_lines.h"

/* Lists in which we need a word, whatever else the site puts there. Ends with an empty one. */
typedef struct {
    const char *key, *word;
} ConfNeed;

extern const ConfNeed CONF_NEEDS[];

/* Whether a list with commas has the word, in any letter case. */
bool conf_list_has(const char *list, const char *word);

/* The "nodes" and "partitions" of a configuration. */
json_t *conf_nodes(const ConfInput *input);
json_t *conf_partitions(const ConfInput *input, const GPtrArray *extra);
/* All names in such nodes, or only those that are leaving, as a host range. */
char *conf_node_range(const json_t *nodes, bool only_leaving);
