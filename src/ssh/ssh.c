#include "ssh/ssh.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

#include "common/log.h"
#include "common/shell.h"
#include "common/text.h"
#include "ssh/channel.h"

#define KEY_FILE_PREFIX "key-"
#define HOST_ALIAS "pinned"
#define JUMP_KEYS "jump_hosts"

enum { SSH_FAILED = 255 };

struct Ssh {
    struct event_base *loop;
    SshSettings settings;
    char *directory;
    GQueue waiting, running, streams;
};

typedef struct SshStream {
    Ssh *ssh;
    SshCall call; /* owns its strings and input */
    char *key_file;
    int key_errno; /* why the pinned key could not be written to it, or 0 */
    Process *process;
    Channel *channel; /* a stream has this instead */
    SshLineFn *heard;
    SshFn *done;
    void *arg;
} Call;

static const char *const COMMON_OPTIONS[] = {
    "-F/dev/null",
    "-T",
    "-oBatchMode=yes",
    "-oIdentitiesOnly=yes",
    "-oIdentityAgent=none",
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oGlobalKnownHostsFile=/dev/null",
    "-oCheckHostIP=no",
    "-oHashKnownHosts=no",
    "-oUpdateHostKeys=no",
    "-oConnectTimeout=10",
    "-oServerAliveInterval=5",
    "-oServerAliveCountMax=3",
    "-oLogLevel=ERROR",
};

void ssh_set(Ssh *ssh, const SshSettings *settings)
{
    ssh->settings = *settings;
}

Ssh *ssh_new(struct event_base *loop, const SshSettings *settings, const char *directory)
{
    Ssh *ssh = g_new0(Ssh, 1);

    ssh->loop = loop;
    ssh->settings = *settings;
    ssh->directory = g_strdup(directory);
    return ssh;
}

static char *key_path(const Call *call)
{
    return g_build_filename(call->ssh->directory, call->key_file, NULL);
}

static void complete(Call *call, const Outcome *outcome, const char *host_key, const Error *err)
{
    g_autofree char *path = key_path(call);

    g_unlink(path);
    if (call->done)
        call->done(outcome, host_key, err, call->arg);
    g_free((char *)call->call.host);
    g_free((char *)call->call.host_key);
    g_free((char *)call->call.script);
    g_bytes_unref(call->call.input);
    g_free(call->key_file);
    g_free(call);
}

void ssh_free(Ssh *ssh)
{
    g_autoptr(Error) stopping = error_new(ERR_TRANSIENT, NULL, "the connection was given up");
    Call *call = NULL;

    if (!ssh)
        return;
    while ((call = g_queue_pop_head(&ssh->running)) || (call = g_queue_pop_head(&ssh->waiting)) ||
           (call = g_queue_pop_head(&ssh->streams))) {
        g_clear_pointer(&call->process, process_cancel);
        g_clear_pointer(&call->channel, channel_cancel);
        complete(call, NULL, NULL, stopping);
    }
    g_free(ssh->directory);
    g_free(ssh);
}

/* ssh expands %-tokens in paths. */
static char *literal(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "%", -1);

    return g_strjoinv("%%", parts);
}

/* Not -i, which looks for the file before it expands the path, and so can name none with a "%". */
static char *identity_option(const SshSettings *settings)
{
    g_autofree char *path = literal(settings->key_file);
    GString *option = g_string_new("-oIdentityFile=\"");

    for (const char *c = path; *c; c++) {
        if (*c == '"' || *c == '\\')
            g_string_append_c(option, '\\');
        g_string_append_c(option, *c);
    }
    return g_string_free(g_string_append_c(option, '"'), FALSE);
}

/* Not as an ssh:// URL, which can hold neither an IPv6 address nor a user name with an "@". */
static void add_jump_host(GString *command, const SshSettings *settings)
{
    const char *spec = settings->jump_host, *at = strrchr(spec, '@');
    const char *rest = at ? at + 1 : spec;
    bool bracketed = *rest == '[';
    size_t length = strcspn(rest, bracketed ? "]" : ":");
    const char *port = strchr(rest + length, ':');
    g_autofree char *user = at ? g_strndup(spec, at - spec) : g_strdup(settings->user);
    g_autofree char *host = g_strndup(rest + bracketed, length - bracketed);

    shell_add_word(command, "-l", user);
    shell_add_word(command, "-p", port ? port + 1 : "22");
    shell_add_word(command, "-- ", host);
}

/* ProxyJump would not pass our key and options on. The jump host's key is pinned at first use. */
static char *proxy_option(const SshSettings *settings, const char *host)
{
    g_autoptr(GString) command = g_string_new("-oProxyCommand=ssh");
    g_autofree char *identity = identity_option(settings);
    g_autofree char *target = g_strdup_printf("[%s]:%d", host, settings->port);

    for (size_t i = 0; i < G_N_ELEMENTS(COMMON_OPTIONS); i++)
        g_string_append_printf(command, " %s", COMMON_OPTIONS[i]);
    g_string_append(command,
                    " -oUserKnownHostsFile=" JUMP_KEYS " -oStrictHostKeyChecking=accept-new");
    shell_add_word(command, "", identity);
    shell_add_word(command, "-W", target);
    add_jump_host(command, settings);
    return literal(command->str);
}

/* Paths are relative to our directory, which may be too deep for a socket's address. */
static GPtrArray *arguments(const Call *call)
{
    const SshSettings *settings = &call->ssh->settings;
    GPtrArray *argv = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *script = g_shell_quote(call->call.script);

    g_ptr_array_add(argv, g_strdup("ssh"));
    for (size_t i = 0; i < G_N_ELEMENTS(COMMON_OPTIONS); i++)
        g_ptr_array_add(argv, g_strdup(COMMON_OPTIONS[i]));
    g_ptr_array_add(argv, g_strdup("-oHostKeyAlias=" HOST_ALIAS));
    g_ptr_array_add(argv, g_strconcat("-oUserKnownHostsFile=", call->key_file, NULL));
    g_ptr_array_add(argv, g_strconcat("-oStrictHostKeyChecking=",
                                      call->call.host_key ? "yes" : "accept-new", NULL));
    if (call->call.frequent && call->call.host_key) {
        g_autofree char *identity = g_strdup_printf(
            "%s %s %s %d %s %s", call->call.host_key, call->call.host, settings->user,
            settings->port, settings->key_file, settings->jump_host ? settings->jump_host : "");
        g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);

        g_ptr_array_add(argv, g_strdup("-oControlMaster=auto"));
        g_ptr_array_add(argv, g_strdup("-oControlPersist=120"));
        g_ptr_array_add(argv, g_strdup_printf("-oControlPath=control-%.20s", hash));
    }
    if (settings->jump_host)
        g_ptr_array_add(argv, proxy_option(settings, call->call.host));
    g_ptr_array_add(argv, identity_option(settings));
    g_ptr_array_add(argv, g_strdup_printf("-p%d", settings->port));
    g_ptr_array_add(argv, g_strconcat("-l", settings->user, NULL));
    g_ptr_array_add(argv, g_strdup("--"));
    g_ptr_array_add(argv, g_strdup(call->call.host));
    g_ptr_array_add(argv, g_strconcat("sudo -n /bin/sh -c ", script, NULL));
    g_ptr_array_add(argv, NULL);
    return argv;
}

static char *presented_key(const Call *call)
{
    g_autofree char *path = key_path(call);
    g_autofree char *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL) || !g_str_has_prefix(text, HOST_ALIAS " "))
        return NULL;
    text[strcspn(text, "\n")] = '\0';
    return g_strdup(text + strlen(HOST_ALIAS " "));
}

static bool sudo_refused(const Outcome *outcome)
{
    return outcome->status != 0 && outcome->out->len == 0 &&
           g_regex_match_simple("^sudo(-rs)?: (a |sorry|interactive )|sudoers|"
                                "is not allowed to (execute|run sudo)|sudo: (command )?not found",
                                outcome->err->str, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

static Error *changed_jump_key(const Ssh *ssh)
{
    g_autofree char *remedy =
        g_strdup_printf("If you know why, delete its line from %s/" JUMP_KEYS ".", ssh->directory);

    return error_new(ERR_UNSAFE, remedy, "the host key of the jump host %s has changed",
                     ssh->settings.jump_host);
}

static Error *classify(const Call *call, const Outcome *outcome)
{
    const char *host = call->call.host, *said = outcome->err->str;
    g_autofree char *why = outcome_describe(outcome);

    if (outcome->status == SSH_FAILED && call->ssh->settings.jump_host &&
        strstr(said, " key in " JUMP_KEYS ":"))
        return changed_jump_key(call->ssh);
    if (call->key_errno && (outcome->status == SSH_FAILED || outcome->problem))
        return error_new(ERR_FAILED, "Free some space on that disk, or mount it for writing.",
                         "cannot write the host key of %s in %s: %s", host, call->ssh->directory,
                         g_strerror(call->key_errno));
    if (outcome->status == SSH_FAILED && strstr(said, "Host key verification failed"))
        return error_new(ERR_UNSAFE,
                         "If you know why, accept the new key with `pitcrew node trust`.",
                         "the host key of %s has changed", host);
    /* Without the list of methods it is connect() that was denied, by a firewall. */
    if (outcome->status == SSH_FAILED && strstr(said, "Permission denied ("))
        return error_new(
            ERR_DENIED,
            "Check ssh.user and ssh.key_file, and that only its owner can read the key.",
            "%s refuses our SSH login: %s", host, why);
    if (outcome->status == SSH_FAILED || outcome->problem)
        return error_new(ERR_TRANSIENT,
                         "Check that it is up, and that this host may reach its SSH port.",
                         "no answer from %s: %s", host, why);
    if (sudo_refused(outcome))
        return error_new(ERR_DENIED, "Give the SSH account passwordless sudo.",
                         "%s refuses sudo: %s", host, why);
    return NULL;
}

static void start_next(Ssh *ssh);

static void on_exit_of_ssh(const Outcome *outcome, void *arg)
{
    Call *call = arg;
    Ssh *ssh = call->ssh;
    g_autoptr(Error) err = classify(call, outcome);
    /* After a failure, a key that we put in the file ourselves says nothing of the host. */
    g_autofree char *host_key = err && call->call.host_key ? NULL : presented_key(call);

    log_debug("ssh", "%s: %s", call->call.host, err ? err->cause : "answered");
    g_queue_remove(call->heard ? &ssh->streams : &ssh->running, call);
    start_next(ssh);
    /* Last, because the callback may free us. */
    complete(call, err ? NULL : outcome, host_key, err);
}

static void on_line(const char *line, void *arg)
{
    Call *call = arg;

    call->heard(line, call->arg);
}

/* Not g_file_set_contents(), which has the disk set room aside for a file that lasts a second.
 * Gives 0 or an errno. */
static int write_key(const char *path, const char *host_key)
{
    FILE *file = fopen(path, "wxe");

    if (!file)
        return errno;
    fprintf(file, HOST_ALIAS " %s\n", host_key);
    return fclose(file) == 0 ? 0 : errno;
}

static void start(Call *call)
{
    /* ssh runs a ProxyCommand with $SHELL, and a service account's is nologin. */
    static const char *const ENV[] = {"SHELL=/bin/sh", NULL};
    g_autoptr(GPtrArray) argv = arguments(call);
    g_autofree char *path = key_path(call);
    Command command = {.argv = (const char *const *)argv->pdata,
                       .env = ENV,
                       .directory = call->ssh->directory,
                       .input = call->call.input,
                       .timeout_ms = call->call.timeout_ms,
                       .output_limit = call->call.output_limit};

    /* If this cannot be written, ssh knows no key and refuses the host. */
    if (call->call.host_key)
        call->key_errno = write_key(path, call->call.host_key);
    if (call->heard)
        call->channel = channel_start(call->ssh->loop, &command, on_line, on_exit_of_ssh, call);
    else
        call->process = process_start(call->ssh->loop, &command, on_exit_of_ssh, call);
    g_queue_push_tail(call->heard ? &call->ssh->streams : &call->ssh->running, call);
}

static void start_next(Ssh *ssh)
{
    while (ssh->waiting.length > 0 && ssh->running.length < (unsigned)ssh->settings.fan_out)
        start(g_queue_pop_head(&ssh->waiting));
}

static Call *call_new(Ssh *ssh, const SshCall *request, SshFn *done, void *arg)
{
    Call *call = g_new0(Call, 1);
    g_autofree char *random = g_uuid_string_random();

    *call =
        (Call){ssh, *request, g_strconcat(KEY_FILE_PREFIX, random, NULL), .done = done, .arg = arg};
    call->call.host = g_strdup(request->host);
    call->call.host_key = g_strdup(request->host_key);
    call->call.script = g_strdup(request->script);
    call->call.input = request->input ? g_bytes_ref(request->input) : NULL;
    return call;
}

void ssh_run(Ssh *ssh, const SshCall *request, SshFn *done, void *arg)
{
    Call *call = call_new(ssh, request, done, arg);

    if (request->frequent) {
        start(call);
        return;
    }
    g_queue_push_tail(&ssh->waiting, call);
    start_next(ssh);
}

SshStream *ssh_stream(Ssh *ssh, const SshCall *request, SshLineFn *heard, SshFn *done, void *arg)
{
    Call *call = call_new(ssh, request, done, arg);

    g_assert(!request->frequent);
    call->heard = heard;
    start(call);
    return call;
}

void ssh_stream_close(SshStream *stream)
{
    g_queue_remove(&stream->ssh->streams, stream);
    channel_cancel(stream->channel);
    stream->done = NULL;
    complete(stream, NULL, NULL, NULL);
}

void ssh_sweep(const char *directory)
{
    g_autoptr(GDir) dir = g_dir_open(directory, 0, NULL);

    for (const char *name = NULL; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);

        if (g_str_has_prefix(name, KEY_FILE_PREFIX))
            g_unlink(path);
    }
}
