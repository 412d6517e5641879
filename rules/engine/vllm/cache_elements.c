/* The types that a cache stores its tokens and its states in. */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/startup.h"

const char *ll_cache_dtype(ll_basis *basis, const ll_startup *start)
{
    const ll_quant *quant = start->subject->quant;
    const char *dtype = start->subject->options->kv_cache_dtype;
    bool automatic = !dtype || ll_equal(dtype, "auto");
    if (quant->fp8_cache && quant->method == LL_METHOD_COMPRESSED_TENSORS && !start->latent_cache) {
        ll_law when = ll_profile_consult(basis, start->profile, LL_LAW_CACHE_SCHEME_DTYPE);
        if (ll_law_is(when, "always") || (automatic && ll_law_is(when, "auto")))
            return "fp8";
    }
    if (!automatic)
        return dtype;
    if (ll_shape_has(start->shape, LL_MIXER_COMPRESSED))
        return "fp8";
    if (quant->fp8_cache && quant->method == LL_METHOD_MODELOPT &&
        ll_law_yes(ll_profile_consult(basis, start->profile, LL_LAW_CACHE_MODELOPT_DTYPE)))
        return "fp8_e4m3";
    if (ll_startup_is_sparse(start) && !ll_device_is_amd(start->device)) {
        unsigned major = ll_startup_capability(start) / 10;
        ll_law where = ll_profile_consult(basis, start->profile, LL_LAW_CACHE_SPARSE_AUTO);
        if (ll_law_is(where, "everywhere") || (major && ll_law_number(where) == major))
            return "fp8";
        if (major == 10 && ll_equal(start->shape->model_type, "glm_moe_dsa") &&
            ll_law_yes(ll_profile_consult(basis, start->profile, LL_LAW_CACHE_GLM_FP8)))
            return "fp8";
    }
    return "auto";
}

static bool choose_elements(ll_cache *cache, const ll_startup *start)
{
    const char *dtype = ll_cache_dtype(&cache->basis, start);
    if (ll_equal(dtype, "auto")) {
        cache->element_bytes = ll_run_dtype_width(start->dtype);
        return !start->subject->quant->other_cache;
    }
    cache->fp8 = ll_starts_with(dtype, "fp8");
    cache->element_bytes = ll_ends_with(dtype, "float16") ? 2 : 1;
    cache->head_scale_bytes = ll_ends_with(dtype, "8_per_token_head") ? sizeof(float) : 0;
    if (ll_startup_is_sparse(start) && cache->fp8 && !ll_device_is_amd(start->device)) {
        unsigned major = ll_startup_capability(start) / 10;
        bool plain = major == 10 ? ll_law_yes(ll_profile_law(start->profile, LL_LAW_CACHE_SPARSE_PLAIN_FP8))
                                 : major == 9 && ll_equal(dtype, "fp8_e4m3") &&
                                       ll_law_yes(ll_profile_law(start->profile, LL_LAW_CACHE_SPARSE_PLAIN_E4M3));
        cache->scaled_rows = !plain || ll_equal(dtype, "fp8_ds_mla");
    }
    return cache->fp8 || cache->element_bytes == 2 || cache->head_scale_bytes;
}

static uint64_t width_named(const char *dtype, uint64_t otherwise)
{
    if (!dtype || ll_equal(dtype, "auto"))
        return otherwise;
    return ll_equal(dtype, "float32") ? 4 : LL_IS_AMONG(dtype, "int8", "fp8") ? 1 : 2;
}

static void choose_state_widths(ll_cache *cache, const ll_startup *start)
{
    const ll_options *options = start->subject->options;
    const ll_shape *shape = start->shape;
    cache->conv_width = width_named(ll_vllm_of(options)->mamba_cache_dtype, ll_run_dtype_width(start->dtype));
    const char *usual = ll_law_get(ll_profile_law(start->profile, LL_LAW_CACHE_STATE_DTYPE), shape->text_model_type);
    const char *key = ll_shape_has(shape, LL_MIXER_DELTA_NET) ? "mamba_ssm_dtype" : "mamba_ssm_cache_dtype";
    const char *configured = usual && ll_shape_text(shape, key) ? ll_shape_text(shape, key) : usual;
    cache->state_width =
        width_named(ll_vllm_of(options)->mamba_ssm_cache_dtype, width_named(configured, cache->conv_width));
}

bool ll_cache__choose_elements(ll_cache *cache, const ll_startup *start)
{
    choose_state_widths(cache, start);
    return choose_elements(cache, start);
}
