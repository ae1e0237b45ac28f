/* Running the daemon, and letting people and programs into it. */
#include "cli/cli.h"

#include <signal.h>
#include <stdio.h>

#include "cli/client.h"
#include "cli/output.h"
#include "common/home.h"
#include "daemon/retention.h"

static ListenOptions listening;
static char *role, *expires, *history_days;

static int serve(const Invocation *call G_GNUC_UNUSED, Error **err)
{
    g_autofree char *home = home_path();
    guint64 days = RETENTION_DAYS;

    if (history_days && !g_ascii_string_to_unsigned(history_days, 10, 0, 36500, &days, NULL)) {
        error_set(err, ERR_INVALID, "Give a whole number up to 36500, or 0 to keep everything.",
                  "--history-days is \"%.40s\"", history_days);
        return EXIT_USAGE;
    }
    signal(SIGPIPE, SIG_IGN);
    return daemon_serve(home, &listening, (int)days, err) ? EXIT_DONE : EXIT_FAILED;
}

/* Takes the body, which may be NULL. */
static int ask(const Invocation *call, const char *path, json_t *body,
               void (*show)(const json_t *reply), Error **err)
{
    g_autoptr(json_t) reply = client_request(path, body, err);

    json_decref(body);
    if (reply)
        (call->options->json ? say_json : show)(reply);
    return reply ? EXIT_DONE : EXIT_FAILED;
}

/* Standard output has the secret alone, and unfolded, so that a script can keep it. */
static void show_link(const json_t *link)
{
    fprintf(stderr, "This link signs you in as %s. It works once, within 10 minutes.\n",
            shown(link, "role"));
    puts(shown(link, "url"));
}

static void show_token(const json_t *token)
{
    fprintf(stderr, "Token %s has the role %s. It will not be shown again.\n", shown(token, "name"),
            shown(token, "role"));
    puts(shown(token, "secret"));
}

static void show_tokens(const json_t *tokens)
{
    if (json_array_size(tokens) == 0) {
        say("There are no tokens. `pitcrew token create NAME` makes one.");
        return;
    }
    Table *table = table_new("", "NAME\tKIND\tROLE\tMADE BY\tMADE\tEXPIRES");

    JSON_EACH (token, tokens) {
        g_autofree char *made = local_time(token, "created_at", "%F %R");
        g_autofree char *end = json_at(token, "expires_at")
                                   ? local_time(token, "expires_at", "%F %R")
                                   : g_strdup("never");

        table_row(table, shown(token, "name"), shown(token, "kind"), shown(token, "role"),
                  shown(token, "made_by"), made, end, NULL);
    }
    table_finish(table);
}

static void show_revoked(const json_t *token)
{
    say("Revoked %s.", shown(token, "name"));
}

static int console(const Invocation *call, Error **err)
{
    return ask(call, "/console", json_pack("{so}", "role", json_text(role)), show_link, err);
}

static int token_create(const Invocation *call, Error **err)
{
    return ask(call, "/tokens",
               json_pack("{so so so}", "name", json_text(call->operands[0]), "role",
                         json_text(role ? role : "viewer"), "expires", json_text(expires)),
               show_token, err);
}

static int token_list(const Invocation *call, Error **err)
{
    return ask(call, "/tokens", NULL, show_tokens, err);
}

static int token_revoke(const Invocation *call, Error **err)
{
    g_autofree char *name = g_uri_escape_string(call->operands[0], NULL, FALSE);
    g_autofree char *path = g_strconcat("/tokens/", name, "/revoke", NULL);

    return ask(call, path, json_object(), show_revoked, err);
}

/* clang-format off */
static const GOptionEntry SERVE_FLAGS[] = {
    VALUE("listen", &listening.address, "ADDRESS:PORT", "Where to offer the console and the API (" LISTENER_DEFAULT "); or fd:N, or none"),
    VALUE("tls-cert", &listening.certificate, "FILE", "A PEM certificate chain, which any address but loopback needs"),
    VALUE("tls-key", &listening.key, "FILE", "Its key"),
    VALUE("url", &listening.url, "URL", "By which people reach it, such as https://pitcrew.example.org"),
    VALUE("socket-group", &listening.socket_group, "GROUP", "Let its members use the socket, and so do everything"),
    VALUE("history-days", &history_days, "N", "How long to keep history, but for upgrade records (" G_STRINGIFY(RETENTION_DAYS) "); 0 is for ever"),
    {0},
};
static const GOptionEntry CONSOLE_FLAGS[] = {
    VALUE("role", &role, "ROLE", "viewer, operator or admin (the default)"),
    {0},
};
static const GOptionEntry TOKEN_FLAGS[] = {
    VALUE("role", &role, "ROLE", "viewer (the default), operator or admin"),
    VALUE("expires", &expires, "DURATION", "How long it lasts; by default, until it is revoked"),
    {0},
};

const Command ACCESS_COMMANDS[] = {
    {"serve", "", "", serve,
     "Run the daemon, with its state in PITCREW_HOME", "--listen 127.0.0.1:8080", SERVE_FLAGS},
    {"console", "", "json", console,
     "Print a link that signs you in to the web console", "--role viewer", CONSOLE_FLAGS},
    {"token create", "NAME", "json", token_create,
     "Make a token for the API or the console", "prometheus --role viewer > token", TOKEN_FLAGS},
    {"token list", "", "json", token_list,
     "List the tokens, and who is signed in to the console", ""},
    {"token revoke", "NAME", "yes json", token_revoke,
     "End a token, with the sessions that it began; or one session", "prometheus"},
    {0},
};
/* clang-format on */
