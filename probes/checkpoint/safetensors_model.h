/* The safetensors half of probes/checkpoint/checkpoint.h: the shards, their index and their configs. */
#ifndef LL_PROBES_CHECKPOINT_SAFETENSORS_MODEL_H
#define LL_PROBES_CHECKPOINT_SAFETENSORS_MODEL_H

#include "probes/checkpoint/observation.h"

/* Fills in what the files say; the layout only if they are sound. */
ll_status ll_safetensors_observe(ll_observation *out, ll_arena *arena, const ll_source *source);
/* Reads the configs alone, for an estimate. The result has no layout, and must not be stored. */
ll_status ll_safetensors_observe_configs(ll_observation *out, ll_arena *arena, const ll_source *source);
ll_status ll_safetensors_derive(ll_layout *layout, ll_arena *arena, const ll_carriers *headers);

#endif
