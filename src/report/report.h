/* report.h - the health report as a page and as a spreadsheet
 *
 * Both are pure functions of the API's reply. Any text in that may be a node's or a user's, so none
 * becomes markup or a formula.
 */
#pragma once

#include "common/json.h"

/* One page that loads nothing and runs nothing. */
char *report_html(const json_t *report);
/* RFC 4180, with a row for each check of each node. */
char *report_csv(const json_t *report);
