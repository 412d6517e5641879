/* Compose's .env and env_file: NAME=VALUE lines, with quotes, comments and ${NAME}. */
#ifndef LL_CLI_DEPLOYED_ENV_FILE_H
#define LL_CLI_DEPLOYED_ENV_FILE_H

#include "cli/deployed/variables.h"

/* Adds to `out`. In a value, the variables of `how` outrank the earlier lines. */
ll_status ll_env_file_read(ll_settings *out, const char *path, ll_expansion how);

#endif
