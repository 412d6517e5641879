/* A census, in text and in JSON. */
#ifndef LL_CLI_VIEWS_CENSUS_H
#define LL_CLI_VIEWS_CENSUS_H

#include "rules/engine/llama_cpp/gguf_cache.h"

typedef struct {
    const ll_checkpoint *checkpoint; /* read or damaged; borrowed */
    ll_contents contents;
    ll_causes damage;
    ll_digest content;
    ll_gguf_cache cache; /* unknown for safetensors, whose cache depends on the engine's release */
} ll_census_view;

ll_status ll_census_view_of(ll_census_view *out, ll_arena *arena, const ll_checkpoint *checkpoint);
void ll_census_print(ll_buffer *out, const ll_census_view *view);
/* New values, or NULL. */
json_t *ll_census_json(ll_arena *arena, const ll_census_view *view);
json_t *ll_quantization_json(ll_arena *arena, const ll_contents *contents);
json_t *ll_experts_json(const ll_experts *experts);
/* "modelopt nvfp4, group 16, fp8 KV cache; quantized: routed-experts", or NULL for an unquantized checkpoint. */
const char *ll_quantization_text(ll_arena *arena, const ll_contents *contents);

#endif
