/* kit.h - kits, and running one stage of set-up on a fake node */
#pragma once

#include "agent/setup/stages.h"
#include "fake.h"

/* A compute node's least kit, with these members over it. They may use ' for ". */
char *kit_text_with(const char *members);
json_t *kit_with(const char *members);

/* The stage's changes, joined by "; ", and then any failure as "FAILED: CAUSE | LINE | LINE". */
char *stage_outcome(const Fake *fake, StageFn *stage, const char *members, bool dry);
void expect_stage(const Fake *fake, StageFn *stage, const char *members, const char *glob);
/* A NULL glob expects no such file. */
void expect_file(const Fake *fake, const char *path, const char *glob);
