/* Manual pages, in roff, from a program's table of commands. */
#ifndef LL_CLI_COMMON_MANUAL_H
#define LL_CLI_COMMON_MANUAL_H

#include "cli/common/command.h"

/* Writes PROGRAM.1, and a page such as PROGRAM-add-facts.1 for each command, making `folder` if need be. */
ll_status ll_manual_write(ll_arena *arena, const ll_program *program, const char *folder);

#endif
