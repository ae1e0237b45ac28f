/* ready.h - telling systemd that the daemon answers, so that `systemctl start` waits for that */
#pragma once

/* Does nothing unless NOTIFY_SOCKET is set, and unsets that, so that no child inherits it. */
void ready_announce(void);
