/* From a MODEL and vLLM's options to what a runtime is asked. */
#ifndef LL_CLI_PROBE_RUNTIME_REQUEST_H
#define LL_CLI_PROBE_RUNTIME_REQUEST_H

#include "probes/mint/runtime.h"
#include "rules/options.h"

/* Fills in all but the Python. Of the checkpoint it reads only the configs. `model` may be NULL. */
ll_status ll_runtime_request_fill(ll_runtime_request *request, ll_arena *arena, const char *model,
                                  const ll_options *options);

#endif
