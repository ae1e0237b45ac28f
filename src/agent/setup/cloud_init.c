/* cloud_init.c - waiting for the site's cloud-init, which comes before anything of ours */
#include "agent/check.h"
#include "agent/setup/stages.h"

#define OUTPUT_FILE "/var/log/cloud-init-output.log"

void stage_cloud_init(Run *run)
{
    /* customData belongs to the first boot. Later ones are for the health check to judge. */
    if (node_has(run->node, CLOUD_INIT_DONE_FILE))
        return;

    CheckInput input = {run->node};
    Verdict found = check_cloud_init(&input);

    /* It may be caught rewriting its status, which then cannot be read. */
    while ((found.status == CHECK_PENDING || found.fault == BLAME_UNKNOWN) && !run->dry &&
           run_pause(run, 200)) {
        g_free(found.detail);
        found = check_cloud_init(&input);
    }
    g_autofree char *detail = found.detail;

    if (found.status == CHECK_FAIL || found.status == CHECK_PENDING)
        run_fail(run, memo_read_tail(run, OUTPUT_FILE), "See " OUTPUT_FILE " on the machine.",
                 "cloud-init %s: %s", found.status == CHECK_FAIL ? "failed" : "has not finished",
                 detail);
    if (found.status == CHECK_SKIP && json_bool_at(run->kit, "cloud_init"))
        run_fail(run, NULL,
                 "Use an image that runs cloud-init, or remove cloud_init from the file.",
                 "the machine was given user data, but %s", detail);
    memo_write(run, CLOUD_INIT_DONE_FILE, "");
}
