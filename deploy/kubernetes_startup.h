/* What happens to a container's files around its start: its postStart hook, and the pod's other containers. */
#ifndef LL_DEPLOY_KUBERNETES_STARTUP_H
#define LL_DEPLOY_KUBERNETES_STARTUP_H

#include "deploy/kubernetes_pod.h"

/* Fills in the hooks, the empty mounts and the written paths of `container`, which was the last to be added. */
ll_status ll_pod_read_startup(const ll_pod *pod, const json_t *spec, const json_t *container);

#endif
