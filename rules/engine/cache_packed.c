/*
 * The pool of a compressed cache (DeepSeek V4). Its kinds of row have pages of different sizes.
 *
 * The compressed rows of all layers are one group. Each kind of window is dealt into groups of about as many layers.
 * Every group draws whole blocks from one pool, and each block is as wide as the widest group needs.
 */
#include "rules/engine/cache.h"

/* Of one layer, in one block. */
static uint64_t page_bytes(bool *undefined, const ll_cache *cache, const ll_cache_kind *kind)
{
    uint64_t tokens = kind->keeps == LL_KEEPS_ALL ? cache->block_tokens : kind->block_tokens;
    uint64_t rows = ll_div_up(undefined, tokens, ll_max(1, kind->compression));
    uint64_t parts[] = {kind->bytes - kind->index_bytes, kind->index_bytes}, page = 0;
    for (size_t i = 0; i < LL_COUNT(parts); i++)
        page = ll_add(undefined, page, ll_round_up(undefined, ll_mul(undefined, rows, parts[i]), cache->page_multiple));
    return page;
}

static uint64_t groups_of(bool *undefined, const ll_cache *cache, size_t kind)
{
    if (cache->kinds[kind].keeps == LL_KEEPS_ALL)
        return 1;
    return ll_div_up(undefined, cache->whole.layers[kind], cache->group_layers);
}

static uint64_t spare_places(uint64_t layers, uint64_t group)
{
    return (group - layers % group) % group;
}

uint64_t ll_packed_group_layers(const ll_cache *cache)
{
    uint64_t indexed = 0, most_rows = 0, fewest_rows = UINT64_MAX, most = 0;
    for (size_t k = 0; k < cache->kind_count; k++) {
        uint64_t layers = cache->whole.layers[k];
        most = ll_max(most, layers);
        if (cache->kinds[k].keeps != LL_KEEPS_ALL)
            continue;
        indexed = cache->kinds[k].index_bytes ? layers : indexed;
        most_rows = ll_max(most_rows, layers);
        fewest_rows = ll_min(fewest_rows, layers);
    }
    /* The rows have a say only where their pages come in whole sets. The largest size with the least padding wins. */
    uint64_t rows = cache->packing == LL_PACKED_IN_SETS || most_rows == fewest_rows ? most_rows : 0;
    uint64_t best = most, least_spare = UINT64_MAX;
    for (uint64_t group = ll_max(rows, indexed); group && group <= most; group++) {
        uint64_t spare = spare_places(rows, group);
        for (size_t k = 0; k < cache->kind_count; k++)
            spare += cache->kinds[k].keeps == LL_KEEPS_ALL ? 0 : spare_places(cache->whole.layers[k], group);
        best = spare <= least_spare ? group : best;
        least_spare = ll_min(least_spare, spare);
    }
    return best;
}

uint64_t ll_packed_block_bytes(bool *undefined, const ll_cache *cache, size_t stage)
{
    uint64_t rows = 0, widest_window = 0, one_set = 0, sets = 0;
    for (size_t k = 0; k < cache->kind_count; k++) {
        uint64_t layers = ll_div_up(undefined, cache->stages[stage].layers[k], groups_of(undefined, cache, k));
        uint64_t page = page_bytes(undefined, cache, &cache->kinds[k]), width = ll_mul(undefined, layers, page);
        sets = ll_max(sets, layers);
        if (cache->kinds[k].keeps == LL_KEEPS_ALL) {
            rows = ll_add(undefined, rows, width);
            one_set = ll_add(undefined, one_set, layers ? page : 0);
        } else {
            widest_window = ll_max(widest_window, width);
        }
    }
    if (cache->packing == LL_PACKED_IN_SETS && one_set)
        return ll_mul(undefined, sets, one_set);
    return ll_max(rows, widest_window);
}

uint64_t ll_packed_blocks(bool *undefined, const ll_cache *cache, uint64_t context)
{
    uint64_t rows = 0, windows = 0;
    for (size_t k = 0; k < cache->kind_count; k++) {
        const ll_cache_kind *kind = &cache->kinds[k];
        if (kind->keeps == LL_KEEPS_ALL) {
            rows = ll_div_up(undefined, context, ll_mul(undefined, cache->block_tokens, cache->dcp));
            continue;
        }
        /* A window seldom starts on a block's edge. */
        uint64_t tokens = ll_min(context, ll_add(undefined, kind->window - 1, cache->batch_tokens));
        uint64_t blocks = ll_div_up(undefined, tokens, kind->block_tokens) + 1;
        windows = ll_add(undefined, windows, ll_mul(undefined, blocks, groups_of(undefined, cache, k)));
    }
    return ll_add(undefined, rows, windows);
}
