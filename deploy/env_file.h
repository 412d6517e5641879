/* Compose's .env and env_file: NAME=VALUE lines, with quotes, comments and ${NAME}. */
#ifndef LL_DEPLOY_ENV_FILE_H
#define LL_DEPLOY_ENV_FILE_H

#include "deploy/environment.h"
#include "deploy/variables.h"

/* Adds to `out`. In a value, the variables of `how` outrank the earlier lines. */
ll_status ll_env_file_read(ll_environment *out, const char *path, ll_expansion how);
/* For `format: raw`, where a value is the rest of its line, as it stands. */
ll_status ll_env_file_read_raw(ll_environment *out, const char *path, ll_expansion how);

#endif
