#include "cli/complete.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/client.h"
#include "common/each.h"
#include "common/text.h"

/* A shell puts what we offer on its command line as it is. */
#define PLAIN G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_."

enum { PATIENCE_S = 3 };

static void offer(const char *word, const char *typed)
{
    if (word && g_str_has_prefix(word, typed) && strspn(word, PLAIN) == strlen(word))
        puts(word);
}

/* The first words of all commands, or the second words of a group's. */
static void offer_commands(const GPtrArray *commands, const char *group, const char *typed)
{
    g_autofree char *last = NULL;

    EACH (const Command, command, commands) {
        g_auto(GStrv) name = g_strsplit(command->name, " ", 2);
        const char *word = group ? name[1] : name[0];

        if ((group && !text_equal(name[0], group)) || text_equal(word, last))
            continue;
        offer(word, typed);
        text_set(&last, word);
    }
}

/* Of the clusters, or of a cluster's nodes. Without a daemon there are none. */
static void offer_names(const char *cluster, const char *typed)
{
    alarm(PATIENCE_S);

    g_autoptr(json_t) reply = client_call(cluster, cluster ? "/status" : "", NULL, NULL);

    JSON_EACH (item, cluster ? json_at(reply, "nodes") : reply)
        offer(json_text_at(item, "name"), typed);
}

static void offer_flags(const GOptionEntry *flag, const char *typed)
{
    for (; flag->long_name; flag++) {
        g_autofree char *word = g_strconcat("--", flag->long_name, NULL);

        offer(word, typed);
    }
    offer("--help", typed);
}

/* `kind` is the usage's word for an operand or an option's value: "[FILE]", or "html|csv|json". */
static bool offer_value(const char *kind, const char *cluster, const char *typed)
{
    g_auto(GStrv) choices = g_strsplit(g_ascii_islower(*kind) ? kind : "", "|", -1);

    for (char **choice = choices; *choice; choice++)
        offer(*choice, typed);
    if (strstr(kind, "CLUSTER"))
        offer_names(NULL, typed);
    else if (strstr(kind, "NODE") && cluster)
        offer_names(cluster, typed);
    return !strstr(kind, "FILE") && !strstr(kind, "FOLDER") && !strstr(kind, "TEMPLATE");
}

/* NULL unless the word is an option that takes a value. */
static const char *value_kind(const GOptionEntry *flag, const char *word)
{
    for (; flag->long_name && g_str_has_prefix(word, "--"); flag++) {
        if (text_equal(flag->long_name, word + 2))
            return flag->arg_description;
    }
    return NULL;
}

static bool complete_command(const Command *command, const GOptionEntry *flags, char **words)
{
    g_auto(GStrv) operands = g_strsplit(command->operands, " ", -1);
    const char *cluster = NULL, *awaited = NULL;
    char **operand = operands;

    for (; words[1]; words++) {
        /* Bash makes three words of --name=value. */
        if (text_equal(*words, "="))
            continue;
        if (awaited) {
            awaited = NULL;
        } else if (**words == '-') {
            awaited = value_kind(flags, *words);
        } else if (*operand && !strstr(*operand, "...")) {
            cluster = text_equal(*operand, "CLUSTER") ? *words : cluster;
            operand++;
        }
    }
    if (awaited)
        return offer_value(awaited, cluster, text_equal(*words, "=") ? "" : *words);
    if (**words != '-' && *operand)
        return offer_value(*operand, cluster, *words);
    offer_flags(flags, *words);
    return true;
}

bool complete(const GPtrArray *commands, FlagsFn *flags_of, char **words)
{
    unsigned count = g_strv_length(words);

    EACH (const Command, command, commands) {
        g_auto(GStrv) name = g_strsplit(command->name, " ", 2);
        unsigned length = g_strv_length(name);

        if (count > length && text_equal(name[0], words[0]) &&
            (!name[1] || text_equal(name[1], words[1]))) {
            g_autofree GOptionEntry *flags = flags_of(command);

            return complete_command(command, flags, words + length);
        }
    }
    if (count == 1 || count == 2)
        offer_commands(commands, count == 2 ? words[0] : NULL, words[count - 1]);
    return true;
}
