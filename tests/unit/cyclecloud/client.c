#include "cyclecloud/client.h"

#include <glib/gstdio.h>
#include <openssl/pem.h>
#include <signal.h>
#include <string.h>

#include "common/text.h"
#include "http/support/server.h"

#define PASSWORD "s3cret: yes"
#define ENCODED "b3BzOnMzY3JldDogeWVz" /* ops:PASSWORD */

typedef struct {
    struct event_base *loop;
    Server *server;
    char *folder;
    CycleCloudAccess access;
    json_t *reply;
    Error *err;
} Fixture;

static void set_up(Fixture *f, const void *unused G_GNUC_UNUSED)
{
    f->loop = event_base_new();
    f->server = scripted_server_new(f->loop, true);
    f->folder = g_dir_make_tmp("pitcrew-cyclecloud-XXXXXX", NULL);
    f->access = (CycleCloudAccess){"my lab", f->server->url, "ops",
                                   g_build_filename(f->folder, "password", NULL),
                                   g_build_filename(f->folder, "ca.pem", NULL)};
    server_write_certificate(f->access.ca_file);
    g_assert_true(
        g_file_set_contents(f->access.password_file, "\xef\xbb\xbf" PASSWORD "\r\n", -1, NULL));
}

static void tear_down(Fixture *f, const void *unused G_GNUC_UNUSED)
{
    g_unlink(f->access.password_file);
    g_unlink(f->access.ca_file);
    g_rmdir(f->folder);
    g_free(f->access.password_file);
    g_free(f->access.ca_file);
    g_free(f->folder);
    json_decref(f->reply);
    error_free(f->err);
    scripted_server_free(f->server);
    event_base_free(f->loop);
}

static void on_done(json_t *reply, const Error *err, void *arg)
{
    Fixture *f = arg;

    g_assert_true(!reply != !err);
    f->reply = reply;
    f->err = error_copy(err);
}

static void ask(Fixture *f, const CycleCloudAccess *access, bool writes)
{
    g_autoptr(json_t) body = writes ? json_pack("{s[s]}", "ids", "a") : NULL;

    json_decref(g_steal_pointer(&f->reply));
    g_clear_pointer(&f->err, error_free);

    g_autoptr(CycleCloudCall) call =
        cyclecloud_call(f->loop, access, "nodes", body, on_done, f, &f->err);

    while (!f->reply && !f->err)
        event_base_loop(f->loop, EVLOOP_ONCE);
}

static void test_request(Fixture *f, const void *unused G_GNUC_UNUSED)
{
    static const Exchange script[] = {{"GET /clusters/my%20lab/nodes", 200, "{'nodes':[1]}"},
                                      {"POST /clusters/my%20lab/nodes", 202, "{}"},
                                      {0}};

    f->server->script = script;
    ask(f, &f->access, false);
    g_assert_cmpuint(json_array_size(json_at(f->reply, "nodes")), ==, 1);
    g_assert_cmpstr(server_header(f->server, 0, "authorization"), ==, "Basic " ENCODED);
    ask(f, &f->access, true);
    g_assert_nonnull(f->reply);
    g_assert_cmpstr(server_seen(f->server, 1)->body, ==, "{\"ids\":[\"a\"]}");
}

/* Each is sent once: the server fails the test at a request that its script lacks. */
static void test_failures(Fixture *f, const void *unused G_GNUC_UNUSED)
{
    static const struct {
        Exchange script[2];
        ErrorKind of_read, of_write;
        const char *cause;
    } cases[] = {
        {{{"*", 401, PASSWORD}}, ERR_DENIED, ERR_DENIED, "*password of ops"},
        {{{"*", 403, ""}}, ERR_DENIED, ERR_DENIED, "*does not let ops*"},
        {{{"*", 404, ""}}, ERR_NOT_FOUND, ERR_NOT_FOUND, "*no cluster \"my lab\""},
        {{{"*", 409, "a " PASSWORD " b " ENCODED "\n\033[2J"}},
         ERR_FAILED,
         ERR_FAILED,
         "*a [secret] b [secret]*"},
        {{{"*", 429, ""}}, ERR_TRANSIENT, ERR_TRANSIENT, "*429*"},
        {{{"*", 502, ""}}, ERR_TRANSIENT, ERR_UNKNOWN, "*502*"},
        {{{"*", 302, "", "Location: {self}/login"}}, ERR_FAILED, ERR_FAILED, "*redirects*"},
        {{{"*", 200, "<html>" PASSWORD}}, ERR_FAILED, ERR_UNKNOWN, "*JSON object"},
        {{{"*", DROP}}, ERR_TRANSIENT, ERR_UNKNOWN, "cannot reach*"},
    };

    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        bool writes = i % 2;

        f->server->script = cases[i / 2].script;
        ask(f, &f->access, writes);
        g_assert_nonnull(f->err);
        g_assert_cmpint(f->err->kind, ==, writes ? cases[i / 2].of_write : cases[i / 2].of_read);
        g_assert_true(g_pattern_match_simple(cases[i / 2].cause, f->err->cause));
        g_assert_null(strstr(f->err->cause, PASSWORD));
        g_assert_null(strchr(f->err->cause, '\033'));
    }
}

static char *pin_of(const char *certificate_path)
{
    BIO *file = BIO_new_file(certificate_path, "r");
    X509 *certificate = PEM_read_bio_X509(file, NULL, NULL, NULL);
    unsigned char *der = NULL, digest[32];
    int length = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &der);

    EVP_Digest(der, (size_t)length, digest, NULL, EVP_sha256(), NULL);
    OPENSSL_free(der);
    X509_free(certificate);
    BIO_free(file);

    g_autofree char *hash = g_base64_encode(digest, sizeof digest);

    return g_strconcat("sha256//", hash, NULL);
}

static void test_trust(Fixture *f, const void *unused G_GNUC_UNUSED)
{
    static const Exchange script[] = {{"POST *", 202, "{}"}, {0}};
    g_autofree char *pin = pin_of(f->access.ca_file);
    CycleCloudAccess access = f->access;

    access.ca_file = NULL;
    ask(f, &access, true);
    g_assert_cmpint(f->err->kind, ==, ERR_DENIED);
    access.pin = "sha256//AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";
    ask(f, &access, true);
    g_assert_cmpint(f->err->kind, ==, ERR_DENIED);
    g_assert_cmpuint(f->server->seen->len, ==, 0);

    f->server->script = script;
    access.pin = pin;
    ask(f, &access, true);
    g_assert_nonnull(f->reply);
}

static void test_password_files(Fixture *f, const void *unused G_GNUC_UNUSED)
{
    static const char *const TEXTS[] = {" \n", "ops\n" PASSWORD};

    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++) {
        g_assert_true(g_file_set_contents(f->access.password_file, TEXTS[i], -1, NULL));
        ask(f, &f->access, false);
        g_assert_cmpint(f->err->kind, ==, ERR_INVALID);
        g_assert_null(strstr(f->err->cause, PASSWORD));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    signal(SIGPIPE, SIG_IGN);
    g_test_add("/client/signs-in", Fixture, NULL, set_up, test_request, tear_down);
    g_test_add("/client/tells-failures-apart", Fixture, NULL, set_up, test_failures, tear_down);
    g_test_add("/client/trusts-only-what-is-named", Fixture, NULL, set_up, test_trust, tear_down);
    g_test_add("/client/refuses-odd-password-files", Fixture, NULL, set_up, test_password_files,
               tear_down);
    return g_test_run();
}
