/* What came of loading a layer: as a record, and for a person. */
#ifndef LL_CLI_LOAD_LAYER_VIEW_H
#define LL_CLI_LOAD_LAYER_VIEW_H

#include "cli/mint/stored_layer.h"
#include "probes/mint/lane.h"

typedef struct {
    const ll_lane *lane;
    ll_outcome outcome;
    const char *detail;
    ll_tensor_sets sets;
    ll_resident_terms terms; /* empty unless the layer was loaded */
    ll_maybe driver_bytes;
    ll_layer_checks checks; /* empty unless it ran */
    uint64_t seed;
    ll_digest sample;
    uint64_t headers_ms, load_ms, digests_ms, checks_ms;
} ll_layer_result;

ll_draft ll_layer_draft(ll_arena *arena, const ll_stored_layer *stored, const ll_layer_result *result);
void ll_layer_print(ll_buffer *out, const ll_stored_layer *stored, const ll_layer_result *result);

#endif
