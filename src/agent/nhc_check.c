#include "agent/nhc_check.h"

#include <fnmatch.h>
#include <string.h>

static const NhcCheck CHECKS[] = {
    {"check_hw_cpuinfo", nhc_hw_cpuinfo},
    {"check_hw_physmem", nhc_hw_memory, NHC_RAM},
    {"check_hw_swap", nhc_hw_memory, NHC_SWAP},
    {"check_hw_mem", nhc_hw_memory, NHC_RAM | NHC_SWAP},
    {"check_hw_physmem_free", nhc_hw_memory_free, NHC_RAM},
    {"check_hw_swap_free", nhc_hw_memory_free, NHC_SWAP},
    {"check_hw_mem_free", nhc_hw_memory_free, NHC_RAM | NHC_SWAP},
    {"check_hw_ib", nhc_hw_ib},
    {"check_hw_eth", nhc_hw_eth},
    {"check_fs_mount", nhc_fs_mount, NHC_ANY_MODE},
    {"check_fs_mount_rw", nhc_fs_mount, NHC_READ_WRITE},
    {"check_fs_mount_ro", nhc_fs_mount, NHC_READ_ONLY},
    {"check_fs_size", nhc_fs_space, NHC_TOTAL},
    {"check_fs_free", nhc_fs_space, NHC_FREE},
    {"check_fs_used", nhc_fs_space, NHC_USED},
    {"check_fs_inodes", nhc_fs_space, NHC_INODES | NHC_TOTAL},
    {"check_fs_ifree", nhc_fs_space, NHC_INODES | NHC_FREE},
    {"check_fs_iused", nhc_fs_space, NHC_INODES | NHC_USED},
    {"check_file_test", nhc_file_test},
    {"check_file_contents", nhc_file_contents},
    {"check_ps_service", nhc_ps_service},
    {"check_ps_daemon", nhc_ps_daemon},
    {"check_ps_blacklist", nhc_ps_blacklist},
    {"check_ps_loadavg", nhc_ps_loadavg},
    {"check_ps_kill", nhc_ps_kill},
    {"check_cmd_status", nhc_cmd, false, NHC_SLOW},
    {"check_cmd_output", nhc_cmd, true, NHC_SLOW},

    /* Azure's. */
    {"check_nvme_count", nhc_nvme_count},
    {"check_gpu_count", nhc_gpu_count, .weight = NHC_SLOW},
    {"check_nvsmi_healthmon", nhc_gpu_health, .weight = NHC_SLOW},
    {"check_gpu_ecc", nhc_gpu_health, .weight = NHC_SLOW},
    {"check_gpu_clock_throttling", nhc_gpu_health, .weight = NHC_SLOW},
    {"check_nvlink_status", nhc_gpu_health, .weight = NHC_SLOW},
    {"check_gpu_xid", nhc_gpu_xid, .weight = NHC_SLOW},
    {"check_ib_link_flapping", nhc_ib_flapping, .weight = NHC_SLOW},
    {"check_nccl_allreduce", nhc_nccl, .weight = NHC_DEEP},
    {"check_nccl_allreduce_ib_loopback", .weight = NHC_DEEP},
    {"check_rccl_allreduce", .weight = NHC_DEEP},
    {"check_gpu_bw", .weight = NHC_DEEP},
    {"check_ib_bw_gdr", .weight = NHC_DEEP},
    {"check_ib_bw_non_gdr", .weight = NHC_DEEP},
    {"check_cpu_stream", .weight = NHC_DEEP},
};

const NhcCheck *nhc_check_find(const char *text)
{
    size_t length = strcspn(text, " ");

    for (size_t i = 0; i < G_N_ELEMENTS(CHECKS); i++) {
        if (strncmp(text, CHECKS[i].name, length) == 0 && !CHECKS[i].name[length])
            return &CHECKS[i];
    }
    return NULL;
}

bool nhc_calls_benchmark(const char *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CHECKS); i++) {
        const char *mention = CHECKS[i].weight == NHC_DEEP ? strstr(text, CHECKS[i].name) : NULL;

        if (mention && mention[strlen(CHECKS[i].name)] != '(')
            return true;
    }
    return false;
}

void nhc_blame(const char *text, Verdict *found)
{
    static const struct {
        const char *glob;
        Blame fault;
        Action action;
    } usual[] = {
        /* A job can use up memory, processors or a disk, and a reboot mends no file. */
        {"check_hw_@(physmem|swap|mem)_free*", BLAME_SOFTWARE, ACTION_INSPECT},
        {"check_fs_mount*", BLAME_SOFTWARE, ACTION_REBOOT},
        {"check_ps_@(service|daemon)*", BLAME_SOFTWARE, ACTION_REBOOT},
        {"check_@(fs|file|ps)_*", BLAME_SOFTWARE, ACTION_INSPECT},
        {"check_@(hw_|gpu_|ib_|nv|nccl_|rccl_|cpu_|dmi_)*", BLAME_HARDWARE, ACTION_REBOOT},
        {"*", BLAME_SOFTWARE, ACTION_REBOOT},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++) {
        if (found->status == CHECK_FAIL && found->fault == BLAME_NONE &&
            fnmatch(usual[i].glob, text, FNM_EXTMATCH) == 0) {
            found->fault = usual[i].fault;
            found->action = usual[i].action;
        }
    }
}
