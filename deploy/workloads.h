/* Signs that an object of any shape uses a GPU or serves a model. They decide what must be accounted for. */
#ifndef LL_DEPLOY_WORKLOADS_H
#define LL_DEPLOY_WORKLOADS_H

#include "deploy/deployed.h"

/* The key under which a value asks for a GPU or another accelerator, as in "habana.ai/gaudi"; or NULL. */
const char *ll_accelerator_asked(ll_arena *arena, const json_t *value);
/* The name of the model server that a container runs, as in "Ollama"; or NULL. */
const char *ll_server_run_by(ll_arena *arena, const ll_deployed *container);
/* Whether the pod specs of a Kubernetes object are only for other objects to use. */
bool ll_object_is_template(ll_arena *arena, const json_t *object);
/* Why the pods that an operator makes of this object are not judged, and what to do; NULL for any other kind. */
const char *ll_object_operated(ll_arena *arena, const json_t *object);

typedef struct {
    const char *why;   /* it needs a row, and what to do; NULL if nothing in it suggests a GPU or a model */
    bool outside_pods; /* the reason lies outside its pod templates, so no row of their containers covers it */
} ll_workload_sign;

ll_workload_sign ll_object_sign(ll_arena *arena, const json_t *object);

#endif
