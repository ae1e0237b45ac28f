#include "agent/nhc_conf.h"

#include <string.h>

#include "agent/capture.h"
#include "agent/nhc_check.h"
#include "agent/nhc_words.h"
#include "common/each.h"
#include "common/text.h"

#define NHC_PATH "/sbin:/usr/sbin:/bin:/usr/bin"
#define HOST_GLOB_CHARS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-*?[]!^"

/* Each command gets a copy of the environment. With a larger one, commands are left to bash. */
enum { MOST_EXPORTED = 200, LARGEST_ENVIRONMENT = 32 << 10 };

typedef struct {
    const Node *node;
    GHashTable *variables; /* those whose values are known */
    char **exported;       /* names */
    bool foreign;          /* bash may have changed the environment */
    bool hardware_read;
} Scope;

typedef struct {
    const char *name;    /* or NULL if only NHC can know it */
    GHashTable *answers; /* target → whether it names this host */
} Host;

char *nhc_line_take(const char **cursor, int *count)
{
    GString *line = g_string_new(NULL);
    const char *at = *cursor;

    for (; *at && *at != '\n'; at++) {
        if (*at == '\\' && at[1] && *++at == '\n')
            ++*count;
        else
            g_string_append_c(line, *at);
    }
    ++*count;
    *cursor = *at ? at + 1 : at;
    return g_strstrip(g_string_free(line, FALSE));
}

/* In place. NHC hands a line to eval unquoted, which does this even between quotes. */
static char *squeeze_blanks(char *text)
{
    char *out = g_strdelimit(g_strstrip(text), "\t", ' ');

    for (const char *in = text; *in; in++) {
        if (in[0] != ' ' || in[1] != ' ')
            *out++ = *in;
    }
    *out = '\0';
    return text;
}

static void scope_set(Scope *scope, const char *name, const char *value)
{
    g_hash_table_insert(scope->variables, g_strdup(name), g_strdup(value));
}

static void scope_assign(Scope *scope, const NhcWords *parsed)
{
    for (char **word = parsed->words; *word; word++) {
        g_auto(GStrv) pair = g_strsplit(*word, "=", 2);

        if (pair[1])
            scope_set(scope, pair[0], pair[1]);
        if (!parsed->exports || text_listed(scope->exported, pair[0]))
            continue;
        if (g_strv_length(scope->exported) < MOST_EXPORTED)
            text_append(&scope->exported, pair[0]);
        else
            scope->foreign = true;
    }
}

/* Bash will run the text, and may change any variable that it names other than to expand it. What
 * it reads in may change them all, but is trusted with the host's name. */
static void scope_doubt(Scope *scope, const char *text)
{
    g_autofree char *spaced = g_strconcat(" ", text, NULL);
    g_autofree char *host = g_strdup(g_hash_table_lookup(scope->variables, "HOSTNAME"));

    if (strstr(spaced, " . ") || strstr(spaced, "source ") || strstr(spaced, "eval ")) {
        g_hash_table_remove_all(scope->variables);
        scope_set(scope, "HOSTNAME", host);
        scope->foreign = true;
    }
    for (const char *at = text; *at;) {
        bool expanded = at > text && at[-1] == '$';
        g_autofree char *name = g_strndup(at, nhc_name_length(at));

        at += MAX(strlen(name), 1);
        if (expanded || *at == '}')
            continue;
        g_hash_table_remove(scope->variables, name);
        scope->foreign |= text_listed(scope->exported, name) ||
                          g_strv_contains(ARGV("export", "declare", "cd", "module"), name);
    }
}

static char **scope_environment(const Scope *scope)
{
    g_auto(GStrv) env = NULL;
    size_t bytes = 0;

    for (char **name = scope->exported; !scope->foreign && *name; name++) {
        const char *value = g_hash_table_lookup(scope->variables, *name);

        if (value && (bytes += strlen(*name) + strlen(value)) > LARGEST_ENVIRONMENT)
            return NULL;
        if (value)
            env = g_environ_setenv(env, *name, value, TRUE);
    }
    return g_steal_pointer(&env);
}

/* Decides whether the line is a setting, a native check, or neither and so for bash. */
static void line_classify(NhcLine *line, Scope *scope)
{
    if (strstr(line->text, "HW_") && !scope->hardware_read) {
        nhc_hw_variables(scope->node, scope->variables);
        scope->hardware_read = true;
    }
    g_autoptr(NhcWords) parsed =
        line->target ? NULL : nhc_words_parse(line->text, scope->variables);
    const NhcCheck *check = nhc_check_find(line->text);

    if (parsed && parsed->assigns && !parsed->guessed) {
        scope_assign(scope, parsed);
        line->setting = true;
        line->verdict = verdict(CHECK_SKIP, "a setting");
    } else if (parsed && check && check->run && (!parsed->guessed || check->weight == NHC_DEEP)) {
        /* Azure's NCCL lines name a topology file under $AZ_NHC_ROOT, which is not used here. */
        line->check = check;
        line->argv = g_steal_pointer(&parsed->words);
        line->env = check->run == nhc_cmd ? scope_environment(scope) : NULL;
    } else {
        scope_doubt(scope, line->text);
    }
}

static void line_free(void *data)
{
    NhcLine *line = data;

    g_free(line->text);
    g_free(line->target);
    g_strfreev(line->argv);
    g_strfreev(line->env);
    g_free(line->verdict.detail);
    g_free(line);
}

/* NHC reads this file before nhc.conf. Sites set HOSTNAME, PATH and TIMEOUT in it. */
static void scope_read_settings(Scope *scope)
{
    g_autofree char *text = node_read(scope->node, "/etc/sysconfig/nhc", NULL);

    if (!text)
        text = node_read(scope->node, "/etc/default/nhc", NULL);

    g_autoptr(GPtrArray) lines = lines_split(text);
    bool plain = true;

    EACH (char, line, lines) {
        g_autoptr(NhcWords) parsed = nhc_words_parse(g_strstrip(line), scope->variables);

        if (!*line || *line == '#')
            continue;
        /* After anything else, an assignment may be inside an `if`. */
        plain = plain && parsed && parsed->assigns;
        if (plain && !parsed->guessed)
            scope_assign(scope, parsed);
        else
            scope_doubt(scope, line);
    }
}

static void scope_begin(Scope *scope)
{
    g_autofree char *host = node_read(scope->node, "/proc/sys/kernel/hostname", NULL);

    if (host) {
        scope_set(scope, "HOSTNAME", g_strstrip(host));
        *strchrnul(host, '.') = '\0';
        scope_set(scope, "HOSTNAME_S", host);
    }
    scope_set(scope, "PATH", NHC_PATH);
    scope->exported = g_strsplit("PATH HOSTNAME HOSTNAME_S", " ", -1);
    scope_read_settings(scope);
}

/* A site can teach NHC more forms, such as @netgroup@. */
static bool is_known_form(const char *target)
{
    const char *form = target + (*target == '!');

    return *form == '/' || *form == '{' || !form[strspn(form, HOST_GLOB_CHARS)];
}

/* A range is slow to expand, and a file repeats a few targets many times. */
static bool is_for_host(Host *host, const char *target, NhcCall *call)
{
    void *known = NULL;

    if (g_hash_table_lookup_extended(host->answers, target, NULL, &known))
        return known != NULL;

    bool matches = nhc_matches(call, target, host->name);

    if (!call->problem)
        g_hash_table_insert(host->answers, g_strdup(target), GINT_TO_POINTER(matches));
    return matches;
}

static void line_aim(NhcLine *line, const char *target, Host *host)
{
    NhcCall call = {0};

    if (g_str_equal(target, "*"))
        return;
    if (!host->name || !is_known_form(target))
        line->target = g_strdup(target);
    else if (!is_for_host(host, target, &call) && !call.problem)
        line->verdict = verdict(CHECK_SKIP, "for %s, not %s", target, host->name);
    if (call.problem)
        line->verdict = verdict_doubt("not run: %s", call.problem);
    g_free(call.problem);
}

static NhcLine *line_new(char *whole, int number, Host *host)
{
    NhcLine *line = g_new0(NhcLine, 1);
    char *bars = strstr(whole, "||");

    line->number = number;
    line->text = squeeze_blanks(g_strdup(bars ? bars + 2 : whole));
    if (bars)
        *bars = '\0';
    if (!bars || !*g_strstrip(whole))
        line->verdict = verdict_doubt("not run: it has no target; write \"* || CHECK\"");
    else if (!*line->text || *line->text == '#')
        line->verdict = verdict(CHECK_SKIP, "nothing to run");
    else
        line_aim(line, whole, host);
    return line;
}

static int64_t timeout_of(const Scope *scope)
{
    const char *text = g_hash_table_lookup(scope->variables, "TIMEOUT");
    int64_t seconds = text ? g_ascii_strtoll(text, NULL, 10) : 0;

    return CLAMP(seconds, 0, DAY_MS / SECOND_MS) * SECOND_MS;
}

NhcConf *nhc_conf_read(const Node *node, const char *path, Error **err)
{
    g_autofree char *text = capture_read(path, NHC_MAX_BYTES, err);

    if (!text)
        return NULL;

    g_autoptr(GHashTable) variables =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(NhcConf) conf = g_new0(NhcConf, 1);
    Scope scope = {node, variables};
    int count = 0;

    scope_begin(&scope);
    /* NHC picks this host's lines before it runs any, so no line can change the name. */
    g_autofree char *name = g_strdup(g_hash_table_lookup(variables, "HOSTNAME"));
    g_autoptr(GHashTable) answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Host host = {name, answers};
    int64_t deadline_us = g_get_monotonic_time() + 1000 * node->timeout_ms;
    const char *cursor = text;

    conf->lines = g_ptr_array_new_with_free_func(line_free);
    while (*cursor && conf->lines->len <= NHC_MAX_LINES && g_get_monotonic_time() < deadline_us) {
        int number = count + 1;
        g_autofree char *whole = nhc_line_take(&cursor, &count);
        NhcLine *line = *whole && *whole != '#' ? line_new(whole, number, &host) : NULL;

        if (line && !line->verdict.detail)
            line_classify(line, &scope);
        if (line)
            g_ptr_array_add(conf->lines, line);
    }
    conf->timeout_ms = timeout_of(&scope);
    g_strfreev(scope.exported);
    if (conf->lines->len > NHC_MAX_LINES) {
        error_set(err, ERR_INVALID, "Check that this is an nhc.conf.",
                  "%s has more than %d lines that are not comments", path, NHC_MAX_LINES);
        return NULL;
    }
    if (*cursor) {
        error_set(err, ERR_INVALID, "Use fewer or smaller host ranges.",
                  "%s takes too long to read: gave up at line %d", path, count);
        return NULL;
    }
    return g_steal_pointer(&conf);
}

void nhc_conf_free(NhcConf *conf)
{
    if (!conf)
        return;
    g_ptr_array_unref(conf->lines);
    g_free(conf);
}
