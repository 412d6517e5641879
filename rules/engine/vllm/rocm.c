/* What the ROCm build does by itself: its switches, its padding and its blocks. */
#include "rules/engine/vllm/rocm.h"

#include "rules/engine/vllm/backend.h"
#include "rules/engine/vllm/law_table.h"

#include <stdio.h>
#include <string.h>

enum {
    USUAL_BLOCK_TOKENS = 16,
    UNIFIED_BLOCK_TOKENS = 64,
    MXFP4_MULTIPLE = 256,
};

bool ll_rocm_has(ll_profile profile, const char *feature)
{
    return ll_law_has(ll_profile_law(profile, LL_LAW_ROCM_FEATURES), feature);
}

bool ll_rocm_runs(ll_profile profile, ll_gfx gfx, const char *ability)
{
    char target[16];
    snprintf(target, sizeof target, "gfx%x", gfx.code);
    for (const char *at = ll_law_get(ll_profile_law(profile, LL_LAW_ROCM_TARGETS), ability); at && *at;) {
        size_t length = strcspn(at, ",");
        if (strncmp(target, at, length) == 0)
            return true;
        at += length + (at[length] == ',');
    }
    return false;
}

bool ll_rocm_uses_aiter(const ll_startup *start, const char *part)
{
    return ll_startup_variable(start, LL_AITER_VARIABLE, false) &&
           ll_rocm_runs(start->profile, ll_chip_gfx(start->device->chip), "aiter") &&
           ll_startup_variable(start, ll_format(start->arena, LL_AITER_VARIABLE "_%s", part), true);
}

ll_rocm_padding ll_rocm_padding_of(const ll_startup *start, const ll_model *model)
{
    ll_quant_method method = start->subject->quant->method;
    ll_law triton = ll_profile_law(start->profile, LL_LAW_REPACK_MXFP4_TRITON);
    bool narrow = ll_rocm_has(start->profile, "narrow-mxfp4") && ll_chip_gfx(start->device->chip).code != LL_GFX_MI350;
    return (ll_rocm_padding){
        .fp8_rows = ll_startup_variable(start, "VLLM_ROCM_FP8_PADDING", true) &&
                    (method == LL_METHOD_FP8 ||
                     (method == LL_METHOD_COMPRESSED_TENSORS && ll_rocm_has(start->profile, "pads-compressed"))),
        /* AITER shuffles the experts into a copy without the padding. */
        .expert_rows = ll_startup_variable(start, "VLLM_ROCM_MOE_PADDING", true) && !model->balances_experts &&
                       ll_rocm_has(start->profile, "pads-experts") && !ll_rocm_uses_aiter(start, "MOE"),
        .mxfp4_width = narrow ? MXFP4_MULTIPLE / 2 : MXFP4_MULTIPLE,
        .mxfp4_hidden = MXFP4_MULTIPLE,
        /* ROCm used Triton before Hopper did. */
        .keeps_scales = ll_law_has(triton, "stored-scales") || !ll_law_has(triton, "used"),
    };
}

uint64_t ll_rocm_block_tokens(const ll_startup *start)
{
    bool unified = ll_rocm_has(start->profile, "unified-blocks")
                       ? ll_startup_variable(start, LL_AITER_VARIABLE, false) &&
                             ll_startup_variable(start, LL_AITER_VARIABLE "_UNIFIED_ATTENTION", false)
                       : ll_equal(ll_backend_named(start).name, "ROCM_AITER_UNIFIED_ATTN") &&
                             !ll_release_is_before(start->profile, "0.19.0");
    return unified ? UNIFIED_BLOCK_TOKENS : USUAL_BLOCK_TOKENS;
}

void ll_rocm_add_assumptions(ll_strings *out, const ll_startup *start)
{
    ll_quant_format format = start->subject->quant->scheme.format;
    if (ll_chip_gfx(start->device->chip).code == LL_GFX_MI300 &&
        (format == LL_FORMAT_FP8 || format == LL_FORMAT_FP8_BLOCK))
        LL_PUSH(
            start->arena, *out,
            "On gfx942, vLLM converts fp8 weights to AMD's e4m3fnuz form as it loads them. Their size is the same.");
}
