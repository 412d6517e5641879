/* The container of a `docker run`, `docker exec`, `compose run` or `kubectl exec` command. No client is run. */
#ifndef LL_DEPLOY_DOCKER_RUN_H
#define LL_DEPLOY_DOCKER_RUN_H

#include "deploy/deployed.h"

/* The variable through which Docker hands GPUs to a container. */
#define LL_CONTAINER_GPUS "NVIDIA_VISIBLE_DEVICES"

typedef struct {
    ll_deployed container;  /* its image if that is named, the words after that, its variables, folder and mounts */
    const char *entrypoint; /* or NULL */
} ll_docker_run;

/* `words` begin with the client, and `host` has the variables and the folder that it gets. */
ll_status ll_docker_run_read(ll_docker_run *out, ll_unknowns *unknowns, const ll_deployed *host,
                             const ll_strings *words);

#endif
