/* ssh.h - running a command as root on another machine, through OpenSSH and sudo
 *
 * The caller keeps the host keys: each call names the one that it expects, or takes whichever
 * comes and is told it. Nothing is forwarded, no configuration file is read, and what the other
 * side may print is limited in size and time.
 */
#pragma once

#include "common/process.h"

typedef struct {
    const char *user, *key_file;
    int port;
    const char *jump_host; /* [user@]host[:port], or NULL */
    int fan_out;           /* calls at once; more wait their turn */
} SshSettings;

typedef struct {
    const char *host;
    const char *host_key; /* "TYPE BASE64", or NULL to accept any */
    const char *script;   /* one line, for /bin/sh */
    GBytes *input;
    int64_t timeout_ms;
    size_t output_limit;
    bool frequent; /* keep the connection for the next call, and skip the queue */
} SshCall;

/* Runs once, from the loop. With `err` the script did not run to its end: ERR_UNSAFE for a changed
 * host key, ERR_DENIED for a refused login or sudo. `host_key` is the one presented, if any. */
typedef void SshFn(const Outcome *outcome, const char *host_key, const Error *err, void *arg);

typedef struct Ssh Ssh;

/* Borrows the settings' strings. `directory` is private to the daemon, for its scratch files. */
Ssh *ssh_new(struct event_base *loop, const SshSettings *settings, const char *directory);
/* For calls that have yet to start. Borrows, likewise. */
void ssh_set(Ssh *ssh, const SshSettings *settings);
/* Completes pending calls with an error first; their callbacks must start no more. */
void ssh_free(Ssh *ssh);

void ssh_run(Ssh *ssh, const SshCall *request, SshFn *done, void *arg);

typedef struct SshStream SshStream;
typedef void SshLineFn(const char *line, void *arg);

/* Hands on each line as it comes, over a connection of its own and outside the queue. The call has
 * no input, its output_limit bounds one line, and its timeout the stream's life. The script's
 * standard input ends when we stop listening, for whatever reason, and it should then exit.
 * After `done` the handle is gone. */
SshStream *ssh_stream(Ssh *ssh, const SshCall *request, SshLineFn *heard, SshFn *done, void *arg);
/* `done` will not run. Not from `heard`. */
void ssh_stream_close(SshStream *stream);

/* Removes the scratch files of a daemon that crashed. */
void ssh_sweep(const char *directory);
