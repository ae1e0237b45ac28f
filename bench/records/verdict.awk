# Lays out the figures of bench/upgrade-records, a file for each size from the smallest up, and holds
# them to the targets.
{ figure[FILENAME, $1] = $2 }

function of(run, name) { return figure[ARGV[run], name] }

function share_of_core(run) { return of(run, "cpu_s") / of(run, "upgrade_s") }

# As `check_every: auto` has it.
function checks_a_second(run) { return of(run, "nodes") < 1200 ? of(run, "nodes") / 300 : 4 }

function row(title, name,    run) {
    printf "%-52s", title
    for (run = 1; run < ARGC; run++)
        printf "%10s", of(run, name)
    print ""
}

function demand(run, met, target) {
    if (!met)
        missed = missed "MISSED in " ARGV[run] ": " target "\n"
}

function judge(run,    nodes, growth) {
    nodes = of(run, "nodes")
    demand(run, of(run, "state") == "done", "the upgrade is done")
    demand(run, of(run, "wipes") == nodes && of(run, "wiped") == nodes, "each disk is replaced once")
    demand(run, of(run, "unsafe") == 0, "a node is drained, reserved and empty when it goes off")
    demand(run, of(run, "verified") == nodes && of(run, "closed") == 0, "each node is verified and reopened")
    demand(run, of(run, "in_service") <= of(run, "budget"), "no more nodes are in service than the budget")
    demand(run, of(run, "over_s") <= 15, "a surplus of empty nodes is reopened within three polls of Slurm")
    demand(run, of(run, "limits") == "azure" && of(run, "calls") > 0 && of(run, "throttled") == 0, "no 429")
    demand(run, of(run, "page_size") < 100, "half of each set is on a second page")
    demand(run, of(run, "peak_mb") < 100, "under 100 MB")
    demand(run, of(run, "idle") < 2, "under 2% of a core when idle")
    demand(run, of(run, "idle_checks") >= 0.9 * checks_a_second(run) * of(run, "idle_s"), "routine checks keep up")
    if (run == 1 || !of(1, "nodes"))
        return
    growth = 1.5 * nodes / of(1, "nodes")
    demand(run, of(run, "upgrade_s") <= growth * of(1, "upgrade_s") && of(run, "peak_mb") <= growth * of(1, "peak_mb"),
           "time and memory grow within 1.5 times linearly")
    # Every poll reads every node, and the rate limits make a larger upgrade last for more polls.
    demand(run, share_of_core(run) <= growth * share_of_core(1), "so does the share of a core that the upgrade takes")
}

END {
    row("Instances", "nodes")
    row("The upgrade is", "state")
    row("Plan and upgrade, s", "upgrade_s")
    row("  CPU time of the daemon, s", "cpu_s")
    row("  CPU time of its children, s", "children_cpu_s")
    row("Peak memory of the daemon, MB", "peak_mb")
    row("  of its children together, sampled, MB", "children_mb")
    row("  children at once, sampled", "children")
    row("Idle: the daemon, % of a core", "idle")
    row("  its children, % of a core", "children_idle")
    row("  routine checks meanwhile", "idle_checks")
    row("Requests to Azure", "calls")
    row("  pages of instances", "pages")
    row("  answered with 429", "throttled")
    row("Disks replaced", "wipes")
    row("  on a node that was open or had a job", "unsafe")
    row("  checked and probed before reopening", "verified")
    row("Budget", "budget")
    row("  most in service", "in_service")
    row("  most closed and empty", "unavailable")
    row("  longest time over it, s", "over_s")
    for (run = 1; run < ARGC; run++)
        judge(run)
    printf "%s", missed ? missed : "Every target is met.\n"
    exit missed != ""
}
