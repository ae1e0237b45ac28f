/* time_server.h - the host's clock, over NTP inside the sandbox
 *
 * Azure's guests read it from /dev/ptp_hyperv. Created machines follow this in its place.
 */
#pragma once

#include <event2/event.h>

#include "common/error.h"

typedef struct TimeServer TimeServer;

TimeServer *time_server_open(struct event_base *loop, Error **err);
void time_server_close(TimeServer *server);
