#include "rules/settings.h"

#include "base/text.h"
#include "rules/engine/effects.h"
#include "rules/serve.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char STEERING[] =
    "VLLM_* SGLANG_* SGL_* LLAMA_ARG_* GGML_* PYTORCH_*ALLOC_CONF PYTORCH_NO_CUDA_MEMORY_CACHING "
    "NCCL_* FLASHINFER_* TORCHDYNAMO_* TORCH_COMPILE_* CUDA_MODULE_LOADING CUDA_MPS_* LD_PRELOAD";
/* Besides those that the profiles list for vLLM. */
static const char INERT_VARIABLES[] =
    "NCCL_VERSION SGLANG_VERSION FLASHINFER_VERSION *_LOG *_LOG_* *_LOGGING_* *_LOGLEVEL *_CACHE_DIR *_PROFILER_DIR "
    "LLAMA_ARG_HOST *_PORT *_IP *_API_KEY NCCL_DEBUG* NCCL_SOCKET_* NCCL_IB_HCA "
    "LLAMA_ARG_ALIAS LLAMA_ARG_ENDPOINT_* SGLANG_BUILD_* SGLANG_IMAGE_TAG";
/* No law depends on these, but the server does not start with one that it lacks, or that does not suit the model. */
static const char CHECKED_AT_START[] = "tool-call-parser tool-parser-plugin tool-server enable-auto-tool-choice "
                                       "reasoning-parser* reasoning-config* chat-template";

static const struct {
    const char *elsewhere, *inert, *defaults;
} servers[LL_SERVER_COUNT] = {
    [LL_SERVER_VLLM] =
        {"model revision tensor-parallel-size pipeline-parallel-size data-parallel-size", "",
         "dtype=auto kv-cache-dtype=auto load-format=auto model-impl=auto tokenizer-mode=auto config-format=auto "
         "runner=auto convert=auto mamba-*cache-dtype=auto quantization=None cpu-offload-gb=0 nnodes=1 "
         "decode-context-parallel-size=1 mm-encoder-tp-mode=weights hf-overrides={} enforce-eager=false "
         "trust-remote-code=false enable-expert-parallel=false enable-eplb=false enable-lora=false "
         "enable-auto-tool-choice=false disable-sliding-window=false disable-custom-all-reduce=false "
         "language-model-only=false"},
    [LL_SERVER_SGLANG] =
        {"model revision tp-size pp-size",
         "host port served-model-name *api-key log-* enable-metrics download-dir node-rank dist-init-addr "
         "nccl-port random-seed",
         "dtype=auto kv-cache-dtype=auto load-format=auto nnodes=1 dp-size=1"},
    [LL_SERVER_LLAMA_CPP] =
        {"model hf-repo hf-file",
         "host port alias api-key api-key-file hf-token log-* verbose verbosity metrics slots no-slots props "
         "webui no-webui path api-prefix ssl-* timeout threads-http offline seed",
         "cache-type-k=f16 cache-type-v=f16"},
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
    static const char *const dtypes[] = {"auto", "float16", "bfloat16", "float32"};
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
    return ll_equal(name, "dtype") ? dtypes[options->dtype] : NULL;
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

bool ll_flag_may_be_dropped(ll_arena *arena, const ll_options *options, const ll_setting *flag)
{
    const ll_profiles *profiles = NULL;
    const ll_options *without = options->without_config_false;
    if (!without || !ll_equal(flag->value, "false") || ll_settings_get(&without->given, flag->name))
        return false;
    const char *text = ll_format(arena, "%s=false", flag->name);
    return ll_profiles_load(&profiles, arena) != LL_OK ||
           ll_settings_that_count(arena, profiles, options->server, &(ll_strings){&text, 1, 1}, &(ll_strings){0}).count;
}

void ll_launch_settings(ll_strings *flags, ll_strings *env, ll_arena *arena, const ll_options *options)
{
    *flags = *env = (ll_strings){0};
    LL_EACH (flag, options->given)
        keep(flags, arena,
             ll_flag_may_be_dropped(arena, options, flag) ? (ll_setting){flag->name, "false in a --config file"}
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

static bool variable_counts(ll_arena *arena, const ll_profiles *profiles, ll_server server, const char *name)
{
    static const char *const foreign[LL_SERVER_COUNT] = {"SGL* LLAMA_* GGML_*", "VLLM_* LLAMA_* GGML_*",
                                                         "VLLM_* SGL* *TORCH* FLASHINFER_*"};
    if (ll_matches_any(arena, name, foreign[server]))
        return false;
    return ll_starts_with(name, "VLLM_") ? !ll_variable_is_inert(profiles, name)
                                         : !ll_matches_any(arena, name, INERT_VARIABLES);
}

ll_settings ll_settings_that_count(ll_arena *arena, const ll_profiles *profiles, ll_server server,
                                   const ll_strings *flags, const ll_strings *env)
{
    ll_settings counting = {0};
    LL_EACH (text, *flags) {
        ll_setting flag = ll_setting_split(arena, *text);
        if (!ll_matches_any(arena, flag.name, servers[server].elsewhere) &&
            !ll_matches_any(arena, flag.name, servers[server].inert) &&
            !ll_matches_any(arena, *text, servers[server].defaults) &&
            (server != LL_SERVER_VLLM || !ll_flag_is_inert(profiles, flag.name) ||
             ll_matches_any(arena, flag.name, CHECKED_AT_START)))
            LL_PUSH(arena, counting, flag);
    }
    LL_EACH (text, *env) {
        ll_setting variable = ll_setting_split(arena, *text);
        if (variable_counts(arena, profiles, server, variable.name))
            LL_PUSH(arena, counting, (ll_setting){ll_format(arena, "$%s", variable.name), variable.value});
    }
    return counting;
}

ll_strings ll_flags_naming_files(ll_arena *arena, const ll_strings *flags, bool models_only)
{
    static const char models[] =
        "hf-config-path model-weights lora lora-scaled lora-modules lora-paths default-mm-loras* control-vector* "
        "speculative-model speculative-draft-model* model-draft spec-draft-model spec-draft-hf hf-repo-draft -hfd "
        "-hfrd mmproj mmproj-url";
    static const char others[] =
        "tokenizer tokenizer-path chat-template chat-template-file grammar-file *-plugin quantization-param-path";
    ll_strings found = {0};
    LL_EACH (text, *flags) {
        ll_setting flag = ll_setting_split(arena, *text);
        if (ll_matches_any(arena, flag.name, models) || (!models_only && ll_matches_any(arena, flag.name, others)) ||
            (ll_equal(flag.name, "speculative-config") && strstr(flag.value, "\"model\":")))
            LL_PUSH(arena, found, ll_format(arena, "%s%s", flag.name[0] == '-' ? "" : "--", flag.name));
    }
    return found;
}
