/* What a launched engine read besides its weights, and that none of it changed meanwhile. */
#ifndef LL_PROBES_MINT_LAUNCH_INPUTS_H
#define LL_PROBES_MINT_LAUNCH_INPUTS_H

#include "probes/mint/weights.h"

/* Before the launch: sets its inputs to the model's own files and `named`, and hashes those that are on disk. */
ll_status ll_launch_inputs_take(ll_launch *launch, ll_arena *arena, const ll_weights *weights, const ll_inputs *named);
/* After it: fails if one of those has changed, and adds what the engine downloaded by `loaded_by`. */
ll_status ll_launch_inputs_confirm(ll_launch *launch, ll_arena *arena, const ll_weights *weights, ll_time loaded_by);
/* The same for one input on disk. A file whose stamp is in `known` is not hashed again. */
ll_status ll_input_confirm_unchanged(const ll_input *before, ll_arena *arena, const ll_inputs *known);

#endif
