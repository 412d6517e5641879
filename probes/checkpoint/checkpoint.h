/* Observes a checkpoint: its config and every header, and no weights. */
#ifndef LL_PROBES_CHECKPOINT_CHECKPOINT_H
#define LL_PROBES_CHECKPOINT_CHECKPOINT_H

#include "probes/checkpoint/observation.h"

/* Damage is a result. What could not be read is a failure, and gives no observation at all. */
ll_status ll_checkpoint_observe(ll_observation *out, ll_arena *arena, const ll_source *source);
/* Derives a layout from kept headers. Its container and config digests must be set already, and the rest of it be
 * empty. */
ll_status ll_checkpoint_derive(ll_layout *layout, ll_arena *arena, const ll_carriers *headers);

#endif
