/* commitment.h - a committed plan: one price for the whole cluster, for a term
 *
 * This is a ledger for chargeback, and buys nothing from the cloud. A term's price is charged when
 * it begins, and is never given back. Nothing is renewed or deleted until people have been warned
 * and have had time to answer, even if the daemon was down when the warning was due.
 */
#pragma once

#include "core/money.h"
#include "core/pass.h"

typedef enum { RENEWAL_RENEW, RENEWAL_HOURLY, RENEWAL_DELETE } Renewal;

extern const char *const RENEWAL_NAMES[];

typedef struct {
    int64_t term_ms;
    Money price; /* of a term */
    Renewal renewal;
} Terms;

typedef struct {
    Row row;
    bool active;
    Terms terms;
    char *currency, *asked_by;
    int64_t ends_ms;    /* of the latest term, or when it was forfeited */
    int64_t warned_ms;  /* of this term's end, or 0 */
    bool deletion_owed; /* the cluster is to be deleted, and has not begun to be */
    Money charged;      /* for all terms, those of earlier plans too */
} Commitment;

extern const RowType COMMITMENT_ROW;

/* From what a person wrote. Each is required. */
bool terms_parse(const char *term, const char *price, const char *renewal, Terms *terms,
                 Error **err);
bool renewal_parse(const char *text, Renewal *renewal, Error **err);
/* "it is renewed for 30d at 900.00 USD", for g_free(). */
char *terms_outcome(const Terms *terms, const char *currency);
/* The price, spread over the term. */
Money terms_hourly(const Terms *terms);
/* How long before a term's end the warning comes. */
int64_t terms_notice_ms(const Terms *terms);

/* It is not active. */
void commitment_begin(Commitment *plan, Pass *pass, const Terms *terms, const char *currency,
                      const char *who);
/* It is active, for these two. */
void commitment_change_renewal(Commitment *plan, Pass *pass, Renewal renewal, const char *who);
void commitment_forfeit(Commitment *plan, Pass *pass, const char *why);

/* Warns, and carries out the renewal policy. Terminating the cluster forfeits the plan. */
void commitment_next(Commitment *plan, Pass *pass);

/* The time up to which the cluster's hours are paid for. */
int64_t commitment_covers_until_ms(const Commitment *plan);
/* The part of this term's price that ending it now would lose. */
Money commitment_unused(const Commitment *plan, int64_t now_ms);
