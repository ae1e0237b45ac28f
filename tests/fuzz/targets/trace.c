/* Logs of jobs, in the Standard Workload Format or from sacct. */
#include "sim/trace.h"

#include "fuzz/fuzz.h"

bool fuzz_trace(Input input)
{
    Error *err = NULL;
    g_auto(GStrv) halves = input_halves(input);
    g_autoptr(Trace) trace = trace_parse(halves[0], "log", &err);
    int64_t last_ms = 0;

    if (!expect_outcome(trace, &err))
        return false;
    for (unsigned i = 0; i < trace->jobs->len; i++) {
        TraceJob job = g_array_index(trace->jobs, TraceJob, i);

        g_assert_cmpint(job.submit_ms, >=, last_ms);
        g_assert_true(job.run_ms > 0 && (job.limit_ms == 0 || job.run_ms <= job.limit_ms));
        g_assert_true(job.cores >= 0 && job.nodes >= 0 && (job.cores || job.nodes));
        last_ms = job.submit_ms;
    }
    expect_json(trace_unused_to_json(trace));
    return true;
}
