/* arm.h - requests to Azure Resource Manager: tokens, pace, retries and pages
 *
 * Reads wait their turn, in order, and are retried. A request in LANE_WRITE goes at once or not
 * at all, and never twice. Only a URL on the configured host is given the token.
 */
#pragma once

#include "azure/pace.h"
#include "common/json.h"
#include "http/http.h"

typedef struct {
    const char *what;   /* follows "cannot" in errors: "read scale set hpc" */
    const char *method; /* NULL means GET */
    const char *url;    /* NULL gets a token, and nothing else */
    Lane lane;
    const char *resource; /* whose rate limit it counts against */
    const json_t *body;
    const char *if_match;
    bool if_absent;
    bool list;        /* follow every page, and reply with one array of the items */
    size_t text_tail; /* fetch the end of a text from any host, with no token */
    json_t *known;    /* the `pages` of the last reply to this list, or NULL */
} ArmRequest;

typedef struct {
    const HttpReply *http; /* NULL if none came */
    json_t *body;          /* NULL if it was empty, or is the list that was `known` */
    json_t *pages;         /* by which to know a list again */
} ArmReply;

/* Runs once, from the loop. Everything is borrowed. A refusal gives both a reply and an error. */
typedef void ArmFn(const ArmReply *reply, const Error *err, void *arg);

typedef struct Arm Arm;

Arm *arm_new(struct event_base *loop, const CloudAccess *access);
/* As azure_follow_access(). */
void arm_follow_access(Arm *arm);
/* Ends pending requests with an error first. */
void arm_free(Arm *arm);

/* Copies the request. */
void arm_send(Arm *arm, const ArmRequest *request, ArmFn *done, void *arg);
/* Ends with the error, which it takes, just as a request would. */
void arm_refuse(Arm *arm, Error *err, ArmFn *done, void *arg);

/* Zero when a write can go now. Starts fetching a token if that is what is lacking. */
int64_t arm_write_delay_ms(Arm *arm, const char *resource);
/* Puts off the next poll of an operation, as a reply's Retry-After asks. */
void arm_defer_poll(Arm *arm, const char *resource, const HttpReply *reply);
