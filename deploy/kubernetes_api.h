/* What the Kubernetes API server takes. */
#ifndef LL_DEPLOY_KUBERNETES_API_H
#define LL_DEPLOY_KUBERNETES_API_H

#include "deploy/kubernetes_pod.h"

/* Of a pod's containers or claims, those that are looked at for each of its containers. */
enum {
    LL_POD_MOST_COMPARED = 64
};

typedef struct {
    uint64_t value; /* rounded up */
    bool whole;
} ll_quantity;

/* As in 2, "1000m", "1.5Gi" or "1e9". */
ll_status ll_quantity_parse(ll_quantity *out, ll_arena *arena, const json_t *value);
/* A sentence about the first value for which the pod is rejected, or NULL. */
const char *ll_pod_rejection(const ll_pod *pod, const json_t *spec);
/* The same for a ConfigMap, which may be NULL. */
const char *ll_config_map_rejection(ll_arena *arena, const json_t *map);

#endif
