#include "slurm/group_job.h"

#include "common/shell.h"
#include "slurm/script_parts.h"

/* Where Azure's HPC images have nccl-tests. */
#define USUAL_NCCL_PROGRAM "/opt/nccl-tests/build/all_reduce_perf"

/* Two lines must fit in the 300 bytes that the probe job keeps. It drops lines that begin as
 * Slurm's do, but here they may be all that there is, so the reason is indented. Its first
 * error gives the cause, and its last only the exit code. */
static const char STEPS[] =
    "attempt() { status=0; said=$(\"$@\" 2>&1 </dev/null) || status=$?; say \"$said\"; }\n"
    "say() { printf '%s\\n' \"$1\"; }\n"
    "fail() {\n"
    "    words=$(say \"$said\" | grep '[[:alnum:]]') || words='it printed nothing'\n"
    "    own=$(say \"$words\" | grep -Ev '^(srun|slurmstepd|\\[)') ||\n"
    "        own=$(say \"$words\" | grep -m 1 error) || own=$words\n"
    "    say \"$1\"\n"
    "    say \" $(say \"$own\" | tail -n 1 | cut -b -220)\"\n"
    "    exit 1\n"
    "}\n"
    "succeeded() { [ $status = 0 ] || fail \"$1 failed with exit status $status:\"; }\n"
    "judge() { output=$1; shift; status=0; said=$(say \"$output\" | \"$@\" 2>&1) || status=$?; }\n";

/* Azure expects about 450 GB/s across H100 nodes, and takes a report below 300. It names no limit
 * for A100 nodes, so that is the same two thirds of the 189 that two of them reach. */
static int size_min_bandwidth(const char *vm_size)
{
    static const struct {
        const char *size;
        int min_bandwidth;
    } limits[] = {{"Standard_ND96isr_H100_v5", 300}, {"Standard_ND96amsr_A100_v4", 126}};

    for (size_t i = 0; vm_size && i < G_N_ELEMENTS(limits); i++) {
        if (g_ascii_strcasecmp(vm_size, limits[i].size) == 0)
            return limits[i].min_bandwidth;
    }
    return 0;
}

static void add_mpi(GString *script, const GroupJob *job)
{
    /* The site's options come last, so that its own --mpi wins. */
    g_string_append(script, "attempt srun --mpi=pmix --kill-on-bad-exit");
    for (char *const *option = job->mpi_options; option && *option; option++)
        shell_add_word(script, "", *option);
    shell_add_word(script, "", job->mpi_program);
    g_string_append(script, "\nsucceeded 'the MPI job'\n");
}

static void add_nccl(GString *script, const GroupJob *job)
{
    int limit = job->min_bandwidth < 0 ? size_min_bandwidth(job->vm_size) : job->min_bandwidth;

    g_string_append(script, "attempt srun --mpi=pmix --ntasks-per-node=1 --cpu-bind=none"
                            " --kill-on-bad-exit");
    if (job->nccl_program)
        shell_add_word(script, "", job->nccl_program);
    else
        g_string_append(script, " \"$(command -v all_reduce_perf || say " USUAL_NCCL_PROGRAM ")\"");
    /* Only large messages show the bandwidth, but they take minutes on nodes with only Ethernet. */
    g_string_append_printf(script, " %s -g %d\n", limit ? "-b 1G -e 8G -f 8" : "-b 256M -e 256M",
                           job->gpus);
    /* Where NCCL has named a failure, that says more than whatever was printed after it. */
    g_string_append(script, "[ $status = 0 ] || said=$(say \"$said\" | grep -m 1 -E "
                            "'Test (NCCL|CUDA) failure' || say \"$said\")\n"
                            "succeeded 'the NCCL all-reduce'\n"
                            "judge \"$said\"");
    shell_add_word(script, "", job->agent ? job->agent : INSTALLED_AGENT);
    g_string_append_printf(script, " nccl --ranks $((SLURM_JOB_NUM_NODES * %d))", job->gpus);
    if (limit)
        g_string_append_printf(script, " --min-bandwidth %d", limit);
    g_string_append(script, "\n[ $status = 0 ] || fail 'the NCCL all-reduce did not pass:'\n");
}

char *slurm_group_job(const GroupJob *job)
{
    GString *script = g_string_new(STEPS);

    if (job->mpi_program)
        add_mpi(script, job);
    if (job->gpus > 0)
        add_nccl(script, job);
    if (job->site_script) {
        g_string_append(script, "attempt sh -ec");
        shell_add_word(script, "", job->site_script);
        g_string_append(script, "\nsucceeded pair_job\n");
    }
    return g_string_free(script, FALSE);
}
