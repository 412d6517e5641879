/* The commands of `loadline-probe`, each defined in a file of its own. */
#ifndef LL_CLI_PROBE_COMMANDS_H
#define LL_CLI_PROBE_COMMANDS_H

#include "cli/common/command.h"

extern const ll_command ll_device_command;
extern const ll_command ll_runtime_command;
extern const ll_command ll_library_command;
extern const ll_command ll_kernels_command;
extern const ll_command ll_scan_command;
extern const ll_command ll_rehearse_command;

#endif
