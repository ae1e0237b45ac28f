#include "notify/format.h"

#include <string.h>

#include "common/text.h"
#include "notify/page.h"
#include "support/sample.h"

static const Sender DEMO = {"demo", "https://console.invalid/pitcrew"};

/* Takes the message. */
static void add(json_t *letter, json_t *message)
{
    g_autoptr(json_t) notice = notice_for(&WEBHOOK, message);

    letter_add(letter, notice);
    json_decref(message);
}

static json_t *lost_gpu(void)
{
    json_t *letter = letter_new(), *message = sample_message("node-fault", "critical");

    sample_add_job(message, 42, "ml");
    add(letter, message);
    letter_seal(letter, START_MS);
    return letter;
}

static json_t *render(const json_t *letter, WebhookFormat format)
{
    g_autofree char *text = format_letter(letter, format, &DEMO);

    g_assert_cmpuint(strlen(text), <=,
                     format == WEBHOOK_JSON ? FORMAT_JSON_BYTES : FORMAT_CHAT_BYTES);
    return json_parse(text, strlen(text), "the body", NULL);
}

static glong utf16_length(const char *text)
{
    glong length = 0;

    g_free(g_utf8_to_utf16(text, -1, NULL, &length, NULL));
    return length;
}

/* These two give what a reader sees, and check that none of it is where markup is read. */
static char *teams_text(const json_t *letter)
{
    g_autoptr(json_t) body = render(letter, WEBHOOK_TEAMS);
    const json_t *attachment = json_array_get(json_at(body, "attachments"), 0);
    GString *text = g_string_new(NULL);

    g_assert_cmpstr(json_text_at(attachment, "contentType"), ==,
                    "application/vnd.microsoft.card.adaptive");
    g_assert_cmpstr(json_text_at(json_array_get(json_at(attachment, "content.actions"), 0), "url"),
                    ==, DEMO.console_url);
    JSON_EACH (block, json_at(attachment, "content.body")) {
        const json_t *run = json_array_get(json_at(block, "inlines"), 0);

        g_assert_cmpstr(json_text_at(run, "type"), ==, "TextRun");
        g_string_append_printf(text, "%s\n", json_text_at(run, "text"));
    }
    return g_string_free(text, FALSE);
}

static char *slack_text(const json_t *letter)
{
    g_autoptr(json_t) body = render(letter, WEBHOOK_SLACK);
    json_t *blocks = json_at(body, "blocks");
    size_t last = json_array_size(blocks) - 1;
    GString *text = g_string_new(NULL);

    g_assert_cmpuint(last, <, FORMAT_SLACK_BLOCKS);
    g_assert_true(json_is_false(json_at(body, "mrkdwn")));
    g_assert_cmpstr(json_text_at(json_array_get(blocks, last), "text.text"), ==,
                    "<https://console.invalid/pitcrew|Open the console>");
    json_array_remove(blocks, last);
    JSON_EACH (block, blocks) {
        const json_t *element = json_array_get(json_at(block, "elements"), 0);
        const json_t *words = element ? element : json_at(block, "text");
        glong length = utf16_length(json_text_at(words, "text"));

        g_assert_cmpstr(json_text_at(words, "type"), ==, "plain_text");
        g_assert_cmpint(length, >, 0);
        g_assert_cmpint(length, <=, text_equal(json_text_at(block, "type"), "header") ? 150 : 3000);
        g_string_append_printf(text, "%s\n", json_text_at(words, "text"));
    }
    g_assert_true(g_str_has_prefix(text->str, json_text_at(body, "text")));
    return g_string_free(text, FALSE);
}

static void test_chat(void)
{
    g_autoptr(json_t) letter = lost_gpu();
    g_autofree char *teams = teams_text(letter), *slack = slack_text(letter);

    g_assert_cmpstr(
        teams, ==,
        "demo: hpc-3 has lost a GPU\n"
        "critical · 2027-01-15T08:00:00.000Z · partition hpc · hpc-3\n"
        "Xid 79; rebooting it\n"
        "Job 42 · train · user user1 · failed · exit code 1:0 · on hpc-[3-4] · requeued\n"
        "Log: /home/a/slurm-42.out\n"
        "More: pitcrew node history demo hpc-3\n");
    g_assert_cmpstr(slack, ==, teams);
}

static void test_documented_json(void)
{
    g_autoptr(json_t) letter = lost_gpu();
    g_autoptr(json_t) body = render(letter, WEBHOOK_JSON);
    g_autofree char *page = NULL;

    g_assert_true(g_file_get_contents(SOURCE_DIR "/docs/notifications.md", &page, NULL, NULL));

    const char *block = strstr(page, "```json\n") + strlen("```json\n");
    g_autoptr(json_t) example = json_parse(block, strcspn(block, "`"), "the example", NULL);

    json_object_set_new(example, "link", json_string(DEMO.console_url));
    g_assert_true(json_equal(body, example));
}

static void test_commands(void)
{
    static const struct {
        const char *kinds[3];
        char *nodes[3];
        const char *command;
    } cases[] = {
        {{"node-fault"}, {"hpc-4", "hpc-3"}, "pitcrew node history demo 'hpc-[3-4]'"},
        {{"node-fault"}, {"a;b"}, "pitcrew events demo"},
        {{"node-fault"}, {"--yes"}, "pitcrew events demo"},
        {{"breaker"}, {NULL}, "pitcrew events demo"},
        {{"upgrade-node-held", "upgrade-stopped"}, {"hpc-3"}, "pitcrew upgrade status demo"},
        {{"upgrade-done", "node-fault"}, {"hpc-3"}, "pitcrew events demo"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) letter = letter_new();

        for (const char *const *kind = cases[i].kinds; *kind; kind++) {
            json_t *message = sample_message(*kind, "info");

            json_object_set_new(message, "nodes", json_strv(cases[i].nodes));
            add(letter, message);
        }

        g_autofree char *command = page_command(letter, "demo");

        g_assert_cmpstr(command, ==, cases[i].command);
    }
}

static void test_summary(void)
{
    g_autoptr(json_t) letter = letter_new();

    for (int i = 0; i < 500; i++)
        add(letter, sample_failed_job(i));
    for (int i = 0; i < 99; i++)
        add(letter, sample_message("node-fault", "warning"));

    g_autofree char *text = teams_text(letter);

    g_assert_true(g_str_has_prefix(text, "demo: hpc-3 has lost a GPU, and 598 more\n"));
    g_assert_nonnull(strstr(text, "Not shown: 500 job-failed, 79 node-fault\n"));
}

static void assert_inert(const char *text)
{
    static const char *const live[] = {"<", "@h", "://", "WWW.a", "{{", "\x1b", "\xe2\x80\xae"};

    for (size_t i = 0; i < G_N_ELEMENTS(live); i++)
        g_assert_null(strstr(text, live[i]));
}

static void test_any_letter(void)
{
    for (guint32 seed = 0; seed < 60; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        g_autoptr(json_t) letter = letter_new();
        int count = seed % 3 ? 1 : 1 + (int)seed / 2;

        for (int i = 0; i < count; i++)
            add(letter, sample_wild_message(rand));

        g_autofree char *teams = teams_text(letter), *slack = slack_text(letter);
        g_autoptr(json_t) body = render(letter, WEBHOOK_JSON);

        assert_inert(teams);
        assert_inert(slack);
        g_assert_cmpint(json_int_at(body, "count"), ==, count);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/format/teams-and-slack-show-the-same-facts", test_chat);
    g_test_add_func("/format/json-is-as-documented", test_documented_json);
    g_test_add_func("/format/the-command-fits-the-letter-and-a-shell", test_commands);
    g_test_add_func("/format/what-is-not-shown-is-counted", test_summary);
    g_test_add_func("/format/any-letter-fits-and-stays-text", test_any_letter);
    return g_test_run();
}
