/* The GGUF half of probes/checkpoint/checkpoint.h: one file, or all the parts of a split model. */
#ifndef LL_PROBES_CHECKPOINT_GGUF_MODEL_H
#define LL_PROBES_CHECKPOINT_GGUF_MODEL_H

#include "probes/checkpoint/observation.h"

/* Fills in what the files say; the layout only if they are sound. */
ll_status ll_gguf_observe(ll_observation *out, ll_arena *arena, const ll_source *source);
ll_status ll_gguf_derive(ll_layout *layout, ll_arena *arena, const ll_carriers *headers);

#endif
