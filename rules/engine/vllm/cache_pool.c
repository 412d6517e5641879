/* How kinds of cache share one pool of blocks: the block's size, the layer groups, and what a window keeps. */
#include "rules/engine/vllm/batch.h"
#include "rules/engine/vllm/draft.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/rocm.h"
#include "rules/engine/vllm/runner.h"

enum {
    MLA_BLOCK_TOKENS = 64,
    PACKED_BLOCK_TOKENS = 256,
    MLA_STATE_BLOCK_TOKENS = 128, /* beside recurrent layers */
    SSM_CHUNK_TOKENS = 256,
};

/* Of the kinds that are, or are not, states. 0 if there is none. */
static uint64_t largest_bytes(const ll_cache *cache, bool states, bool with_drafts)
{
    uint64_t largest = 0;
    for (size_t k = 0; k < cache->kind_count; k++)
        if ((cache->kinds[k].keeps == LL_KEEPS_STATE) == states &&
            (with_drafts || cache->whole.layers[k] > cache->whole.drafts[k]))
            largest = ll_max(largest, cache->kinds[k].bytes);
    return largest;
}

static uint64_t states_of_a_request(bool *undefined, const ll_startup *start)
{
    const ll_options *options = start->subject->options;
    if (ll_law_is(ll_profile_law(start->profile, LL_LAW_CACHE_STATE_PREFIX), "one"))
        return 1;
    uint64_t running = ll_add(undefined, 1, ll_draft_tokens(options));
    ll_state_caching caching = ll_state_caching_of(start);
    if (caching != LL_STATES_ALIGNED)
        return caching == LL_STATES_NOT_CACHED ? running : 0;
    const char *mixer =
        ll_law_get(ll_profile_law(start->profile, LL_LAW_SHAPE_FAMILIES), start->shape->text_model_type);
    ll_law savers = ll_profile_law(start->profile, LL_LAW_CACHE_STATE_CHECKPOINT);
    bool checkpoint = ll_law_has(savers, mixer) || ll_law_has(savers, start->shape->text_model_type);
    return ll_add(undefined, running, checkpoint ? 2 : 1);
}

static void choose_blocks(bool *undefined, ll_cache *cache, const ll_startup *start)
{
    uint64_t usual = ll_law_number(ll_profile_law(start->profile, LL_LAW_CACHE_BLOCK_SIZE));
    uint64_t kernel = ll_device_is_amd(start->device) ? ll_rocm_block_tokens(start)
                      : start->latent_cache           ? MLA_BLOCK_TOKENS
                                                      : 1;
    usual = ll_max(usual, cache->packing ? PACKED_BLOCK_TOKENS : kernel);
    usual = ll_max(usual, start->shape->indexer.block);
    cache->block_tokens = ll_max(1, ll_or(ll_vllm_of(start->subject->options)->block_size, usual));

    /* This is settled before a draft is built. */
    uint64_t state = largest_bytes(cache, true, false), token = largest_bytes(cache, false, false);
    cache->states = state ? states_of_a_request(undefined, start) : 1;
    if (state && token) {
        /* Blocks grow until an attention page holds a whole state. */
        uint64_t chunk = ll_max(1, ll_shape_count(start->shape, "chunk_size", SSM_CHUNK_TOKENS));
        uint64_t step = cache->states ? cache->block_tokens : chunk;
        step = ll_max(step, start->latent_cache ? MLA_STATE_BLOCK_TOKENS : 1);
        cache->block_tokens = ll_round_up(undefined, ll_div_up(undefined, state, token), step);
    }
}

static void choose_groups(bool *undefined, ll_cache *cache, const ll_startup *start)
{
    uint64_t fewest = UINT64_MAX, most = 0;
    bool uniform = true;
    for (size_t k = 0; k < cache->kind_count; k++) {
        fewest = ll_min(fewest, cache->whole.layers[k]);
        most = ll_max(most, cache->whole.layers[k]);
        uniform &= cache->kinds[k].keeps == cache->kinds[0].keeps && cache->kinds[k].window == cache->kinds[0].window;
    }
    if (cache->packing)
        cache->group_layers = ll_packed_group_layers(cache);
    if (uniform || cache->packing)
        return;
    uint64_t percent = ll_law_number(ll_profile_law(start->profile, LL_LAW_CACHE_GROUP_PERCENT));
    cache->group_layers = most * 100 < fewest * percent ? most : fewest;
    cache->page_bytes = ll_mul(undefined, cache->block_tokens, largest_bytes(cache, false, true));
}

static bool schedules_ahead(const ll_startup *start)
{
    const ll_engine_subject *subject = start->subject;
    const char *asked = ll_settings_get(&subject->options->given, "async-scheduling");
    if (asked)
        return !ll_equal(asked, "false");
    ll_law synchronous = ll_profile_law(start->profile, LL_LAW_BATCH_SYNCHRONOUS);
    const char *method = ll_vllm_given(start->arena, subject->options, "speculative-config.method");
    if (subject->drafter)
        method = subject->drafter->method == LL_DRAFT_WHOLE_MODEL ? "draft_model"
                 : subject->drafter->method == LL_DRAFT_MEDUSA    ? "medusa"
                                                                  : NULL;
    bool pools = ll_runner_of(&(ll_basis){0}, start->profile, subject) != LL_GENERATES;
    return !ll_law_has(synchronous, pools ? "pooling" : method);
}

/* One for each stage. Asynchronous scheduling adds one, which the old model runner can do only with a single stage. */
static uint64_t batches_in_flight(const ll_startup *start)
{
    if (!ll_law_yes(ll_profile_law(start->profile, LL_LAW_BATCH_IN_FLIGHT)))
        return 1;
    bool ahead = schedules_ahead(start);
    return start->split.pp +
           (ahead && (start->split.pp == 1 || ll_uses_new_runner(start->profile, start->subject, start->shape)));
}

/* The floor takes the smallest default batch, so that a larger device can never need more than a smaller one. */
static void choose_batch(bool *undefined, ll_cache *cache, const ll_startup *start)
{
    uint64_t smallest =
        ll_law_get_number(ll_profile_consult(&cache->basis, start->profile, LL_LAW_BATCH_TOKENS), "small");
    cache->least_batch_tokens =
        ll_or(ll_vllm_of(start->subject->options)->max_num_batched_tokens, start->split.dp > 1 ? 1 : smallest);
    cache->batch_tokens = ll_mul(undefined, start->batched_tokens, batches_in_flight(start));
}

void ll_cache__pool(bool *undefined, ll_cache *cache, const ll_startup *start)
{
    choose_blocks(undefined, cache, start);
    choose_groups(undefined, cache, start);
    choose_batch(undefined, cache, start);
}
