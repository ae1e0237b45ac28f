/* order.h - telling the hypervisor what an instance that was made through the API is to be */
#pragma once

#include "cloud/records.h"

/* Gives a new instance its addresses. Its subnet must have room. */
void order_assign_addresses(Instance *instance);
/* From the instance's own model. Its machine must be off. */
void order_place(const Instance *instance);
