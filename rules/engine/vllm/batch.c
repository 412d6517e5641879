#include "rules/engine/vllm/batch.h"

#include "rules/engine/vllm/law_table.h"

enum {
    KERNEL_BLOCK_TOKENS = 16
};

ll_state_caching ll_state_caching_of(const ll_startup *start)
{
    const ll_vllm_options *own = ll_vllm_of(start->subject->options);
    bool recurs = false;
    for (size_t i = 0; i < start->shape->layer_count; i++)
        recurs |= ll_mixer_recurs(start->shape->layers[i].mixer);
    bool cached = own->prefix_caching == LL_SWITCH_UNSET
                      ? ll_law_yes(ll_profile_law(start->profile, LL_LAW_CACHE_STATE_PREFIX_DEFAULT))
                      : own->prefix_caching == LL_SWITCH_ON;
    ll_law usual = ll_profile_law(start->profile, LL_LAW_CACHE_STATE_PREFIX);
    if (!recurs || !cached || ll_law_is(usual, "one"))
        return LL_STATES_NOT_CACHED;
    bool mamba = ll_shape_has(start->shape, LL_MIXER_MAMBA1) || ll_shape_has(start->shape, LL_MIXER_MAMBA2);
    bool every = ll_equal(own->mamba_cache_mode, "all") ||
                 (ll_law_is(usual, "every-block") && !ll_equal(own->mamba_cache_mode, "align"));
    return mamba && every ? LL_STATES_OF_EVERY_BLOCK : LL_STATES_ALIGNED;
}

uint64_t ll_checked_batch(const ll_startup *start)
{
    bool undefined = false;
    uint64_t usable = ll_mul(&undefined, start->sequences, start->context);
    bool capped = ll_law_has(ll_profile_law(start->profile, LL_LAW_BATCH_DEFAULTS), "capped") &&
                  !ll_vllm_of(start->subject->options)->max_num_batched_tokens.known;
    return capped && !undefined ? ll_min(start->batched_tokens, usable) : start->batched_tokens;
}

uint64_t ll_whole_item_tokens(const ll_startup *start)
{
    const ll_options *options = start->subject->options;
    const ll_vllm_options *own = ll_vllm_of(options);
    ll_law videos = ll_profile_law(start->profile, LL_LAW_BATCH_WHOLE_VIDEO);
    json_t *limit = json_object_get(own->limit_mm_per_prompt, "video");
    /* A limit that is an object can lower the number of frames. */
    if (!videos.binds || own->language_model_only == LL_SWITCH_ON || (limit && json_integer_value(limit) <= 0) ||
        !json_is_object(json_object_get(start->subject->config->root, "vision_config")) ||
        !ll_ends_with(start->shape->architecture, "ForConditionalGeneration") ||
        !ll_equal(ll_shape_text(start->shape, "use_bidirectional_attention"), "vision"))
        return 0;
    LL_EACH (flag, options->given)
        if (ll_matches_any(start->arena, flag->name, "media-io-kwargs* mm-processor-kwargs* model-impl"))
            return 0;
    return ll_law_get_number(videos, start->shape->model_type);
}

/* The smallest that any attention kernel would choose. */
static uint64_t least_block_tokens(const ll_startup *start, const ll_cache *cache)
{
    uint64_t state = 0, token = 0;
    bool undefined = false;
    for (size_t k = 0; k < cache->kind_count; k++) {
        uint64_t *largest = cache->kinds[k].keeps == LL_KEEPS_STATE ? &state : &token;
        *largest = ll_max(*largest, cache->kinds[k].bytes);
    }
    uint64_t tokens = ll_round_up(&undefined, ll_div_up(&undefined, state, token), KERNEL_BLOCK_TOKENS);
    return undefined ? 0 : ll_max(tokens, ll_or(ll_vllm_of(start->subject->options)->block_size, 0));
}

ll_least_batch ll_least_batch_of(const ll_startup *start, const ll_cache *cache)
{
    ll_law aligned = ll_profile_law(start->profile, LL_LAW_BATCH_HOLDS_BLOCK);
    if (aligned.binds && ll_law_yes(aligned) && cache->modelled && ll_state_caching_of(start) == LL_STATES_ALIGNED)
        return (ll_least_batch){least_block_tokens(start, cache),
                                "one block of the KV cache, to cache the prefixes of recurrent layers"};
    return (ll_least_batch){ll_whole_item_tokens(start), "one video, which this model cannot read in parts"};
}
