/* census.h - counting and pricing a cluster's VMs, from what has already been observed */
#pragma once

#include "core/ledger.h"
#include "daemon/tariff.h"

typedef struct {
    GArray *counts; /* Count */
    char **unseen;  /* the pools whose VMs the cloud has not listed, or not at the last attempt */
} Census;

/* Its texts are borrowed, and good until the loop runs. */
Census census_take(const Spec *spec, const World *world, Tariff *tariff);
void census_clear(Census *census);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Census, census_clear)
