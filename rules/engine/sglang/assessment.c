/* One start of SGLang on one topology: what it would resolve, and what would stop it. */
#include "rules/engine/sglang/laws.h"
#include "rules/engine/shard.h"

#include <math.h>
#include <string.h>

#define MORE_MEMORY "use more or larger GPUs, or smaller weights"

enum {
    FALLBACK_CONTEXT = 2048,
    USUAL_MAMBA_GROUPS = 8,
    AMPERE = 80,
    ADA = 89,
    BLACKWELL = 100,
};

/* Only two releases of SGLang's loader have been compared with the placement, so the floor keeps a margin. */
static const ll_ratio floor_share = {98, 100};

static bool holds_in_every_release(const ll_sglang_laws *laws, ll_law law)
{
    for (size_t i = 0; i < ll_profiles_count(laws->profile.all); i++) {
        ll_profile profile = ll_profiles_at(laws->profile.all, i);
        ll_law other = ll_profile_law_named(profile, law.name);
        if (ll_law_has(ll_profile_law(profile, LL_LAW_SGLANG_ARCHITECTURES), laws->shape.architecture) &&
            (!other.binds || !ll_law_is(other, law.value)))
            return false;
    }
    return true;
}

/* Why a finding cannot refuse, or NULL. `law` is NULL for one that every release has. */
static const char *doubt_about(const ll_sglang_start *start, const ll_law *law, ll_cause_code code)
{
    const ll_sglang_laws *laws = start->laws;
    const char *release = ll_profile_release(laws->profile);
    bool memory = code == LL_WEIGHTS_EXCEED_CAPACITY;
    if (laws->why_advisory)
        return laws->why_advisory;
    if (laws->unmodelled.count)
        return ll_format(start->arena, "%s could change this", laws->unmodelled.items[0]);
    if (law && !law->binds)
        return ll_format(start->arena, "Loadline has not confirmed this for SGLang %s, so it is only a warning.",
                         release);
    if (law && laws->subject->laws.kind == LL_LAWS_UNSPECIFIED && !holds_in_every_release(laws, *law))
        return ll_format(start->arena, "in SGLang %s, but not in every release: name the runtime", release);
    return memory || code == LL_DEVICE_CAPABILITY_TOO_LOW
               ? ll_device_doubt(start->device, memory, start->figures->deployment.split.pp)
               : NULL;
}

void ll_sglang_object(ll_sglang_start *start, ll_law law, ll_cause cause)
{
    const char *doubt = doubt_about(start, &law, cause.code);
    if (doubt)
        ll_warn_instead(&start->out->warnings, start->arena, &cause, doubt);
    else /* it fails only for want of memory, which the arena keeps */
        (void)ll_refuse(&start->out->causes, start->arena, cause.code, cause.text, cause.fix);
}

void ll_sglang_doubt(ll_sglang_start *start, const char *format, ...)
{
    if (start->pool->uncounted)
        return;
    va_list arguments;
    va_start(arguments, format);
    start->pool->uncounted = ll_vformat(start->arena, format, arguments);
    va_end(arguments);
}

/* The rope's factor stretches the length, unless the config also says what the length was before. */
static double rope_factor(const ll_shape *shape)
{
    const ll_rope_shape *rope = shape->rope;
    bool stretches =
        shape->rope_count == 1 && rope->factor > 0 && !rope->original_positions && !ll_equal(rope->type, "llama3");
    return stretches ? rope->factor : 1;
}

static void resolve_context(ll_sglang_start *start)
{
    static const char *const keys[] = {"max_sequence_length", "seq_length", "max_seq_len", "model_max_length",
                                       "max_position_embeddings"};
    const ll_shape *shape = &start->laws->shape;
    ll_context_option asked = start->options->context;
    ll_law law = ll_profile_law(start->laws->profile, LL_LAW_SGLANG_LENGTH_LIMIT);
    const char *allowed = ll_settings_get(&start->options->env, "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN");
    uint64_t length = 0;
    for (size_t i = 0; i < LL_COUNT(keys) && !length; i++)
        length = ll_shape_count(shape, keys[i], 0);
    uint64_t limit = length ? (uint64_t)fmax(fmin((double)length * rope_factor(shape), 0x1p53), 1) : FALLBACK_CONTEXT;
    /* Newer Transformers keep Gemma 3's factor by type of layer, where SGLang does not look. */
    uint64_t usual = length && strstr(shape->text_model_type, "gemma3") ? length : limit;
    bool lifted =
        allowed ? ll_matches_any(start->arena, ll_lower(start->arena, allowed), "1 true yes y") : !ll_law_yes(law);
    start->figures->deployment.context = asked.kind == LL_CONTEXT_GIVEN ? asked.tokens : usual;
    start->figures->limit = ll_some(lifted ? ll_max(usual, asked.tokens) : asked.tokens > usual ? limit : usual);
    start->out->context = ll_some(start->figures->deployment.context);
    if (!lifted && asked.tokens > usual && asked.tokens <= limit)
        ll_sglang_doubt(start, "Whether SGLang allows a context above %s depends on its version of Transformers.",
                        ll_count_text(start->arena, usual));
    /* It matters where an override or an original length beside the rope's settings ends up. */
    law.binds &= shape->understood && length && !start->options->hf_overrides &&
                 !ll_shape_count(shape, "original_max_position_embeddings", 0);
    if (!lifted && asked.tokens > limit)
        ll_sglang_object(
            start, law,
            (ll_cause){.code = LL_CONTEXT_ABOVE_MODEL_LIMIT,
                       .text = ll_format(start->arena, "The context, %s, is above the model's limit of %s.",
                                         ll_count_text(start->arena, asked.tokens), ll_count_text(start->arena, limit)),
                       .fix = ll_format(start->arena, "use --context-length %ju or less", (uintmax_t)limit)});
}

static void require_capability(ll_sglang_start *start, ll_law law, const char *what, uint64_t least)
{
    unsigned has = start->figures->deployment.capability;
    const char *needed = ll_chip_text(start->arena, ll_chip_nvidia((unsigned)least));
    if (has && has < least)
        ll_sglang_object(
            start, law,
            (ll_cause){.code = LL_DEVICE_CAPABILITY_TOO_LOW,
                       .text = ll_format(start->arena, "%s needs compute capability %s, and %s has %s.", what, needed,
                                         start->device->name, ll_chip_text(start->arena, start->device->chip)),
                       .fix = ll_format(start->arena, "use a device of compute capability %s or more", needed)});
}

/* Its name in the law sglang.capabilities, or NULL. */
static const char *method_of(const ll_engine_subject *subject)
{
    const ll_quant *quant = subject->quant;
    if (quant->method == LL_METHOD_MODELOPT)
        return quant->scheme.format == LL_FORMAT_FP8 ? "modelopt-fp8" : "modelopt-fp4";
    if (quant->method == LL_METHOD_NONE)
        return subject->options->quantization;
    return quant->method == LL_METHOD_FP8 ? "fp8" : quant->method == LL_METHOD_MXFP4 ? "mxfp4" : NULL;
}

/* SGLang's choice of kernels is not followed, so only the plain pairs of format and GPU are taken to work. */
static bool has_usual_kernels(const ll_deployment *deployment, ll_quant_format format, ll_quant_method method)
{
    switch (format) {
    case LL_FORMAT_NONE:
        return true;
    case LL_FORMAT_FP8:
    case LL_FORMAT_FP8_BLOCK:
        return deployment->capability >= ADA || deployment->gfx.code == LL_GFX_MI300 ||
               deployment->gfx.code == LL_GFX_MI350;
    case LL_FORMAT_INT:
        return deployment->capability >= AMPERE;
    case LL_FORMAT_NVFP4:
        return deployment->capability >= BLACKWELL;
    case LL_FORMAT_MXFP4:
        return method == LL_METHOD_MXFP4 && (deployment->capability >= AMPERE || deployment->gfx.code == LL_GFX_MI350);
    default:
        return false;
    }
}

/* Older releases borrow the schemes that they lack from vLLM, if that is installed. */
static bool has_scheme(const ll_sglang_start *start, const ll_quant_scheme *scheme)
{
    bool integers = scheme->format == LL_FORMAT_INT;
    if (start->laws->subject->quant->method != LL_METHOD_COMPRESSED_TENSORS ||
        (!integers && scheme->format != LL_FORMAT_NVFP4))
        return true;
    if (integers && scheme->activation_bits)
        return scheme->bits == 8 && start->figures->deployment.capability <= LL_HOPPER &&
               ll_sglang_has_feature(start->laws->profile, "compressed-int8");
    return ll_sglang_has_feature(start->laws->profile, integers                  ? "compressed-int"
                                                       : scheme->activation_bits ? "compressed-fp4"
                                                                                 : "compressed-fp4a16");
}

static bool has_usual_attention(const ll_sglang_start *start)
{
    const ll_shape *shape = &start->laws->shape;
    const ll_deployment *deployment = &start->figures->deployment;
    const char *backend = ll_sglang_given(start->options, "attention-backend");
    unsigned major = deployment->capability / 10;
    if (shape->indexer.topk)
        return !backend && (major == 9 || major == 10 || deployment->gfx.code);
    if (!backend || ll_equal(backend, "triton"))
        return true;
    /* Some classes take only listed backends, and FlashInfer is kept from most hybrids on Blackwell. */
    if (ll_starts_with(shape->model_type, "gemma4"))
        return false;
    if (ll_equal(backend, "flashinfer"))
        return major && !ll_matches_any(start->arena, shape->model_type, "gpt_oss llama4* exaone[4_]* olmo[23]") &&
               !(major >= 10 && shape->delta.kernel);
    return ll_equal(backend, deployment->gfx.code ? "aiter"
                             : major == 9         ? "fa3"
                                                  : NULL) ||
           (major == 10 && ll_equal(backend, shape->mla.kv_rank ? "trtllm_mla" : "trtllm_mha"));
}

static void check_kernels(ll_sglang_start *start)
{
    const ll_sglang_laws *laws = start->laws;
    const ll_deployment *deployment = &start->figures->deployment;
    const ll_quant *quant = laws->subject->quant;
    const char *method = method_of(laws->subject), *cache = start->options->kv_cache_dtype;
    ll_law oldest = ll_profile_law(laws->profile, LL_LAW_SGLANG_LEAST_CAPABILITY);
    ll_law methods = ll_profile_law(laws->profile, LL_LAW_SGLANG_CAPABILITIES);
    methods.binds = false; /* a class may hand the checkpoint to another method first */
    require_capability(start, oldest, "SGLang", ll_law_number(oldest));
    if (method && deployment->capability >= ll_law_number(oldest))
        require_capability(start, methods, ll_format(start->arena, "SGLang's method %s", method),
                           ll_law_get_number(methods, method));
    ll_quant_format format = laws->model->online_bits.linear ? LL_FORMAT_FP8 : quant->scheme.format;
    if (deployment->gfx.code ? deployment->gfx.code != LL_GFX_MI300 && deployment->gfx.code != LL_GFX_MI350
                             : deployment->capability < AMPERE)
        ll_sglang_doubt(start, "SGLang's usual builds may have no kernels for %s.", start->device->name);
    if (quant->method == LL_METHOD_OTHER || !has_usual_kernels(deployment, format, quant->method) ||
        !has_usual_kernels(deployment, quant->experts.format, quant->method) || !has_scheme(start, &quant->scheme))
        ll_sglang_doubt(start, "Loadline does not know whether SGLang has kernels for this quantization on %s.",
                        start->device->name);
    if (!has_usual_attention(start) ||
        (cache && ll_starts_with(cache, "fp8") && !has_usual_kernels(deployment, LL_FORMAT_FP8, LL_METHOD_FP8)))
        ll_sglang_doubt(start,
                        "Loadline does not know whether SGLang's attention backend runs this model and KV cache on %s.",
                        start->device->name);
    if (deployment->run_width > 2 || (start->options->dtype == LL_RUN_FLOAT16 && quant->method == LL_METHOD_MXFP4))
        ll_sglang_doubt(start, "Many of SGLang's kernels do not take this --dtype.");
    if (quant->method == LL_METHOD_MXFP4 && laws->why_advisory && deployment->capability < BLACKWELL)
        ll_sglang_doubt(start, "Whether this build keeps MXFP4 weights in 4 bits or expands them to 16 depends on its "
                               "age and its packages.");
}

static void check_host(ll_sglang_start *start)
{
    const char *first = ll_sglang_given(start->options, "base-gpu-id");
    const char *step = ll_sglang_given(start->options, "gpu-id-step");
    if ((first && !ll_equal(first, "0")) || (step && !ll_equal(step, "1")))
        ll_sglang_doubt(start,
                        "--base-gpu-id and --gpu-id-step skip GPUs, and the host or container may have too few.");
    if (start->figures->deployment.gfx.code &&
        ll_equal(ll_sglang_given(start->options, "sampling-backend"), "flashinfer"))
        ll_sglang_doubt(start, "SGLang imports FlashInfer's sampler only on NVIDIA GPUs.");
    if (ll_settings_count_or(&start->options->given, "nnodes", 1) > 1 &&
        !ll_sglang_given(start->options, "dist-init-addr"))
        ll_sglang_doubt(start, "Without --dist-init-addr, each host waits for the others at its own address.");
}

/* Configs that its class for the model does not follow. */
static void check_class(ll_sglang_start *start)
{
    const ll_sglang_laws *laws = start->laws;
    const ll_shape *shape = &laws->shape;
    const json_t *pattern = ll_config_value(laws->subject->config, "sliding_window_pattern");
    const char *problem = NULL;
    if (ll_sglang_has_own(laws->model, "named-backend") && pattern && !json_is_null(pattern) &&
        !ll_sglang_given(start->options, "attention-backend"))
        problem = "chooses no attention backend for this model. Add --attention-backend triton";
    if (ll_sglang_has_own(laws->model, "eight-groups") && shape->mamba.groups &&
        shape->mamba.groups != ll_shape_count(shape, "mamba_n_groups", USUAL_MAMBA_GROUPS))
        problem = "ignores this config's n_groups, so the weights will not fit its layers. Set mamba_n_groups too";
    if (ll_sglang_has_own(laws->model, "one-head-size") &&
        ll_shape_count(shape, "global_head_dim", shape->head_size) != shape->head_size)
        problem = "does not follow global_head_dim in a text-only config. Use the model's multimodal checkpoint";
    if (problem)
        ll_warn_against(&start->out->warnings, start->arena, LL_WARN_OPTION_UNSUPPORTED, "SGLang %s %s.",
                        ll_profile_release(laws->profile), problem);
}

/* A tower may go unloaded, and so may a later stage's copy of a tied embedding, so they are no part of the floor. */
static ll_status place(ll_sglang_start *start, ll_placement *placement)
{
    const ll_model *model = start->laws->model;
    const ll_deployment *deployment = &start->figures->deployment;
    bool undefined = false;
    uint64_t towers = 0, tied = 0;
    LL_TRY(ll_place_bytes(placement, start->arena, model, deployment));
    LL_EACH (module, model->modules)
        if (module->tower)
            towers = ll_add(
                &undefined, towers,
                ll_mul(&undefined, module->copies, ll_shard_measure(&undefined, model, module, deployment).floor));
        else if (model->tied && module->rule.role == LL_ROLE_EMBEDDING)
            tied = ll_shard_measure(&undefined, model, module, deployment).floor;
    for (ll_stage_bytes *stage = placement->stages; stage < placement->stages + placement->stage_count; stage++) {
        uint64_t certain = ll_less(ll_less(stage->light.floor_bytes, towers), stage == placement->stages ? 0 : tied);
        stage->heavy.floor_bytes = stage->light.floor_bytes = ll_scale_down(&undefined, certain, floor_share);
    }
    for (uint64_t rank = 0; rank < ll_split_ranks(&deployment->split); rank++)
        LL_PUSH(start->arena, start->out->ranks, ll_placement_rank(placement, rank));
    start->figures->bytes = placement->stages;
    return ll_bytes_status(undefined, "the weights per GPU");
}

/* The pool is the share of what was free before loading, less the weights. With none left, SGLang exits. */
static ll_status weigh(ll_sglang_start *start)
{
    const ll_device *device = start->device;
    ll_arena *arena = start->arena;
    bool undefined = false;
    uint64_t floor = 0, budget = ll_scale_up(&undefined, device->capacity.high, start->pool->share);
    LL_EACH (rank, start->out->ranks)
        floor = ll_max(floor, rank->floor_bytes);
    if (floor <= budget)
        return LL_OK;
    const ll_digest *layout = &start->laws->subject->census->layout->digest;
    /* Only the fraction as given is certain. Whether AITER then lowers it depends on the backend that SGLang picks. */
    ll_ratio given = ll_sglang_of(start->options)->fraction;
    ll_ceiling ceiling = {ll_scale_up(&undefined, device->capacity.high, given.denominator ? given : (ll_ratio){1, 1}),
                          device->strength};
    ll_cause cause = {.code = LL_WEIGHTS_EXCEED_CAPACITY, .fix = MORE_MEMORY};
    cause.text = ll_format(
        arena, "The weights need at least %s per GPU, and %s gives at most %s (%s x --mem-fraction-static %s).",
        ll_size_text(arena, floor), device->name, ll_size_text(arena, budget),
        ll_size_text(arena, device->capacity.high), ll_ratio_text(arena, start->pool->share));
    const char *doubt = doubt_about(start, NULL, cause.code);
    if (!doubt && floor <= ceiling.most_bytes)
        doubt = given.denominator ? "if SGLang lowers the fraction for AITER, as Loadline expects"
                                  : "by SGLang's default fraction, which Loadline only estimates";
    if (!doubt)
        return ll_refuse_capacity(&start->out->causes, arena, cause.code, (ll_floor){floor, LL_CITED, *layout}, ceiling,
                                  layout, cause.text, cause.fix);
    ll_warn_instead(&start->out->warnings, arena, &cause, doubt);
    return LL_OK;
}

static ll_status measure_pools(ll_sglang_start *start)
{
    const ll_pool *pool = start->pool;
    const ll_deployment *deployment = &start->figures->deployment;
    ll_assessment *out = start->out;
    bool undefined = false;
    uint64_t budget = ll_scale_up(&undefined, start->device->capacity.high, pool->share), most = LL_BYTES_MAX;
    for (size_t stage = 0; stage < deployment->split.pp; stage++) {
        const ll_pool_stage *each = &pool->stages[stage];
        uint64_t request =
            ll_add(&undefined, ll_mul(&undefined, each->token_bytes, deployment->context), each->state_bytes);
        if (request >= ll_or(out->context_bytes, 0)) {
            out->context_bytes = ll_some(request);
            out->bytes_per_token = ll_some(each->token_bytes);
        }
        most = ll_min(
            most, ll_pool_size_of(pool, stage, ll_less(budget, start->figures->bytes[stage].light.floor_bytes)).tokens);
    }
    if (budget) {
        out->context_ceiling = ll_some(ll_min(most, start->figures->limit.value));
        out->request_ceiling =
            ll_some(ll_mul(&undefined, ll_min(most / deployment->context, UINT32_MAX), pool->groups));
    }
    return ll_bytes_status(undefined, "the KV cache");
}

ll_status ll_sglang_assess(ll_assessment *out, ll_arena *arena, ll_engine *engine, const ll_device *device,
                           const ll_split_sizes *split)
{
    static const ll_device unknown_device = {.name = "the device"};
    const ll_sglang_laws *laws = engine->own;
    const ll_options *options = laws->subject->options;
    LL_EACH (warning, laws->common.warnings)
        LL_PUSH(arena, out->warnings, *warning);
    LL_EACH (assumption, laws->common.assumptions)
        LL_PUSH(arena, out->assumptions, *assumption);
    if (!laws->model)
        return ll_arena_status(arena);

    ll_sglang_start start = {out,
                             arena,
                             laws,
                             options,
                             device ? device : &unknown_device,
                             ll_arena_alloc(arena, 1, sizeof *start.figures),
                             ll_arena_alloc(arena, 1, sizeof *start.pool)};
    ll_placement placement;
    if (!start.figures || !start.pool ||
        !(start.pool->stages = ll_arena_alloc(arena, split->pp, sizeof *start.pool->stages)))
        return ll_fail_memory();
    *start.figures = (ll_stage_figures){laws->model, start.device, .pool = start.pool,
                                        .deployment = {.split = *split,
                                                       .capability = ll_chip_capability(start.device->chip),
                                                       .gfx = ll_chip_gfx(start.device->chip),
                                                       .run_width = options->dtype == LL_RUN_FLOAT32 ? 4 : 2,
                                                       .unified_memory = start.device->unified_memory}};
    out->stages = start.figures;
    out->release = ll_profile_release(laws->profile);
    out->binding = laws->subject->laws.kind == LL_LAWS_STOCK && !laws->why_advisory && !laws->unmodelled.count;
    if (laws->unmodelled.count)
        ll_sglang_doubt(&start, "Loadline does not model what SGLang does with %s.", laws->unmodelled.items[0]);
    LL_EACH (module, laws->model->modules)
        if (ll_ends_with(module->name, ".attention.wq"))
            ll_sglang_doubt(&start,
                            "The weights are in Mistral's own format, which SGLang loads only for some models.");
    resolve_context(&start);
    check_kernels(&start);
    check_host(&start);
    check_class(&start);
    ll_sglang_check_split(&start);
    ll_sglang_choose_fraction(&start);
    LL_TRY(place(&start, &placement));
    LL_TRY(start.device->capacity.high ? weigh(&start) : LL_OK);
    if ((start.pool->modelled = ll_sglang_lay_out_pools(&start)))
        LL_TRY(measure_pools(&start));
    else
        ll_warn(&out->warnings, arena, LL_WARN_CACHE_NOT_MODELLED,
                "Loadline cannot work out how many tokens SGLang's KV cache holds for this model and cache dtype.");
    return ll_arena_status(arena);
}
