/* The tables of sines and cosines that a model makes while it loads. */
#ifndef LL_RULES_ENGINE_ROPE_H
#define LL_RULES_ENGINE_ROPE_H

#include "rules/engine/model.h"

/* Layers share one table for each distinct setting, and TP does not cut it. The floor has one, of that element width.
 */
ll_rank_bytes ll_rope_bytes(bool *undefined, const ll_model *model, uint64_t run_width, ll_layer_range layers);

#endif
