/* repair_parts.h - shared by the files that make up the repair; for nobody else */
#pragma once

#include "core/pitstop.h"
#include "core/repair.h"

/* repair.c */
void repair_enter(Repair *repair, Pass *pass, Stage stage, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void repair_end(Repair *repair, Pass *pass, Cure cure, const char *format, ...) G_GNUC_PRINTF(4, 5);
void repair_hold(Repair *repair, Pass *pass, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Sends its `why`, under this title. */
void repair_tell(const Repair *repair, Pass *pass, Severity severity, const char *title,
                 json_t *jobs);
/* Lets a stop that waits go on, when nothing is in its way and the budget has a place. */
void repair_place(const Repair *repair, PitStop *stop, Pass *pass);
bool repair_image_is_unproven(const World *world, const char *image);
/* Whether the mode and the breaker let it take a new step. */
bool repair_may_act(const Repair *repair, const World *world);

/* repair_start.c */
void repair_close(Repair *repair, Pass *pass, const Machine *machine, Remedy remedy);

/* repair_replace.c */
void repair_report(Repair *repair, PitStop *stop, Pass *pass);
void repair_remove(Repair *repair, PitStop *stop, Pass *pass);
void repair_replace(Repair *repair, PitStop *stop, Pass *pass);
