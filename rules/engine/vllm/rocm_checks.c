/*
 * What stops vLLM on an AMD GPU. Only the list of quantization methods refuses. The rest depends on libraries that no
 * profile covers, so it warns, and what was not followed to a kernel keeps the outlook from being likely.
 */
#include "rules/engine/version.h"
#include "rules/engine/vllm/backend.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/rocm.h"

#include <string.h>

#define NVIDIA_ATTENTION "FLASHINFER* FLASHMLA* CUTLASS* FLASH_ATTN_MLA* TRTLLM* XFORMERS*"
#define NVIDIA_KERNELS "flashinfer* cutlass* deep_gemm* marlin* machete humming*"
/* Those that are followed, and those that turn off a part of AITER or tune what does not depend on the model. */
#define FOLLOWED_VARIABLES                                                                                      \
    "*_USE_AITER *_AITER_MOE *_AITER_MLA *_AITER_MHA *_AITER_LINEAR *_AITER_RMSNORM *_AITER_CUSTOM_AR "         \
    "*_AITER_TRITON_GEMM *_AITER_UNIFIED_ATTENTION *_FP8_PADDING *_MOE_PADDING *_QUICK_REDUCE_* *_SKINNY_GEMM " \
    "*_CUSTOM_PAGED_ATTN *_SLEEP_MEM_CHUNK_SIZE"
#define NVIDIA_VARIABLES "VLLM_USE_FLASHINFER_MOE* VLLM_USE_DEEP_GEMM VLLM_MOE_USE_DEEP_GEMM VLLM_*_MARLIN"

enum {
    CONCH_GROUP = 128,
    AITER_MLA_FEW_HEADS = 16,
    AITER_MLA_ALL_HEADS = 128,
};

typedef struct {
    ll_startup *start;
    const ll_model *model;
    ll_gfx gfx;
    const char *target, *release;
    bool source_build; /* such builds for AMD GPUs are often patched to add a kernel, so nothing is held against them */
} review;

static void leave_open(const review *it, const char *what)
{
    const char *text = ll_format(it->start->arena, "Loadline cannot tell whether vLLM %s runs %s on %s.", it->release,
                                 what, it->target);
    LL_EACH (warning, it->start->warnings)
        if (ll_equal(warning->text, text))
            return;
    ll_warn(&it->start->warnings, it->start->arena, LL_WARN_ROCM_KERNEL_UNCHECKED, "%s", text);
}

static bool runs(const review *it, const char *ability)
{
    return ll_rocm_runs(it->start->profile, it->gfx, ability);
}

/* False if the build rejects it. A method that the release lacks everywhere has its own cause. */
static bool check_method(const review *it)
{
    ll_startup *start = it->start;
    ll_basis basis = {0};
    ll_law allowed = ll_profile_consult(&basis, start->profile, LL_LAW_ROCM_METHODS);
    if (!start->method || ll_law_has(allowed, start->method))
        return true;
    /* Petit's method may claim an NVFP4 checkpoint under its own name. */
    if (!ll_law_has(ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_METHODS), start->method) ||
        it->source_build || (ll_equal(start->method, "modelopt_fp4") && ll_law_has(allowed, "petit_nvfp4"))) {
        leave_open(it, ll_format(start->arena, "the quantization method %s", start->method));
        return false;
    }
    const char *fix =
        start->subject->options->quantization ? "drop --quantization" : "use a checkpoint in another format";
    for (size_t later = ll_profiles_count(start->profile.all) - 1; later > start->profile.index; later--) {
        ll_profile other = ll_profiles_at(start->profile.all, later);
        if (ll_law_has(ll_profile_law(other, LL_LAW_ROCM_METHODS), start->method))
            fix = ll_format(start->arena, "use vllm@%s, or another quantization", ll_profile_release(other));
    }
    ll_startup_refuse(start, LL_QUANTIZATION_UNSUPPORTED, basis, fix,
                      "vLLM %s does not allow the quantization method %s on ROCm.", it->release, start->method);
    return false;
}

/* These two go by a list of kernels. Conch takes few group sizes, and Exllama only float16. */
static bool check_integers(const review *it, const ll_module *module)
{
    ll_startup *start = it->start;
    const ll_quant *quant = start->subject->quant;
    uint64_t group = ll_module_group(it->model, module);
    bool listed =
        quant->method == LL_METHOD_COMPRESSED_TENSORS || LL_IS_AMONG(start->method, "awq_marlin", "auto_gptq");
    bool triton = ll_rocm_has(start->profile, "triton-int4");
    if (listed && quant->scheme.reordered) {
        leave_open(it, "integer weights with activation order");
        return false;
    }
    if (!listed || quant->scheme.activation_bits || !group || group == CONCH_GROUP ||
        (triton && quant->scheme.bits == 4))
        return true;
    if (triton || it->source_build || start->dtype == LL_RUN_FLOAT16) {
        leave_open(it, ll_format(start->arena, "integer weights in groups of %ju", (uintmax_t)group));
        return false;
    }
    ll_startup_fails(
        start, ll_warning_for(LL_DTYPE_UNSUPPORTED),
        "On ROCm, vLLM %s runs integer weights in groups of %ju only in float16. Use --dtype float16, or a "
        "newer vLLM.",
        it->release, (uintmax_t)group);
    return false;
}

/* False once there is something to say, since the other layers of the kind would repeat it. */
static bool check_weights(const review *it, const ll_module *module)
{
    ll_startup *start = it->start;
    const ll_quant *quant = start->subject->quant;
    bool expert = ll_module_is_expert(module), online = ll_module_online_bits(it->model, module) == 8;
    ll_quant_format format = online ? LL_FORMAT_FP8 : module->format;
    bool fp8 = format == LL_FORMAT_FP8 || format == LL_FORMAT_FP8_BLOCK;
    if (format == LL_FORMAT_NONE && !ll_module_online_bits(it->model, module))
        return true;
    if (format == LL_FORMAT_INT)
        return expert || check_integers(it, module);
    bool absent = fp8 && (expert ? !runs(it, "fp8-experts") : format == LL_FORMAT_FP8 && !runs(it, "fp8-linears"));
    if (absent && !it->source_build) {
        ll_startup_fails(start, ll_warning_for(LL_QUANTIZATION_UNSUPPORTED),
                         "vLLM %s has no kernel for fp8 %s on %s. Use 16-bit or 4-bit weights.", it->release,
                         expert ? "experts" : "linear layers", it->target);
        return false;
    }
    bool weight_only = quant->method == LL_METHOD_COMPRESSED_TENSORS && !quant->scheme.activation_bits;
    if (fp8 ? !absent && ll_gfx_has_fp8(it->gfx) && !weight_only
            : format == LL_FORMAT_MXFP4 && module->stacked && quant->method == LL_METHOD_MXFP4 &&
                  ll_gfx_is_instinct(it->gfx) && ll_gfx_has_fp8(it->gfx))
        return true;
    leave_open(it, ll_format(start->arena, "this checkpoint's quantized %s", expert ? "experts" : "linear layers"));
    return false;
}

static void check_modules(const review *it)
{
    bool experts = true, linears = true;
    LL_EACH (module, it->model->modules) {
        if (module->rule.role == LL_ROLE_EXPERT_OUT)
            experts = experts && check_weights(it, module);
        else if (module->rule.role == LL_ROLE_ROW && !module->tower)
            linears = linears && check_weights(it, module);
    }
}

static void check_named_kernels(const review *it)
{
    ll_startup *start = it->start;
    const char *experts = start->shape->experts ? it->model->expert_backend : NULL;
    const char *linears = start->method ? it->model->linear_backend : NULL;
    const char *asked = start->subject->options->quantization;
    if (experts && ll_matches_any(start->arena, experts, NVIDIA_KERNELS))
        ll_startup_fails(start, LL_WARN_OPTION_UNSUPPORTED,
                         "--moe-backend %s is for NVIDIA GPUs. Drop it, and vLLM chooses a kernel.", experts);
    else if (experts)
        leave_open(it, ll_format(start->arena, "--moe-backend %s", experts));
    const char *exchange = ll_vllm_given(start->arena, start->subject->options, "all2all-backend");
    exchange = exchange ? exchange : ll_settings_get(&start->subject->options->env, "VLLM_ALL2ALL_BACKEND");
    if (start->shape->experts && exchange && !LL_IS_AMONG(exchange, "naive", "allgather_reducescatter"))
        leave_open(it, ll_format(start->arena, "the all-to-all backend %s", exchange));
    if (linears)
        leave_open(it, ll_format(start->arena, "--linear-backend %s", linears));
    if (asked && ll_ends_with(asked, "marlin") && !ll_equal(asked, start->method))
        leave_open(it, ll_format(start->arena, "--quantization %s", asked));
}

static void check_named_attention(const review *it)
{
    ll_startup *start = it->start;
    ll_named_backend named = ll_backend_named(start), tower = ll_tower_backend_named(start);
    ll_law listed = ll_profile_law(start->profile, LL_LAW_ROCM_ATTENTION);
    if (tower.name && it->model->family.towers.count && !LL_IS_AMONG(tower.name, "TORCH_SDPA", "TRITON_ATTN"))
        leave_open(it, ll_format(start->arena, "the vision tower with %s", tower.name));
    if (!named.name)
        return;
    bool absent = ll_matches_any(start->arena, named.name, NVIDIA_ATTENTION) ||
                  (ll_law_keys(start->arena, listed).count && !ll_law_has(listed, named.name)) ||
                  (ll_equal(named.name, "ROCM_AITER_FA") && !runs(it, "aiter"));
    if (absent && !it->source_build && !named.unclear && !ll_startup_is_sparse(start) &&
        ll_rocm_has(start->profile, "checks-backend"))
        ll_startup_fails(start, ll_warning_for(LL_ATTENTION_KERNEL_ABSENT),
                         "%s names the attention backend %s, which vLLM %s does not have for %s. Leave it out.",
                         named.option, named.name, it->release, it->target);
    else if (named.unclear || ll_startup_is_sparse(start) ||
             !ll_equal(named.name, start->latent_cache ? "TRITON_MLA" : "TRITON_ATTN"))
        leave_open(it, ll_format(start->arena, "this model with the attention backend %s", named.name));
}

static void check_sparse_attention(const review *it)
{
    ll_startup *start = it->start;
    if (it->source_build)
        leave_open(it, "sparse attention");
    else if (ll_rocm_has(start->profile, "no-sparse"))
        ll_startup_fails(start, ll_warning_for(LL_ATTENTION_KERNEL_ABSENT),
                         "vLLM %s has no sparse attention on ROCm. Use a newer vLLM.", it->release);
    else if (!runs(it, "sparse") && !ll_startup_variable(start, LL_AITER_VARIABLE, false))
        ll_startup_fails(start, LL_WARN_AITER_NEEDED, "On %s, vLLM %s runs sparse attention only with AITER%s.",
                         it->target, it->release,
                         runs(it, "aiter") ? ". Set " LL_AITER_VARIABLE "=1"
                                           : ", which is made for newer Instinct GPUs");
    else if (!runs(it, "aiter"))
        leave_open(it, "sparse attention without AITER");
}

static void check_attention(const review *it, const ll_cache *cache)
{
    ll_startup *start = it->start;
    uint64_t heads = start->shape->heads / start->split.tp;
    check_named_attention(it);
    if (ll_shape_has(start->shape, LL_MIXER_COMPRESSED))
        leave_open(it, "this model's compressed attention");
    else if (ll_startup_is_sparse(start))
        check_sparse_attention(it);
    if (start->latent_cache && ll_rocm_uses_aiter(start, "MLA") && heads != AITER_MLA_FEW_HEADS &&
        heads != AITER_MLA_ALL_HEADS)
        leave_open(it, ll_format(start->arena, "AITER's MLA with %s per GPU", ll_plural(start->arena, heads, "head")));
    if (cache->modelled && cache->element_bytes == 1 &&
        (!cache->fp8 || !ll_gfx_has_fp8(it->gfx) || start->latent_cache))
        leave_open(it, "this model with an 8-bit KV cache");
    if (start->split.dcp > 1)
        leave_open(it, "decode context parallelism");
    if (start->dtype == LL_RUN_FLOAT32)
        leave_open(it, "attention in float32");
}

/* From 0.11.1 every variable is parsed at the start, whether or not it is used. */
static void check_variable(const review *it, const ll_setting *variable)
{
    ll_startup *start = it->start;
    ll_arena *arena = start->arena;
    const char *name = variable->name, *value = variable->value, *wanted = NULL;
    if (ll_matches_any(arena, name, "VLLM_ROCM_FP8_PADDING VLLM_ROCM_MOE_PADDING") &&
        !ll_matches_any(arena, value, "[0-9]*"))
        wanted = "0 or 1";
    else if (ll_equal(name, "VLLM_ROCM_QUICK_REDUCE_QUANTIZATION") &&
             !ll_matches_any(arena, value, "FP INT[3468] NONE"))
        wanted = "FP, INT8, INT6, INT4 or NONE, in capitals";
    if (wanted && !strchr(value, '$') && !ll_release_is_before(start->profile, "0.11.1"))
        ll_startup_fails(start, LL_WARN_OPTION_UNSUPPORTED, "vLLM %s exits on %s=%s. Write %s.", it->release, name,
                         value, wanted);
    bool unknown = ll_starts_with(name, "VLLM_ROCM_") && !ll_matches_any(arena, name, FOLLOWED_VARIABLES);
    /* Set outright, these force a kernel for the experts instead of allowing it. */
    bool forces = start->shape->experts && ll_matches_any(arena, name, NVIDIA_VARIABLES);
    if ((unknown || forces) && *value && !ll_matches_any(arena, ll_lower(arena, value), "0 false auto"))
        leave_open(it, ll_format(arena, "this model with %s", name));
}

static void check_variables(const review *it)
{
    const ll_settings *env = &it->start->subject->options->env;
    const char *hip = ll_settings_get(env, "HIP_VISIBLE_DEVICES"), *cuda = ll_settings_get(env, "CUDA_VISIBLE_DEVICES");
    if (hip && cuda && *hip && *cuda && !ll_equal(hip, cuda) && !strchr(hip, '$') && !strchr(cuda, '$'))
        ll_startup_fails(it->start, LL_WARN_OPTION_UNSUPPORTED,
                         "vLLM exits if HIP_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES differ. Set only one of them.");
    if (ll_startup_variable(it->start, LL_AITER_VARIABLE, false) && !runs(it, "aiter"))
        leave_open(it, "with " LL_AITER_VARIABLE);
    LL_EACH (variable, *env)
        check_variable(it, variable);
}

void ll_rocm_check(ll_trial *trial)
{
    ll_startup *start = &trial->start;
    const char *target = ll_chip_text(start->arena, start->device->chip);
    const char *version = start->subject->laws.version;
    const review it = {start,
                       trial->model,
                       trial->deployment.gfx,
                       target ? target : start->device->name,
                       ll_profile_release(start->profile),
                       version && !ll_engine_version_read(start->arena, version).exact};
    /* Other targets may need a build from source. */
    if (!ll_matches_any(start->arena, it.target, "gfx90a gfx942 gfx950 gfx110[01] gfx115[01] gfx120[01]"))
        leave_open(&it, "at all");
    if (check_method(&it))
        check_modules(&it);
    check_named_kernels(&it);
    check_attention(&it, &trial->cache);
    check_variables(&it);
}
