/* From a MODEL and vLLM's options to what a runtime is asked. */
#ifndef LL_CLI_PROBE_RUNTIME_REQUEST_H
#define LL_CLI_PROBE_RUNTIME_REQUEST_H

#include "probes/mint/runtime.h"
#include "rules/common/topology.h"
#include "rules/model/config.h"

typedef struct {
    ll_runtime_request request;
    ll_options options;
    ll_config config; /* these two where there is a model */
    ll_split_sizes split;
} ll_inquiry;

/* From its options, fills in the request but for the Python and the scopes. `model` may be NULL. */
ll_status ll_inquiry_prepare(ll_inquiry *inquiry, ll_arena *arena, const char *model);
/* Once the runtime has answered: `inherited` are the variables that it had without our setting them. */
ll_status ll_inquiry_scope(ll_inquiry *inquiry, ll_arena *arena, const ll_strings *inherited);

#endif
