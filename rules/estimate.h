/* A checkpoint worked out from its config alone, by the formulas of rules/data/tensors.txt. */
#ifndef LL_RULES_ESTIMATE_H
#define LL_RULES_ESTIMATE_H

#include "rules/model/checkpoint.h"

/*
 * Turns a checkpoint that has its name, manifest and configs into an estimated one, and drops all that ties it to
 * records. With a format in `as`, its config becomes that of such a conversion. A failure says why it cannot tell.
 */
ll_status ll_estimate_make(ll_checkpoint *checkpoint, ll_arena *arena, ll_as as);

#endif
