#include "rules/scope.h"

#include "base/text.h"
#include "rules/common/shown.h"
#include "rules/engine/values.h"

#include <string.h>

static int compare_settings(const void *a, const void *b)
{
    return strcmp(((const ll_setting *)a)->name, ((const ll_setting *)b)->name);
}

static bool bears_on_loading(ll_arena *arena, const ll_setting *flag)
{
    static const char bearing[] =
        "dtype *quantization* hf-overrides* hf-config-path config-format model-impl runner "
        "convert task moe-* all2all-backend kernel-config* enable-lora enable-eplb eplb-config* "
        "enable-dbo enable-elastic-ep expert-placement-strategy";
    if (!strchr(flag->name, '.') && (ll_equal(flag->value, "auto") || ll_equal(flag->value, "false")))
        return false;
    if (ll_equal(flag->name, "load-format")) /* the others only choose how the same tensors are read */
        return ll_matches_any(arena, flag->value, "bitsandbytes gguf mistral");
    if (ll_equal(flag->name, "prefill-context-parallel-size"))
        return !ll_equal(flag->value, "1");
    return ll_matches_any(arena, flag->name, bearing);
}

static const char *plain_value(const ll_setting *flag)
{
    if (ll_equal(flag->name, "dtype") && ll_equal(flag->value, "half"))
        return "float16";
    return ll_equal(flag->name, "dtype") && ll_equal(flag->value, "float") ? "float32" : flag->value;
}

ll_settings ll_scope_flags(ll_arena *arena, const ll_options *options)
{
    ll_settings flags = {0};
    json_t *objects = NULL, *value = NULL;
    LL_EACH (flag, options->given) {
        if (!bears_on_loading(arena, flag))
            continue;
        json_t *whole = json_loads(flag->value, 0, NULL);
        bool is_object = json_is_object(whole) || ll_split(arena, flag->name, ".").count > 1;
        json_decref(whole);
        if (!is_object || ll_value_object(&objects, arena, flag->name, flag->value) != LL_OK)
            LL_PUSH(arena, flags, (ll_setting){flag->name, plain_value(flag)});
    }
    const char *name = NULL;
    json_object_foreach (objects, name, value)
        LL_PUSH(arena, flags, (ll_setting){ll_format(arena, "%s", name), ll_setting_json_text(arena, value)});
    LL_SORT(flags, compare_settings);
    return flags;
}

/* Any variable of vLLM's may steer a selector, unless it is plainly about something else. */
ll_settings ll_scope_environment(ll_arena *arena, const ll_options *options)
{
    static const char inert[] =
        "*LOGGING* *_IP *_PORT *CACHE* *_ROOT *USAGE* *TIMEOUT* *MULTIPROC* "
        "*_TRACK *_MAX_MODEL_LEN *_PARTITION *SAMPLER VLLM_BUILD_* VLLM_IMAGE_TAG VLLM_VERSION* "
        "*CUDA_COMPATIBILITY* *_SERVICE_HOST *_SERVICE_PORT_* *_PORT_[0-9]*"; /* the last are Kubernetes' */
    ll_settings variables = {0};
    LL_EACH (variable, options->env)
        if (ll_starts_with(variable->name, "VLLM_") && !ll_matches_any(arena, variable->name, inert) &&
            !ll_setting_is_secret(arena, variable))
            LL_PUSH(arena, variables, *variable);
    LL_SORT(variables, compare_settings);
    return variables;
}

ll_status ll_scope_of(ll_digest *out, ll_arena *arena, ll_question question, const ll_config *config,
                      const ll_options *options, const ll_split_sizes *split)
{
    ll_buffer text = {.arena = arena};
    const json_t *configs[] = {config->root, config->quantization};
    for (size_t i = 0; i < LL_COUNT(configs); i++) {
        const char *dumped = ll_setting_json_text(arena, configs[i] ? configs[i] : json_null());
        if (!*dumped)
            return ll_fail_memory();
        ll_buffer_printf(&text, "%s\n", dumped);
    }
    const ll_settings lists[] = {ll_scope_flags(arena, options), ll_scope_environment(arena, options)};
    for (size_t i = 0; i < LL_COUNT(lists); i++)
        LL_EACH (setting, lists[i])
            ll_buffer_printf(&text, "%s=%s\n", setting->name, setting->value);
    if (question == LL_Q_EXPERT_KERNEL_PATH)
        ll_buffer_printf(&text, "tp %ju dp %ju ep %d\n", (uintmax_t)split->tp, (uintmax_t)split->dp,
                         split->expert_parallel && split->tp * split->dp > 1);
    LL_TRY(ll_arena_status(arena));
    return ll_digest_of(out, ll_buffer_span(&text));
}
