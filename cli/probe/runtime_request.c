#include "cli/probe/runtime_request.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "probes/disk.h"
#include "probes/hub.h"
#include "rules/experts.h"
#include "rules/scope.h"

static ll_status open_model(ll_source *out, ll_arena *arena, const char *model, const char *revision)
{
    ll_hub_id id;
    ll_digest fingerprint;
    if (ll_exists(model) || !ll_hub_id_parse(&id, arena, model))
        return ll_disk_open(out, &fingerprint, arena, model);
    id.revision = id.revision ? id.revision : revision;
    const char *snapshot = ll_cache_snapshot(arena, id.repository, id.revision ? id.revision : "main"), *commit = NULL;
    if (snapshot)
        return ll_disk_open(out, &fingerprint, arena, snapshot);
    ll_hub *hub = NULL;
    LL_TRY(ll_hub_new(&hub, arena, &ll_terminal));
    LL_TRY(ll_hub_resolve(&commit, arena, hub, &id));
    return ll_hub_open(out, arena, hub, id.repository, commit);
}

/* `files` gets each config's text by its name. The first side file is the one that `check` reads. */
static ll_status read_configs(ll_config *out, json_t *files, ll_arena *arena, const ll_source *source,
                              const ll_options *options)
{
    static const char *const names[] = {"config.json", "hf_quant_config.json", "quantize_config.json",
                                        "quant_config.json"};
    ll_span texts[2] = {{0}};
    for (size_t i = 0; i < LL_COUNT(names); i++) {
        const ll_source_file *file = ll_source_find(source, names[i]);
        ll_span text;
        if (!file)
            continue;
        LL_TRY(ll_source_read_whole(&text, arena, source, file));
        if (json_object_set_new(files, names[i], ll_json_text(text.data)) != 0)
            return ll_fail_memory();
        if (!texts[i > 0].size)
            texts[i > 0] = text;
    }
    if (!texts[0].size)
        return ll_fail(LL_EINVALID, "there is no config.json to ask the runtime about");
    return ll_config_parse(out, arena, texts[0], texts[1], options->hf_overrides);
}

static json_t *settings_json(ll_settings settings)
{
    json_t *object = json_object();
    LL_EACH (setting, settings)
        object = ll_json_put(object, setting->name, ll_json_text(setting->value));
    return object;
}

static ll_status choose_questions(ll_runtime_request *request, ll_arena *arena, const ll_config *config,
                                  const ll_quant *quant, const ll_options *options, const ll_split_sizes *split)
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
    LL_EACH (wanted, request->wanted)
        LL_TRY(ll_scope_of(&wanted->scope, arena, wanted->question, config, options, split));
    return ll_arena_status(arena);
}

ll_status ll_runtime_request_fill(ll_runtime_request *request, ll_arena *arena, const char *model,
                                  const ll_options *options)
{
    LL_TRY(ll_json_keep(&request->environment, arena, settings_json(ll_scope_environment(arena, options))));
    if (!model)
        return LL_OK;
    ll_source source;
    ll_config config;
    ll_split_sizes split;
    json_t *files = NULL;
    LL_TRY(ll_split_resolve(&split, options, 1));
    if (!ll_split_ranks(&split))
        return ll_fail(LL_EUSAGE, "with %s there is no rank to ask about", ll_split_text(arena, &split));
    LL_TRY(ll_json_keep(&files, arena, json_object()));
    LL_TRY(open_model(&source, arena, model, options->revision));
    LL_TRY_IN(read_configs(&config, files, arena, &source, options), "%s", model);
    ll_quant quant = ll_quant_read(arena, &config);
    LL_TRY(choose_questions(request, arena, &config, &quant, options, &split));
    return ll_json_keep(&request->checkpoint, arena,
                        json_pack("{sO so sO? sO? ss? sb so so sb}", "files", files, "options",
                                  settings_json(ll_scope_flags(arena, options)), "architectures",
                                  json_object_get(config.root, "architectures"), "quantization", config.quantization,
                                  "method", quant.name, "other_format", ll_source_find(&source, "params.json") != NULL,
                                  "tp", ll_json_integer(split.tp), "dp", ll_json_integer(split.dp), "expert_parallel",
                                  split.expert_parallel));
}
