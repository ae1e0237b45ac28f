/* Runs against support/ssh. The real ssh only explains options, with -G, and connects nowhere. */
#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/text.h"
#include "ssh/ssh.h"

#define KEY "ssh-ed25519 AAAA"

typedef struct {
    struct event_base *loop;
    char *folder;
    Ssh *ssh;
    int pending, failures;
    bool free_on_answer;
    char *out, *host_key; /* of the last answer */
    Error *err;
    GString *heard;
} Rig;

static const SshSettings PLAIN = {"user1", "/keys/id", 22, NULL, 2};

static void set_up(Rig *rig, const void *settings)
{
    rig->loop = event_base_new();
    rig->heard = g_string_new(NULL);
    rig->folder = g_dir_make_tmp("pitcrew-ssh-XXXXXX", NULL);
    rig->ssh = ssh_new(rig->loop, settings, rig->folder);
}

static void tear_down(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    ssh_free(rig->ssh);

    g_autoptr(GDir) dir = g_dir_open(rig->folder, 0, NULL);

    for (const char *name = NULL; (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(rig->folder, name, NULL);

        g_assert_false(g_str_has_prefix(name, "key-"));
        g_unlink(path);
    }
    g_rmdir(rig->folder);
    event_base_free(rig->loop);
    error_free(rig->err);
    g_free(rig->folder);
    g_free(rig->out);
    g_string_free(rig->heard, TRUE);
    g_free(rig->host_key);
}

static void on_done(const Outcome *outcome, const char *host_key, const Error *err, void *arg)
{
    Rig *rig = arg;

    g_assert_cmpint(outcome == NULL, ==, err != NULL);
    rig->pending--;
    rig->failures += err != NULL;
    text_set(&rig->out, outcome ? outcome->out->str : NULL);
    text_set(&rig->host_key, host_key);
    error_free(rig->err);
    rig->err = error_copy(err);
    if (rig->free_on_answer)
        ssh_free(g_steal_pointer(&rig->ssh));
}

static void start(Rig *rig, SshCall call, const char *behaviour)
{
    g_autoptr(GBytes) input = g_bytes_new(behaviour, strlen(behaviour));

    call.host = call.host ? call.host : "node";
    call.script = call.script ? call.script : "true";
    call.timeout_ms = call.timeout_ms ? call.timeout_ms : MINUTE_MS;
    call.input = input;
    rig->pending++;
    ssh_run(rig->ssh, &call, on_done, rig);
}

static void run(Rig *rig, SshCall call, const char *behaviour)
{
    start(rig, call, behaviour);
    while (rig->pending > 0)
        event_base_loop(rig->loop, EVLOOP_ONCE);
}

static void assert_line(const char *text, const char *line)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    if (!text_listed(lines, line))
        g_error("no line \"%s\" in:\n%s", line, text);
}

static void test_arguments(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    run(rig, (SshCall){.host = "-V", .script = "echo 'a' $b"}, "cat arguments; echo $SHELL");
    assert_line(rig->out, "-F/dev/null");
    assert_line(rig->out, "-oForwardAgent=no");
    assert_line(rig->out, "-oBatchMode=yes");
    g_assert_true(g_str_has_suffix(
        rig->out, "\n--\n-V\nsudo -n /bin/sh -c 'echo '\\''a'\\'' $b'\n/bin/sh\n"));
}

static void test_pinning(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    run(rig, (SshCall){.frequent = true}, "cat arguments; echo 'pinned " KEY "' >>$KNOWN_HOSTS");
    assert_line(rig->out, "-oStrictHostKeyChecking=accept-new");
    g_assert_null(strstr(rig->out, "ControlPath"));
    g_assert_cmpstr(rig->host_key, ==, KEY);

    run(rig, (SshCall){.host_key = KEY}, "cat arguments $KNOWN_HOSTS");
    assert_line(rig->out, "-oStrictHostKeyChecking=yes");
    assert_line(rig->out, "pinned " KEY);

    run(rig, (SshCall){.host_key = KEY}, "exit 255");
    g_assert_null(rig->host_key);
}

/* A limit on the size of files stands in for a full disk. */
static void test_full_disk(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    struct rlimit usual;

    signal(SIGXFSZ, SIG_IGN);
    g_assert_cmpint(getrlimit(RLIMIT_FSIZE, &usual), ==, 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
    start(rig, (SshCall){.host_key = KEY}, "echo Host key verification failed. >&2; exit 255");
    setrlimit(RLIMIT_FSIZE, &usual);
    while (rig->pending > 0)
        event_base_loop(rig->loop, EVLOOP_ONCE);
    g_assert_nonnull(strstr(rig->err->cause, "cannot write the host key of node"));
    g_assert_null(strstr(rig->err->remedy, "node trust"));
}

static void test_shared_connection(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    run(rig, (SshCall){.host_key = KEY, .frequent = true}, "grep ControlPath arguments");

    g_autofree char *first = g_strdup(rig->out);

    run(rig, (SshCall){.host_key = KEY, .frequent = true}, "grep ControlPath arguments");
    g_assert_cmpstr(rig->out, ==, first);
    run(rig, (SshCall){.host_key = KEY "B", .frequent = true}, "grep ControlPath arguments");
    g_assert_cmpstr(rig->out, !=, first);
}

static void test_errors(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    static const struct {
        int status;
        ErrorKind kind;
        const char *said, *cause;
    } CASES[] = {
        {255, ERR_UNSAFE, "Host key verification failed.", "key of node"},
        {255, ERR_UNSAFE, "Offending RSA key in jump_hosts:1\nHost key verification failed.",
         "jump host"},
        {255, ERR_DENIED, "user1@node: Permission denied (publickey).", "login"},
        {255, ERR_TRANSIENT, "ssh: connect to host node port 22: Permission denied", "no answer"},
        {255, ERR_TRANSIENT, "ssh: connect to host node port 22: Connection refused", "refused"},
        {1, ERR_DENIED, "sudo: a password is required", "refuses sudo"},
        {1, ERR_DENIED, "sudo: sorry, you must have a tty to run sudo", "refuses sudo"},
        {127, ERR_DENIED, "sh: 1: sudo: not found", "refuses sudo"},
        {1, 0, "sudo: unable to resolve host node\ncat: a: Permission denied (13)", NULL},
        {0, 0, "Host key verification failed.", NULL},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *behaviour =
            g_strdup_printf("echo '%s' >&2; exit %d", CASES[i].said, CASES[i].status);

        g_test_message("case %zu", i);
        run(rig, (SshCall){0}, behaviour);
        g_assert_cmpint(rig->err != NULL, ==, CASES[i].cause != NULL);
        if (rig->err && CASES[i].cause) {
            g_assert_cmpint(rig->err->kind, ==, CASES[i].kind);
            g_assert_nonnull(strstr(rig->err->cause, CASES[i].cause));
        }
    }
}

static void test_limits(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    run(rig, (SshCall){.timeout_ms = 50}, "sleep 600");
    run(rig, (SshCall){.output_limit = 1000}, "yes");
    g_assert_cmpint(rig->failures, ==, 2);
}

/* A pinned call's key file exists from its start to its end. The first six calls wait for the
 * frequent one, which must therefore skip the queue. */
static void test_fan_out(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    for (int i = 0; i < 6; i++)
        start(rig, (SshCall){.host_key = KEY},
              "until [ -e go ]; do sleep 0.01; done; set -- key-*; [ $# -le 2 ] || exit 255");
    run(rig, (SshCall){.frequent = true}, "set -- key-*; : >go; [ $# = 2 ] || exit 255");
    g_assert_cmpint(rig->failures, ==, 0);
}

static void test_freeing(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    for (int i = 0; i < 4; i++)
        start(rig, (SshCall){.host_key = KEY}, "sleep 600");
    rig->free_on_answer = true;
    run(rig, (SshCall){.frequent = true}, "true");
    g_assert_cmpint(rig->failures, ==, 4);
    g_assert_cmpint(rig->err->kind, ==, ERR_TRANSIENT);
}

static void test_sweep(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    run(rig, (SshCall){0}, ": >key-stale; : >jump_hosts");
    ssh_sweep(rig->folder);
    run(rig, (SshCall){0}, "ls");
    g_assert_cmpstr(rig->out, ==, "arguments\njump_hosts\n");
}

static void test_real_options(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    if (!g_file_test("/usr/bin/ssh", G_FILE_TEST_IS_EXECUTABLE)) {
        g_test_skip("OpenSSH is not installed");
        return;
    }
    /* -G leaves %-tokens as they are, so sed does what ssh would to the proxy's command. */
    run(rig, (SshCall){.host = "fd00::5"},
        "/usr/bin/ssh -G \"$@\" | tee outer\n"
        "sh -c \"$(sed -n 's/%%/%/g; s|^proxycommand ssh|/usr/bin/ssh -G|p' outer)\" |\n"
        "    sed 's/^/jump /'");
    assert_line(rig->out, "user user1@example.org");
    assert_line(rig->out, "hostname fd00::5");
    assert_line(rig->out, "identityfile /user1's keys/100%%h");
    assert_line(rig->out, "jump user user1@example.org");
    assert_line(rig->out, "jump hostname fd00::1");
    assert_line(rig->out, "jump port 2222");
    assert_line(rig->out, "jump identityfile /user1's keys/100%%h");
    g_assert_nonnull(strstr(rig->out, " -W'[fd00::5]:2200' "));
}

static void test_jump_user(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    run(rig, (SshCall){0}, "grep ProxyCommand arguments");
    g_assert_true(g_str_has_suffix(rig->out, " -l'user2' -p'22' -- 'bastion'\n"));
}

static void on_line(const char *line, void *arg)
{
    Rig *rig = arg;

    g_string_append_printf(rig->heard, "%s|", line);
}

/* A stream has no input, so support/ssh takes what happens next from a file. */
static SshStream *stream(Rig *rig, int64_t timeout_ms, const char *behaviour)
{
    g_autofree char *path = g_build_filename(rig->folder, "stream", NULL);

    g_assert_true(g_file_set_contents(path, behaviour, -1, NULL));
    g_string_truncate(rig->heard, 0);
    rig->pending++;
    return ssh_stream(
        rig->ssh, &(SshCall){"node", KEY, "true", .timeout_ms = timeout_ms, .output_limit = 100},
        on_line, on_done, rig);
}

static void stream_to_end(Rig *rig, int64_t timeout_ms, const char *behaviour)
{
    stream(rig, timeout_ms, behaviour);
    while (rig->pending > 0)
        event_base_loop(rig->loop, EVLOOP_ONCE);
}

static void test_stream(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    SshStream *open = stream(rig, MINUTE_MS, "printf 'one\\nt'; echo wo; cat; echo input ended");

    while (rig->heard->len < strlen("one|two|"))
        event_base_loop(rig->loop, EVLOOP_ONCE);
    g_assert_cmpstr(rig->heard->str, ==, "one|two|");
    ssh_stream_close(open);
    g_assert_cmpint(rig->pending--, ==, 1);

    stream(rig, MINUTE_MS, "cat");
    ssh_free(g_steal_pointer(&rig->ssh));
    g_assert_cmpint(rig->failures, ==, 1);
}

static void test_stream_ends(Rig *rig, const void *settings G_GNUC_UNUSED)
{
    stream_to_end(rig, MINUTE_MS, "seq 1000");
    g_assert_null(rig->err);
    g_assert_true(g_str_has_suffix(rig->heard->str, "|999|1000|"));
    stream_to_end(rig, MINUTE_MS, "echo Host key verification failed >&2; exit 255");
    g_assert_cmpint(rig->err->kind, ==, ERR_UNSAFE);
    stream_to_end(rig, MINUTE_MS, "cat /dev/zero");
    g_assert_nonnull(strstr(rig->err->cause, "a line of more than 100 bytes"));
    stream_to_end(rig, 50, "cat");
    g_assert_nonnull(strstr(rig->err->cause, "time is up"));
}

static void add(const char *path, const SshSettings *settings, void (*test)(Rig *, const void *))
{
    g_test_add(path, Rig, settings, set_up, test, tear_down);
}

int main(int argc, char **argv)
{
    static const SshSettings BASTION = {"user1", "/keys/id", 2200, "user2@bastion", 2};
    static const SshSettings AWKWARD = {"user1@example.org", "/user1's keys/100%h", 2200,
                                        "[fd00::1]:2222", 2};

    g_test_init(&argc, &argv, NULL);
    signal(SIGPIPE, SIG_IGN);
    g_setenv("PATH", SOURCE_DIR "/tests/unit/ssh/support:/usr/bin:/bin", TRUE);
    g_setenv("SHELL", "/sbin/nologin", TRUE);
    add("/ssh/a host is no option and a script is one word", &PLAIN, test_arguments);
    add("/ssh/a key is learned or insisted on", &PLAIN, test_pinning);
    add("/ssh/a full disk is not taken for a changed key", &PLAIN, test_full_disk);
    add("/ssh/a connection is shared under one key only", &PLAIN, test_shared_connection);
    add("/ssh/failures are told apart", &AWKWARD, test_errors);
    add("/ssh/time and output are limited", &PLAIN, test_limits);
    add("/ssh/calls wait their turn unless frequent", &PLAIN, test_fan_out);
    add("/ssh/freeing completes pending calls, even from a callback", &PLAIN, test_freeing);
    add("/ssh/a sweep removes scratch files only", &PLAIN, test_sweep);
    add("/ssh/OpenSSH reads awkward settings as we mean them", &AWKWARD, test_real_options);
    add("/ssh/a jump host has its own user and port", &BASTION, test_jump_user);
    add("/ssh/a stream gives lines as they come, until it is closed", &PLAIN, test_stream);
    add("/ssh/a stream's end, failures and limits are reported", &PLAIN, test_stream_ends);
    return g_test_run();
}
