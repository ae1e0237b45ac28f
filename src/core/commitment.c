#include "core/commitment.h"

#include "common/clock.h"
#include "common/text.h"
#include "core/message.h"

#define SHORTEST_TERM_MS (10 * SECOND_MS)
#define LONGEST_NOTICE_MS (7 * DAY_MS)

const char *const RENEWAL_NAMES[] = {"renew", "hourly", "delete", NULL};

static const Field FIELDS[] = {
    FIELD(Commitment, active, BOOL),
    FIELD(Commitment, terms.term_ms, INT64),
    FIELD(Commitment, terms.price, INT64),
    FIELD_OF(Commitment, terms.renewal, RENEWAL_NAMES),
    FIELD(Commitment, currency, TEXT),
    FIELD(Commitment, asked_by, TEXT),
    FIELD(Commitment, ends_ms, INT64),
    FIELD(Commitment, warned_ms, INT64),
    FIELD(Commitment, deletion_owed, BOOL),
    FIELD(Commitment, charged, INT64),
    {0},
};

const RowType COMMITMENT_ROW = {"commitment", sizeof(Commitment), FIELDS};

bool renewal_parse(const char *text, Renewal *renewal, Error **err)
{
    for (Renewal known = 0; text && RENEWAL_NAMES[known]; known++) {
        if (g_ascii_strcasecmp(text, RENEWAL_NAMES[known]) == 0) {
            *renewal = known;
            return true;
        }
    }
    error_set(err, ERR_INVALID, "Give renew, hourly or delete.",
              "\"%.40s\" is not a renewal policy", text ? text : "");
    return false;
}

bool terms_parse(const char *term, const char *price, const char *renewal, Terms *terms,
                 Error **err)
{
    Terms read = {0};

    if (!term || !price || !renewal) {
        error_set(err, ERR_INVALID,
                  "Give all three, as in --term 30d --price 900 --renewal hourly.",
                  "a plan needs a term, a price and a renewal policy");
        return false;
    }
    if (!duration_parse(term, &read.term_ms, err) || !money_parse(price, &read.price, err) ||
        !renewal_parse(renewal, &read.renewal, err))
        return false;
    if (read.term_ms < SHORTEST_TERM_MS) {
        error_set(err, ERR_INVALID, "Give from 10s to 365d.", "a term of %.40s is too short", term);
        return false;
    }
    *terms = read;
    return true;
}

char *terms_outcome(const Terms *terms, const char *currency)
{
    g_autofree char *term = duration_format(terms->term_ms);
    g_autofree char *price = money_format(terms->price);

    if (terms->renewal == RENEWAL_RENEW)
        return g_strdup_printf("it is renewed for %s at %s %s", term, price, currency);
    return g_strdup(terms->renewal == RENEWAL_HOURLY
                        ? "the cluster goes back to the hourly plan"
                        : "the cluster is deleted, once its jobs have ended; its storage is kept");
}

Money terms_hourly(const Terms *terms)
{
    return money_share(terms->price, HOUR_MS, terms->term_ms);
}

int64_t terms_notice_ms(const Terms *terms)
{
    return MIN(terms->term_ms / 4, LONGEST_NOTICE_MS);
}

/* Journals it and tells people. Takes the text. */
static void announce(Pass *pass, const char *kind, Severity severity, const char *title, char *text)
{
    pass_note(pass, kind, NULL, "%s", text);
    message_send(pass, &(Message){kind, severity, title, text});
    g_free(text);
}

static char *prospect(const Commitment *plan)
{
    g_autofree char *end = clock_format(plan->ends_ms);
    g_autofree char *outcome = terms_outcome(&plan->terms, plan->currency);

    return g_strdup_printf("the term's end is %s, and then %s", end, outcome);
}

void commitment_begin(Commitment *plan, Pass *pass, const Terms *terms, const char *currency,
                      const char *who)
{
    g_assert(!plan->active);
    plan->active = true;
    plan->terms = *terms;
    plan->ends_ms = pass->now_ms + terms->term_ms;
    plan->warned_ms = 0;
    plan->charged = money_add(plan->charged, terms->price);
    text_set(&plan->currency, currency);
    text_set(&plan->asked_by, who);

    g_autofree char *price = money_format(terms->price);
    g_autofree char *next = prospect(plan);

    pass_note(pass, "plan-committed", NULL, "%s committed the cluster for %s %s; %s", who, price,
              currency, next);
}

void commitment_change_renewal(Commitment *plan, Pass *pass, Renewal renewal, const char *who)
{
    plan->terms.renewal = renewal;
    plan->warned_ms = 0;

    g_autofree char *next = prospect(plan);

    pass_note(pass, "plan-changed", NULL, "%s changed the renewal policy: %s", who, next);
}

void commitment_forfeit(Commitment *plan, Pass *pass, const char *why)
{
    g_autofree char *lost = money_brief(commitment_unused(plan, pass->now_ms));

    plan->active = false;
    plan->ends_ms = MIN(plan->ends_ms, pass->now_ms);
    announce(pass, "plan-forfeited", SEVERITY_WARNING, "The committed plan has ended early",
             g_strdup_printf("%s, which forfeits %s %s", why, lost, plan->currency));
}

static void warn(Commitment *plan, Pass *pass)
{
    g_autofree char *next = prospect(plan);

    plan->warned_ms = pass->now_ms;
    announce(pass, "plan-ending",
             plan->terms.renewal == RENEWAL_DELETE ? SEVERITY_CRITICAL : SEVERITY_WARNING,
             "The committed plan's term is ending",
             g_strdup_printf("%s; `pitcrew cluster commit --renewal` changes that", next));
}

/* Terms follow each other with no gap, however late this comes. */
static void renew(Commitment *plan, Pass *pass)
{
    int64_t count = (pass->now_ms - plan->ends_ms) / plan->terms.term_ms + 1;
    Money price = money_times(plan->terms.price, count);

    plan->ends_ms += count * plan->terms.term_ms;
    plan->charged = money_add(plan->charged, price);
    plan->warned_ms = 0;

    g_autofree char *end = clock_format(plan->ends_ms);
    g_autofree char *amount = money_format(price);

    announce(
        pass, "plan-renewed", SEVERITY_INFO, "The committed plan has been renewed",
        g_strdup_printf("the plan is renewed until %s, for %s %s", end, amount, plan->currency));
}

static void expire(Commitment *plan, Pass *pass)
{
    g_autofree char *outcome = terms_outcome(&plan->terms, plan->currency);

    plan->active = false;
    plan->deletion_owed = plan->terms.renewal == RENEWAL_DELETE;
    announce(pass, "plan-ended", plan->deletion_owed ? SEVERITY_CRITICAL : SEVERITY_INFO,
             "The committed plan has ended", g_strdup_printf("the term is over, so %s", outcome));
}

void commitment_next(Commitment *plan, Pass *pass)
{
    const Estate *estate = pass->world->estate;
    int64_t notice_ms = terms_notice_ms(&plan->terms);
    /* Going hourly commits nobody to anything, so it need not wait for a late warning. */
    int64_t grace_ms = plan->terms.renewal == RENEWAL_HOURLY ? 0 : notice_ms / 2;

    if (estate && estate->deleting)
        plan->deletion_owed = false;
    if (!plan->active)
        return;
    if (estate_state(estate) >= CLUSTER_TERMINATING) {
        commitment_forfeit(plan, pass, "the cluster is being terminated");
        return;
    }
    if (!plan->warned_ms && pass->now_ms >= plan->ends_ms - notice_ms)
        warn(plan, pass);
    if (pass->now_ms < MAX(plan->ends_ms, plan->warned_ms + grace_ms))
        return;
    if (plan->terms.renewal == RENEWAL_RENEW)
        renew(plan, pass);
    else
        expire(plan, pass);
}

int64_t commitment_covers_until_ms(const Commitment *plan)
{
    return plan->active && plan->terms.renewal == RENEWAL_RENEW ? INT64_MAX : plan->ends_ms;
}

Money commitment_unused(const Commitment *plan, int64_t now_ms)
{
    if (!plan->active)
        return 0;

    int64_t left_ms = CLAMP(plan->ends_ms - now_ms, 0, plan->terms.term_ms);

    return money_share(plan->terms.price, left_ms, plan->terms.term_ms);
}
