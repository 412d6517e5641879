#include "rules/engine/settings.h"

#include "base/text.h"
#include "rules/serve.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char STEERING[] =
    "VLLM_* SGLANG_* SGL_* LLAMA_ARG_* GGML_* PYTORCH_*ALLOC_CONF PYTORCH_NO_CUDA_MEMORY_CACHING "
    "NCCL_* FLASHINFER_* TORCHDYNAMO_* TORCH_COMPILE_* CUDA_MODULE_LOADING CUDA_MPS_* LD_PRELOAD";
/* Images and hosts set many of these, so one that a launch only inherited is compared only with one that is given. */
static const char LIBRARIES[] = "PYTHONPATH PYTHONHOME PYTHONOPTIMIZE PYTHONWARNINGS PYTHONNOUSERSITE LD_LIBRARY_PATH "
                                "CUDA_* CUBLAS* CUDNN_* TORCH* PYTORCH_* TRITON_* NVSHMEM_* DG_* UCX_* GLOO_* OMP_* "
                                "RAY_* LMCACHE_* TRANSFORMERS_* SAFETENSORS_* NVIDIA_DRIVER_CAPABILITIES "
                                "HF_HUB_*_TIMEOUT PYTHONHASHSEED PYTHONIOENCODING PROMETHEUS_MULTIPROC_DIR";

static const struct {
    const char *elsewhere, *defaults, *foreign_variables;
} servers[LL_SERVER_COUNT] = {
    [LL_SERVER_VLLM] =
        {"model revision tensor-parallel-size pipeline-parallel-size data-parallel-size",
         "dtype=auto kv-cache-dtype=auto load-format=auto model-impl=auto tokenizer-mode=auto config-format=auto "
         "runner=auto convert=auto mamba-*cache-dtype=auto quantization=None cpu-offload-gb=0 nnodes=1 "
         "decode-context-parallel-size=1 mm-encoder-tp-mode=weights hf-overrides={} enforce-eager=false "
         "trust-remote-code=false enable-expert-parallel=false enable-eplb=false enable-lora=false "
         "enable-auto-tool-choice=false disable-sliding-window=false disable-custom-all-reduce=false "
         "language-model-only=false swap-space=4 max-logprobs=20 scheduling-policy=fcfs max-loras=1 max-lora-rank=16 "
         "skip-tokenizer-init=false enable-sleep-mode=false enable-prompt-embeds=false calculate-kv-scales=false "
         "data-parallel-backend=mp performance-mode=balanced moe-backend=auto task=auto",
         "SGL* LLAMA_* GGML_*"},
    [LL_SERVER_SGLANG] = {"model revision tp-size pp-size",
                          "dtype=auto kv-cache-dtype=auto load-format=auto nnodes=1 dp-size=1",
                          "VLLM_* LLAMA_* GGML_*"},
    [LL_SERVER_LLAMA_CPP] = {"model hf-repo hf-file", "cache-type-k=f16 cache-type-v=f16",
                             "VLLM_* SGL* *TORCH* FLASHINFER_* PYTHON* TRITON_* TRANSFORMERS_* RAY_*"},
};

static const char *json_text(ll_arena *arena, const json_t *value)
{
    char *dumped = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);
    const char *text = ll_format(arena, "%s", dumped ? dumped : "");
    free(dumped);
    return text;
}

/* One spelling for each value of a flag that has a field; else NULL. */
static const char *typed_value(ll_arena *arena, const ll_options *options, const char *name)
{
    const struct {
        const char *name;
        ll_maybe figure;
    } figures[] = {{"kv-cache-memory-bytes", options->kv_cache_bytes},
                   {"max-num-batched-tokens", options->max_num_batched_tokens},
                   {"max-num-seqs", options->max_num_seqs},
                   {"block-size", options->block_size}};
    const struct {
        const char *name;
        const json_t *value;
    } objects[] = {{"hf-overrides", options->hf_overrides},
                   {"rope-scaling", options->rope_scaling},
                   {"speculative-config", options->speculative_config},
                   {"limit-mm-per-prompt", options->limit_mm_per_prompt}};
    for (size_t i = 0; i < LL_COUNT(figures); i++)
        if (ll_equal(name, figures[i].name))
            return ll_format(arena, "%" PRIu64, figures[i].figure.value);
    for (size_t i = 0; i < LL_COUNT(objects); i++)
        if (ll_equal(name, objects[i].name))
            return json_text(arena, objects[i].value);
    if (ll_equal(name, "max-model-len"))
        return options->context.kind == LL_CONTEXT_GIVEN ? ll_format(arena, "%" PRIu64, options->context.tokens)
                                                         : "auto";
    if (ll_equal(name, "gpu-memory-utilization"))
        return ll_ratio_text(arena, options->utilization);
    if (ll_equal(name, "cpu-offload-gb"))
        return ll_ratio_text(arena, (ll_ratio){options->cpu_offload_bytes.value, LL_GIB});
    return ll_equal(name, "dtype") ? ll_run_dtype_names[options->dtype] : NULL;
}

static ll_setting plain_flag(ll_arena *arena, const ll_options *options, ll_setting flag)
{
    const char *base = ll_copy(arena, flag.name, strcspn(flag.name, "."));
    const char *typed = options->server == LL_SERVER_VLLM ? typed_value(arena, options, base) : NULL;
    if (typed)
        return (ll_setting){base, typed};
    json_t *object = flag.value[0] == '{' ? json_loads(flag.value, 0, NULL) : NULL;
    if (object)
        flag.value = json_text(arena, object);
    json_decref(object);
    if (!strcasecmp(flag.value, "true") || !strcasecmp(flag.value, "false"))
        flag.value = strcasecmp(flag.value, "true") ? "false" : "true";
    return flag;
}

static void keep(ll_strings *list, ll_arena *arena, ll_setting setting)
{
    const char *text = ll_format(arena, "%s=%s", setting.name, ll_setting_shown(arena, &setting));
    if (!ll_strings_have(list, text))
        LL_PUSH(arena, *list, text);
}

static bool is_false_in_config(const ll_options *options, const ll_setting *flag)
{
    const ll_options *without = options->without_config_false;
    return without && ll_equal(flag->value, "false") && !ll_settings_get(&without->given, flag->name);
}

bool ll_flag_may_be_dropped(ll_arena *arena, const ll_profiles *profiles, const ll_options *options,
                            const ll_setting *flag)
{
    if (!is_false_in_config(options, flag))
        return false;
    return !(ll_setting_may_be_inert(arena, profiles, options->server, flag->name, false) ||
             ll_matches_any(arena, ll_format(arena, "%s=false", flag->name), servers[options->server].defaults));
}

bool ll_flag_is_moot(ll_arena *arena, const ll_profiles *profiles, const ll_options *options, const ll_setting *flag)
{
    return is_false_in_config(options, flag) && !ll_flag_may_be_dropped(arena, profiles, options, flag);
}

void ll_launch_settings(ll_strings *flags, ll_strings *env, ll_arena *arena, const ll_profiles *profiles,
                        const ll_options *options)
{
    *flags = *env = (ll_strings){0};
    LL_EACH (flag, options->given)
        if (!ll_flag_is_moot(arena, profiles, options, flag))
            keep(flags, arena,
                 ll_flag_may_be_dropped(arena, profiles, options, flag)
                     ? (ll_setting){flag->name, "false in a --config file"}
                     : plain_flag(arena, options, *flag));
    LL_EACH (variable, options->env)
        if (ll_matches_any(arena, variable->name, STEERING))
            keep(env, arena, *variable);
    LL_SORT(*flags, ll_compare_strings);
    LL_SORT(*env, ll_compare_strings);
}

ll_setting ll_setting_split(ll_arena *arena, const char *text)
{
    ll_setting setting = ll_assignment_split(arena, text);
    return (ll_setting){setting.name, setting.value ? setting.value : ""};
}

ll_settings ll_settings_split(ll_arena *arena, const ll_strings *texts)
{
    ll_settings settings = {0};
    LL_EACH (text, *texts)
        LL_PUSH(arena, settings, ll_setting_split(arena, *text));
    return settings;
}

/* Which GPUs are shown is compared as the devices. */
bool ll_is_library_variable(ll_arena *arena, const char *name)
{
    return ll_matches_any(arena, name, LIBRARIES) && !ll_matches_any(arena, name, STEERING) &&
           !ll_equal(name, "CUDA_VISIBLE_DEVICES");
}

void ll_add_library_variables(ll_strings *env, ll_arena *arena, const ll_settings *variables)
{
    LL_EACH (variable, *variables)
        if (ll_is_library_variable(arena, variable->name))
            keep(env, arena, *variable);
    LL_SORT(*env, ll_compare_strings);
}

bool ll_variable_steers(ll_arena *arena, ll_server server, const char *name)
{
    return ll_matches_any(arena, name, STEERING) && !ll_matches_any(arena, name, servers[server].foreign_variables);
}

bool ll_variable_is_unknown(ll_arena *arena, ll_server server, const char *name)
{
    return !ll_variable_steers(arena, server, name) && !ll_is_library_variable(arena, name) &&
           !ll_matches_any(arena, name, "HF_* HUGGING* *_VISIBLE_DEVICES");
}

bool ll_flag_is_compared_apart(ll_arena *arena, ll_server server, const char *name)
{
    return ll_matches_any(arena, name, servers[server].elsewhere);
}

bool ll_flag_repeats_model(const ll_setting *flag, const ll_settings *flags)
{
    return ll_equal(flag->name, "tokenizer") && ll_equal(flag->value, ll_settings_get(flags, "model"));
}

static bool flag_counts(ll_arena *arena, const ll_engine_build *build, const ll_setting *flag, const ll_settings *all)
{
    if (ll_flag_is_compared_apart(arena, build->server, flag->name) || ll_flag_repeats_model(flag, all))
        return false;
    if (ll_matches_any(arena, ll_format(arena, "%s=%s", flag->name, flag->value), servers[build->server].defaults))
        return !ll_build_has_flag(arena, build, flag->name);
    return !ll_flag_is_inert(arena, build, flag, all);
}

ll_settings ll_settings_that_count(ll_arena *arena, const ll_engine_build *build, const ll_strings *flags,
                                   const ll_strings *env)
{
    ll_settings counting = {0}, given = ll_settings_split(arena, flags), variables = ll_settings_split(arena, env);
    /* With this, vLLM exits on a variable that begins as its own do and that it does not know. */
    bool strict = ll_strings_have(flags, "fail-on-environ-validation=true");
    LL_EACH (flag, given)
        if (flag_counts(arena, build, flag, &given))
            LL_PUSH(arena, counting, *flag);
    LL_EACH (variable, variables)
        if (!ll_matches_any(arena, variable->name, servers[build->server].foreign_variables) &&
            ((strict && ll_starts_with(variable->name, "VLLM_")) ||
             !ll_variable_is_inert(arena, build->profiles, variable, &variables)))
            LL_PUSH(arena, counting, (ll_setting){ll_format(arena, "$%s", variable->name), variable->value});
    return counting;
}
