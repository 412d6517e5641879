/* The JSON files beside safetensors weights, as people save them. */
#ifndef LL_PROBES_CHECKPOINT_CONFIGS_H
#define LL_PROBES_CHECKPOINT_CONFIGS_H

#include "probes/checkpoint/observation.h"

/* Fills in config.json and the first quantization config beside it, with their carriers, damage and notes. */
ll_status ll_configs_observe(ll_observation *seen, ll_arena *arena, const ll_source *source);
/* A whole file as UTF-8. The manifest learns of a byte order mark or UTF-16, neither of which an engine reads. */
ll_status ll_configs_read_text(ll_span *out, ll_manifest *manifest, ll_arena *arena, const ll_source *source,
                               const ll_source_file *file);
/* The model that an adapter's config names; NULL where none can be read. */
const char *ll_adapter_base(ll_arena *arena, const ll_source *source);

#endif
