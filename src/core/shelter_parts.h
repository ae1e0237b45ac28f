/* shelter_parts.h - shared by the files that make up the shelter; for nobody else */
#pragma once

#include "core/shelter.h"

/* Made if there is none. */
Shelter *shelter_of(World *world);

void gate_next(Pass *pass);
void gate_remove(Pass *pass);
void recalls_next(Pass *pass);
