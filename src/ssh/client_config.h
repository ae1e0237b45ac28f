/* client_config.h - an ssh_config with which a person reaches a cluster's machines
 *
 * `access` is {"cluster","port","jump_host","machines":[{"name","role","address","public_address",
 * "host_key"}]}. Host keys are looked up under the machine's name, and no other is accepted. A
 * machine whose key is not yet known, or with a name or address that ssh could misread, is left
 * out.
 */
#pragma once

#include "common/json.h"

typedef struct {
    const char *user;
    const char *identity_file; /* or NULL for the person's usual keys */
    const char *known_hosts_file;
    bool direct; /* never through a login node */
} ClientSettings;

/* The machine of that name, which may lack the cluster's prefix. NULL is the first login node, or
 * else the scheduler. */
const json_t *client_config_machine(const json_t *access, const char *name, Error **err);

/* The cluster's name stands for the machine that NULL gives. Other machines are reached through a
 * login node, and that, or all if there is none, through the jump host. */
char *client_config_text(const json_t *access, const ClientSettings *settings, Error **err);
char *client_config_known_hosts(const json_t *access);
