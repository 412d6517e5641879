/* `layer --engine`: the user's own runtime, cut down to its first expert layer. */
#ifndef LL_CLI_LOAD_CUT_DOWN_H
#define LL_CLI_LOAD_CUT_DOWN_H

#include "cli/common/command.h"

/*
 * The whole command, from --key to the exit code. It reads the operand MODEL, vLLM's own flags, and --python,
 * --image-config, --image-manifest, --env and --timeout.
 */
ll_status ll_layer_through_engine(ll_call *call);

#endif
