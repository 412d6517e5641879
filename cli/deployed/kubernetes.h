/* The containers of rendered Kubernetes objects. */
#ifndef LL_CLI_DEPLOYED_KUBERNETES_H
#define LL_CLI_DEPLOYED_KUBERNETES_H

#include "cli/common/yaml.h"
#include "cli/deployed/deployed.h"

bool ll_is_kubernetes(const json_t *document);
ll_status ll_kubernetes_read(ll_manifests *out, const ll_yaml_stream *stream);

#endif
