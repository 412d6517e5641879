/* What clouds rent: the GPUs of their instance types, from deploy/data/instance_types.json. */
#ifndef LL_DEPLOY_INSTANCE_TYPES_H
#define LL_DEPLOY_INSTANCE_TYPES_H

#include "rules/allotment.h"

/* Stands among the models of a family that also has sizes with less than one GPU. */
#define LL_OR_A_PART "a-part-of-one"

/* Of a type or a family, in any letter case. It has no models if it is not known. */
ll_status ll_instance_type(ll_allotment *out, ll_arena *arena, const char *name);
/*
 * Rewrites "p5.48xlarge" as "8xh100-80gb", and "2xp5.48xlarge" as "2x8xh100-80gb". Any other text, and NULL, is
 * given back as the same pointer.
 */
ll_status ll_instance_topology(const char **out, ll_arena *arena, const char *text);
/* Whether it is a recent GPU that is easy to rent from the large clouds. */
ll_status ll_is_widely_rented(bool *out, ll_arena *arena, const ll_device *device);

#endif
