#include "cli/mint/model.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "probes/checkpoint/configs.h"
#include "probes/checkpoint/disk.h"
#include "probes/checkpoint/hub.h"

ll_status ll_model_open(ll_source *out, ll_arena *arena, const char *model, const char *revision, ll_freshness wanted)
{
    const char *path = ll_path_expand(arena, model), *commit = NULL;
    ll_hub *hub = NULL;
    ll_hub_id id;
    ll_digest fingerprint;
    ll_status status =
        ll_exists(path) || ll_ends_with(model, ".safetensors") ? LL_ENOTFOUND : ll_hub_id_read(&id, arena, model);
    if (status != LL_OK)
        return status == LL_ENOTFOUND ? ll_disk_open(out, &fingerprint, arena, path) : status;
    id.revision = id.revision ? id.revision : revision;
    const char *snapshot = ll_cache_snapshot(arena, id.repository, id.revision ? id.revision : "main");
    if (snapshot && wanted == LL_CACHE_FIRST)
        return ll_disk_open(out, &fingerprint, arena, snapshot);
    status = ll_hub_new(&hub, arena);
    if (status == LL_OK)
        status = ll_hub_resolve(&commit, arena, hub, &id);
    if (status == LL_OK)
        return ll_hub_open(out, arena, hub, id.repository, commit);
    const char *why = ll_format(arena, "%s", ll_error());
    if (status != LL_EUNREACHABLE || !snapshot)
        return ll_fail(LL_ERROR, "%s is not a path here, and %s", model, why);
    ll_print_notice(ll_format(arena, "%s; reading the cached copy", why));
    return ll_disk_open(out, &fingerprint, arena, snapshot);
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
        LL_TRY(ll_configs_read_text(&text, &(ll_manifest){0}, arena, source, file));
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
    LL_TRY(ll_model_open(&source, arena, model, options->revision, LL_CACHE_FIRST));
    LL_TRY_IN(ll_model_configs_take(out, arena, &source, options->hf_overrides), "%s", model);
    return LL_OK;
}
