#include "probes/checkpoint/configs.h"

#include "base/encoding.h"
#include "base/secrets.h"
#include "base/text.h"
#include "probes/checkpoint/shards.h"

#include <string.h>

#define ADAPTER_CONFIG "adapter_config.json"

/* The file's own bytes join the content, so that a launch of this copy says nothing of a mended one, nor the reverse.
 */
static ll_status note(ll_manifest *manifest, ll_arena *arena, ll_note seen, ll_span bytes)
{
    ll_shard file = {.name = seen.file, .size = bytes.size};
    LL_PUSH(arena, manifest->notes, seen);
    LL_EACH (known, manifest->beside)
        if (ll_equal(known->name, file.name))
            return LL_OK;
    if (manifest->origin == LL_ORIGIN_HUB) /* on disk that is a seal's work */
        LL_TRY(ll_digest_of(&file.content, bytes));
    LL_PUSH(arena, manifest->beside, file);
    return LL_OK;
}

ll_status ll_configs_read_text(ll_span *out, ll_manifest *manifest, ll_arena *arena, const ll_source *source,
                               const ll_source_file *file)
{
    LL_TRY(ll_source_read_whole(out, arena, source, file));
    bool utf16 = ll_is_utf16(*out);
    if (!utf16 && !ll_mark_length(*out))
        return LL_OK;
    LL_TRY(note(manifest, arena, (ll_note){utf16 ? LL_NOTE_UTF16 : LL_NOTE_BOM, file->name, NULL}, *out));
    return ll_text_decode(out, arena);
}

static ll_status read_config(ll_span *out, ll_digest *id, ll_observation *seen, ll_arena *arena,
                             const ll_source *source, const char *name)
{
    const ll_source_file *file = ll_source_find_any_case(source, name);
    json_t *value = NULL;
    if (!file)
        return LL_OK;
    LL_TRY(ll_configs_read_text(out, &seen->manifest, arena, source, file));
    if (ll_starts_with(out->data, LL_LFS_POINTER)) {
        LL_PUSH(arena, seen->manifest.damage, (ll_damage){LL_DAMAGE_LFS_POINTER, file->name, LL_LFS_DAMAGE});
        return LL_OK;
    }
    if (!ll_equal(file->name, name))
        LL_TRY(note(&seen->manifest, arena, (ll_note){LL_NOTE_LETTER_CASE, file->name, name}, *out));
    if (out->data[strspn(out->data, " \t\r\n")] == '<')
        return ll_fail(LL_EINVALID, "%s of %s is a web page; download it again, from /resolve/ and not /blob/",
                       file->name, source->location);
    if (ll_json_parse_python(&value, arena, *out) != LL_OK)
        return ll_fail(LL_EINVALID, "%s of %s: %s; mend it, or download it again", file->name, source->location,
                       ll_error());
    if (!json_is_object(value))
        return ll_fail(LL_EINVALID, "%s of %s is not a JSON object", file->name, source->location);
    /* Some training scripts save a Hub token into the config. */
    const char *text = out->data;
    if (strstr(text, "\"hf_"))
        LL_TRY(ll_redact_shapes(&text, arena));
    *out = ll_span_of(text);
    LL_TRY(ll_digest_of(id, *out));
    LL_PUSH(arena, seen->carriers, (ll_carrier){*id, *out});
    return LL_OK;
}

const char *ll_adapter_base(ll_arena *arena, const ll_source *source)
{
    const ll_source_file *file = ll_source_find(source, ADAPTER_CONFIG);
    ll_span text;
    json_t *config = NULL;
    if (!file || ll_configs_read_text(&text, &(ll_manifest){0}, arena, source, file) != LL_OK ||
        ll_json_parse_python(&config, arena, text) != LL_OK)
        return NULL;
    const char *base = json_string_value(json_object_get(config, "base_model_name_or_path"));
    return base && *base ? base : NULL;
}

/* PEFT's names, or MLX's. A config.json that was copied beside them does not make them a model. */
static const char *adapter_weights(ll_arena *arena, const ll_source *source)
{
    const char *found = NULL;
    LL_EACH (file, source->files) {
        if (source->only ? !ll_equal(file->name, source->only) : !ll_shard_is_named(file->name))
            continue;
        if (!ll_matches_any(arena, file->name, "adapter_model*.safetensors *adapters.safetensors"))
            return NULL;
        found = file->name;
    }
    return found;
}

ll_status ll_configs_observe(ll_observation *seen, ll_arena *arena, const ll_source *source)
{
    static const char *const side_files[] = {"hf_quant_config.json", "quantize_config.json", "quant_config.json"};
    const char *adapter = adapter_weights(arena, source);
    if (adapter)
        LL_PUSH(arena, seen->manifest.notes, (ll_note){LL_NOTE_ADAPTER, adapter, ll_adapter_base(arena, source)});
    if (adapter || ll_shard_is_fragment(source))
        return LL_OK;
    LL_TRY(read_config(&seen->config, &seen->layout.config, seen, arena, source, "config.json"));
    for (size_t i = 0; i < LL_COUNT(side_files) && !seen->quant_config.size; i++)
        LL_TRY(read_config(&seen->quant_config, &seen->layout.quant_config, seen, arena, source, side_files[i]));
    return LL_OK;
}
