/*
 * A layer's kind is read from its tensors and its sizes from the metadata, so that most architectures need no entry
 * here. The exceptions are what llama.cpp sets in code.
 */
#include "rules/engine/llama_cpp/gguf_cache.h"

#include "base/text.h"
#include "rules/model/gguf.h"

enum {
    CELL_PADDING = 256,
    USUAL_SLOTS = 4,
    USUAL_MICRO_BATCH = 512,
    STATE_BYTES = 4, /* always F32 */
    GEMMA3N_CACHED_LAYERS = 20
};

/* One layer in `period` attends to everything: the last of them, or the first. */
typedef struct {
    const char *architecture;
    uint64_t period;
    bool full_first;
    uint64_t window; /* where the metadata gives none */
} window_habit;

/* The others' windows count only with a list of their layers. llama.cpp passes over Mistral's and Phi-3's. */
static const window_habit habits[] = {
    {"afmoe", 4, false, 0},       {"cohere2", 4, false, 0},   {"cohere2moe", 4, true, 0}, {"exaone-moe", 4, false, 128},
    {"exaone4", 4, false, 0},     {"gemma2", 2, false, 4096}, {"gemma3", 6, false, 0},    {"gemma3n", 5, false, 0},
    {"gpt-oss", 2, false, 0},     {"llama4", 4, false, 8192}, {"olmo2", 4, false, 0},     {"plamo3", 8, false, 0},
    {"smallthinker", 4, true, 0},
};

typedef struct {
    const ll_config *config;
    const ll_layout *layout;
    window_habit habit;
    ll_dtype key_type, value_type;
    bool unmodelled, undefined;
    uint64_t full, windowed; /* bytes a token */
    uint64_t state;          /* bytes a request */
} survey;

static uint64_t figure(const survey *model, const char *key, uint64_t layer, uint64_t otherwise)
{
    return ll_or(ll_gguf_count(model->config, key, layer), otherwise);
}

static uint64_t needed(survey *model, const char *key, uint64_t layer)
{
    uint64_t value = figure(model, key, layer, 0);
    model->unmodelled |= !value;
    return ll_max(value, 1);
}

static bool has(const survey *model, uint64_t layer, const char *name)
{
    return ll_gguf_tensor(model->layout, layer, name) != NULL;
}

static window_habit habit_of(const survey *model)
{
    window_habit habit = {0};
    for (size_t i = 0; i < LL_COUNT(habits); i++)
        if (ll_equal(habits[i].architecture, model->config->model_type))
            habit = habits[i];
    habit.window = figure(model, "attention.sliding_window", 0, habit.window);
    return habit;
}

static bool is_windowed(const survey *model, uint64_t layer)
{
    static const char key[] = "attention.sliding_window_pattern";
    if (!model->habit.window)
        return false;
    if (json_is_array(ll_gguf_value(model->config, key)))
        return figure(model, key, layer, 0);
    if (!model->habit.period)
        return false;
    uint64_t period = figure(model, key, 0, model->habit.period);
    return !period || layer % period != (model->habit.full_first ? 0 : period - 1);
}

static uint64_t row_bytes(survey *model, ll_dtype type, uint64_t heads, uint64_t length)
{
    /* The server does not start where a head is not whole blocks. */
    model->unmodelled |= length % ll_dtype_block(type).elements != 0;
    return model->unmodelled ? 0 : ll_tensor_bytes(&model->undefined, type, &(ll_dimensions){2, {heads, length}});
}

static void add_attention(survey *model, uint64_t layer)
{
    bool windowed = is_windowed(model, layer);
    uint64_t heads = needed(model, "attention.head_count", layer),
             cached = figure(model, "attention.head_count_kv", layer, heads),
             usual = figure(model, "embedding_length", 0, 0) / heads,
             key = figure(model, "attention.key_length", 0, usual),
             value = figure(model, "attention.value_length", 0, usual);
    if (windowed) {
        key = figure(model, "attention.key_length_swa", 0, key);
        value = figure(model, "attention.value_length_swa", 0, value);
    }
    if (figure(model, "attention.key_length_mla", 0, 0)) /* the latent serves as both */
        value = 0;
    uint64_t index = has(model, layer, "indexer.attn_k.weight") ? needed(model, "attention.indexer.key_length", 0) : 0;
    uint64_t rows[] = {row_bytes(model, model->key_type, cached, key),
                       row_bytes(model, model->value_type, cached, value), row_bytes(model, model->key_type, 1, index)};
    uint64_t *sum = windowed ? &model->windowed : &model->full;
    model->unmodelled |= !key;
    for (size_t i = 0; i < LL_COUNT(rows); i++)
        *sum = ll_add(&model->undefined, *sum, rows[i]);
}

/* The past inputs of a layer's convolution, and its state proper, in elements. */
static uint64_t state_elements(survey *model, uint64_t layer)
{
    bool *undefined = &model->undefined;
    if (has(model, layer, "ssm_conv1d.weight")) { /* Mamba 1 and 2, and gated delta nets */
        uint64_t inner = needed(model, "ssm.inner_size", 0), size = needed(model, "ssm.state_size", 0);
        uint64_t groups = ll_mul(undefined, figure(model, "ssm.group_count", 0, 0), 2 * size);
        return ll_add(undefined,
                      ll_mul(undefined, needed(model, "ssm.conv_kernel", 0) - 1, ll_add(undefined, inner, groups)),
                      ll_mul(undefined, inner, size));
    }
    if (has(model, layer, "ssm_conv1d_q.weight")) { /* Kimi's delta attention convolves q, k and v */
        uint64_t size = needed(model, "kda.head_dim", 0);
        return ll_mul(undefined, ll_mul(undefined, needed(model, "attention.head_count", 0), size),
                      ll_add(undefined, size, ll_mul(undefined, 3, needed(model, "ssm.conv_kernel", 0) - 1)));
    }
    if (has(model, layer, "shortconv.conv.weight"))
        return ll_mul(undefined, needed(model, "embedding_length", 0), needed(model, "shortconv.l_cache", 0) - 1);
    if (has(model, layer, "time_mix_key.weight")) /* RWKV */
        return ll_mul(undefined, needed(model, "embedding_length", 0),
                      needed(model, "wkv.head_size", 0) + figure(model, "token_shift_count", 0, 2));
    return 0;
}

static void add_layers(survey *model)
{
    uint64_t layers = ll_config_layers(model->config).value;
    uint64_t own = ll_equal(model->config->model_type, "gemma3n")
                       ? GEMMA3N_CACHED_LAYERS
                       : layers - ll_min(figure(model, "attention.shared_kv_layers", 0, 0), layers);
    for (uint64_t layer = 0; layer < layers; layer++) {
        uint64_t elements = state_elements(model, layer);
        model->state = ll_add(&model->undefined, model->state, ll_mul(&model->undefined, elements, STATE_BYTES));
        if (layer < own && has(model, layer, "attn_output.weight") && !has(model, layer, "ssm_conv1d_q.weight"))
            add_attention(model, layer);
    }
}

static ll_status read_type(ll_dtype *out, ll_arena *arena, const char *given)
{
    const char *name = ll_upper(arena, given ? given : "f16");
    if (ll_dtype_find_in(out, LL_GGUF, ll_span_of(name)) &&
        (ll_dtype_is_wide_float(*out) || *out == LL_F8_E4M3 || ll_dtype_block(*out).elements > 1))
        return LL_OK;
    return ll_fail(LL_EUSAGE, "'%s' is not a cache type of llama.cpp, such as f16, q8_0 or q4_0", given);
}

/* A windowed layer keeps the window of each request that shares its cells, and one micro-batch. */
static uint64_t stream_bytes(survey *model, const ll_gguf_serving *serving, uint64_t cells, uint64_t requests)
{
    bool *undefined = &model->undefined;
    uint64_t kept = ll_add(undefined, ll_mul(undefined, model->habit.window, requests),
                           serving->micro_batch ? serving->micro_batch : USUAL_MICRO_BATCH);
    kept = serving->full_windows ? cells : ll_round_up(undefined, ll_min(kept, cells), CELL_PADDING);
    return ll_add(undefined, ll_mul(undefined, model->full, cells), ll_mul(undefined, model->windowed, kept));
}

ll_status ll_gguf_cache_of(ll_gguf_cache *out, ll_arena *arena, const ll_contents *contents,
                           const ll_gguf_serving *serving)
{
    survey model = {.config = &contents->config, .layout = contents->census.layout};
    bool *undefined = &model.undefined;
    *out = (ll_gguf_cache){0};
    LL_TRY(read_type(&model.key_type, arena, serving->key_type));
    LL_TRY(read_type(&model.value_type, arena, serving->value_type));
    model.habit = habit_of(&model);
    add_layers(&model);

    uint64_t slots = serving->slots ? serving->slots : USUAL_SLOTS;
    bool unified = !serving->slots || serving->unified == LL_SWITCH_ON;
    uint64_t streams = unified ? 1 : slots, trained = figure(&model, "context_length", 0, 0);
    uint64_t cells = ll_round_up(undefined, serving->context ? serving->context : trained, CELL_PADDING);
    cells = ll_round_up(undefined, cells / streams, CELL_PADDING);
    if (!cells)
        return ll_bytes_status(*undefined, "the context");
    out->context = ll_some(trained ? ll_min(cells, trained) : cells);
    out->capped = trained && serving->context / (serving->slots ? slots : 1) > trained;

    bool keeps_none = !figure(&model, "attention.causal", 0, true) || !(model.full || model.windowed || model.state);
    model.unmodelled |= ll_gguf_value(model.config, "attention.compress_ratios") ||
                        (contents->census.tensors[LL_CLASS_RECURRENT] && !model.state);
    if (keeps_none || model.unmodelled)
        return LL_OK;
    uint64_t request = ll_round_up(undefined, out->context.value, CELL_PADDING);
    out->bytes_per_token = ll_some(ll_add(undefined, model.full, model.windowed));
    out->context_bytes = ll_some(ll_add(undefined, stream_bytes(&model, serving, request, 1), model.state));
    out->kv_bytes = ll_some(ll_mul(undefined, streams, stream_bytes(&model, serving, cells, slots / streams)));
    out->state_bytes = ll_some(ll_mul(undefined, slots, model.state));
    return ll_bytes_status(*undefined, "the size of the cache");
}

/* Too little memory is no refusal: llama.cpp leaves layers to the host, and maps weights from their file. */
static ll_status weigh(ll_assessment *out, ll_arena *arena, const ll_contents *contents, const ll_gguf_cache *cache,
                       const ll_gguf_serving *serving)
{
    bool undefined = false;
    uint64_t weights = contents->payload_bytes.value - contents->census.bytes[LL_CLASS_DRAFT];
    uint64_t cached = ll_add(&undefined, cache->kv_bytes.value, cache->state_bytes.value);
    uint64_t both = ll_add(&undefined, weights, cached);
    LL_TRY(ll_bytes_status(undefined, "the size of the weights and the cache"));
    LL_PUSH(arena, out->assumptions,
            ll_format(arena, "llama.cpp's server holds %s of weights and %s, over all devices and the host%s.",
                      ll_size_text(arena, weights),
                      cache->kv_bytes.known
                          ? ll_format(arena, "a cache of %s for all slots", ll_size_text(arena, cached))
                          : "a KV cache of unknown size",
                      cache->kv_bytes.known && !serving->context ? ", at the model's own context" : ""));
    if (serving->capacity && both > serving->capacity)
        ll_warn(&out->warnings, arena, LL_WARN_EXCEEDS_DEVICES,
                "The %s take %s, and the devices have at most %s. llama.cpp can still serve, far more slowly, with "
                "the rest in host memory or on disk%s.",
                cached ? "weights and the cache" : "weights", ll_size_text(arena, both),
                ll_size_text(arena, serving->capacity),
                weights < serving->capacity ? "; a shorter context may fit" : "");
    return ll_arena_status(arena);
}

ll_status ll_gguf_assess(ll_assessment *out, ll_arena *arena, const ll_contents *contents,
                         const ll_gguf_serving *serving)
{
    ll_gguf_cache cache;
    const char *why_not = ll_gguf_why_no_model(&contents->config, contents->census.layout);
    if (why_not)
        return ll_fail(LL_EINVALID, "this GGUF file %s; name the model itself", why_not);
    LL_TRY(ll_gguf_cache_of(&cache, arena, contents, serving));
    *out = (ll_assessment){
        .context = cache.context, .bytes_per_token = cache.bytes_per_token, .context_bytes = cache.context_bytes};
    ll_warn(
        &out->warnings, arena, LL_WARN_PLACEMENT_OWED,
        "Loadline cannot work out how a GGUF model is split over GPUs, so only a launch can show the memory per GPU.");
    if (cache.capped)
        ll_warn(&out->warnings, arena, LL_WARN_CONTEXT_CAPPED,
                "The model was trained for %s, and llama.cpp's server limits each request to that.",
                ll_plural(arena, cache.context.value, "token"));
    return weigh(out, arena, contents, &cache, serving);
}
