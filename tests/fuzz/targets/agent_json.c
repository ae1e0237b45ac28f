/* The JSON that the agent reads: requests, kits, and the metadata service's replies. */
#include "agent/events.h"
#include "agent/request.h"
#include "agent/setup/kit.h"
#include "agent/xid.h"
#include "fuzz/fuzz.h"

static bool try_request(Input input)
{
    Error *err = NULL;
    g_autoptr(Request) request = request_parse(input.text, input.length, &err);

    if (!expect_outcome(request, &err))
        return false;
    g_assert_nonnull(request->metadata_url);
    if (!request->checks)
        return true;

    g_autoptr(XidTally) tally = xid_tally_new(request->checks->gpu.xids, &err);

    expect_outcome(tally, &err);
    EACH (const SiteCommand, command, request->checks->commands)
        g_assert_true(command->name && command->run && command->timeout_ms > 0);
    return true;
}

/* These become names of files, and fields of /etc/passwd and /etc/hosts. */
static void expect_name(const char *name)
{
    g_assert_true(*name && *name != '-' && *name != '.' && !strpbrk(name, "/: \t\n"));
}

static void expect_path(const char *path)
{
    g_assert_true(*path == '/' && !strchr(path, '\n'));
    g_assert_true(!strstr(path, "/../") && !g_str_has_suffix(path, "/.."));
}

static bool try_kit(Input input)
{
    Error *err = NULL;
    g_autoptr(json_t) kit = kit_parse(input.text, input.length, &err);

    if (!expect_outcome(kit, &err))
        return false;
    expect_name(json_text_at(kit, "name"));
    JSON_EACH (user, json_at(kit, "users"))
        expect_name(json_text_at(user, "name"));
    JSON_EACH (project, json_at(kit, "projects"))
        expect_name(json_text_at(project, "spec"));
    JSON_EACH (file, json_at(kit, "files"))
        expect_path(json_text_at(file, "path"));
    JSON_EACH (mount, json_at(kit, "mounts"))
        expect_path(json_text_at(mount, "path"));
    return true;
}

static bool try_reply(Input input, json_t *(*parse)(const char *, size_t, Error **))
{
    Error *err = NULL;
    g_autoptr(json_t) facts = parse(input.text, input.length, &err);

    return expect_outcome(facts, &err);
}

bool fuzz_agent_json(Input input)
{
    bool accepted = try_request(input);

    accepted |= try_kit(input);
    accepted |= try_reply(input, metadata_parse);
    accepted |= try_reply(input, events_parse);
    return accepted;
}
