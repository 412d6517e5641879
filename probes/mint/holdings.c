#include "probes/mint/holdings.h"

static ll_maybe lesser(ll_maybe a, ll_maybe b)
{
    return a.known && b.known ? ll_some(ll_min(a.value, b.value)) : a.known ? a : b;
}

/* With several replicas, vLLM's metric adds up theirs. The old engine prints only blocks, and has one kind of them. */
static ll_maybe pool_tokens(const ll_launch *launch, const ll_interview *interview, const ll_engine_run *run)
{
    ll_maybe printed = ll_printed_value(ll_run_least(run, LL_FIGURE_KV_TOKENS));
    ll_maybe blocks = ll_printed_value(ll_run_least(run, LL_FIGURE_KV_BLOCKS));
    bool undefined = false;
    if (interview->pool_tokens.known && launch->dp == 1)
        return interview->pool_tokens;
    if (printed.known || !blocks.known || !interview->block_size.known)
        return printed;
    uint64_t tokens = ll_mul(&undefined, blocks.value, interview->block_size.value);
    return undefined ? printed : ll_some(tokens);
}

static ll_interval range_of(ll_printed figure)
{
    return figure.known ? figure.range : (ll_interval){0};
}

void ll_holdings_read(ll_launch *launch, ll_arena *arena, const ll_interview *interview, const ll_engine_run *run)
{
    ll_maybe tokens = pool_tokens(launch, interview, run), context = lesser(interview->context, run->context);
    ll_rank_memories ranks = {0};
    ll_rank_memory whole = {.kv_tokens = tokens};
    if (ll_servers[launch->server].serves == LL_SERVES_POOL)
        context = context.known && tokens.known ? lesser(context, tokens) : (ll_maybe){0};
    /* One rank's lines may come from two processes. */
    if (!ll_servers[launch->server].rankless && launch->tp * launch->pp * launch->dp == 1) {
        whole.weights_bytes = range_of(ll_run_most(run, LL_FIGURE_WEIGHTS));
        whole.kv_bytes = range_of(ll_run_least(run, LL_FIGURE_KV));
    } else {
        LL_EACH (rank, run->ranks) {
            ll_rank_memory one = {*rank->label ? rank->label : NULL,
                                  range_of(rank->figures[LL_FIGURE_WEIGHTS]),
                                  range_of(rank->figures[LL_FIGURE_KV]),
                                  {0}};
            if (one.weights_bytes.high || one.kv_bytes.high)
                LL_PUSH(arena, ranks, one);
        }
    }
    if (whole.weights_bytes.high || whole.kv_bytes.high || tokens.known)
        LL_PUSH(arena, ranks, whole);
    launch->served.context = context;
    launch->served.ranks = ranks;
}
