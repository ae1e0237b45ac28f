#include "lab.h"

#include <string.h>

static const char LAB[] = "name: lab\n"                             /* 1 */
                          "azure:\n"                                /* 2 */
                          "  location: westus2\n"                   /* 3 */
                          "  cloud: public\n"                       /* 4 */
                          "  subscription: " LAB_GUID "\n"          /* 5 */
                          "  metadata_url: http://127.0.0.1:8080\n" /* 6 */
                          "  auth: {method: azure-cli}\n"           /* 7 */
                          "image: p:o:s:1.0.0\n"                    /* 8 */
                          "admin: {keys: [" LAB_KEY "]}\n"          /* 9 */
                          "scheduler:\n"                            /* 10 */
                          "  size: Standard_D4s_v5\n"               /* 11 */
                          "pools:\n"                                /* 12 */
                          "  - name: hpc\n"                         /* 13 */
                          "    size: Standard_HB120rs_v3\n"         /* 14 */
                          "    max_nodes: 4\n";                     /* 15 */

const char LAB_COMPLETE[] =
    "name: lab\n"
    "azure: {location: West US 2, cloud: public, subscription: " LAB_GUID ",\n"
    "        metadata_url: \"http://127.0.0.1:8080\", auth: {method: azure-cli}}\n"
    "tags: {cost centre: 007, empty: \"\", answer: no}\n"
    "image: p:o:s:1.0.0\n"
    "os_disk_gb: 64 GB\n"
    "cloud_init: |\n"
    "  #cloud-config\n"
    "  packages: [git]\n"
    "mounts:\n"
    "  - {path: /apps/tools, address: nfs.test, export: /tools, options: \"hard,vers=3\"}\n"
    "  - {path: /apps}\n"
    "projects: [{name: site, version: 1.10}]\n"
    "config: {app.port: 27000, app.motd: \" two\\nlines\"}\n"
    "admin: {name: ops, keys: " LAB_KEY "}\n"
    "users: [{name: user.one, uid: 2000, sudo: yes, keys: [" LAB_KEY "]}, {name: user2}]\n"
    "network:\n"
    "  address_space: 10.1.0.0/16\n"
    "  peers: " LAB_GROUP "Microsoft.Network/virtualNetworks/hub\n"
    "  login_from: [192.0.2.1, 198.51.100.0/24]\n"
    "scheduler:\n"
    "  size: standard_d4s_v5\n"
    "  data_disk: " LAB_GROUP "Microsoft.Compute/disks/kept\n"
    "login: {size: Standard_D2s_v5, min_nodes: 2, max_nodes: 3}\n"
    "pools:\n"
    "  - name: hpc\n"
    "    size: Standard_HB120rs_v3\n"
    "    max_nodes: 3\n"
    "    idle_time: 01:30:00\n"
    "    retired: lab-hpc-2\n"
    "    keep_alive: [\"lab-hpc-[1,4]\"]\n"
    "  - name: Cheap_1\n"
    "    size: Standard_F2s_v2\n"
    "    nodes: 2\n"
    "    spot: true\n"
    "    max_price: 0.10\n"
    "    image: p:o:s:2.0.0\n"
    "    cloud_init: \"#!/bin/sh\"\n"
    "    mounts: [{path: /apps/tools, type: lustre, address: 10.0.2.4}]\n"
    "    projects: [{folder: own, spec: execute}]\n"
    "    config: {app.port: 1}\n"
    "slurm:\n"
    "  version: 22.10\n"
    "  repository: https://repo.test/slurm stable main\n"
    "  database: {host: db.test, user: slurm, password_file: db.secret}\n"
    "  partitions:\n"
    "    - {name: debug, nodes: \"lab-hpc-[1-2]\"}\n"
    "    - {name: long, pools: [hpc], options: [MaxTime=8:00:00], default: true}\n"
    "  extra: |\n"
    "    MaxJobCount=9\n"
    "    SuspendExcNodes=lab-hpc-1\n"
    "    Licenses=matlab-x:4\n";

char *lab_with(const char *old, const char *new)
{
    const char *at = old ? strstr(LAB, old) : LAB + strlen(LAB);

    g_assert_nonnull(at);
    return g_strdup_printf("%.*s%s%s", (int)(at - LAB), LAB, new, old ? at + strlen(old) : "");
}

json_t *lab_read(const char *text, const char *defaults, Error **err)
{
    return definition_read((SpecFile){text, "/etc/pitcrew/lab.yaml"},
                           (SpecFile){defaults, "/home/defaults.yaml"}, err);
}

json_t *lab_definition(const char *old, const char *new)
{
    g_autofree char *text = lab_with(old, new);
    g_autoptr(Error) err = NULL;
    json_t *definition = lab_read(text, NULL, &err);

    if (!definition)
        g_error("%s", err->cause);
    return definition;
}

Spec *lab_spec(const char *old, const char *new)
{
    g_autoptr(json_t) definition = lab_definition(old, new);
    Spec *spec = definition_spec(definition, NULL);

    g_assert_nonnull(spec);
    return spec;
}
