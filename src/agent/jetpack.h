/* jetpack.h - the part of CycleCloud's `jetpack` command that projects' scripts use */
#pragma once

#include "agent/setup/run.h"

#define JETPACK_HOME "/opt/cycle/jetpack"
#define JETPACK_BOOTSTRAP JETPACK_HOME "/system/bootstrap"

/* Puts the command, its folders and node.json in place. */
void jetpack_install(Run *run);

/* Runs `jetpack WORD...`, and returns what it prints. */
char *jetpack(const Node *node, char *const *words, Error **err);
