/* Faults, and the words that ask for them and for settings. */
#include <string.h>

#include "support/bench.h"

#define APPLIED "properties.latestModelApplied"

static void a_slow_reply_hides_an_action_that_happened(Bench *bench)
{
    const char *url =
        textf(bench, "%s" VM(0) "/reimage?api-version=2024-11-01", cloud_url(bench->cloud));
    Query request = {"POST", url, "", {bench->authorization}, .timeout_ms = 200};

    fault(bench, "slow 1h 1000 reimage");
    /* On a busy machine the client may give up before it has been heard. */
    while (!last_call(bench))
        g_assert_cmpint(query(bench, request)->status, ==, 0);
    WAIT_UNTIL(bench, machine(bench, 0)->disks >= 2);
    get(bench, HPC);
}

static void a_slow_reply_comes_in_the_end(Bench *bench)
{
    int64_t asked_ms = clock_now_ms();

    fault(bench, "slow 300ms");
    get(bench, HPC);
    g_assert_cmpint(clock_now_ms() - asked_ms, >=, 250);
}

static void throttling_and_errors_do_nothing_and_run_out(Bench *bench)
{
    change_image(bench, "2.0.0");
    fault(bench, "throttle 'post /subscriptions'");
    fault(bench, "error 2 MANUALUPGRADE");
    get(bench, HPC);
    Reply *reply = upgrade(bench, 0);

    ASSERT_REFUSED(reply, 429, "OperationNotAllowed");
    g_assert_cmpstr(header(reply, "retry-after"), ==, "1");
    ASSERT_AT(last_call(bench), "instance_ids", "[\"0\"]");
    ASSERT_REFUSED(upgrade(bench, 0), 503, "ServiceUnavailable");
    ASSERT_REFUSED(upgrade(bench, 0), 500, "InternalServerError");
    ASSERT_AT(get(bench, VM(0)), APPLIED, "false");
    g_assert_cmpint(upgrade(bench, 0)->status, ==, 202);
}

static void a_429_follows_the_settings(Bench *bench)
{
    set(bench, "retry-after", "20m");
    set(bench, "throttle-body", "bare");
    fault(bench, "throttle");
    Reply *reply = arm(bench, "GET", HPC, NULL);

    g_assert_cmpstr(header(reply, "retry-after"), ==, "1200");
    ASSERT_AT(reply->json, "details.0.code", "TooManyRequests");
}

static void a_lost_reply_waits_for_a_write_that_happens(Bench *bench)
{
    change_image(bench, "2.0.0");
    fault(bench, "lost-reply");
    get(bench, HPC);
    g_assert_cmpint(upgrade(bench, 1)->status, ==, 400);
    g_assert_cmpint(upgrade(bench, 0)->status, ==, 0);
    ASSERT_AT(last_call(bench), "status", "202");
    ASSERT_AT(last_call(bench), "lost", "true");
    WAIT_UNTIL(bench, machine(bench, 0)->disks == 2);
    g_assert_cmpint(upgrade(bench, 3)->status, ==, 202);
}

static void a_failed_operation_touches_nothing(Bench *bench)
{
    fault(bench, "operation-fails 1 1");
    change_image(bench, "2.0.0");
    perform(bench, "POST", VM(0) "/restart", NULL);
    ASSERT_AT(await(bench, upgrade(bench, 0)), "status", "Succeeded");
    Reply *reply = upgrade(bench, 3);

    ASSERT_AT(await(bench, reply), "status", "Failed");
    g_assert_cmpint(arm(bench, "GET", header(reply, "location"), NULL)->status, >=, 400);
    ASSERT_AT(get(bench, VM(3)), APPLIED, "false");
    g_assert_cmpint(machine(bench, 1)->boots, ==, 1);
    ASSERT_AT(await(bench, upgrade(bench, 3)), "status", "Succeeded");
}

static void only_the_guest_knows_that_the_old_image_was_kept(Bench *bench)
{
    change_image(bench, "2.0.0");
    fault(bench, "keeps-old-image");
    ASSERT_AT(await(bench, upgrade(bench, 0)), "status", "Succeeded");
    ASSERT_AT(get(bench, VM(0)), APPLIED, "true");
    ASSERT_AT(get(bench, VM(0)), "properties.storageProfile.imageReference.exactVersion", "2.0.0");
    ASSERT_AT(metadata(bench, 0), "version", "1.0.0");
    ASSERT_DISK(0, "1.0.0", 2);
}

static void only_the_disk_knows_that_nothing_was_done(Bench *bench)
{
    change_image(bench, "2.0.0");
    fault(bench, "does-nothing");
    ASSERT_AT(await(bench, upgrade(bench, 0)), "status", "Succeeded");
    ASSERT_AT(get(bench, VM(0)), APPLIED, "true");
    ASSERT_AT(metadata(bench, 0), "version", "2.0.0");
    ASSERT_DISK(0, "1.0.0", 1);
    g_assert_cmpint(machine(bench, 0)->boots, ==, 1);
}

static void other_people_change_sets(Bench *bench)
{
    fault(bench, "set-image 2.0.0 lab");
    fault(bench, "scale-out 2 lab");
    ASSERT_AT(get(bench, LAB), IMAGE_PATH ".id", CLOUD_GALLERY_IMAGE "/versions/2.0.0");
    ASSERT_EACH(list(bench, LAB "/virtualMachines"), APPLIED, "false true true");
    ASSERT_DISK(6, "2.0.0", 1);

    fault(bench, "edit-model");
    ASSERT_AT(get(bench, VM(0)), APPLIED, "false");
    ASSERT_AT(get(bench, VM(0)), "properties.storageProfile.osDisk.diskSizeGB", "30");
    await(bench, upgrade(bench, 0));
    ASSERT_AT(get(bench, VM(0)), "properties.storageProfile.osDisk.diskSizeGB", "64");
}

static void an_instance_can_appear_just_as_the_image_changes(Bench *bench)
{
    fault(bench, "scale-out-on-model-change");
    perform(bench, "PATCH", HPC, "{'tags':{'a':'1'}}");
    change_image(bench, "2.1.0");
    change_image(bench, "1.0.0");
    ASSERT_AT(get(bench, HPC), "sku.capacity", "5");
    ASSERT_DISK(5, "2.1.0", 1);
}

static void following_a_foreign_link_with_a_token_is_noted(Bench *bench)
{
    const char *own = textf(bench, "%s/", cloud_url(bench->cloud));

    fault(bench, "foreign-link");
    const char *link = at(bench, get(bench, HPC "/virtualMachines"), "nextLink");

    g_assert_false(g_str_has_prefix(link, own));
    arm(bench, "GET", link, NULL);
    g_assert_nonnull(json_at(last_call(bench), "violation"));

    fault(bench, "foreign-link");
    g_assert_false(g_str_has_prefix(header(upgrade(bench, 0), "azure-asyncoperation"), own));
    g_assert_true(g_str_has_prefix(header(upgrade(bench, 0), "azure-asyncoperation"), own));
}

static void clear_disarms_everything(Bench *bench)
{
    fault(bench, "error 100");
    fault(bench, "operation-fails");
    fault(bench, "clear");
    perform(bench, "POST", VM(0) "/reimage", NULL);
}

static void a_bad_fault_is_explained_and_not_armed(Bench *bench)
{
    static const struct {
        const char *line, *cause, *remedy;
    } cases[] = {
        {"", "no fault", "lost-reply"},
        {"throtle", "throtle", "Did you mean throttle?"},
        {"slow", "DURATION is missing", "slow DURATION [COUNT] [MATCH]"},
        {"slow 5", "not a duration", "unit"},
        {"error 0", "not a number from 1", "error [COUNT] [MATCH]"},
        {"error 2 GET more", "\"more\" is one word too many", "error [COUNT] [MATCH]"},
        {"operation-fails 1 -1", "not a number from 0", "[SKIP]"},
        {"scale-out other", "no scale set other", "[SET]"},
        {"scale-out 2000", "at most 1000", "smaller"},
        {"set-image 9.9.9", "not in the catalogue", "2.0.0"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) words = g_strsplit(cases[i].line, " ", -1);
        g_autoptr(Error) err = NULL;

        g_assert_false(cloud_fault(bench->cloud, words, &err));
        g_assert_nonnull(strstr(err->cause, cases[i].cause));
        g_assert_nonnull(strstr(err->remedy, cases[i].remedy));
    }
    ASSERT_AT(get(bench, HPC), "etag", "\"1\"");
}

static void a_bad_setting_is_explained_and_not_kept(Bench *bench)
{
    static const struct {
        const char *name, *value, *remedy;
    } cases[] = {
        {"page-sise", "3", "Did you mean page-size?"},
        {"page-size", "0", "1 to 1000"},
        {"reimage-time", "5", "unit"},
        {"token-lifetime", "10ms", "at least 1s"},
        {"upgrade-mode", "Soon", "Manual, Automatic, Rolling"},
        {"latest-version", "none", "2.5.0."},
        {"deny", "write", "virtualMachineScaleSets/write"},
    };
    json_t *before = keep(bench, cloud_settings(bench->cloud));

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Error) err = NULL;

        g_assert_false(cloud_set(bench->cloud, cases[i].name, cases[i].value, &err));
        g_assert_cmpint(err->kind, ==, ERR_INVALID);
        g_assert_nonnull(strstr(err->remedy, cases[i].remedy));
    }
    g_assert_true(json_equal(before, keep(bench, cloud_settings(bench->cloud))));
}

static void assert_tabled(Bench *bench, const char *manual, json_t *items, const char *key)
{
    g_assert_cmpint(json_array_size(items), >, 0);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *name = json_text_at(json_array_get(items, i), key);

        if (!strstr(manual, textf(bench, "| `%s`", name)) &&
            !strstr(manual, textf(bench, "| `%s ", name)))
            g_error("the manual has no row for %s", name);
    }
}

static void the_manual_has_every_setting_and_fault(Bench *bench)
{
    g_autofree char *manual = NULL;

    g_assert_true(g_file_get_contents(SOURCE_DIR "/docs/sandbox-cloud.md", &manual, NULL, NULL));
    assert_tabled(bench, manual, keep(bench, cloud_settings(bench->cloud)), "name");
    assert_tabled(bench, manual, keep(bench, cloud_fault_kinds()), "kind");
}

int main(int argc, char **argv)
{
    bench_init(&argc, &argv);
    BENCH_ADD("faults", a_slow_reply_hides_an_action_that_happened);
    BENCH_ADD("faults", a_slow_reply_comes_in_the_end);
    BENCH_ADD("faults", throttling_and_errors_do_nothing_and_run_out);
    BENCH_ADD("faults", a_429_follows_the_settings);
    BENCH_ADD("faults", a_lost_reply_waits_for_a_write_that_happens);
    BENCH_ADD("faults", a_failed_operation_touches_nothing);
    BENCH_ADD("faults", only_the_guest_knows_that_the_old_image_was_kept);
    BENCH_ADD("faults", only_the_disk_knows_that_nothing_was_done);
    BENCH_ADD("faults", other_people_change_sets);
    BENCH_ADD("faults", an_instance_can_appear_just_as_the_image_changes);
    BENCH_ADD("faults", following_a_foreign_link_with_a_token_is_noted);
    BENCH_ADD("faults", clear_disarms_everything);
    BENCH_ADD("faults", a_bad_fault_is_explained_and_not_armed);
    BENCH_ADD("faults", a_bad_setting_is_explained_and_not_kept);
    BENCH_ADD("faults", the_manual_has_every_setting_and_fault);
    return g_test_run();
}
