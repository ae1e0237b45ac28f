/* lab.h - the file of a small managed cluster, and ways to change it */
#pragma once

#include "spec/definition.h"

#define LAB_KEY                                                                                    \
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f user1"
#define LAB_GUID "0a1b2c3d-0000-1111-2222-333344445555"
#define LAB_GROUP "/subscriptions/" LAB_GUID "/resourceGroups/g/providers/"

/* The file with the first `old` replaced; if `old` is NULL, with `new` added from line 16, where
 * four spaces continue its pool. */
char *lab_with(const char *old, const char *new);

/* The same, read. It must be valid. */
json_t *lab_definition(const char *old, const char *new);
Spec *lab_spec(const char *old, const char *new);

/* A file that uses nearly every key. */
extern const char LAB_COMPLETE[];

/* As /etc/pitcrew/lab.yaml, over `defaults` unless that is NULL. */
json_t *lab_read(const char *text, const char *defaults, Error **err);
