/* stages.h - the stages of set-up. runner.c has their order and their deadlines. */
#pragma once

#include "agent/setup/ensure.h"

#define SLURM_ETC "/etc/slurm"
#define SLURM_LOGS "/var/log/slurm"
#define ARCHIVES_DIR SETUP_DIR "/archives"
#define KIT_FILE SETUP_DIR "/kit.json"
#define CLOUD_INIT_DONE_FILE SETUP_DIR "/cloud-init-done"
/* Options for the first start of slurmd on this disk. */
#define FIRST_START_FILE NODE_RUN_DIR "/slurmd.env"

/* Whichever of slurmctld and slurmd runs here must read its files again. */
#define DEBT_RECONFIGURE "reconfigure"

typedef void StageFn(Run *run);

StageFn stage_cloud_init, stage_host, stage_keys, stage_disk, stage_exports, stage_mounts,
    stage_accounts, stage_files, stage_slurm, stage_munge, stage_accounting, stage_controller,
    stage_projects, stage_containers, stage_services;

/* Stores the list, unless it is NULL, and brings /etc/hosts into line with what is stored. */
void hosts_apply(Run *run, const json_t *hosts);
void hosts_store(Run *run, const json_t *hosts);

/* Writes a kit's `files`, and removes those of earlier kits. */
void files_apply(Run *run, const json_t *files);

/* What keeps one of a kit's `users` from having their name and UID here, or NULL. */
const char *accounts_clash(Run *run, const json_t *user);

/* Lets slurmd in. */
void services_admit(Run *run);

/* Where a project's archive is unpacked. */
const char *project_folder(Run *run, const json_t *project);
