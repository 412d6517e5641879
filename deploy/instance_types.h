/* The GPUs of cloud instance types. */
#ifndef LL_DEPLOY_INSTANCE_TYPES_H
#define LL_DEPLOY_INSTANCE_TYPES_H

#include "rules/allotment.h"

/* Stands among the models of a family that also has sizes with less than one GPU. */
#define LL_OR_A_PART "a-part-of-one"

/* Of a type or a family, in any letter case. It has no models if it is not known. */
ll_allotment ll_instance_type(ll_arena *arena, const char *name);

#endif
