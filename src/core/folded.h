/* folded.h - a guest's evidence, as rows keep it for thousands of nodes
 *
 * As a tree, a GPU node's guest_evidence() takes 11 kB, and an upgrade holds four for each node.
 * Folded it is [RESULT, TEXT] and takes 2 kB. These accept NULL, and evidence in either form.
 */
#pragma once

#include "core/guest.h"

/* Each gives a new reference. */
json_t *evidence_folded(const Guest *guest);
json_t *evidence_unfold(json_t *evidence);

/* pass, pending or fail; or unknown if it has no checks. */
const char *evidence_result(const json_t *evidence);
