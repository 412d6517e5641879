#include "cli/mint/model.h"

#include "base/file.h"
#include "cli/common/print.h"
#include "probes/disk.h"
#include "probes/hub.h"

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

/* The first side file is the one that `check` reads. */
ll_status ll_model_configs_take(ll_model_configs *out, ll_arena *arena, const ll_source *source, json_t *overrides)
{
    static const char *const names[] = {"config.json", "hf_quant_config.json", "quantize_config.json",
                                        "quant_config.json"};
    ll_span texts[2] = {{0}};
    LL_TRY(ll_json_keep(&out->files, arena, json_object()));
    out->other_format = ll_source_find(source, "params.json") != NULL;
    for (size_t i = 0; i < LL_COUNT(names); i++) {
        const ll_source_file *file = ll_source_find(source, names[i]);
        ll_span text;
        if (!file)
            continue;
        LL_TRY(ll_source_read_whole(&text, arena, source, file));
        if (json_object_set_new(out->files, names[i], ll_json_text(text.data)) != 0)
            return ll_fail_memory();
        if (!texts[i > 0].size)
            texts[i > 0] = text;
    }
    if (!texts[0].size)
        return ll_fail(LL_EINVALID, "there is no config.json; give a folder or a Hub id that has one");
    return ll_config_parse(&out->config, arena, texts[0], texts[1], overrides);
}

ll_status ll_model_configs_read(ll_model_configs *out, ll_arena *arena, const char *model, const ll_options *options)
{
    ll_source source;
    LL_TRY(open_model(&source, arena, model, options->revision));
    LL_TRY_IN(ll_model_configs_take(out, arena, &source, options->hf_overrides), "%s", model);
    return LL_OK;
}
