/* One container of a pod, with what the ConfigMaps beside it supply. */
#ifndef LL_DEPLOY_KUBERNETES_POD_H
#define LL_DEPLOY_KUBERNETES_POD_H

#include "deploy/deployed.h"

typedef LL_LIST(const json_t *) ll_objects;

typedef struct {
    ll_manifests *manifests;
    const json_t *named;    /* for each name, the stream's objects that have it */
    const char *name;       /* "Deployment/chat" */
    const char *space;      /* its namespace, or NULL */
    ll_objects annotations; /* of the object and the templates around the pod, outermost first */
    uint64_t hosts;         /* of its group, or 0 */
    const json_t *workers;  /* their pod's spec, where this is a leader with a template of its own */
    const char *storage;    /* the URI of what KServe puts at /mnt/models; empty if it has no single one; or NULL */
} ll_pod;

/* The last of the stream, or NULL. An object with no namespace is in any. */
const json_t *ll_pod_find(const ll_pod *pod, const char *kinds, const char *name);
/* `spec` is the pod's. `alone` leaves the container's name out of the row's. */
ll_status ll_pod_add_container(const ll_pod *pod, const json_t *spec, const json_t *container, bool alone);

#endif
