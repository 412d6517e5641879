/* The services of a Compose file. */
#ifndef LL_DEPLOY_COMPOSE_H
#define LL_DEPLOY_COMPOSE_H

#include "deploy/deployed.h"

bool ll_is_compose(const json_t *document);
/* As Compose does, it takes ${NAME} from this process's environment and from the .env beside the file. */
ll_status ll_compose_read(ll_manifests *out, const json_t *document, const char *path);

#endif
