/* The context and its limit, and the batch that the scheduler takes. */
#include "rules/engine/vllm/batch.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/runner.h"

#include <string.h>

/* What vLLM takes when a config names no length. */
enum {
    FALLBACK_CONTEXT = 2048
};

typedef struct {
    double tokens; /* 0 where the config names none */
    const char *origin;
} derived_length;

/* Where vLLM has a class of its own for a model type, its one default stands in place of transformers'. */
static uint64_t length_at(const ll_startup *start, const char *key)
{
    const ll_shape *shape = start->shape;
    uint64_t own = ll_law_get_number(ll_profile_law(start->profile, LL_LAW_LENGTH_OWN_DEFAULT), shape->text_model_type);
    if (own && !json_object_get(start->subject->config->text, key))
        return ll_equal(key, "max_seq_len") ? own : 0;
    return ll_shape_count(shape, key, 0);
}

static derived_length configured_length(ll_startup *start, ll_basis *basis)
{
    const ll_shape *shape = start->shape;
    derived_length found = {(double)ll_shape_count(shape, "model_max_length", 0), "model_max_length"};
    if (found.tokens == 0) {
        ll_strings keys = ll_law_keys(start->arena, ll_profile_consult(basis, start->profile, LL_LAW_LENGTH_KEYS));
        LL_EACH (key, keys) {
            double tokens = (double)length_at(start, *key);
            if (tokens > 0 && (found.tokens == 0 || tokens < found.tokens))
                found = (derived_length){tokens, *key};
        }
    }
    if (ll_vllm_of(start->subject->options)->disable_sliding_window == LL_SWITCH_ON && shape->window &&
        (found.tokens == 0 || (double)shape->window < found.tokens))
        found = (derived_length){(double)shape->window, "sliding_window"};
    return found;
}

static derived_length scaled_length(ll_startup *start, ll_basis *basis, derived_length length)
{
    const ll_shape *shape = start->shape;
    if (strstr(shape->text_model_type, "gemma3"))
        return length;
    ll_law unscaled = ll_profile_consult(basis, start->profile, LL_LAW_LENGTH_UNSCALED_ROPES);
    double factor = 1;
    for (const ll_rope_shape *rope = shape->rope; rope < shape->rope + shape->rope_count; rope++) {
        if (ll_law_has(unscaled, rope->type))
            continue;
        factor = rope->factor > 0 ? rope->factor : factor;
        if (ll_equal(rope->type, "yarn") && rope->original_positions)
            length = (derived_length){(double)rope->original_positions, "original_max_position_embeddings"};
    }
    if (factor == 1)
        return length;
    return (derived_length){length.tokens * factor,
                            ll_format(start->arena, "%s x rope factor %g", length.origin, factor)};
}

static uint64_t whole_tokens(double tokens)
{
    return ll_max(1, tokens < 0x1p53 ? (uint64_t)tokens : UINT64_C(1) << 53);
}

static uint64_t default_context(ll_startup *start, uint64_t derived)
{
    const ll_shape *shape = start->shape;
    for (size_t i = 0; i < shape->rope_count; i++)
        if (ll_equal(shape->rope[i].type, "longrope") &&
            ll_law_yes(ll_profile_consult(&start->context_basis, start->profile, LL_LAW_LENGTH_LONGROPE_DEFAULT)))
            return ll_max(1, ll_shape_count(shape, "original_max_position_embeddings", derived));
    return derived;
}

/* With these backends an old release may cut the default context of a model with mixed layers to its window. */
static bool backend_may_cap_context(const ll_startup *start)
{
    const char *backend = ll_settings_get(&start->subject->options->env, "VLLM_ATTENTION_BACKEND");
    return backend && start->shape->window &&
           ll_law_has(ll_profile_law(start->profile, LL_LAW_LENGTH_CAPPING_BACKENDS), backend);
}

static void resolve_context(ll_startup *start)
{
    ll_arena *arena = start->arena;
    ll_context_option asked = start->subject->options->context;
    ll_basis basis = {start->shape->understood ? NULL : ll_profile_law(start->profile, LL_LAW_SHAPE_FAMILIES).name};
    ll_profile_consult(&basis, start->profile, LL_LAW_LENGTH_LIMIT);
    derived_length length = configured_length(start, &basis);
    bool limited = length.tokens > 0 && !ll_startup_variable(start, "VLLM_ALLOW_LONG_MAX_MODEL_LEN", false);
    if (length.tokens == 0)
        length.tokens = FALLBACK_CONTEXT;
    length = scaled_length(start, &basis, length);
    uint64_t derived = whole_tokens(length.tokens);
    uint64_t stated = ll_shape_count(start->shape, "model_max_length", 0);
    if (limited)
        start->limit = ll_some(ll_max(derived, stated));

    if (asked.kind != LL_CONTEXT_GIVEN) {
        start->context_basis = backend_may_cap_context(start)
                                   ? (ll_basis){ll_profile_law(start->profile, LL_LAW_LENGTH_CAPPING_BACKENDS).name}
                                   : basis;
        start->context = default_context(start, derived);
        if (asked.kind == LL_CONTEXT_FITTED && !ll_law_yes(ll_profile_law(start->profile, LL_LAW_LENGTH_AUTO_FIT)))
            ll_startup_fails(start, LL_WARN_OPTION_UNSUPPORTED, "vLLM %s cannot fit the context itself: give a number.",
                             ll_profile_release(start->profile));
        return;
    }
    start->context = asked.tokens;
    if (limited && asked.tokens > start->limit.value)
        ll_startup_refuse(start, LL_CONTEXT_ABOVE_MODEL_LIMIT, basis,
                          ll_format(arena, "use --max-model-len %ju or less", (uintmax_t)start->limit.value),
                          "The context, %s, is above the model's limit of %s (%s).", ll_count_text(arena, asked.tokens),
                          ll_count_text(arena, start->limit.value),
                          stated > derived ? "model_max_length" : length.origin);
}

/* A GB10 logs the small defaults in spite of its memory, and newer releases say so outright. */
static const char *device_class(const ll_device *device)
{
    if ((device->unified_memory && !ll_device_is_amd(device)) || device->capacity.low < 70 * LL_GIB ||
        strstr(device->name, "a100"))
        return "small";
    return device->capacity.low < 160 * LL_GIB ? "large" : "huge";
}

static void resolve_batch(ll_startup *start)
{
    const ll_options *options = start->subject->options;
    const char *class = device_class(start->device);
    ll_law steps = ll_profile_law(start->profile, LL_LAW_BATCH_DEFAULTS);
    bool chunked = ll_vllm_of(options)->chunked_prefill != LL_SWITCH_OFF;
    bool doubled =
        ll_law_has(steps, "throughput") && ll_equal(ll_settings_get(&options->given, "performance-mode"), "throughput");
    uint64_t scale = doubled ? 2 : 1;
    uint64_t tokens = scale * ll_law_get_number(ll_profile_law(start->profile, LL_LAW_BATCH_TOKENS), class);
    start->sequences = ll_or(ll_vllm_of(options)->max_num_seqs,
                             scale * ll_law_get_number(ll_profile_law(start->profile, LL_LAW_BATCH_SEQUENCES), class));
    if (!chunked || ll_runner_needs_whole_prompts(start->arena, start->profile, start->subject, start->shape))
        tokens = ll_max(tokens, start->context);
    tokens = ll_max(tokens, ll_law_has(steps, "whole-item") ? ll_whole_item_tokens(start) : 0);
    start->batched_tokens = ll_or(ll_vllm_of(options)->max_num_batched_tokens, tokens);
    if (ll_law_has(steps, "capped") && !ll_vllm_of(options)->max_num_seqs.known)
        start->sequences = ll_min(start->sequences, start->batched_tokens);

    if (!ll_profile_law(start->profile, LL_LAW_LENGTH_ONE_BATCH).binds)
        return;
    const char *batch = ll_count_text(start->arena, start->batched_tokens);
    if (!chunked && start->batched_tokens < start->context)
        ll_startup_fails(start, LL_WARN_BATCH_TOO_SMALL,
                         "Without chunked prefill --max-num-batched-tokens, %s, must hold the context, %s.", batch,
                         ll_count_text(start->arena, start->context));
    if (ll_vllm_of(options)->max_num_seqs.known && start->batched_tokens < start->sequences)
        ll_startup_fails(start, LL_WARN_BATCH_TOO_SMALL, "--max-num-batched-tokens, %s, is below --max-num-seqs, %s.",
                         batch, ll_count_text(start->arena, start->sequences));
}

void ll_startup_length(ll_startup *start)
{
    resolve_context(start);
    resolve_batch(start);
}
