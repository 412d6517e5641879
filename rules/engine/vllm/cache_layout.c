/* From a model's layers and a release's laws to kinds of cache. */
#include "rules/engine/stages.h"
#include "rules/engine/vllm/draft.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/runner.h"

#include <inttypes.h>

enum {
    SCALED_ELEMENTS = 128, /* fp8 elements that share one scale in a sparse row */
    SCALE_BYTES = 4,
    COMPRESSED_SCALED_ELEMENTS = 64, /* that share a one-byte scale */
    /* A compressed cache's blocks, in tokens, and what its pages are padded to. */
    WINDOW_BLOCK = 64,
    INDEXED_SCRATCH_BLOCK = 4,
    SCRATCH_BLOCK = 8,
    FP8_PAGE_MULTIPLE = 576,
    PAGE_MULTIPLE = 512,
};

typedef struct {
    ll_startup *start;
    ll_cache *cache;
    bool undefined;
    bool windows, chunks; /* whether those layers keep less than the whole context */
    bool every_indexer;
} builder;

static ll_law consult(builder *b, ll_law_id name)
{
    return ll_profile_consult(&b->cache->basis, b->start->profile, name);
}

static uint64_t times(builder *b, uint64_t x, uint64_t y)
{
    return ll_mul(&b->undefined, x, y);
}

static uint64_t plus(builder *b, uint64_t x, uint64_t y)
{
    return ll_add(&b->undefined, x, y);
}

/*
 * Local layers are stored like full ones where the hybrid manager is off and there are full ones to match. A check that
 * goes layer by layer comes before that, and lets the engine start all the same.
 */
static void choose_windows(builder *b)
{
    const ll_startup *start = b->start;
    const ll_options *options = start->subject->options;
    bool by_layer = b->cache->by_layer = ll_law_is(consult(b, LL_LAW_CACHE_CHECK), "layers");
    bool managed = by_layer || ll_vllm_of(options)->disable_hybrid_cache != LL_SWITCH_ON ||
                   !ll_shape_has(start->shape, LL_MIXER_FULL);
    b->windows = managed && ll_vllm_of(options)->disable_sliding_window != LL_SWITCH_ON;
    b->chunks = managed && ll_shape_has(start->shape, LL_MIXER_CHUNKED) &&
                (by_layer || ll_startup_variable(start, "VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE",
                                                 ll_law_yes(consult(b, LL_LAW_CACHE_CHUNKED_WINDOW))));
}

static ll_cache_kind state_kind(builder *b, ll_mixer mixer)
{
    ll_state_size size = ll_state_size_of(&b->undefined, b->start->shape, mixer, b->start->split.tp);
    uint64_t channels = size.channels, state = size.state, conv = times(b, channels, size.window);
    /* Draft tokens pass through the window too, so that they can be taken back. */
    bool widens = mixer == LL_MIXER_DELTA_NET || mixer == LL_MIXER_MAMBA2;
    uint64_t window = plus(b, conv, widens ? times(b, channels, ll_draft_tokens(b->start->subject->options)) : 0);
    return (ll_cache_kind){.keeps = LL_KEEPS_STATE,
                           .bytes =
                               plus(b, times(b, window, b->cache->conv_width), times(b, state, b->cache->state_width)),
                           .least_bytes = times(b, plus(b, conv, state), 2)};
}

static uint64_t scaled_row(builder *b, uint64_t elements)
{
    return plus(b, elements, elements / SCALED_ELEMENTS * SCALE_BYTES);
}

/* One latent a token, the same on every rank. */
static ll_cache_kind latent_kind(builder *b, const ll_layer_shape *layer)
{
    const ll_shape *shape = b->start->shape;
    uint64_t plain = times(b, plus(b, shape->mla.kv_rank, shape->mla.rope), b->cache->element_bytes);
    uint64_t row = b->cache->scaled_rows ? plus(b, scaled_row(b, shape->mla.kv_rank), 2 * shape->mla.rope) : plain;
    bool indexed = ll_startup_is_sparse(b->start) && (layer->has_indexer || b->every_indexer);
    uint64_t index = indexed ? scaled_row(b, shape->indexer.head_size) : 0;
    return (ll_cache_kind){.keeps = LL_KEEPS_ALL, .bytes = plus(b, row, index), .least_bytes = plus(b, plain, index)};
}

/* A key and a value for each of the rank's heads, and perhaps an index key, of which the floor takes 4 bits. */
static ll_cache_kind heads_kind(builder *b, const ll_layer_shape *layer)
{
    uint64_t heads = ll_max(1, layer->kv_heads / b->start->split.tp), index = 0;
    bool narrower = layer->value_size && ll_law_is(consult(b, LL_LAW_CACHE_VALUE_SIZE), "own");
    uint64_t elements = plus(b, layer->head_size, narrower ? layer->value_size : layer->head_size);
    uint64_t bytes =
        times(b, heads, plus(b, times(b, elements, b->cache->element_bytes), 2 * b->cache->head_scale_bytes));
    if (layer->has_indexer && b->start->shape->indexer.block && ll_law_yes(consult(b, LL_LAW_CACHE_BLOCK_INDEX)))
        index = b->start->shape->indexer.head_size;
    return (ll_cache_kind){
        .keeps = LL_KEEPS_ALL, .bytes = plus(b, bytes, 2 * index), .least_bytes = plus(b, bytes, index / 2)};
}

static ll_cache_kind kind_of(builder *b, const ll_layer_shape *layer)
{
    if (ll_mixer_recurs(layer->mixer))
        return state_kind(b, layer->mixer);
    if (layer->mixer == LL_MIXER_MLA && b->start->latent_cache)
        return latent_kind(b, layer);
    ll_cache_kind kind = heads_kind(b, layer);
    if ((layer->mixer == LL_MIXER_SLIDING && b->windows) || (layer->mixer == LL_MIXER_CHUNKED && b->chunks)) {
        kind.keeps = layer->mixer == LL_MIXER_SLIDING ? LL_KEEPS_WINDOW : LL_KEEPS_CHUNK;
        kind.window = layer->window;
    }
    return kind;
}

/* False if there are too many kinds. */
static bool count_kind(ll_cache *cache, ll_cache_stage *stage, ll_cache_kind kind)
{
    size_t k = 0;
    while (k < cache->kind_count &&
           (cache->kinds[k].keeps != kind.keeps || cache->kinds[k].window != kind.window ||
            cache->kinds[k].bytes != kind.bytes || cache->kinds[k].compression != kind.compression))
        k++;
    if (k == LL_MOST_CACHE_KINDS)
        return false;
    if (k == cache->kind_count)
        cache->kinds[cache->kind_count++] = kind;
    stage->layers[k]++;
    cache->whole.layers[k]++;
    return true;
}

/*
 * A window of recent rows, the compressed rows with their index, and the compressor's float32 working rows. The floor
 * takes bare 8-bit rows and a 4-bit index, and leaves the working rows out.
 */
static bool count_compressed(builder *b, ll_cache_stage *stage, const ll_layer_shape *layer)
{
    const ll_shape *shape = b->start->shape;
    uint64_t size = layer->head_size, rope = ll_shape_count(shape, "qk_rope_head_dim", 0);
    uint64_t index = layer->has_indexer ? ll_shape_count(shape, "index_head_dim", 0) : 0;
    uint64_t row = b->cache->fp8 ? plus(b, size, rope + size / COMPRESSED_SCALED_ELEMENTS) : times(b, size, 2);
    ll_cache_kind recent = {LL_KEEPS_WINDOW, layer->window, row, size, .block_tokens = WINDOW_BLOCK};
    if (!count_kind(b->cache, stage, recent))
        return false;
    if (!layer->compression)
        return true;
    uint64_t overlap = layer->has_indexer ? 2 : 1;
    ll_cache_kind rows = {.keeps = LL_KEEPS_ALL,
                          .bytes = plus(b, row, scaled_row(b, index)),
                          .least_bytes = size + index / 2,
                          .compression = layer->compression,
                          .index_bytes = scaled_row(b, index)};
    ll_cache_kind working = {.keeps = LL_KEEPS_SCRATCH,
                             .window = times(b, overlap, layer->compression),
                             .bytes = times(b, 2 * overlap * sizeof(float), size + index),
                             .index_bytes = times(b, 2 * overlap * sizeof(float), index),
                             .block_tokens = layer->has_indexer ? INDEXED_SCRATCH_BLOCK : SCRATCH_BLOCK};
    return count_kind(b->cache, stage, rows) && count_kind(b->cache, stage, working);
}

static bool count_layer(builder *b, ll_cache_stage *stage, const ll_layer_shape *layer)
{
    if (layer->mixer == LL_MIXER_NONE || layer->shares_cache)
        return true;
    if (layer->mixer == LL_MIXER_COMPRESSED)
        return count_compressed(b, stage, layer);
    return count_kind(b->cache, stage, kind_of(b, layer));
}

/* MTP layers run on the last stage, and cache as the model's last layer with a whole context does, uncompressed. */
static bool count_mtp(builder *b, ll_cache_stage *last)
{
    const ll_shape *shape = b->start->shape;
    const ll_layer_shape *like = NULL;
    for (size_t i = 0; i < shape->layer_count; i++)
        if (ll_mixer_attends(shape->layers[i].mixer) && shape->layers[i].mixer != LL_MIXER_SLIDING &&
            shape->layers[i].mixer != LL_MIXER_CHUNKED)
            like = &shape->layers[i];
    if (!like || !ll_speculates_with_mtp(b->start->subject->options))
        return true;
    ll_layer_shape draft = *like;
    draft.has_indexer = draft.mixer == LL_MIXER_MLA;
    draft.compression = 0;
    /* Qwen3-Next stores a layer that its config does not count. */
    uint64_t count =
        ll_max(ll_config_draft_layers(b->start->subject->config), b->start->subject->census->bytes[LL_CLASS_DRAFT] > 0);
    for (uint64_t i = ll_min(count, LL_MOST_LAYERS); i > 0; i--)
        if (!count_layer(b, last, &draft))
            return false;
    return true;
}

/* A separate draft's layers share the model's pool and its element type. */
static bool count_separate_draft(builder *b, ll_cache_stage *last)
{
    const ll_drafter *draft = b->start->subject->drafter;
    ll_startup *target = b->start, own = ll_drafter_startup(target);
    b->start = &own;
    bool counted = count_mtp(b, last);
    uint64_t stages = ll_drafter_is_staged(draft, own.profile) ? target->split.pp : 1;
    ll_layer_range range;
    ll_stage_layers(&range, own.shape->layer_count, stages, stages - 1, NULL);
    for (size_t i = range.first; i < range.end && draft->method != LL_DRAFT_MTP; i++)
        counted = counted && count_layer(b, last, &own.shape->layers[i]);
    b->start = target;
    return counted;
}

static bool count_drafts(builder *b, ll_cache_stage *last)
{
    const ll_drafter *draft = b->start->subject->drafter;
    ll_cache_stage before = *last;
    bool separate = draft && draft->shape.understood && draft->method != LL_DRAFT_MEDUSA;
    bool counted = separate ? count_separate_draft(b, last) : count_mtp(b, last);
    for (size_t k = 0; k < b->cache->kind_count; k++)
        b->cache->whole.drafts[k] = last->drafts[k] = last->layers[k] - before.layers[k];
    return counted;
}

static bool count_layers(builder *b)
{
    const ll_startup *start = b->start;
    const char *partition = ll_settings_get(&start->subject->options->env, "VLLM_PP_LAYER_PARTITION");
    for (size_t stage = 0; stage < start->split.pp; stage++) {
        ll_layer_range range;
        ll_stage_layers(&range, start->shape->layer_count, start->split.pp, stage, partition);
        for (size_t i = range.first; i < range.end; i++)
            if (!count_layer(b, &b->cache->stages[stage], &start->shape->layers[i]))
                return false;
    }
    return count_drafts(b, &b->cache->stages[start->split.pp - 1]);
}

static void check_context_split(ll_startup *start, const ll_cache *cache)
{
    ll_basis basis = cache->basis;
    for (size_t k = 0; k < cache->kind_count && cache->dcp > 1 && !cache->packing; k++) {
        if (cache->kinds[k].keeps == LL_KEEPS_WINDOW &&
            ll_law_yes(ll_profile_consult(&basis, start->profile, LL_LAW_SPLIT_CONTEXT_WINDOW))) {
            ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, "drop --decode-context-parallel-size",
                              "A sliding window's cache cannot be split by dcp %" PRIu64 ".", cache->dcp);
            return;
        }
    }
}

ll_status ll_cache_lay_out(ll_cache *out, ll_startup *start)
{
    *out = (ll_cache){.dcp = start->split.dcp,
                      .stages = ll_arena_alloc(start->arena, start->split.pp, sizeof *out->stages)};
    if (!out->stages)
        return ll_fail_memory();
    builder b = {.start = start, .cache = out};
    consult(&b, LL_LAW_CACHE_PAGES);
    if (start->shape->mla.kv_rank)
        consult(&b, LL_LAW_CACHE_LATENT_TYPES);
    if (ll_shape_has(start->shape, LL_MIXER_COMPRESSED))
        consult(&b, LL_LAW_CACHE_COMPRESSED);
    if (start->shape->mamba.state || start->shape->delta.kernel)
        consult(&b, LL_LAW_CACHE_STATE);
    b.every_indexer = ll_startup_is_sparse(start) && ll_law_is(consult(&b, LL_LAW_CACHE_INDEXER), "all");
    choose_windows(&b);

    bool elements = ll_cache__choose_elements(out, start);
    if (!elements || !start->shape->understood || ll_runner_is_encoder(start->profile, start->subject, start->shape) ||
        !count_layers(&b)) {
        ll_warn(&start->warnings, start->arena, LL_WARN_CACHE_NOT_MODELLED,
                "Loadline cannot work out the KV cache size for %s, so it has not checked that the context fits.",
                elements ? ll_format(start->arena, "the model type '%s'", start->shape->text_model_type)
                         : "this cache dtype");
        *out = (ll_cache){0};
        return LL_OK;
    }
    if (ll_shape_has(start->shape, LL_MIXER_COMPRESSED)) {
        bool sets = ll_law_is(ll_profile_law(start->profile, LL_LAW_CACHE_COMPRESSED_BLOCK), "sets");
        out->packing = sets ? LL_PACKED_IN_SETS : LL_PACKED_TO_WIDEST;
        out->page_multiple = out->fp8 ? FP8_PAGE_MULTIPLE : PAGE_MULTIPLE;
    }
    ll_cache__pool(&b.undefined, out, start);
    check_context_split(start, out);
    out->modelled = true;
    return ll_bytes_status(b.undefined, "the cache layout");
}
