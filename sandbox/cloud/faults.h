/* faults.h - things that go wrong on request
 *
 * Some faults happen at once. The others are armed, and are spent by whatever they wait for, in
 * the order in which they were armed.
 */
#pragma once

#include "cloud/records.h"

typedef enum {
    FAULT_NONE,
    FAULT_SLOW,
    FAULT_THROTTLE,
    FAULT_ERROR,
    FAULT_LOST_REPLY,
    FAULT_OPERATION_FAILS,
    FAULT_KEEPS_OLD_IMAGE,
    FAULT_DOES_NOTHING,
    FAULT_SCALE_OUT_ON_MODEL_CHANGE,
    FAULT_FOREIGN_LINK,
    FAULT_WEBHOOK_ERROR,
    FAULT_STOCK_OUT,
    FAULT_NEVER_BOOTS,
} FaultKind;

typedef struct {
    FaultKind kind;
    int count;        /* times left */
    int skip;         /* chances to pass over first */
    int64_t delay_ms; /* of a slow reply */
    char *match;      /* or NULL */
} Fault;

/* For Cloud.faults. */
GPtrArray *faults_new(void);

/* Spends one of this kind, if one is armed. */
bool faults_take(Cloud *cloud, FaultKind kind);
/* The same for one that matches the request. The result is good until the next cloud_fault(). */
const Fault *faults_take_for(Cloud *cloud, FaultKind kind, const Request *request);
/* The same for one that matches a VM's name. */
bool faults_take_on(Cloud *cloud, FaultKind kind, const char *vm_name);
/* What goes wrong with the disk operation that is about to start, if anything. */
FaultKind faults_take_for_disk(Cloud *cloud);
