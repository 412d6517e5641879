/* What a container is given besides its GPUs. */
#ifndef LL_CLI_DEPLOYED_RESOURCES_H
#define LL_CLI_DEPLOYED_RESOURCES_H

#include "base/bytes.h"

typedef struct {
    ll_maybe memory_limit;
} ll_pod_resources;

#endif
