/* parts.h - shared by the stand-in's files */
#pragma once

#include "cloud/http.h"
#include "cyclecloud/standin.h"

#define CLUSTER "demo"
#define ARRAY "hpc" /* the one that has a Slurm partition */
#define ADMIN "admin"
#define NODE_ACCOUNT "cyclecloud_access"

struct StandIn {
    Cloud *cloud;
    SSL_CTX *tls;
    Server *server;
    char *folder, *admin_password, *node_password, *scheduler_address;
    int max_count;

    json_t *parameters;
    json_t *images; /* of each node and node array in the definition, by its name */
    json_t *arrays; /* the names of the arrays */

    json_t *nodes;    /* as the API shows them, and with "VmId" */
    json_t *waiting;  /* the one among them whose VM the cloud is creating; borrowed */
    char *remembered; /* the image that the array had when its scale set was made */
    bool strict;
};

/* definition.c */
bool definition_import(StandIn *server, const char *template, const char *section,
                       json_t *parameters, Error **err);
json_t *definition_status(const StandIn *server);

/* nodes.c */
/* Gives nodes their addresses, and forgets those whose VMs have gone. */
void nodes_follow_cloud(StandIn *server);
/* These take a request's body, and give the reply's. */
json_t *nodes_create(StandIn *server, const json_t *order, Error **err);
json_t *nodes_terminate(StandIn *server, const json_t *order, Error **err);
json_t *nodes_list(const StandIn *server);
json_t *node_at(const StandIn *server, const char *address);

/* serve.c */
RequestFn standin_serve;
