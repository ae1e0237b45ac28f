/* node_news.h - hearing from slurmctld's log that a node has changed, at no cost to slurmctld */
#pragma once

#include <stdint.h>

#define NODE_NEWS "pitcrew-node-news"

/* One line for the scheduler's sh. It prints NODE_NEWS when a node is drained, resumed, set down,
 * lost or found again, until its input ends or `life_ms` is over. It fails at once if that host
 * has no such log. `bin` is the folder of Slurm's commands, or NULL. */
char *node_news_listener(const char *bin, int64_t life_ms);
