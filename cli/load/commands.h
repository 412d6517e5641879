/* The commands of `loadline-load`, each defined in a file of its own. */
#ifndef LL_CLI_LOAD_COMMANDS_H
#define LL_CLI_LOAD_COMMANDS_H

#include "cli/common/command.h"

extern const ll_command ll_layer_command;
extern const ll_command ll_engine_command;
extern const ll_command ll_rank_command;
extern const ll_command ll_key_path_command;

#endif
