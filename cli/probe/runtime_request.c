#include "cli/probe/runtime_request.h"

#include "base/text.h"
#include "cli/mint/model.h"
#include "rules/model/experts.h"
#include "rules/scope.h"

#include <string.h>

static json_t *settings_json(ll_settings settings)
{
    json_t *object = json_object();
    LL_EACH (setting, settings)
        object = ll_json_put(object, setting->name, ll_json_text(setting->value));
    return object;
}

static ll_status choose_questions(ll_runtime_request *request, ll_arena *arena, const ll_config *config,
                                  const ll_quant *quant, const ll_split_sizes *split)
{
    ll_experts experts;
    LL_TRY(ll_experts_of_config(&experts, config, quant, (ll_maybe){0}));
    if (config->architecture)
        LL_PUSH(arena, request->wanted,
                (ll_reading){.question = LL_Q_ARCHITECTURE_REGISTERED, .of = config->architecture});
    if (quant->method != LL_METHOD_NONE)
        LL_PUSH(arena, request->wanted, (ll_reading){.question = LL_Q_CONFIG_ACCEPTED, .of = quant->name});
    if (experts.count)
        LL_PUSH(arena, request->wanted,
                (ll_reading){.question = LL_Q_EXPERT_KERNEL_PATH,
                             .of = ll_format(arena, "%s, %s", ll_quant_format_name(arena, &quant->experts),
                                             ll_split_text(arena, split))});
    return ll_arena_status(arena);
}

ll_status ll_inquiry_prepare(ll_inquiry *inquiry, ll_arena *arena, const char *model)
{
    const ll_options *options = &inquiry->options;
    const ll_split_sizes *split = &inquiry->split;
    ll_runtime_request *request = &inquiry->request;
    LL_TRY(ll_json_keep(&request->environment, arena, settings_json(ll_scope_environment(arena, options))));
    if (!model)
        return LL_OK;
    ll_model_configs configs;
    LL_TRY(ll_split_resolve(&inquiry->split, options, 1));
    if (!ll_split_ranks(split))
        return ll_fail(LL_EUSAGE, "with %s there is no GPU to ask about", ll_split_text(arena, split));
    LL_TRY(ll_model_configs_read(&configs, arena, model, options));
    inquiry->config = configs.config;
    ll_quant quant = ll_quant_read(arena, &configs.config);
    LL_TRY(choose_questions(request, arena, &configs.config, &quant, split));
    return ll_json_keep(&request->checkpoint, arena,
                        json_pack("{sO so sO? sO? ss? sb so so sb}", "files", configs.files, "options",
                                  settings_json(ll_scope_flags(arena, options)), "architectures",
                                  json_object_get(configs.config.root, "architectures"), "quantization",
                                  configs.config.quantization, "method", quant.name, "other_format",
                                  configs.other_format, "tp", ll_json_integer(split->tp), "dp",
                                  ll_json_integer(split->dp), "expert_parallel", split->expert_parallel));
}

ll_status ll_inquiry_scope(ll_inquiry *inquiry, ll_arena *arena, const ll_strings *inherited)
{
    ll_options *options = &inquiry->options;
    LL_EACH (assignment, *inherited)
        if (!ll_settings_get(&options->env, ll_copy(arena, *assignment, strcspn(*assignment, "="))))
            LL_TRY(ll_options_set_env(options, arena, *assignment));
    inquiry->request.limits_plugins = ll_settings_get(&options->env, "VLLM_PLUGINS") != NULL;
    LL_EACH (wanted, inquiry->request.wanted)
        LL_TRY(ll_scope_of(&wanted->scope, arena, wanted->question, &inquiry->config, options, &inquiry->split));
    return LL_OK;
}
