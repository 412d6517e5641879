#include "rules/engine/vllm/risks.h"

#include "rules/engine/vllm/batch.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/trial.h"

enum {
    CUDA_CONTEXT_MIB = 448, /* about what a worker holds when it looks at the free memory */
    KERNEL_BLOCK_TOKENS = 16,
    LARGEST_GRAPH = 512,
    GRAPH_STEP = 8,
    DATA_CENTER_BLACKWELL_MAJOR = 10,
};

static bool keeps_state(const ll_cache *cache)
{
    for (size_t k = 0; k < cache->kind_count; k++)
        if (cache->kinds[k].keeps == LL_KEEPS_STATE)
            return true;
    return false;
}

/* False too where the options leave it in doubt. */
static bool captures_full_graphs(ll_arena *arena, const ll_model *model)
{
    const ll_options *options = model->subject.options;
    const char *mode = ll_vllm_given(arena, options, "compilation-config.cudagraph_mode");
    if (ll_vllm_of(options)->enforce_eager == LL_SWITCH_ON || model->pools)
        return false;
    if (mode)
        return ll_starts_with(ll_lower(arena, mode), "full");
    return !LL_IS_AMONG(ll_vllm_given(arena, options, "optimization-level"), "0", "1") &&
           !LL_IS_AMONG(ll_vllm_given(arena, options, "compilation-config.mode"), "0", "NONE") &&
           !ll_equal(ll_vllm_given(arena, options, "compilation-config.level"), "0");
}

/* The sequences of the largest decoding graph. 0 where the options list the sizes themselves. */
static uint64_t largest_graph(ll_arena *arena, const ll_options *options, uint64_t sequences)
{
    const char *limit = ll_vllm_given(arena, options, "max-cudagraph-capture-size");
    uint64_t most = LARGEST_GRAPH;
    limit = limit ? limit : ll_vllm_given(arena, options, "compilation-config.max_cudagraph_capture_size");
    if ((limit && ll_parse_count(&most, limit) != LL_OK) || ll_vllm_given(arena, options, "cuda-graph-sizes") ||
        ll_vllm_given(arena, options, "cudagraph-capture-sizes") ||
        ll_vllm_given(arena, options, "compilation-config.cudagraph_capture_sizes"))
        return 0;
    most = ll_min(most, sequences);
    return most - most % GRAPH_STEP;
}

uint64_t ll_vllm_state_blocks(ll_arena *arena, const ll_model *model, const ll_deployment *deployment,
                              const ll_cache *cache)
{
    const ll_options *options = model->subject.options;
    if (!keeps_state(cache) || !captures_full_graphs(arena, model))
        return 0;
    if (ll_law_yes(ll_profile_law(model->profile, LL_LAW_BATCH_STATE_BLOCKS)))
        return deployment->sequences;
    /* With speculation the graphs run another branch, which does not assert. */
    bool asserted = ll_law_yes(ll_profile_law(model->profile, LL_LAW_BATCH_STATE_LINES)) &&
                    ll_shape_has(model->shape, LL_MIXER_DELTA_NET) && !ll_vllm_of(options)->speculative_config;
    return asserted ? largest_graph(arena, options, deployment->sequences) : 0;
}

/* The share that was given, if all of it must be free at the start. An extensible cache takes it only as a limit. */
static ll_ratio share_that_must_be_free(ll_profile profile, const ll_options *options)
{
    const char *asked = ll_settings_get(&options->given, "enable-extensible-kv-cache");
    bool extensible =
        asked ? ll_equal(asked, "true") : ll_law_number(ll_profile_law(profile, LL_LAW_MEMORY_UTILIZATION)) == 100;
    return extensible || ll_release_is_before(profile, "0.11.0") ? (ll_ratio){0} : ll_vllm_of(options)->utilization;
}

const char *ll_vllm_share_doubt(ll_profile profile, const ll_options *options, const ll_device *device)
{
    ll_ratio share = share_that_must_be_free(profile, options);
    bool undefined = false;
    if (share.denominator &&
        ll_less(device->capacity.low, ll_scale_up(&undefined, device->capacity.low, share)) < CUDA_CONTEXT_MIB * LL_MIB)
        return "vLLM exits unless all of --gpu-memory-utilization is free, and its own context on the GPU may take "
               "more than the rest.";
    return NULL;
}

const char *ll_vllm_memory_doubt(ll_arena *arena, const ll_model *model, const ll_device *device)
{
    const char *flag = ll_effects_of(arena, model->profile.all, model->subject.options).hides_memory;
    if (flag)
        return ll_format(arena, "Loadline does not know what %s does to the model's loading and memory.", flag);
    if (ll_or(ll_vllm_of(model->subject.options)->block_size, 0) % KERNEL_BLOCK_TOKENS)
        return "vLLM's usual attention kernels need a --block-size that is a multiple of 16.";
    return ll_vllm_share_doubt(model->profile, model->subject.options, device);
}

void ll_startup_whole_gpu(ll_startup *start)
{
    ll_ratio share = share_that_must_be_free(start->profile, start->subject->options);
    if (share.denominator && share.numerator >= share.denominator && ll_chip_has_target(start->device->chip))
        ll_startup_fails_on_gpu(start, LL_WARN_OPTION_UNSUPPORTED,
                                "vLLM exits unless all of --gpu-memory-utilization is free, and a whole GPU never is. "
                                "Use 0.95 or less.");
}

/* These releases build their input batch before they know the cache's blocks, and with offload cannot build it again.
 */
static void check_offload(ll_trial *trial)
{
    ll_startup *start = &trial->start;
    const ll_options *options = start->subject->options;
    unsigned major = trial->deployment.capability / 10;
    if (ll_or(options->cpu_offload_bytes, 0) && trial->deployment.ignores_offload)
        ll_warn(&start->warnings, start->arena, LL_WARN_OFFLOAD_IGNORED,
                "vLLM %s serves this model with its V2 model runner, which ignores --cpu-offload-gb, so all weights "
                "stay on the GPU. Set VLLM_USE_V2_MODEL_RUNNER=0 to offload them.",
                ll_profile_release(start->profile));
    if (!ll_or(options->cpu_offload_bytes, 0) || ll_release_is_before(start->profile, "0.11.0") ||
        !ll_release_is_before(start->profile, "0.20.0") || !ll_chip_has_target(start->device->chip))
        return;
    bool several_kinds = false;
    for (size_t k = 1; k < trial->cache.kind_count; k++)
        several_kinds |= trial->cache.kinds[k].keeps != trial->cache.kinds[0].keeps;
    /* Since 0.18.0 a kernel that needs larger blocks gets them only after the weights are loaded. */
    bool larger_blocks = start->latent_cache && !ll_release_is_before(start->profile, "0.18.0") &&
                         !ll_settings_get(&options->given, "block-size") &&
                         !ll_settings_get(&options->given, "attention-backend") &&
                         (major == DATA_CENTER_BLACKWELL_MAJOR || (major == LL_HOPPER / 10 && trial->cache.fp8));
    if (several_kinds || larger_blocks)
        ll_startup_fails(start, LL_WARN_OPTION_UNSUPPORTED, "vLLM %s cannot use --cpu-offload-gb where %s.",
                         ll_profile_release(start->profile),
                         several_kinds ? "the layers have caches of different kinds"
                                       : "the MLA kernel changes the default --block-size");
}

/* Until then vLLM allocates all the 16-bit weights before it quantizes any. */
static ll_status check_loading_peak(ll_trial *trial)
{
    ll_startup *start = &trial->start;
    uint64_t capacity = start->device->capacity.high, peak = 0;
    if (!trial->model->online_bits.linear || !ll_equal(start->subject->options->quantization, "fp8") || !capacity ||
        !ll_release_is_before(start->profile, LL_QUANTIZES_WHILE_LOADING))
        return LL_OK;
    ll_model unquantized = *trial->model;
    ll_placement placement;
    unquantized.online_bits.linear = unquantized.online_bits.experts = 0;
    LL_TRY(ll_place_bytes(&placement, start->arena, &unquantized, &trial->deployment));
    for (size_t stage = 0; stage < start->split.pp; stage++)
        peak = ll_max(peak, placement.stages[stage].heavy.floor_bytes);
    if (peak > capacity)
        ll_startup_fails_on_gpu(
            start, ll_warning_for(LL_WEIGHTS_EXCEED_CAPACITY),
            ll_format(start->arena,
                      "With --quantization fp8, vLLM %s first loads the weights unquantized. They take %s per GPU, "
                      "and %s has at most %s. Use an fp8 checkpoint, or vLLM " LL_QUANTIZES_WHILE_LOADING " or later.",
                      ll_profile_release(start->profile), ll_size_text(start->arena, peak), start->device->name,
                      ll_size_text(start->arena, capacity)));
    return LL_OK;
}

static void check_batch(ll_trial *trial)
{
    ll_startup *start = &trial->start;
    ll_least_batch least = ll_least_batch_of(start, &trial->cache);
    if (ll_checked_batch(start) < least.tokens)
        ll_startup_fails(start, LL_WARN_BATCH_TOO_SMALL,
                         "--max-num-batched-tokens is %s%s, and vLLM %s needs %s or more: a batch must hold %s.",
                         ll_count_text(start->arena, ll_checked_batch(start)),
                         ll_vllm_of(start->subject->options)->max_num_batched_tokens.known ? "" : " by default",
                         ll_profile_release(start->profile), ll_count_text(start->arena, least.tokens), least.what);
}

ll_status ll_trial_check_risks(ll_trial *trial)
{
    check_batch(trial);
    ll_startup_whole_gpu(&trial->start);
    check_offload(trial);
    return check_loading_peak(trial);
}
