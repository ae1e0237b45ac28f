/* settings.h - what the daemon last asked, kept for the runs that it does not start
 *
 * The Epilog hook and `pitcrew-agent check` read settings.json in the state folder, and call the
 * agent through the link `agent` beside it. Both are replaced by atomic rename.
 */
#pragma once

#include "agent/node.h"
#include "agent/request.h"

typedef struct {
    bool drain;                    /* the hook may drain the node */
    char *vm_size, *kernel_cursor; /* or NULL */
    CheckSettings *checks;
} Settings;

/* A missing file gives the defaults; a damaged one is an error. */
Settings *settings_load(const Node *node, Error **err);
void settings_free(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_free)

/* The request must have `checks`. The state folder must exist. */
bool settings_save(const Node *node, const Request *request, const char *vm_size, Error **err);
/* Points the link at this program. */
bool settings_link_agent(const Node *node, Error **err);
