/* forms.h - what each kind of text in a cluster file may look like
 *
 * These values reach command lines, URLs, ssh's options and Slurm. So each form lists what it
 * allows, rather than what it forbids, and only scripts and patterns may start with "-".
 */
#pragma once

#include "spec/document.h"

typedef struct Form Form;

/* `key` names the value in errors, as "ssh.user". Returns the text as a Spec holds it. */
char *form_read(const Form *form, const Value *value, const char *key, Error **err);

/* A sentence that says what to write. */
const char *form_advice(const Form *form);

/* Refuses the value as not being `what`. Always false. */
bool form_refuse(const Value *value, const char *key, const char *what, const char *remedy,
                 Error **err);

extern const Form FORM_NAME, FORM_PARTITION, FORM_PROBE_OPTION, FORM_PRICE;
extern const Form FORM_USER, FORM_HOST, FORM_JUMP_HOST, FORM_DNS_NAME, FORM_SERVICE;
extern const Form FORM_GUID, FORM_TENANT, FORM_RESOURCE_GROUP, FORM_IMAGE, FORM_VERSION;
extern const Form FORM_SCALE_SET; /* a name, or a whole id */
extern const Form FORM_CYCLECLOUD_NAME, FORM_KEY_PIN;
extern const Form FORM_HTTPS_URL, FORM_METADATA_URL;
extern const Form FORM_FILE, FORM_SECRET_FILE, FORM_KEY_FILE; /* here; made absolute */
extern const Form FORM_MOUNT, FORM_PROGRAM_FOLDER;            /* on the cluster */
extern const Form FORM_GLOB, FORM_REASON_GLOB, FORM_SCRIPT;
extern const Form FORM_URL_FILE, FORM_FOLDER; /* here; made absolute */
extern const Form FORM_CONSOLE_URL, FORM_GROUP, FORM_SIGNAL;
extern const Form FORM_REMOTE_FILE, FORM_PROGRAM, FORM_HOOKS_FOLDER; /* on the cluster */
extern const Form FORM_XID_RULE, FORM_LINK_LAYER, FORM_CONTAINER_IMAGE, FORM_SRUN_OPTION;
