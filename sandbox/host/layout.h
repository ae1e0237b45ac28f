/* layout.h - the names, addresses and places that every sandbox has
 *
 * Each sandbox has its own network and mounts, so these never clash between sandboxes.
 */
#pragma once

#define PROGRAM "pitcrew-sandbox"

#define SCHEDULER_NAME "demo-scheduler"
#define SCHEDULER_ADDRESS "10.77.0.4"
/* Where the cloud and the daemon run. */
#define MANAGER_NAME "demo-manager"
#define MANAGER_ADDRESS "10.77.0.1"
#define NETWORK_PREFIX "10.77"
#define NETWORK_PREFIX_LENGTH 16

/* Inside the sandbox's mount namespace; the recipe's prepare-site fills it. */
#define RUN_DIRECTORY "/run/pitcrew-sandbox"
/* The sandbox's own cgroup, as seen from inside. */
#define CGROUP_DIRECTORY "/sys/fs/cgroup"
/* Inside a machine. */
#define GUEST_PROGRAMS "/usr/local/libexec"
