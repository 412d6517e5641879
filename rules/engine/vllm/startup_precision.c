/* The run dtype, and whether the release and the device take it. */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/runner.h"
#include "rules/engine/vllm/startup.h"

/* By the config, else by the widest weights. */
static ll_run_dtype stored_dtype(const ll_startup *start)
{
    const char *stated = start->shape->dtype;
    if (LL_IS_AMONG(stated, "float16", "half", "torch.float16"))
        return LL_RUN_FLOAT16;
    if (stated)
        return LL_IS_AMONG(stated, "float32", "float", "torch.float32") ? LL_RUN_FLOAT32 : LL_RUN_BFLOAT16;
    ll_run_dtype widest = LL_RUN_AUTO;
    LL_EACH (group, start->subject->census->layout->groups) {
        ll_run_dtype own = group->dtype == LL_F16    ? LL_RUN_FLOAT16
                           : group->dtype == LL_BF16 ? LL_RUN_BFLOAT16
                                                     : LL_RUN_FLOAT32;
        if (ll_dtype_is_wide_float(group->dtype) && own > widest)
            widest = own;
    }
    return widest == LL_RUN_AUTO ? LL_RUN_FLOAT32 : widest;
}

/* float32 is never kept: it becomes bfloat16, or float16 in a model that pools. */
static bool prefers_float16(const ll_startup *start, ll_basis *basis)
{
    ll_run_dtype stored = stored_dtype(start);
    return stored == LL_RUN_FLOAT16 ||
           (stored == LL_RUN_FLOAT32 && ll_runner_of(basis, start->profile, start->subject) != LL_GENERATES);
}

static void resolve_dtype(ll_startup *start, ll_basis *basis)
{
    uint64_t least = ll_law_number(ll_profile_consult(basis, start->profile, LL_LAW_DTYPE_BFLOAT16_CAPABILITY));
    bool bfloat16 = !ll_startup_is_below(start, least);
    const char *type = start->shape->model_type;
    bool float16 = !ll_law_has(ll_profile_consult(basis, start->profile, LL_LAW_DTYPE_WITHOUT_FLOAT16), type);

    start->dtype = start->subject->options->dtype;
    if (start->dtype == LL_RUN_AUTO) {
        ll_profile_consult(basis, start->profile, LL_LAW_DTYPE_AUTO);
        if (float16 && (!bfloat16 || prefers_float16(start, basis)))
            start->dtype = LL_RUN_FLOAT16;
        else
            start->dtype = bfloat16 ? LL_RUN_BFLOAT16 : LL_RUN_FLOAT32;
    } else if (start->dtype == LL_RUN_BFLOAT16 && !bfloat16) {
        ll_startup_refuse(start, LL_DTYPE_UNSUPPORTED, *basis, float16 ? "use --dtype float16" : "use --dtype float32",
                          "bfloat16 needs compute capability %s, and %s has %s.",
                          ll_startup_capability_text(start, least), start->device->name,
                          ll_startup_capability_text(start, ll_startup_capability(start)));
    } else if (start->dtype == LL_RUN_FLOAT16 && !float16) {
        ll_startup_refuse(start, LL_DTYPE_UNSUPPORTED, *basis,
                          bfloat16 ? "use --dtype bfloat16" : "use --dtype float32",
                          "vLLM refuses float16 for the model type %s, which is unstable in it.", type);
    }
}

/* A build from source against an older CUDA can still have them, so this is no cause. */
static void check_build(ll_startup *start)
{
    uint64_t least = ll_law_number(ll_profile_law(start->profile, LL_LAW_DEVICE_BUILT_CAPABILITY));
    if (ll_startup_is_below(start, least))
        ll_startup_fails(start, LL_WARN_DEVICE_KERNELS_ABSENT,
                         "The published builds of vLLM %s have no kernels below compute capability %s, and %s has %s.",
                         ll_profile_release(start->profile), ll_startup_capability_text(start, least),
                         start->device->name, ll_startup_capability_text(start, ll_startup_capability(start)));
}

void ll_startup_precision(ll_startup *start)
{
    ll_basis basis = {0};
    check_build(start);
    resolve_dtype(start, &basis);
    ll_startup__method(start, basis);
    ll_startup__attention(start);
}
