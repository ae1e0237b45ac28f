/* xid_rules.h - what each Xid and SXid means, and what to do about it */
#pragma once

#include "agent/finding.h"
#include "common/error.h"

typedef struct {
    int first, last; /* codes; `last` is 0 for a single one */
    Blame fault;
    Action action;
    const char *meaning, *category;
} XidRule;

/* `text` is the whole message, which some rules depend on. */
XidRule xid_rule_find(bool sxid, int code, const char *text);

/* Reads "[sxid] CODE FAULT ACTION". */
bool xid_rule_parse(const char *text, bool *sxid, XidRule *rule, Error **err);
