/* shortage.h - why the cloud gave us no VM
 *
 * Azure tells a lack of quota from other refusals only in its message.
 */
#pragma once

typedef enum { SHORTAGE_NONE, SHORTAGE_QUOTA, SHORTAGE_STOCK } Shortage;

/* Accepts NULL. */
Shortage shortage_of(const char *refusal);

/* How many VMs are worth asking for, when `asked` were refused for quota: always fewer. */
int shortage_allows(const char *refusal, int asked);
