/* tariff.h - where a VM's hourly price comes from
 *
 * A pool's own cost_per_hour comes first, then the site's table, and then the retail price list,
 * if the cluster's file names one.
 */
#pragma once

#include "core/money.h"
#include "daemon/daemon.h"
#include "spec/spec.h"

/* VMs that are alike. Texts are borrowed from the spec and the world, so hold none across a wait
 * unless the spec is a managed cluster's. */
typedef struct {
    const char *name; /* a pool's, "scheduler" or "login" */
    const char *size, *location;
    bool spot;
    const char *own_price; /* or NULL */
    int min, max;          /* in a managed cluster */
} Article;

typedef struct {
    Money hourly;
    const char *source; /* "pool", "table" or "retail"; NULL if it is unknown */
    const char *why;    /* it is unknown */
    bool pending;
} Price;

typedef struct Tariff Tariff;

Tariff *tariff_new(struct event_base *loop);
void tariff_free(Tariff *tariff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tariff, tariff_free)

/* What is known now. The texts are good until the loop runs. */
Price tariff_price(Tariff *tariff, const Spec *spec, const Article *article);
/* From a task. */
Money tariff_await(Tariff *tariff, const Spec *spec, const Article *article);

/* An array of a managed cluster's Article: the scheduler, the login nodes, and then each pool.
 * `estate` may be NULL. */
GArray *articles_of(const Spec *spec, const Estate *estate);
/* NULL if there is none. */
const Article *article_named(const GArray *articles, const char *name);
