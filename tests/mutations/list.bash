# Each entry gives the rule, the mistake, the file, the text that it has, and the text put in its place.
# shellcheck shell=bash

judged 1 "a node with a job counts as empty" src/core/scheduler.c \
    'return !node->occupied && node->jobs->len == 0;' \
    'return true;'
judged 1 "a wipe does not wait for Slurm to save the closure" src/core/closure.c \
    '>= world->timing.closure_settle_ms;' \
    '>= 0;'
# Too few seeds set the clock at a moment when it would matter.
tested 1 "waits go by the wall clock" test-core-steady /core/steady/meets-a-set-clock-at-a-tenth src/core/steady.c \
    'CLAMP(wall_ms, now_ms - slew_ms, now_ms + slew_ms)' \
    'wall_ms'

judged 2 "a failed check is passed over" src/core/pitstop_verify.c \
    'const Check *check = failed ? failed : guest_check' \
    'const Check *check = guest_check'
judged 2 "no probe job is run" src/core/pitstop_verify.c \
    '} else if (text_listed(stop->waivers, CHECK_PROBE)) {' \
    '} else if (true) {'

judged 3 "a node that power saving would take is closed" src/core/repair_start.c \
    'if (!machine->node->stays_up)' \
    'if (false)'
judged 3 "a VM is replaced though the policy forbids it" src/core/repair_replace.c \
    '} else if (!policy->replace) {' \
    '} else if (false) {'

judged 4 "an upgrade takes one place too many" src/core/pool.c \
    'return budget_nodes(budget, nodes);' \
    'return budget_nodes(budget, nodes) + 1;'
judged 4 "a repair needs no place" src/core/repair.c \
    'return taken < repair_budget(world, set);' \
    'return true;'

judged 5 "any drain is taken over" src/core/closure.c \
    'else if (!closure->takes_over || !closure_may_take_over(node))' \
    'else if (false)'
judged 5 "our reservation is left behind" src/core/closure.c \
    'if (!fence_exists(closure, pass))
        return open;' \
    'return open;'

judged 6 "a request with an unknown outcome is sent again" src/core/setqueue.c \
    'if (reply->error && reply->error->kind != ERR_UNKNOWN) {' \
    'if (reply->error) {'
judged 6 "a pit stop's step is not stored" src/core/pitstop.c \
    'FIELD_OF(PitStop, step, STEP_NAMES),' \
    ''

judged 7 "a boot has no deadline" src/core/pitstop.c \
    'step == STEP_BOOTING ? timing->boot_timeout_ms :' \
    'step == STEP_BOOTING ? INT64_MAX / 2 :'

judged 8 "any VM may answer at a node's address" src/core/pitstop_prepare.c \
    'if (!guest->error && !text_equal(guest->vm_id, scene->stop->vm_id))' \
    'if (false)'
judged 8 "the daemon's own host may be wiped" src/core/pitstop_prepare.c \
    'if (boot_id && text_equal(boot_id, world->own_boot_id))' \
    'if (false)'

tested 9 "a link to any host is followed" \
    test-azure-parsers /parsers/only-links-to-the-configured-host-are-followed src/azure/url.c \
    ' || !text_equal(ours, theirs)' \
    ' || !theirs'

tested 10 "control characters reach the terminal" \
    test-common-text /text/any-bytes-become-a-safe-line src/common/text.c \
    'g_strdelimit(text_printable(text),' \
    'g_strdelimit(g_strdup(text),'

tested 11 "a node's report may be of any size" \
    test-core-guest /core/guest/its-report-is-bounded src/core/guest.c \
    'size_t count = MIN(g_strv_length(raw), most);' \
    'size_t count = g_strv_length(raw);'
tested 11 "a node's output may be of any size" \
    test-common-process /process/output-is-limited src/common/process.c \
    'outcome->err->len + count > process->output_limit)' \
    'outcome->err->len + count > 2 * process->output_limit)'
