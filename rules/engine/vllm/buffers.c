/*
 * Tables and buffers that a model makes while it loads. They count as its weights. The floor has those that no kernel
 * choice removes.
 */
#include "rules/engine/rope.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/trial.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    HIP_LOADING_MIB = 128, /* an allowance */
    LORA_INDEX_BYTES = 56, /* that say which adapter a token uses */
    /* The sparse kernel's prefill workspace. */
    PREFILL_CONTEXTS = 5,
    LONG_PREFILL_CONTEXTS = 2,
    PREFILL_HEADS = 64,
    /* FlashKDA's, for one head. */
    DELTA_TILE_TOKENS = 16,
    DELTA_TILE_BYTES = 13824,
};

/* The workspace of Hopper's sparse kernel, in bfloat16 elements. */
static uint64_t sparse_workspace(bool *undefined, const ll_shape *shape, const ll_deployment *deployment, ll_law law)
{
    if (deployment->capability != LL_HOPPER || (ll_law_has(law, "fp8-only") && !deployment->fp8_cache))
        return 0;
    uint64_t heads = shape->heads / deployment->split.tp, latent = shape->mla.kv_rank;
    uint64_t width = ll_add(undefined, latent, shape->mla.rope);
    uint64_t each_token = ll_law_has(law, "query") ? ll_mul(undefined, heads, width) : 0, prefill = 0;
    if (deployment->fp8_cache && ll_law_has(law, "prefill") && heads >= ll_law_get_number(law, "prefill-heads")) {
        uint64_t longest = ll_law_get_number(law, "long-context");
        uint64_t contexts = longest && deployment->context > longest ? LONG_PREFILL_CONTEXTS : PREFILL_CONTEXTS;
        prefill = ll_mul(undefined, ll_mul(undefined, deployment->context, contexts), width);
        uint64_t padded = ll_mul(undefined, ll_round_up(undefined, heads, PREFILL_HEADS), width + latent);
        if (ll_law_has(law, "prefill-queries"))
            each_token = ll_add(undefined, each_token, ll_add(undefined, padded, ll_mul(undefined, heads, latent)));
    }
    return ll_add(undefined, prefill, ll_mul(undefined, each_token, deployment->batched_tokens));
}

static uint64_t sparse_bytes(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                             ll_layer_range layers)
{
    const ll_shape *shape = model->shape;
    ll_law law = ll_profile_law(model->profile, LL_LAW_BUFFERS_SPARSE);
    uint64_t rows = 0;
    for (size_t i = layers.first; i < layers.end && ll_law_has(law, "index-groups"); i++)
        rows = ll_add(undefined, rows, shape->layers[i].has_indexer || i == layers.first ? deployment->sequences : 0);
    return ll_add(undefined, ll_mul(undefined, ll_mul(undefined, rows, shape->indexer.topk), 4),
                  ll_mul(undefined, sparse_workspace(undefined, shape, deployment, law), 2));
}

static uint64_t latent_bytes(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                             ll_layer_range layers)
{
    if (deployment->whole_heads || !ll_layers_have(model->shape, layers, LL_MIXER_MLA))
        return 0;
    bool blackwell = deployment->capability / 10 == 10;
    uint64_t mib = deployment->gfx.code ? 0
                                        : ll_law_get_number(ll_profile_law(model->profile, LL_LAW_BUFFERS_MLA),
                                                            blackwell ? "blackwell" : "other");
    if (blackwell) {
        char head[48];
        snprintf(head, sizeof head, "%" PRIu64 ".%" PRIu64, model->shape->mla.nope, model->shape->mla.value);
        mib += ll_law_get_number(ll_profile_law(model->profile, LL_LAW_BUFFERS_MLA_PREFILL), head);
    }
    return ll_add(undefined, mib * LL_MIB,
                  model->shape->indexer.topk ? sparse_bytes(undefined, model, deployment, layers) : 0);
}

/* For each head: a batch of outputs, two float32 states for each sequence, and the kernel's tiles. */
static uint64_t delta_prefill_bytes(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                                    ll_layer_range layers)
{
    const ll_shape *shape = model->shape;
    if (deployment->capability < LL_HOPPER || !ll_layers_have(shape, layers, LL_MIXER_DELTA_NET) ||
        !ll_law_has(ll_profile_law(model->profile, LL_LAW_BUFFERS_DELTA_PREFILL), shape->text_model_type))
        return 0;
    uint64_t size = shape->delta.value_size, tokens = deployment->batched_tokens;
    uint64_t tiles = ll_add(undefined, ll_div_up(undefined, tokens, DELTA_TILE_TOKENS), deployment->sequences);
    uint64_t states = ll_mul(undefined, deployment->sequences, ll_mul(undefined, size, 2 * sizeof(float) * size));
    uint64_t head = ll_add(undefined, ll_mul(undefined, tokens, size * deployment->run_width), states);
    head = ll_add(undefined, head, ll_mul(undefined, tiles, DELTA_TILE_BYTES));
    return ll_mul(undefined, head, shape->delta.value_heads / deployment->split.tp);
}

static bool has_tower(const ll_model *model, ll_layer_range layers)
{
    if (layers.first && ll_law_is(ll_profile_law(model->profile, LL_LAW_TOWERS_STAGES), "first"))
        return false;
    LL_EACH (module, model->modules)
        if (module->tower)
            return true;
    return false;
}

/* For each token of a batch: Qwen3-VL's inputs to its first few layers. */
static uint64_t deep_stack_bytes(bool *undefined, const ll_model *model, uint64_t run_width, ll_layer_range layers)
{
    uint64_t levels = has_tower(model, layers) ? ll_model_vision_count(model, "deepstack_visual_indexes") : 0;
    return ll_mul(undefined, ll_mul(undefined, levels, model->shape->hidden), run_width);
}

/* Likewise the indexer's choices and Gemma 4's per-layer inputs. */
static uint64_t token_bytes(bool *undefined, const ll_model *model, uint64_t run_width)
{
    const ll_shape *shape = model->shape;
    uint64_t per_layer = model->family.towers.count ? ll_shape_count(shape, "hidden_size_per_layer_input", 0) : 0;
    uint64_t elements = ll_mul(undefined, per_layer, shape->layer_count);
    uint64_t choices = ll_mul(undefined, ll_shape_count(shape, "index_topk", 0), 4);
    return ll_add(undefined, ll_mul(undefined, elements, run_width), choices);
}

/* Likewise a compressed model's queries, and an index of 4-bit values with their scales and a weight for each head. */
static uint64_t scratch_bytes(bool *undefined, const ll_model *model, uint64_t tp)
{
    const ll_shape *shape = model->shape;
    if (!ll_shape_has(shape, LL_MIXER_COMPRESSED) ||
        !ll_law_yes(ll_profile_law(model->profile, LL_LAW_BUFFERS_COMPRESSED)))
        return 0;
    uint64_t heads = ll_round_up(undefined, shape->heads / tp, PREFILL_HEADS);
    uint64_t index = ll_shape_count(shape, "index_head_dim", 0);
    return ll_add(undefined, ll_mul(undefined, heads, 2 * shape->head_size),
                  ll_mul(undefined, ll_shape_count(shape, "index_n_heads", 0), index / 2 + index / 32 + 4));
}

/* A tower's own table covers half of each head. Pixtral's has a whole float32 head for each patch of an image. */
static uint64_t tower_rope_bytes(bool *undefined, const ll_model *model, uint64_t run_width, ll_layer_range layers)
{
    const ll_law *tower = model->family.towers.items;
    uint64_t heads = tower && has_tower(model, layers) ? ll_tower_heads(model, tower) : 0;
    uint64_t width = ll_model_vision_count(model, "embed_dim");
    width = width ? width : ll_model_vision_count(model, "hidden_size");
    if (!heads)
        return 0;
    uint64_t side = ll_model_vision_count(model, "image_size") / ll_max(1, ll_model_vision_count(model, "patch_size"));
    if (ll_law_has(*tower, "@patch-rope"))
        return ll_mul(undefined, ll_mul(undefined, ll_mul(undefined, side, side), width / heads), 4);
    return ll_mul(undefined, ll_law_get_number(*tower, "@rope") * run_width, width / heads / 2);
}

ll_rank_bytes ll_load_buffers(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                              ll_layer_range layers)
{
    ll_rank_bytes bytes = ll_rope_bytes(undefined, model, deployment->run_width, layers);
    if (!model->shape->understood || !ll_profile_law(model->profile, LL_LAW_BUFFERS_ROPE).binds)
        bytes.floor_bytes = 0;
    uint64_t deep_stack = deep_stack_bytes(undefined, model, deployment->run_width, layers);
    if (ll_profile_law(model->profile, LL_LAW_BUFFERS_DEEP_STACK).binds)
        bytes.floor_bytes =
            ll_add(undefined, bytes.floor_bytes, ll_mul(undefined, deployment->least_batch, deep_stack));

    uint64_t token = ll_add(undefined, deep_stack, token_bytes(undefined, model, deployment->run_width));
    token = ll_add(undefined, token, scratch_bytes(undefined, model, deployment->split.tp));
    token = ll_add(undefined, token, model->lora ? LORA_INDEX_BYTES : 0);
    uint64_t rest = ll_mul(undefined, deployment->batched_tokens, token);
    rest = ll_add(undefined, rest, tower_rope_bytes(undefined, model, deployment->run_width, layers));
    /* There the engine's figure is the fall in free memory, which has HIP's first kernels and unused blocks in it. */
    if (deployment->gfx.code && ll_law_has(ll_profile_law(model->profile, LL_LAW_ROCM_FEATURES), "counts-free-memory"))
        rest = ll_add(undefined, rest, HIP_LOADING_MIB * LL_MIB);
    rest = ll_add(undefined, rest, latent_bytes(undefined, model, deployment, layers));
    rest = ll_add(undefined, rest, delta_prefill_bytes(undefined, model, deployment, layers));
    bytes.weights_bytes = ll_add(undefined, bytes.weights_bytes, rest);
    return bytes;
}
