/* What a token and a recurrent state take in SGLang's pools, whose sizes do not depend on the context. */
#include "rules/engine/sglang/laws.h"

enum {
    SCALED_ELEMENTS = 128, /* fp8 elements that share one float32 scale in sparse attention */
    SPARSE_PAGE = 64,
    MOST_REQUEST_SLOTS = 5, /* with the radix cache and its extra buffers; 3 without those */
    BLACKWELL = 100,
};

static const ll_ratio usual_window_ratio = {8, 10};

/* 0 for a type that is not modelled. */
static uint64_t element_bytes(const ll_sglang_start *start)
{
    const ll_quant *quant = start->laws->subject->quant;
    const ll_deployment *deployment = &start->figures->deployment;
    const char *dtype = start->options->kv_cache_dtype;
    if (dtype && !ll_equal(dtype, "auto"))
        return ll_starts_with(dtype, "fp8") ? 1 : ll_matches_any(start->arena, dtype, "bf16 bfloat16") ? 2 : 0;
    bool narrow = (quant->fp8_cache && quant->method == LL_METHOD_MODELOPT) ||
                  (start->laws->shape.indexer.topk && deployment->capability >= BLACKWELL);
    return quant->other_cache ? 0 : narrow ? 1 : deployment->run_width;
}

static bool has_window_pool(const ll_sglang_start *start)
{
    const ll_shape *shape = &start->laws->shape;
    ll_law windows = ll_profile_law(start->laws->profile, LL_LAW_SGLANG_WINDOWS);
    const char *exception = ll_law_get(windows, shape->text_model_type);
    const char *backend = ll_sglang_given(start->options, "attention-backend");
    bool fa3 = backend ? ll_equal(backend, "fa3") : start->figures->deployment.capability == LL_HOPPER;
    if (ll_sglang_given(start->options, "disable-hybrid-swa-memory") || !ll_shape_has(shape, LL_MIXER_FULL) ||
        ll_equal(exception, "always") || (exception && fa3))
        return false;
    return ll_law_has(ll_profile_law(start->laws->profile, LL_LAW_SGLANG_WINDOWED), shape->architecture) ||
           (ll_law_has(windows, "any-class") && ll_shape_has(shape, LL_MIXER_SLIDING));
}

static uint64_t scaled_row(uint64_t elements)
{
    return elements + elements / SCALED_ELEMENTS * sizeof(float);
}

static uint64_t token_bytes(bool *undefined, const ll_shape *shape, const ll_layer_shape *layer, uint64_t ways,
                            uint64_t width)
{
    if (layer->mixer != LL_MIXER_MLA) {
        uint64_t head = ll_add(undefined, layer->head_size, layer->value_size ? layer->value_size : layer->head_size);
        return ll_mul(undefined, ll_mul(undefined, head, width), ll_max(layer->kv_heads / ways, 1));
    }
    uint64_t latent = ll_mul(undefined, ll_add(undefined, shape->mla.kv_rank, shape->mla.rope), width);
    if (shape->indexer.topk && width == 1)
        latent = ll_add(undefined, scaled_row(shape->mla.kv_rank), 2 * shape->mla.rope);
    return ll_add(undefined, latent, shape->indexer.topk ? scaled_row(shape->indexer.head_size) : 0);
}

static uint64_t state_bytes(bool *undefined, const ll_sglang_start *start, ll_mixer mixer, uint64_t ways)
{
    const ll_shape *shape = &start->laws->shape;
    const char *dtype = ll_sglang_given(start->options, "mamba-ssm-dtype");
    dtype = dtype ? dtype : ll_shape_text(shape, "mamba_ssm_dtype");
    ll_state_size size = ll_state_size_of(undefined, shape, mixer, ways);
    return ll_add(undefined, ll_mul(undefined, size.channels, 2 * size.window),
                  ll_mul(undefined, size.state, dtype && ll_ends_with(dtype, "float16") ? 2 : sizeof(float)));
}

static void size_states(ll_sglang_start *start)
{
    const ll_sglang_options *own = ll_sglang_of(start->options);
    ll_law usual = ll_profile_law(start->laws->profile, LL_LAW_SGLANG_STATE_RATIO);
    ll_pool *pool = start->pool;
    bool uncached = ll_sglang_given(start->options, "disable-radix-cache");
    ll_ratio ratio = own->state_ratio.denominator ? own->state_ratio : (ll_ratio){ll_law_number(usual), 100};
    ll_maybe slots = own->state_slots.known || !uncached ? own->state_slots : own->requests;
    pool->state_share = (ll_ratio){ratio.numerator, ratio.numerator + ratio.denominator};
    pool->state_slots = slots.known ? ll_some(slots.value / own->attention_dp) : slots;
    pool->request_slots = uncached ? 1 : MOST_REQUEST_SLOTS;
    if (ll_or(own->page, 1) > 1 && !uncached)
        ll_sglang_doubt(start, "Not every release caches recurrent states with a --page-size above 1.");
    if (!slots.known && (!*usual.value || uncached))
        ll_sglang_doubt(start,
                        "Loadline does not know how many recurrent states SGLang %s keeps here. Give "
                        "--max-mamba-cache-size.",
                        ll_profile_release(start->laws->profile));
}

bool ll_sglang_lay_out_pools(ll_sglang_start *start)
{
    const ll_model *model = start->laws->model;
    const ll_shape *shape = model->shape;
    const ll_sglang_options *own = ll_sglang_of(start->options);
    const ll_split_sizes *split = &start->figures->deployment.split;
    ll_pool *pool = start->pool;
    uint64_t width = element_bytes(start), ways = ll_sglang_attention_ways(model, split);
    ll_ratio whole = {1, 1}, window = own->window_ratio.denominator ? own->window_ratio : usual_window_ratio;
    bool undefined = false, windowed = has_window_pool(start), recurs = false;
    if (!width || !shape->understood || shape->indexer.block || ll_shape_has(shape, LL_MIXER_COMPRESSED))
        return false;
    for (size_t stage = 0; stage < split->pp; stage++) {
        ll_layer_range layers = model->stage(model, split->pp, stage);
        ll_pool_stage *sum = &pool->stages[stage];
        for (const ll_layer_shape *layer = shape->layers + layers.first; layer < shape->layers + layers.end; layer++) {
            bool local = windowed && (layer->mixer == LL_MIXER_SLIDING || layer->mixer == LL_MIXER_CHUNKED);
            uint64_t token = ll_mixer_attends(layer->mixer) ? token_bytes(&undefined, shape, layer, ways, width) : 0;
            sum->token_bytes =
                ll_add(&undefined, sum->token_bytes, ll_scale_up(&undefined, token, local ? window : whole));
            if (ll_mixer_recurs(layer->mixer))
                sum->state_bytes =
                    ll_add(&undefined, sum->state_bytes, state_bytes(&undefined, start, layer->mixer, ways));
        }
        recurs |= sum->state_bytes > 0;
    }
    if (recurs)
        size_states(start);
    /* Each window must fit too, which a small ratio could prevent. */
    pool->least_tokens =
        windowed ? ll_scale_up(&undefined, shape->window, (ll_ratio){window.denominator, window.numerator}) : 0;
    bool limits = ll_law_has(ll_profile_law(model->profile, LL_LAW_SGLANG_WINDOWS), "limits-request");
    pool->request_share = windowed && limits ? window : whole;
    pool->page_tokens = ll_max(ll_or(own->page, shape->indexer.topk ? SPARSE_PAGE : 1), 1);
    pool->most_tokens = own->most_tokens;
    pool->most_requests = own->requests;
    pool->groups = own->attention_dp;
    return !undefined;
}
