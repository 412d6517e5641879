/* What `census` says of a checkpoint. */
#ifndef LL_CORE_CENSUS_H
#define LL_CORE_CENSUS_H

#include "core/session.h"
#include "rules/engine/llama_cpp/gguf_cache.h"
#include "rules/model/checkpoint.h"

typedef struct {
    const ll_checkpoint *checkpoint; /* read, estimated or damaged; borrowed */
    ll_contents contents;
    ll_causes damage;
    ll_digest content;
    ll_gguf_cache cache; /* unknown for safetensors, whose cache depends on the engine's release */
} ll_census_view;

typedef struct {
    ll_dtype dtype;
    uint64_t bytes;
} ll_type_share;

typedef LL_LIST(ll_type_share) ll_type_shares;

/* Finds or reads a model, as ll_resolve_model does. `as` may be NULL. `exit_code` is what `census` exits with. */
ll_status ll_census_run(ll_census_view *out, int *exit_code, ll_session *session, const char *model,
                        const char *revision, const char *as);
ll_status ll_census_view_of(ll_census_view *out, ll_arena *arena, const ll_checkpoint *checkpoint);
/* The payload by type, the largest first. */
ll_type_shares ll_census_types(ll_arena *arena, const ll_census *census);
/* The patterns of the tensors that fall in no class. */
ll_strings ll_census_unclassed(ll_arena *arena, const ll_census *census);
/* `partly` follows the name of a class of which only some tensors are quantized. */
ll_strings ll_quantized_classes(ll_arena *arena, const ll_contents *contents, const char *partly);
const char *ll_contents_architecture(const ll_contents *contents);

/* New values, or NULL. */
json_t *ll_census_json(ll_arena *arena, const ll_census_view *view);
json_t *ll_quantization_json(ll_arena *arena, const ll_contents *contents);
json_t *ll_estimate_json(const ll_checkpoint *checkpoint);
json_t *ll_experts_json(const ll_experts *experts);

#endif
