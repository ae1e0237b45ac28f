/* ensure.h - files and folders as they should be
 *
 * Each verb looks first, and notes a change only if it has one to make. A file is replaced by
 * atomic rename, is never readable by more people than its mode allows, and is on disk on return.
 * Missing parents are made.
 */
#pragma once

#include <sys/types.h>

#include "agent/setup/block.h"
#include "agent/setup/run.h"

typedef struct {
    const char *path;
    const char *content; /* NULL if the file should not exist */
    size_t length;       /* of content that is not text */
    mode_t mode;         /* 0 for 0644 */
    const char *owner;   /* with that account's own group; NULL for root */
    const char *debt;    /* that new content incurs, or NULL */
    bool noted;          /* the caller has noted the change in its own words */
} File;

void ensure_file(Run *run, File file);
/* Our lines in a file that is not ours, which keeps its mode. Empty lines remove the block. */
void ensure_block(Run *run, const char *path, const char *lines, BlockPlace place,
                  const char *debt);
/* A mode of 0 leaves a folder that exists as it is. A new owner gets all that is in it. */
void ensure_folder(Run *run, const char *path, mode_t mode, const char *owner);

/* Set-up's notes to itself, which only root may read. Writing one is not a change. */
void memo_write(Run *run, const char *path, const char *text);
void memo_write_json(Run *run, const char *path, const json_t *value);
void memo_remove(Run *run, const char *path);
/* These read any file, and give NULL if they cannot. */
const char *memo_read(Run *run, const char *path);
json_t *memo_read_json(const Node *node, const char *path);
/* Its SHA-256. */
const char *memo_hash(Run *run, const char *path);
/* The last few kilobytes. */
const char *memo_read_tail(Run *run, const char *path);

typedef struct {
    const char *name, *home; /* name is NULL if there is no such account */
    uid_t uid;
    gid_t gid;
} Account;

/* By name or by number. */
Account account_find(Run *run, const char *key);
