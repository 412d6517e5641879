/* What a request needs of a cache that has been laid out. */
#include "rules/engine/cache.h"

static uint64_t kept_tokens(bool *undefined, const ll_cache *cache, const ll_cache_kind *kind, uint64_t context,
                            uint64_t batch)
{
    if (kind->keeps == LL_KEEPS_ALL)
        return ll_div_up(undefined, context / ll_max(1, kind->compression), cache->dcp);
    return ll_min(context, ll_add(undefined, kind->window - (kind->keeps != LL_KEEPS_CHUNK), batch));
}

uint64_t ll_cache_token_bytes(bool *undefined, const ll_cache *cache, size_t stage)
{
    uint64_t total = 0;
    for (size_t k = 0; k < cache->kind_count; k++) {
        const ll_cache_kind *kind = &cache->kinds[k];
        uint64_t bytes = ll_mul(undefined, cache->stages[stage].layers[k], kind->bytes);
        if (kind->keeps != LL_KEEPS_STATE && kind->keeps != LL_KEEPS_SCRATCH)
            total = ll_add(undefined, total, ll_div_up(undefined, bytes, ll_max(1, kind->compression)));
    }
    return ll_div_up(undefined, total, cache->dcp);
}

/* Layer by layer, with no blocks and no padding. */
uint64_t ll_cache_floor(bool *undefined, const ll_cache *cache, size_t stage, uint64_t context)
{
    uint64_t total = 0;
    for (size_t k = 0; k < cache->kind_count; k++) {
        const ll_cache_kind *kind = &cache->kinds[k];
        uint64_t units =
            kind->keeps == LL_KEEPS_STATE ? 1 : kept_tokens(undefined, cache, kind, context, cache->least_batch_tokens);
        uint64_t layers = cache->stages[stage].layers[k] - cache->stages[stage].drafts[k];
        total = ll_add(undefined, total, ll_mul(undefined, units, ll_mul(undefined, layers, kind->least_bytes)));
    }
    return total;
}

static uint64_t request_blocks(bool *undefined, const ll_cache *cache, const ll_cache_kind *kind, uint64_t context)
{
    if (kind->keeps == LL_KEEPS_STATE)
        return cache->states ? cache->states : ll_div_up(undefined, context, cache->block_tokens);
    /* In a shared pool a kind with smaller tokens fills the common page with longer blocks. */
    uint64_t page = ll_mul(undefined, cache->block_tokens, kind->bytes);
    bool stretched = page && cache->page_bytes > page && cache->page_bytes % page == 0;
    uint64_t block = stretched ? cache->page_bytes / kind->bytes : cache->block_tokens;
    uint64_t tokens = kept_tokens(undefined, cache, kind, context, cache->batch_tokens);
    /* A window seldom starts on a block's edge. */
    return ll_div_up(undefined, tokens, block) + (kind->keeps == LL_KEEPS_WINDOW);
}

static uint64_t groups_of(bool *undefined, const ll_cache *cache, size_t kind)
{
    return ll_div_up(undefined, cache->whole.layers[kind], cache->group_layers);
}

uint64_t ll_cache_block_bytes(bool *undefined, const ll_cache *cache, size_t stage)
{
    uint64_t total = 0;
    if (cache->packing)
        return ll_packed_block_bytes(undefined, cache, stage);
    for (size_t k = 0; k < cache->kind_count; k++) {
        const ll_cache_kind *kind = &cache->kinds[k];
        uint64_t layers = cache->stages[stage].layers[k];
        if (cache->group_layers) {
            uint64_t widest = ll_div_up(undefined, layers, groups_of(undefined, cache, k));
            total = ll_max(total, ll_mul(undefined, widest, cache->page_bytes));
        } else {
            uint64_t page = ll_mul(undefined, kind->bytes, kind->keeps == LL_KEEPS_STATE ? 1 : cache->block_tokens);
            total = ll_add(undefined, total, ll_mul(undefined, layers, page));
        }
    }
    return total;
}

static uint64_t layer_by_layer(bool *undefined, const ll_cache *cache, size_t stage, uint64_t context)
{
    uint64_t total = 0;
    for (size_t k = 0; k < cache->kind_count; k++) {
        uint64_t pages = ll_mul(undefined, cache->stages[stage].layers[k],
                                request_blocks(undefined, cache, &cache->kinds[k], context));
        total = ll_add(undefined, total, ll_mul(undefined, pages, cache->page_bytes));
    }
    return total;
}

uint64_t ll_cache_expected(bool *undefined, const ll_cache *cache, size_t stage, uint64_t context)
{
    if (cache->packing)
        return ll_mul(undefined, ll_packed_blocks(undefined, cache, context),
                      ll_packed_block_bytes(undefined, cache, stage));
    if (cache->by_layer && cache->page_bytes)
        return layer_by_layer(undefined, cache, stage, context);
    uint64_t blocks = 0;
    for (size_t k = 0; k < cache->kind_count; k++) {
        uint64_t own = request_blocks(undefined, cache, &cache->kinds[k], context);
        blocks = cache->group_layers ? ll_add(undefined, blocks, ll_mul(undefined, own, groups_of(undefined, cache, k)))
                                     : ll_max(blocks, own);
    }
    return ll_mul(undefined, blocks, ll_cache_block_bytes(undefined, cache, stage));
}

uint64_t ll_cache_longest(const ll_cache *cache, ll_cache_need *need, size_t stage, uint64_t room, uint64_t most)
{
    uint64_t fits = 0;
    for (uint64_t probe = most; fits < most; probe = most - (most - fits) / 2) {
        bool undefined = false;
        if (need(&undefined, cache, stage, probe) <= room && !undefined)
            fits = probe;
        else
            most = probe - 1;
    }
    return fits;
}
