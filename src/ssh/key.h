/* key.h - public keys, as "TYPE BASE64 [COMMENT]" */
#pragma once

/* As `ssh-keygen -l` shows it, or "none". For g_free(). */
char *key_fingerprint(const char *key);
/* Borrowed; empty if there is none. */
const char *key_comment(const char *key);
