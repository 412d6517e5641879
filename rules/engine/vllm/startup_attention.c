/* The checks of the cache dtype and of the GPU that do not depend on the attention backend. */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/startup.h"

enum {
    AMPERE = 80,
};

/* MLA layers have backends and checks of their own. */
static void check_fp8_cache(ll_startup *start)
{
    const ll_quant *quant = start->subject->quant;
    const char *dtype = start->subject->options->kv_cache_dtype, *release = ll_profile_release(start->profile);
    if (!LL_IS_AMONG(dtype, "fp8", "fp8_e4m3", "fp8_e5m2") || start->shape->mla.kv_rank ||
        ll_shape_has(start->shape, LL_MIXER_COMPRESSED))
        return;
    ll_basis basis = {0};
    uint64_t least = ll_law_number(ll_profile_consult(&basis, start->profile, LL_LAW_CACHE_FP8_CAPABILITY));
    if (ll_startup_is_below(start, least))
        ll_startup_refuse(start, LL_DTYPE_UNSUPPORTED, basis, "use --kv-cache-dtype auto",
                          "An fp8 cache needs compute capability %s in vLLM %s, and %s has %s.",
                          ll_startup_capability_text(start, least), release, start->device->name,
                          ll_startup_capability_text(start, ll_startup_capability(start)));
    /* Some releases let a compressed-tensors cache scheme replace the dtype first. */
    bool replaced = quant->method == LL_METHOD_COMPRESSED_TENSORS && quant->fp8_cache;
    basis = (ll_basis){0};
    if (ll_equal(dtype, "fp8_e5m2") && quant->method != LL_METHOD_NONE && start->method && !replaced &&
        ll_law_has(ll_profile_consult(&basis, start->profile, LL_LAW_CACHE_E5M2_METHODS), start->method))
        ll_startup_refuse(start, LL_DTYPE_UNSUPPORTED, basis, "use --kv-cache-dtype fp8 or auto",
                          "vLLM %s refuses the cache dtype fp8_e5m2 with the quantization method %s.", release,
                          start->method);
}

static void check_attention(ll_startup *start)
{
    ll_basis basis = {0};
    const char *cache_dtype = start->subject->options->kv_cache_dtype;
    if (cache_dtype && !ll_law_has(ll_profile_consult(&basis, start->profile, LL_LAW_CACHE_DTYPES), cache_dtype))
        ll_startup_refuse(start, LL_DTYPE_UNSUPPORTED, basis, "use --kv-cache-dtype auto or fp8",
                          "vLLM %s has no cache dtype '%s'.", ll_profile_release(start->profile), cache_dtype);

    if (ll_shape_has(start->shape, LL_MIXER_COMPRESSED) && (!cache_dtype || ll_equal(cache_dtype, "auto")) &&
        !ll_device_is_amd(start->device) &&
        ll_law_yes(ll_profile_law(start->profile, LL_LAW_CACHE_COMPRESSED_NEEDS_FP8)))
        ll_startup_fails(start, LL_WARN_CACHE_DTYPE_NEEDED,
                         "The default attention backend of this model in vLLM %s needs --kv-cache-dtype fp8.",
                         ll_profile_release(start->profile));

    unsigned major = ll_startup_capability(start) / 10;
    bool sparse = ll_startup_is_sparse(start) || ll_shape_has(start->shape, LL_MIXER_COMPRESSED);
    if (!sparse || !major)
        return;
    ll_law majors = ll_profile_law(start->profile, LL_LAW_ATTENTION_SPARSE);
    if (!majors.binds || ll_law_has(majors, ll_format(start->arena, "%u", major)))
        return;
    ll_strings listed = ll_law_keys(start->arena, majors);
    uint64_t least = UINT64_MAX;
    LL_EACH (word, listed)
        least = ll_min(least, ll_law_number((ll_law){.value = *word}));
    /* Compressed attention takes its backend unasked, so only its kernels fail. */
    if (major < least && ll_shape_has(start->shape, LL_MIXER_COMPRESSED))
        ll_startup_fails(start, ll_warning_for(LL_DEVICE_CAPABILITY_TOO_LOW),
                         "The sparse attention kernels need compute capability %s in vLLM %s, and %s has %s.",
                         ll_startup_capability_text(start, least * 10), ll_profile_release(start->profile),
                         start->device->name, ll_startup_capability_text(start, ll_startup_capability(start)));
    else if (major < least)
        ll_startup_refuse_device(start, (ll_basis){0}, "Sparse attention", least * 10);
    else if (ll_shape_has(start->shape, LL_MIXER_COMPRESSED)) /* the choice of a backend covers the others */
        ll_startup_fails(start, ll_warning_for(LL_ATTENTION_KERNEL_ABSENT),
                         "vLLM %s has no sparse attention kernel for capability %u.x.",
                         ll_profile_release(start->profile), major);
}

static void check_window_kernel(ll_startup *start)
{
    const ll_options *options = start->subject->options;
    bool chosen =
        ll_settings_get(&options->env, "VLLM_ATTENTION_BACKEND") || !ll_startup_variable(start, "VLLM_USE_V1", true);
    if (ll_startup_is_below(start, AMPERE) && !chosen && ll_vllm_of(options)->disable_sliding_window != LL_SWITCH_ON &&
        ll_shape_has(start->shape, LL_MIXER_SLIDING) &&
        ll_law_yes(ll_profile_law(start->profile, LL_LAW_ATTENTION_OLD_DEVICE_WINDOW)))
        ll_startup_fails(
            start, ll_warning_for(LL_ATTENTION_KERNEL_ABSENT),
            "vLLM %s has no sliding window attention for %s by default. Set VLLM_USE_V1=0, or use another release.",
            ll_profile_release(start->profile), start->device->name);
}

void ll_startup__attention(ll_startup *start)
{
    start->latent_cache =
        start->shape->mla.kv_rank && !ll_startup_variable(start, "VLLM_MLA_DISABLE", false) &&
        ll_law_has(ll_profile_law(start->profile, LL_LAW_CACHE_LATENT_TYPES), start->shape->text_model_type);
    check_fp8_cache(start);
    check_attention(start);
    check_window_kernel(start);
}
