/* --mem-fraction-static, which by default leaves a reserve for activations and CUDA graphs. All sizes are in MiB. */
#include "rules/engine/sglang/laws.h"

#include <math.h>

enum {
    KIB = 1024,
    LEAST_CHUNK = 2048,
    PREFILL_TOKENS = 16384, /* in a batch, where prompts are not cut into chunks */
    LARGE_GPU = 60 * KIB,
    LARGE_GPU_RESERVE = 10 * KIB,
    MANY_GPUS = 4,
    LARGE_GRAPH = 300,
    AITER_LONG_CONTEXT = 8192,
    IMAGE_CACHE = 100,
    THOUSANDTHS = 1000,
};

static bool is_given(const ll_sglang_start *start, const char *flag)
{
    return ll_sglang_given(start->options, flag) != NULL;
}

/* The entry of the smallest size of GPU, in GiB, that is above `total`; or NULL. */
static const char *entry_for(const ll_sglang_start *start, ll_law_id id, double total)
{
    ll_law law = ll_profile_law(start->laws->profile, id);
    ll_strings sizes = ll_law_keys_ever(law);
    const char *least = NULL;
    LL_EACH (size, sizes)
        if (ll_law_has(law, *size) && total < (double)ll_sglang_figure(*size, 0) * KIB &&
            (!least || ll_sglang_figure(*size, 0) < ll_sglang_figure(least, 0)))
            least = *size;
    return ll_law_get(law, least);
}

/* A graph is captured for sizes in steps that grow. */
static double prefill_graph_count(double tokens)
{
    static const double spans[][3] = {{0, 32, 4},      {32, 256, 16},     {256, 512, 32},
                                      {512, 1024, 64}, {1024, 4096, 256}, {4096, INFINITY, 512}};
    double count = 0;
    for (size_t i = 0; i < LL_COUNT(spans); i++)
        count += floor(fmax(fmin(tokens, spans[i][1]) - spans[i][0], 0) / spans[i][2]);
    return count;
}

/* Its estimate of what a batch and the graphs take. */
static double working_memory(const ll_sglang_start *start, ll_law terms, double total, bool takes_images)
{
    const ll_sglang_options *own = ll_sglang_of(start->options);
    const ll_split_sizes *split = &start->figures->deployment.split;
    const char *defaults = entry_for(start, LL_LAW_SGLANG_BATCHES, total);
    bool omits = ll_law_has(terms, "omits-disabled"), no_graphs = is_given(start, "disable-cuda-graph");
    uint64_t usual_batch = ll_sglang_figure(defaults, split->tp < MANY_GPUS ? 1 : 2);
    if (ll_law_has(terms, "follows-requests") && own->requests.known)
        usual_batch = ll_max(own->requests.value / own->attention_dp, 1);
    double batch = (double)ll_or(own->graph_batch, usual_batch), groups = (double)own->attention_dp;
    double chunk = (double)ll_or(own->chunk, ll_sglang_figure(defaults, 0));
    double tokens = chunk > 0 ? chunk : (double)ll_or(own->prefill_tokens, PREFILL_TOKENS);
    double sum = 512 + 1.5 * fmax(tokens, LEAST_CHUNK) + 128 * (double)(split->tp * split->pp);
    if (!omits || !(no_graphs || is_given(start, "disable-decode-cuda-graph")))
        sum += 2 * batch;
    if (groups > 1)
        sum += batch * groups * (batch > LARGE_GRAPH ? 4.5 : 3);
    bool prefill_off = is_given(start, "disable-piecewise-cuda-graph") ||
                       is_given(start, "disable-prefill-cuda-graph") || (omits && no_graphs) || takes_images ||
                       groups > 1 || own->all_to_all || start->figures->deployment.gfx.code;
    if (ll_law_has(terms, "prefill-graphs") && !prefill_off)
        sum += start->laws->shape.mla.kv_rank ? 1.5 * KIB : 8 * prefill_graph_count(chunk);
    return sum;
}

static double reserve(const ll_sglang_start *start, ll_law terms, double total, double working)
{
    const ll_split_sizes *split = &start->figures->deployment.split;
    const char *fixed = entry_for(start, LL_LAW_SGLANG_FIXED_RESERVE, total);
    if (fixed)
        return (double)(ll_sglang_figure(fixed, 0) + ll_sglang_figure(fixed, 1) * split->tp * split->pp) / 10 * KIB +
               (ll_sglang_of(start->options)->attention_dp > 1 ? 4 * KIB : 0);
    bool deepep = ll_law_has(terms, "deepep") && ll_equal(ll_sglang_given(start->options, "moe-a2a-backend"), "deepep");
    return fmax(working, total > LARGE_GPU ? LARGE_GPU_RESERVE : 0) + (deepep ? 2 * KIB : 0);
}

/* The larger the vision tower is than one of 24 layers of width 1,024, the more is left free. */
static double vision_factor(const ll_model *model)
{
    double layers = (double)ll_model_vision_count(model, "num_hidden_layers");
    double width = (double)ll_model_vision_count(model, "hidden_size") / KIB;
    double size = (layers > 0 ? layers / 24 : 1) * (width > 0 ? width * width : 1);
    return 0.95 * fmin(fmax(1.1 - 0.1 * size, 0.8), 1.05);
}

static bool uses_aiter(const ll_sglang_start *start)
{
    const ll_shape *shape = &start->laws->shape;
    const ll_deployment *deployment = &start->figures->deployment;
    const char *backend = ll_sglang_given(start->options, "attention-backend");
    uint64_t heads = shape->heads / deployment->split.tp;
    if (backend)
        return ll_equal(backend, "aiter");
    if (ll_starts_with(shape->model_type, "gemma4")) /* whose classes default to Triton */
        return false;
    return deployment->gfx.code && (!shape->mla.kv_rank || (!shape->indexer.topk && (heads == 16 || heads == 128)));
}

void ll_sglang_choose_fraction(ll_sglang_start *start)
{
    const ll_sglang_laws *laws = start->laws;
    ll_law terms = ll_profile_law(laws->profile, LL_LAW_SGLANG_RESERVE);
    ll_ratio given = ll_sglang_of(start->options)->fraction;
    /* SGLang goes by nvidia-smi's total, which lies between CUDA's and the nominal size. */
    double total = ((double)start->device->capacity.low + (double)start->device->capacity.high) / 2 / (double)LL_MIB;
    bool takes_images =
        json_object_get(laws->subject->config->root, "vision_config") &&
        (is_given(start, "enable-multimodal") ||
         !ll_law_has(ll_profile_law(laws->profile, LL_LAW_SGLANG_TEXT_BY_DEFAULT), laws->shape.architecture));
    bool scaled =
        ll_law_has(terms, "aiter") && uses_aiter(start) && start->figures->deployment.context > AITER_LONG_CONTEXT;
    double working = working_memory(start, terms, total, takes_images), fraction = 0;
    if (given.denominator)
        fraction = (double)given.numerator / (double)given.denominator;
    else if (total > 0)
        fraction =
            (1 - reserve(start, terms, total, working) / total) * (takes_images ? vision_factor(laws->model) : 1);
    ll_ratio rounded = {(uint64_t)fmax(floor(fraction * (scaled ? 0.85 : 1) * THOUSANDTHS + 0.5), 1), THOUSANDTHS};
    start->pool->share_is_given = given.denominator;
    start->pool->share = given.denominator && !scaled ? given : rounded;
    start->pool->working_bytes = (uint64_t)fmin(working * (double)LL_MIB, (double)LL_BYTES_MAX);
    start->pool->set_aside_bytes = takes_images && ll_law_has(terms, "images") ? IMAGE_CACHE * LL_MIB : 0;
    if (given.denominator || total > 0)
        start->out->utilization = start->pool->share;
    if (scaled)
        LL_PUSH(start->arena, start->out->assumptions,
                "With the AITER backend and a context above 8,192, SGLang multiplies --mem-fraction-static by 0.85.");
}
