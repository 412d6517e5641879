/* Compares what a deployment's container asks for with the runtime and the hosts in the ledger. */
#ifndef LL_CORE_CONTAINER_CHECKS_H
#define LL_CORE_CONTAINER_CHECKS_H

#include "core/judging.h"

/* Adds warnings to the case's candidate, or marks it as altered so that no launch admits it. */
ll_status ll_container_check(ll_judging *job, ll_case *one, const ll_runtime *runtime);

#endif
