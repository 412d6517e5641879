/* Signs a launch, and reports it with what to run next. */
#ifndef LL_CLI_LOAD_LAUNCH_VIEW_H
#define LL_CLI_LOAD_LAUNCH_VIEW_H

#include "cli/mint/job.h"

/* `command` is the engine's as the user gave it, for `check`; or NULL. Sets the exit code. */
ll_status ll_launch_finish(ll_engine_job *job, const ll_strings *command);

#endif
