/* The quantization method, and whether the release and the device take it. */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/rocm.h"
#include "rules/engine/vllm/startup.h"

#include <inttypes.h>

static const char *modelopt_method(const ll_quant *quant)
{
    switch (quant->scheme.format) {
    case LL_FORMAT_NVFP4:
        return "modelopt_fp4";
    case LL_FORMAT_MXFP8:
        return "modelopt_mxfp8";
    case LL_FORMAT_MIXED:
        return "modelopt_mixed";
    default:
        return quant->name;
    }
}

/* GPTQ and AWQ are one method in later releases. Earlier ones move to Marlin where they can, unless told not to. */
static const char *integer_method(ll_startup *start, ll_basis *basis, ll_law methods)
{
    const ll_quant *quant = start->subject->quant;
    const char *asked = start->subject->options->quantization;
    bool gptq = quant->method == LL_METHOD_GPTQ;
    const char *merged = gptq ? "auto_gptq" : "auto_awq", *marlin = gptq ? "gptq_marlin" : "awq_marlin";
    if (ll_equal(asked, "moe_wna16"))
        return asked;
    if (ll_law_has(methods, merged))
        return merged;
    if (ll_device_is_amd(start->device) && (gptq || !ll_rocm_has(start->profile, "converts-awq")))
        return quant->name;
    uint64_t bits = quant->scheme.bits, group = quant->scheme.scale_columns;
    bool fits = (bits == 4 || bits == 8) && (group == 0 || group == 32 || group == 64 || group == 128) &&
                !(gptq && quant->scheme.asymmetric) &&
                !ll_startup_is_below(
                    start, ll_law_number(ll_profile_consult(basis, start->profile, LL_LAW_QUANT_MARLIN_CAPABILITY)));
    return fits && !ll_equal(asked, quant->name) ? marlin : quant->name;
}

static const char *resolve_method(ll_startup *start, ll_basis *basis, ll_law methods)
{
    const ll_quant *quant = start->subject->quant;
    switch (quant->method) {
    case LL_METHOD_NONE:
        return start->subject->options->quantization;
    case LL_METHOD_MODELOPT:
        return modelopt_method(quant);
    case LL_METHOD_GPTQ:
    case LL_METHOD_AWQ:
        return integer_method(start, basis, methods);
    case LL_METHOD_MXFP4:
        return ll_equal(start->shape->model_type, "gpt_oss") && ll_law_has(methods, "gpt_oss_mxfp4") ? "gpt_oss_mxfp4"
                                                                                                     : quant->name;
    default:
        if (LL_IS_AMONG(quant->name, "unnamed", ""))
            return NULL;
        return ll_equal(quant->name, "compressed_tensors") ? "compressed-tensors" : quant->name;
    }
}

/* Names the closest release, later ones first, whose law has this word or value. */
static const char *other_release_fix(ll_startup *start, ll_law_id law, const char *word, const char *otherwise)
{
    size_t count = ll_profiles_count(start->profile.all), here = start->profile.index;
    for (size_t step = 1; step < count; step++) {
        ll_profile other = ll_profiles_at(start->profile.all, here + step < count ? here + step : count - 1 - step);
        /* A release after one that refuses may only have moved the check, so values look back alone. */
        bool eligible = other.index < here || law == LL_LAW_QUANT_METHODS;
        ll_law there = ll_profile_law(other, law);
        if (eligible && (there.declaration->type == LL_HOLDS_SET ? ll_law_has(there, word) : ll_law_is(there, word)))
            return ll_format(start->arena, "use vllm@%s, or %s", ll_profile_release(other), otherwise);
    }
    return ll_format(start->arena, "use %s", otherwise);
}

static void check_method_exists(ll_startup *start, ll_basis basis, ll_law methods)
{
    const char *method = start->method, *release = ll_profile_release(start->profile);
    ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_NAMED);
    if (ll_law_has(ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_RENAMED), method))
        return;
    const char *allowed = ll_settings_get(&start->subject->options->given, "allow-deprecated-quantization");
    bool from_flag = start->subject->quant->method == LL_METHOD_NONE;
    const char *otherwise = from_flag ? "a --quantization that this release has" : "a checkpoint in another format";
    if (!ll_law_has(methods, method) && start->subject->installed)
        ll_startup_fails(start, ll_warning_for(LL_QUANTIZATION_UNSUPPORTED),
                         "vLLM %s has no quantization method '%s' of its own, so this runtime needs a plugin for it.",
                         release, method);
    else if (!ll_law_has(methods, method))
        ll_startup_refuse(start, LL_QUANTIZATION_UNSUPPORTED, basis,
                          other_release_fix(start, LL_LAW_QUANT_METHODS, method, otherwise),
                          "vLLM %s has no quantization method '%s' of its own.", release, method);
    else if (!ll_equal(allowed, "true") &&
             ll_law_has(ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_DEPRECATED), method))
        ll_startup_refuse(start, LL_QUANTIZATION_UNSUPPORTED, basis, "add --allow-deprecated-quantization",
                          "vLLM %s refuses the deprecated quantization method %s.", release, method);
}

static bool needs_checkpoint(const char *method)
{
    return LL_IS_AMONG(method, "awq", "awq_marlin", "gptq", "gptq_marlin", "compressed-tensors", "modelopt",
                       "modelopt_fp4", "moe_wna16");
}

static bool lacks_stored_method(const ll_startup *start)
{
    return start->subject->quant->method == LL_METHOD_NONE && needs_checkpoint(start->subject->options->quantization);
}

/* Only the long-standing names are compared: the newer ones each have their own rule for claiming a checkpoint. */
static void check_method_matches(ll_startup *start, ll_basis basis)
{
    const ll_quant *quant = start->subject->quant;
    const char *asked = start->subject->options->quantization;
    if (lacks_stored_method(start))
        ll_startup_fails(start, LL_WARN_QUANTIZATION_CONFIG_ABSENT,
                         "--quantization %s needs a checkpoint that is stored so, and this one has no quantization "
                         "config. Drop the flag, or use a quantized checkpoint; --as estimates one.",
                         asked);
    bool compared = LL_IS_AMONG(quant->name, "awq", "gptq", "fp8", "compressed-tensors");
    ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_NAMED);
    bool claimed = ll_equal(asked, "moe_wna16")
                       ? quant->method == LL_METHOD_AWQ || (quant->method == LL_METHOD_GPTQ &&
                                                            !(quant->scheme.reordered && quant->scheme.scale_columns))
                       : asked && compared && ll_starts_with(asked, quant->name);
    if (compared && (needs_checkpoint(asked) || ll_equal(asked, "fp8")) && !claimed)
        ll_startup_refuse(start, LL_QUANTIZATION_UNSUPPORTED, basis, "drop --quantization",
                          "--quantization %s is not the checkpoint's own method, %s.", asked, quant->name);
}

static void check_integer_layout(ll_startup *start, ll_basis basis)
{
    const ll_quant *quant = start->subject->quant;
    const char *release = ll_profile_release(start->profile);
    bool gptq = ll_equal(start->method, "auto_gptq");
    ll_law_id ordering = gptq ? LL_LAW_QUANT_GPTQ_ACT_ORDER : LL_LAW_QUANT_COMPRESSED_ACT_ORDER;
    if ((gptq || quant->method == LL_METHOD_COMPRESSED_TENSORS) && quant->scheme.reordered &&
        quant->scheme.scale_columns && !ll_law_yes(ll_profile_consult(&basis, start->profile, ordering)))
        ll_startup_refuse(start, LL_QUANTIZATION_UNSUPPORTED, basis,
                          other_release_fix(start, ordering, "yes", "a checkpoint without it"),
                          "vLLM %s no longer loads group activation ordering (%s).", release,
                          gptq ? "desc_act" : "actorder");
    if (gptq && (quant->scheme.asymmetric || (quant->scheme.bits != 4 && quant->scheme.bits != 8)) &&
        ll_law_is(ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_GPTQ_SHAPES), "symmetric"))
        ll_startup_refuse(start, LL_QUANTIZATION_UNSUPPORTED, basis,
                          other_release_fix(start, LL_LAW_QUANT_GPTQ_SHAPES, "any", "another checkpoint"),
                          "vLLM %s loads only symmetric GPTQ of 4 or 8 bits, and this is %ssymmetric with %" PRIu64 ".",
                          release, quant->scheme.asymmetric ? "a" : "", quant->scheme.bits);
}

/* For the scheme that an old device would fall back to. 0 if it is not known. */
static uint64_t scheme_capability(const ll_startup *start, ll_basis *basis)
{
    const ll_quant_scheme *scheme = &start->subject->quant->scheme;
    ll_law least = ll_profile_consult(basis, start->profile, LL_LAW_QUANT_SCHEME_CAPABILITY);
    ll_profile_consult(basis, start->profile, LL_LAW_QUANT_SCHEME_CHECKS);
    if (scheme->format == LL_FORMAT_INT && scheme->activation_bits == 0)
        return ll_law_get_number(least, "WNA16");
    if (scheme->format == LL_FORMAT_INT && scheme->bits == 8 && !ll_law_has(least, "WNA8O8Int"))
        return ll_law_get_number(least, "W8A8Int8");
    if (scheme->format == LL_FORMAT_FP8 || scheme->format == LL_FORMAT_FP8_BLOCK)
        return ll_law_get_number(least, "W8A16Fp8");
    if (scheme->format == LL_FORMAT_NVFP4)
        return ll_law_get_number(least, ll_law_has(least, "W4A16Fp4") ? "W4A16Fp4" : "W4A4Fp4");
    return 0;
}

static void check_method_runs(ll_startup *start, ll_basis basis)
{
    ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_CHECKS);
    uint64_t least =
        ll_law_get_number(ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_CAPABILITY), start->method);
    if (start->subject->quant->method == LL_METHOD_COMPRESSED_TENSORS)
        least = ll_max(least, scheme_capability(start, &basis));
    if (ll_startup_is_below(start, least)) {
        ll_startup_refuse_device(start, basis, ll_format(start->arena, "This %s quantization", start->method), least);
        /* The dtype that `auto` chose is this device's too. */
        if (start->subject->options->dtype == LL_RUN_AUTO)
            return;
    }
    /* Its config allows float32, which only an emulation of the format can run. */
    if (start->subject->quant->method == LL_METHOD_COMPRESSED_TENSORS && start->dtype == LL_RUN_FLOAT32 &&
        start->subject->quant->scheme.format == LL_FORMAT_NVFP4 && ll_startup_capability(start) &&
        !ll_equal(ll_settings_get(&start->subject->options->given, "linear-backend"), "emulation"))
        ll_startup_fails(start, ll_warning_for(LL_DTYPE_UNSUPPORTED),
                         "The kernels for NVFP4 weights run in float16 or bfloat16, and the run dtype is float32. "
                         "Choose one with --dtype.");
    const char *listed = ll_law_get(ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_DTYPES), start->method);
    ll_strings dtypes = ll_split(start->arena, listed ? listed : "", ",");
    if (dtypes.count && !ll_strings_have(&dtypes, ll_run_dtype_names[start->dtype])) {
        bool attainable = ll_strings_have(&dtypes, "float16") && start->dtype == LL_RUN_BFLOAT16;
        const char *fix = attainable ? "use --dtype float16" : "use --dtype bfloat16, on a device that has it";
        ll_startup_refuse(start, LL_DTYPE_UNSUPPORTED, basis, fix,
                          "The quantization method %s runs in %s, and the run dtype is %s.", start->method,
                          ll_join(start->arena, &dtypes, " or "), ll_run_dtype_names[start->dtype]);
    }
}

void ll_startup__method(ll_startup *start, ll_basis basis)
{
    ll_law methods = ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_METHODS);
    start->method = resolve_method(start, &basis, methods);
    if (start->method) {
        check_method_exists(start, basis, methods);
        check_method_matches(start, basis);
        check_integer_layout(start, basis);
        /* The engine stops before it asks the method what it runs on. */
        if (!lacks_stored_method(start))
            check_method_runs(start, basis);
    }
}
