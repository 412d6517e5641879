#include "core/census.h"

#include "base/text.h"
#include "core/json/verdict.h"
#include "core/resolve.h"

ll_status ll_census_view_of(ll_census_view *out, ll_arena *arena, const ll_checkpoint *checkpoint)
{
    *out = (ll_census_view){.checkpoint = checkpoint};
    LL_TRY(ll_contents_derive(&out->contents, arena, checkpoint, NULL));
    LL_TRY(ll_damage_causes(&out->damage, arena, checkpoint));
    LL_EACH (cause, out->damage)
        cause->evidence = checkpoint->evidence;
    if (ll_contents_are_gguf(&out->contents))
        LL_TRY(ll_gguf_cache_of(&out->cache, arena, &out->contents, &(ll_gguf_serving){0}));
    return checkpoint->kind == LL_CHECKPOINT_ESTIMATED
               ? LL_OK
               : ll_manifest_content(&out->content, arena, &checkpoint->manifest);
}

ll_status ll_census_run(ll_census_view *out, int *exit_code, ll_session *session, const char *model,
                        const char *revision, const char *as)
{
    ll_checkpoint *checkpoint = ll_arena_alloc(session->arena, 1, sizeof *checkpoint);
    ll_model_request request = {model, revision, ".", ll_now(), .may_estimate = true};
    ll_warnings warnings = {0};
    if (!checkpoint)
        return ll_fail_memory();
    LL_TRY(ll_as_parse(&request.as, as));
    LL_TRY(ll_resolve_model(checkpoint, &warnings, session, &request));
    LL_TRY(ll_census_view_of(out, session->arena, checkpoint));
    LL_EACH (warning, warnings)
        LL_PUSH(session->arena, out->contents.warnings, *warning);
    *exit_code = checkpoint->kind == LL_CHECKPOINT_BROKEN ? ll_standing_exit_code(LL_REFUSED_STRUCTURALLY) : 0;
    return LL_OK;
}

ll_strings ll_quantized_classes(ll_arena *arena, const ll_contents *contents, const char *partly)
{
    ll_strings names = {0};
    for (size_t class = 0; class < LL_CLASS_COUNT; class ++)
        if (contents->quantized[class] != LL_QUANTIZED_NONE)
            LL_PUSH(arena, names,
                    ll_format(arena, "%s%s", ll_class_names[class],
                              contents->quantized[class] == LL_QUANTIZED_SOME ? partly : ""));
    return names;
}

static int compare_shares(const void *left, const void *right)
{
    const ll_type_share *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : (int)a->dtype - (int)b->dtype;
}

ll_type_shares ll_census_types(ll_arena *arena, const ll_census *census)
{
    ll_type_shares types = {0};
    LL_EACH (part, census->parts) {
        ll_type_share *known = NULL;
        LL_EACH (type, types)
            known = type->dtype == part->group.dtype ? type : known;
        if (known)
            known->bytes += part->group.bytes;
        else
            LL_PUSH(arena, types, (ll_type_share){part->group.dtype, part->group.bytes});
    }
    LL_SORT(types, compare_shares);
    return types;
}

static json_t *types_json(ll_arena *arena, const ll_census *census)
{
    json_t *object = census->layout ? json_object() : NULL;
    ll_type_shares types = ll_census_types(arena, census);
    LL_EACH (type, types)
        object = ll_json_put(object, ll_dtype_name(type->dtype), ll_json_integer(type->bytes));
    return object;
}

const char *ll_contents_architecture(const ll_contents *contents)
{
    return ll_contents_are_gguf(contents) ? contents->config.model_type : contents->config.architecture;
}

json_t *ll_quantization_json(ll_arena *arena, const ll_contents *contents)
{
    const ll_quant *quant = &contents->quant;
    ll_strings classes = ll_quantized_classes(arena, contents, "");
    bool blocks = quant->scheme.format == LL_FORMAT_GGML;
    if (quant->method == LL_METHOD_NONE && !blocks)
        return NULL;
    return json_pack("{ss ss ss so? so? sb so}", "method", blocks ? "gguf" : quant->name, "format",
                     ll_quant_format_name(arena, &quant->scheme), "expert_format",
                     ll_quant_format_name(arena, &quant->experts), "bits",
                     quant->scheme.bits ? ll_json_integer(quant->scheme.bits) : NULL, "group_size",
                     quant->scheme.scale_columns ? ll_json_integer(quant->scheme.scale_columns) : NULL, "fp8_kv_cache",
                     quant->fp8_cache, "quantized_classes", ll_json_strings(&classes));
}

json_t *ll_estimate_json(const ll_checkpoint *checkpoint)
{
    bool certain = true;
    if (checkpoint->kind != LL_CHECKPOINT_ESTIMATED)
        return NULL;
    LL_EACH (warning, checkpoint->estimate.warnings)
        certain &= warning->code != LL_WARN_ESTIMATE_UNCERTAIN;
    return json_pack("{ss? sb so}", "as", ll_as_name(checkpoint->estimate.as), "uncertain", !certain, "warnings",
                     ll_warnings_json(&checkpoint->estimate.warnings));
}

json_t *ll_experts_json(const ll_experts *experts)
{
    if (!experts->count)
        return NULL;
    return json_pack("{so so? so so? so?}", "count", ll_json_integer(experts->count), "active",
                     experts->active ? ll_json_integer(experts->active) : NULL, "layers",
                     ll_json_integer(experts->layers), "derived_bytes", ll_json_maybe_integer(experts->derived_bytes),
                     "header_bytes", ll_json_maybe_integer(experts->header_bytes));
}

ll_strings ll_census_unclassed(ll_arena *arena, const ll_census *census)
{
    ll_strings patterns = {0};
    LL_EACH (part, census->parts)
        if (part->class == LL_CLASS_OTHER &&
            !(patterns.count && ll_equal(patterns.items[patterns.count - 1], part->group.pattern)))
            LL_PUSH(arena, patterns, part->group.pattern);
    return patterns;
}

static json_t *cache_json(const ll_gguf_cache *cache)
{
    if (!cache->context_bytes.known)
        return NULL;
    return json_pack("{so so so}", "context", ll_json_integer(cache->context.value), "bytes_per_token",
                     ll_json_integer(cache->bytes_per_token.value), "context_bytes",
                     ll_json_integer(cache->context_bytes.value));
}

json_t *ll_census_json(ll_arena *arena, const ll_census_view *view)
{
    const ll_checkpoint *checkpoint = view->checkpoint;
    const ll_contents *contents = &view->contents;
    bool estimated = checkpoint->kind == LL_CHECKPOINT_ESTIMATED;
    ll_strings others = ll_census_unclassed(arena, &contents->census);
    json_t *classes = contents->census.layout ? json_object() : NULL;
    for (size_t class = 0; classes && class < LL_CLASS_COUNT; class ++)
        classes = ll_json_put(classes, ll_class_names[class], ll_json_integer(contents->census.bytes[class]));
    return json_pack(
        "{ss so ss? so? so? so? so? ss ss? so? so? so? so? so? so so? so? so so so ss? so? so? so*}", "schema",
        "loadline.census/1", "name", ll_json_text(checkpoint->name), "revision", checkpoint->manifest.commit, "id",
        ll_json_digest(&checkpoint->census_id), "manifest", ll_json_digest(&checkpoint->manifest_id), "layout",
        estimated ? NULL : ll_json_digest(&checkpoint->layout.digest), "content", ll_json_digest(&view->content),
        "strength", ll_strength_name(estimated ? LL_ESTIMATED : LL_MEASURED), "architecture",
        ll_contents_architecture(contents), "tensors", ll_json_maybe_integer(contents->tensors), "shards",
        ll_json_maybe_integer(contents->shards), "payload_bytes", ll_json_maybe_integer(contents->payload_bytes),
        "file_bytes", ll_json_maybe_integer(contents->file_bytes), "classes", classes, "unclassed",
        ll_json_strings(&others), "quantization", ll_quantization_json(arena, contents), "experts",
        ll_experts_json(&contents->experts), "set_aside", ll_json_strings(&checkpoint->manifest.set_aside), "warnings",
        ll_warnings_json(&contents->warnings), "causes", ll_causes_json(&view->damage), "container",
        !contents->census.layout ? NULL : ll_container_name(contents->census.layout->container), "types",
        types_json(arena, &contents->census), "cache", cache_json(&view->cache), "estimate",
        ll_estimate_json(checkpoint));
}
