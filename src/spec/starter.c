#include "spec/starter.h"

#include "spec/managed_forms.h"

static const char ACCESS[] =
    "# What all of your clusters share may move to defaults.yaml in the daemon's home.\n"
    "azure:\n"
    "  location: TODO                  # such as westus2\n"
    "  cloud: public\n"
    "  subscription: TODO              # az account show --query id\n"
    "  metadata_url: TODO              # http://ADDRESS, from Azure's instance metadata guide\n"
    "  auth: {method: azure-cli}       # or managed-identity, on a VM\n";

static const char ACCESS_BY_DEFAULT[] =
    "# The way to Azure comes from defaults.yaml in the daemon's home. Keys given here win.\n"
    "# azure: {location: westus2}\n";

static const char MACHINES[] =
    "# What every machine is made of. The scheduler, login and each pool may add their own.\n"
    "image: microsoft-dsvm:ubuntu-hpc:2204:latest\n"
    "# cloud_init_file: cloud-init.yaml\n"
    "# projects: [{folder: projects/site}]\n"
    "# mounts: [{path: /apps, address: 10.0.1.4, export: /apps}]\n"
    "\n"
    "scheduler:\n"
    "  size: Standard_D4s_v5\n"
    "  data_disk_gb: 128               # holds /shared, with the homes, and outlives the VM\n"
    "\n"
    "login:\n"
    "  size: Standard_D4s_v5\n"
    "\n"
    "# The daemon must reach the machines: peer with its network, or name a subnet of your own.\n"
    "# Nothing is open to the internet unless you list addresses in login_from.\n"
    "# network:\n"
    "#   peers: [/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/"
    "virtualNetworks/NAME]\n"
    "#   login_from: [203.0.113.0/24]\n"
    "\n"
    "# Each pool is a Slurm partition. Its nodes start for jobs, and go when they are idle.\n"
    "pools:\n"
    "  - name: hpc\n"
    "    kind: hpc                     # one InfiniBand fabric; or htc, or gpu\n"
    "    size: Standard_HB120rs_v3\n"
    "    max_nodes: 4\n"
    "    idle_time: 5m                 # or never\n"
    "  - name: htc\n"
    "    kind: htc\n"
    "    size: Standard_F2s_v2\n"
    "    max_nodes: 20\n"
    "    # spot: true\n"
    "\n"
    "slurm:\n"
    "  # version: \"24.11\"              # by default, whichever the image or its distribution "
    "has\n"
    "  accounting: local               # MariaDB on the scheduler, for sacct\n";

char *starter_file(const char *name, const char *key_file, bool has_defaults, Error **err)
{
    const Value typed = {VALUE_TEXT, .text = (char *)name};
    g_autofree char *checked = form_read(&FORM_CLUSTER_NAME, &typed, "--name", err);
    bool plain =
        key_file && g_regex_match_simple("\\A[A-Za-z0-9_./-]+\\z", key_file, G_REGEX_RAW, 0);

    if (!checked)
        return NULL;
    return g_strdup_printf(
        "# A Slurm cluster for Pitcrew to make; docs/managed-file.md lists every key.\n"
        "#   pitcrew validate FILE\n"
        "#   pitcrew cluster create FILE --dry-run\n"
        "name: \"%s\"\n\n%s\n"
        "# An account with sudo on every machine, and the files of its public keys.\n"
        "admin:\n"
        "  name: azureuser\n"
        "  key_files: [%s]\n\n%s",
        checked, has_defaults ? ACCESS_BY_DEFAULT : ACCESS, plain ? key_file : "TODO", MACHINES);
}
