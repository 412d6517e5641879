/* Which GPUs a pod may land on, by the labels that it asks of its node. */
#ifndef LL_DEPLOY_NODE_LABELS_H
#define LL_DEPLOY_NODE_LABELS_H

#include "receipts/json.h"
#include "rules/allotment.h"

enum {
    LL_MOST_DEVICES = 1000
};

/* The terms of a pod's required node affinity, or NULL. */
json_t *ll_pod_affinity_terms(const json_t *pod);
/* One for each kind of node that the pod's spec allows; none where its labels contradict each other. */
ll_status ll_pod_allotments(ll_allotments *out, ll_arena *arena, const json_t *pod);

#endif
