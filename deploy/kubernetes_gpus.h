/* The GPUs and the memory that a container of a pod gets, by its resources, its claims and its node. */
#ifndef LL_DEPLOY_KUBERNETES_GPUS_H
#define LL_DEPLOY_KUBERNETES_GPUS_H

#include "deploy/kubernetes_pod.h"

/* Fails only past a limit. What cannot be read becomes the container's fault. */
ll_status ll_pod_read_gpus(ll_deployed *out, const ll_pod *pod, const json_t *spec, const json_t *container);

#endif
