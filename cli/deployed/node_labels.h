/* Which GPUs a pod may land on, by the labels that it asks of its node. */
#ifndef LL_CLI_DEPLOYED_NODE_LABELS_H
#define LL_CLI_DEPLOYED_NODE_LABELS_H

#include "receipts/json.h"

enum {
    LL_MOST_DEVICES = 1000
};

/* Names for --on, up to one past that limit. None, unless every node that the pod's spec allows is tied to one. */
ll_strings ll_pod_devices(ll_arena *arena, const json_t *pod);

#endif
