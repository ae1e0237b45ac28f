/* accounts.h - the UIDs that no person can have on a managed cluster's machines */
#pragma once

enum {
    DAEMON_UID = 1000, /* the cloud makes its account before any other */
    /* CycleCloud's numbers, so that files on storage that it has used keep their owners. */
    SLURM_UID = 11100,
    MUNGE_UID = 11101,
    NOBODY_UID = 65534,
};
