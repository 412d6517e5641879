#include "rules/scope.h"

#include "base/text.h"
#include "rules/serve.h"

#include <stdlib.h>
#include <string.h>

static int compare_settings(const void *a, const void *b)
{
    return strcmp(((const ll_setting *)a)->name, ((const ll_setting *)b)->name);
}

ll_settings ll_scope_flags(ll_arena *arena, const ll_options *options)
{
    static const char bearing[] = "dtype *quantization* hf-overrides* hf-config-path config-format model-impl runner "
                                  "convert task moe-* all2all-backend kernel-config* enable-lora enable-eplb";
    ll_settings flags = {0};
    LL_EACH (flag, options->given)
        if (ll_matches_any(arena, flag->name, bearing) && !ll_equal(flag->value, "auto") &&
            !ll_equal(flag->value, "false"))
            LL_PUSH(arena, flags, *flag);
    LL_SORT(flags, compare_settings);
    return flags;
}

/* Any variable of vLLM's may steer a selector, unless it is plainly about something else. */
ll_settings ll_scope_environment(ll_arena *arena, const ll_options *options)
{
    static const char inert[] =
        "*LOGGING* *_IP *_PORT *CACHE* *_ROOT *USAGE* *TIMEOUT* *MULTIPROC* "
        "*_TRACK *_MAX_MODEL_LEN *_PARTITION *SAMPLER VLLM_BUILD_* VLLM_IMAGE_TAG VLLM_VERSION*";
    ll_settings variables = {0};
    LL_EACH (variable, options->env)
        if (ll_starts_with(variable->name, "VLLM_") && !ll_matches_any(arena, variable->name, inert) &&
            !ll_setting_is_secret(arena, variable))
            LL_PUSH(arena, variables, *variable);
    LL_SORT(variables, compare_settings);
    return variables;
}

static ll_status add_json(ll_buffer *text, const json_t *value)
{
    char *dumped = json_dumps(value ? value : json_null(), JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    if (!dumped)
        return ll_fail_memory();
    ll_buffer_printf(text, "%s\n", dumped);
    free(dumped);
    return LL_OK;
}

ll_status ll_scope_of(ll_digest *out, ll_arena *arena, ll_question question, const ll_config *config,
                      const ll_options *options, const ll_split_sizes *split)
{
    ll_buffer text = {.arena = arena};
    LL_TRY(add_json(&text, config->root));
    LL_TRY(add_json(&text, config->quantization));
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
