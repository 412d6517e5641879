#include "rules/engine/pool.h"

/* The engine's own figure is generous: servers run with half of it. */
enum {
    WORKING_PARTS = 3
};

ll_pool_size ll_pool_size_of(const ll_pool *pool, size_t stage, uint64_t budget)
{
    const ll_pool_stage *each = &pool->stages[stage];
    ll_pool_size size = {.requests = LL_BYTES_MAX};
    bool undefined = false;
    budget = ll_less(budget, pool->set_aside_bytes);
    if (each->state_bytes) {
        uint64_t slots =
            ll_or(pool->state_slots, ll_scale_down(&undefined, budget, pool->state_share) / each->state_bytes);
        size.requests = slots / pool->request_slots;
        budget = ll_less(budget, ll_mul(&undefined, slots, each->state_bytes));
    }
    if (undefined || !budget)
        return (ll_pool_size){0};
    size.tokens =
        ll_min(each->token_bytes ? budget / each->token_bytes : LL_BYTES_MAX, ll_or(pool->most_tokens, LL_BYTES_MAX));
    size.tokens -= size.tokens % pool->page_tokens;
    size.bytes = size.tokens * each->token_bytes;
    return size;
}

bool ll_pool_starves_work(const ll_pool *pool, uint64_t device_bytes)
{
    bool undefined = false;
    uint64_t left = ll_less(device_bytes, ll_scale_up(&undefined, device_bytes, pool->share));
    return left < ll_max(pool->working_bytes / WORKING_PARTS, LL_GIB);
}
