/* What a node says of itself, none of which is trusted. */
#include "core/guest.h"
#include "fuzz/fuzz.h"

bool fuzz_guest_report(Input input)
{
    g_autoptr(json_t) report = json_parse(input.text, input.length, "the report", NULL);
    g_autoptr(Guest) guest = guest_from_report(report);
    const char *const texts[] = {
        guest->vm_id,         guest->image,         guest->disk_id,       guest->boot_id,
        guest->os_release,    guest->kernel,        guest->architecture,  guest->slurm_version,
        guest->kernel_cursor, guest->physical_host, guest->resource_name,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        expect_line(texts[i]);
    for (char **mount = guest->mounts; mount && *mount; mount++)
        expect_line(*mount);
    EACH (const Check, check, guest->checks) {
        expect_line(check->name);
        expect_line(check->detail);
        expect_line(check->category);
    }
    EACH (const CloudEvent, event, guest->events) {
        expect_line(event->id);
        expect_line(event->type);
    }
    if (guest->error)
        return false;
    g_assert_nonnull(guest->vm_id);
    g_assert_true(!guest_worst(guest, NULL) == !guest_check(guest, CHECK_FAILED, NULL));
    expect_json(guest_stages(guest));
    expect_json(guest_evidence(guest));
    return true;
}
