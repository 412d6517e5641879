#include "rules/forecast/pool.h"

#include "rules/engine/model.h"
#include "rules/engine/pool.h"

#include <math.h>

/* GiB, or a share: the least, the usual and the most. */
typedef struct {
    double least, usual, most;
} span;

/* What is gone before the engine first reads the free memory. */
static const span cuda_context = {0.15, 0.45, 0.8}, rocm_context = {0.2, 0.8, 2.5};
static const span shared_with_host = {3, 6, 14};
static const span collectives = {0, 0.15, 0.7}, switched_collectives = {0.2, 0.8, 2.4};
/* What loading takes beyond the tensors, since the allocator keeps what it has freed: a fixed part, and shares. */
static const span loading = {-0.05, 0.08, 0.4}, plain_waste = {-0.005, 0.005, 0.025},
                  repacked_waste = {-0.01, 0.015, 0.07};
/* The error of a default share, which follows from a total that is not known and from more terms than are modelled. */
#define DEFAULT_SHARE_ERROR 0.01

enum {
    LEAST_USEFUL_TOKENS = 128
};

static span plus(span a, span b, double times)
{
    return (span){a.least + times * b.least, a.usual + times * b.usual, a.most + times * b.most};
}

static uint64_t bytes_of(double gib)
{
    return (uint64_t)fmin(fmax(gib, 0) * (double)LL_GIB, 0x1p62);
}

static ll_guess budget_of(const ll_table *table, const ll_stage_figures *figures, size_t stage)
{
    const ll_device *device = figures->device;
    const ll_deployment *deployment = &figures->deployment;
    const ll_model *model = figures->model;
    ll_usual_total total = ll_table_total(table, device);
    span before = device->unified_memory ? shared_with_host : deployment->gfx.code ? rocm_context : cuda_context;
    bool switched = device->class != LL_DEVICE_DESKTOP && device->class != LL_DEVICE_WORKSTATION &&
                    (deployment->capability >= LL_HOPPER || deployment->gfx.code);
    if (deployment->split.tp * deployment->split.pp > 1)
        before = plus(before, switched ? switched_collectives : collectives, 1);
    bool repacked = model->subject.quant->method != LL_METHOD_NONE || model->online_bits.linear;
    double weights = ll_gib((double)figures->bytes[stage].heavy.weights_bytes);
    span waste = plus(loading, repacked ? repacked_waste : plain_waste, weights);
    double share = (double)figures->pool->share.numerator / (double)figures->pool->share.denominator;
    double error = figures->pool->share_is_given ? 0 : DEFAULT_SHARE_ERROR;
    return (ll_guess){
        bytes_of((share - error) * (total.total - 1.5 * total.spread - before.most) - weights - waste.most),
        bytes_of(share * (total.total - before.usual) - weights - waste.usual),
        bytes_of((share + error) * (total.total + 1.5 * total.spread - before.least) - weights - waste.least)};
}

static ll_fits fits_in(ll_guess room, uint64_t need)
{
    return need <= room.low ? LL_FITS_LIKELY : need <= room.high ? LL_FITS_UNSURE : LL_FITS_UNLIKELY;
}

static void keep_least(ll_guess *least, ll_guess other)
{
    *least = (ll_guess){ll_min(least->low, other.low), ll_min(least->mid, other.mid), ll_min(least->high, other.high)};
}

/* Every stage takes the fewest tokens of any. Gives the requests that the recurrent states allow. */
static ll_guess size_pools(ll_forecast *out, const ll_table *table, const ll_stage_figures *figures)
{
    const ll_pool *pool = figures->pool;
    ll_guess requests = out->kv_tokens = (ll_guess){LL_BYTES_MAX, LL_BYTES_MAX, LL_BYTES_MAX};
    for (size_t stage = 0; stage < figures->deployment.split.pp; stage++) {
        ll_guess budget = budget_of(table, figures, stage);
        ll_pool_size low = ll_pool_size_of(pool, stage, budget.low), mid = ll_pool_size_of(pool, stage, budget.mid),
                     high = ll_pool_size_of(pool, stage, budget.high);
        keep_least(&out->kv_tokens, (ll_guess){low.tokens, mid.tokens, high.tokens});
        keep_least(&requests, (ll_guess){low.requests, mid.requests, high.requests});
    }
    uint64_t token = pool->stages[0].token_bytes;
    out->kv_bytes = (ll_guess){out->kv_tokens.low * token, out->kv_tokens.mid * token, out->kv_tokens.high * token};
    return requests;
}

static ll_fits worse(ll_fits a, ll_fits b)
{
    return a < b ? a : b;
}

ll_forecast ll_forecast_of_pool(const ll_table *table, const ll_assessment *laws, uint64_t requests)
{
    const ll_stage_figures *figures = laws->stages;
    const ll_pool *pool = figures->pool;
    uint64_t context = figures->deployment.context, limit = figures->limit.value;
    ll_forecast out = {.made = true,
                       .states_fit = LL_FITS_LIKELY,
                       .in_tokens = pool->modelled,
                       .model_limit = limit,
                       .uncounted = pool->uncounted,
                       .pool.sized = true};
    if (!out.uncounted && ll_pool_starves_work(pool, figures->device->capacity.low))
        out.uncounted = "The share of memory for the weights and the KV cache is so high that CUDA graphs or the first "
                        "batches may run out of memory.";
    if (!pool->modelled) {
        out.kv_bytes = budget_of(table, figures, 0);
        out.fits = out.kv_bytes.high ? LL_FITS_UNSURE : LL_FITS_UNLIKELY;
        return out;
    }
    bool undefined = false;
    ll_guess states = size_pools(&out, table, figures);
    ll_guess longest = {ll_scale_down(&undefined, out.kv_tokens.low, pool->request_share),
                        ll_scale_down(&undefined, out.kv_tokens.mid, pool->request_share),
                        ll_scale_down(&undefined, out.kv_tokens.high, pool->request_share)};
    /* A request may need fewer slots than the most, so too few of them is never more than a doubt. */
    ll_fits starts = worse(fits_in(out.kv_tokens, ll_max(pool->least_tokens + 1, ll_min(context, LEAST_USEFUL_TOKENS))),
                           states.low ? LL_FITS_LIKELY : LL_FITS_UNSURE);
    ll_fits whole = fits_in(longest, context);
    uint64_t each = ll_min(ll_min(out.kv_tokens.low / context, states.low), UINT32_MAX);
    out.pool.requests =
        ll_min(each * pool->groups, ll_or(pool->most_requests, UINT64_MAX)) * figures->deployment.split.dp;
    out.pool.starts = starts == LL_FITS_LIKELY;
    out.pool.is_short = out.pool.starts && whole == LL_FITS_UNLIKELY;
    out.fits = whole == LL_FITS_LIKELY && out.pool.requests >= requests && !out.uncounted
                   ? starts
                   : worse(starts, LL_FITS_UNSURE);
    out.fits = laws->causes.count ? LL_FITS_UNLIKELY : out.fits;
    out.longest_context = (ll_guess){out.pool.starts ? limit : 0, limit, limit};
    keep_least(&out.longest_context, longest);
    return out;
}
