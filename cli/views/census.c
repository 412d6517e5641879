#include "cli/views/census.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/views/cause.h"

#include <inttypes.h>

enum {
    COLUMN = 18,
    MOST_NAMED = 3
};

ll_status ll_census_view_of(ll_census_view *out, ll_arena *arena, const ll_checkpoint *checkpoint)
{
    *out = (ll_census_view){.checkpoint = checkpoint};
    LL_TRY(ll_contents_derive(&out->contents, arena, checkpoint, NULL));
    LL_TRY(ll_damage_causes(&out->damage, arena, checkpoint));
    LL_EACH (cause, out->damage)
        cause->evidence = checkpoint->evidence;
    if (ll_contents_are_gguf(&out->contents))
        LL_TRY(ll_gguf_cache_of(&out->cache, arena, &out->contents, &(ll_gguf_serving){0}));
    return ll_manifest_content(&out->content, arena, &checkpoint->manifest);
}

static ll_strings quantized_classes(ll_arena *arena, const ll_contents *contents, const char *partly)
{
    ll_strings names = {0};
    for (size_t class = 0; class < LL_CLASS_COUNT; class ++)
        if (contents->quantized[class] != LL_QUANTIZED_NONE)
            LL_PUSH(arena, names,
                    ll_format(arena, "%s%s", ll_class_names[class],
                              contents->quantized[class] == LL_QUANTIZED_SOME ? partly : ""));
    return names;
}

typedef struct {
    ll_dtype dtype;
    uint64_t bytes;
} share;

typedef LL_LIST(share) shares;

static int compare_shares(const void *left, const void *right)
{
    const share *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : (int)a->dtype - (int)b->dtype;
}

/* The payload by type, the largest first. */
static shares types_of(ll_arena *arena, const ll_census *census)
{
    shares types = {0};
    LL_EACH (part, census->parts) {
        share *known = NULL;
        LL_EACH (type, types)
            known = type->dtype == part->group.dtype ? type : known;
        if (known)
            known->bytes += part->group.bytes;
        else
            LL_PUSH(arena, types, (share){part->group.dtype, part->group.bytes});
    }
    LL_SORT(types, compare_shares);
    return types;
}

static const char *types_text(ll_arena *arena, const ll_census *census)
{
    ll_strings pieces = {0};
    shares types = types_of(arena, census);
    LL_EACH (type, types)
        LL_PUSH(arena, pieces, ll_format(arena, "%s %s", ll_dtype_name(type->dtype), ll_size_text(arena, type->bytes)));
    return ll_join(arena, &pieces, ", ");
}

static json_t *types_json(ll_arena *arena, const ll_census *census)
{
    json_t *object = census->layout ? json_object() : NULL;
    shares types = types_of(arena, census);
    LL_EACH (type, types)
        object = ll_json_put(object, ll_dtype_name(type->dtype), ll_json_integer(type->bytes));
    return object;
}

static const char *architecture_of(const ll_contents *contents)
{
    return ll_contents_are_gguf(contents) ? contents->config.model_type : contents->config.architecture;
}

const char *ll_quantization_text(ll_arena *arena, const ll_contents *contents)
{
    const ll_quant *quant = &contents->quant;
    ll_strings classes = quantized_classes(arena, contents, " (in part)");
    ll_buffer text = {.arena = arena};
    if (quant->method == LL_METHOD_NONE && !classes.count)
        return NULL;
    if (ll_contents_are_gguf(contents))
        ll_buffer_puts(&text, "gguf");
    else if (quant->method == LL_METHOD_NONE)
        ll_buffer_puts(&text, "no quantization config");
    else
        ll_buffer_printf(&text, "%s, %s", quant->name, ll_quant_format_name(arena, &quant->scheme));
    if (quant->scheme.scale_rows > 1)
        ll_buffer_printf(&text, " %" PRIu64 "x%" PRIu64, quant->scheme.scale_rows, quant->scheme.scale_columns);
    else if (quant->scheme.scale_columns)
        ll_buffer_printf(&text, " in groups of %" PRIu64, quant->scheme.scale_columns);
    if (quant->experts.format != quant->scheme.format && !ll_contents_are_gguf(contents))
        ll_buffer_printf(&text, ", %s experts", ll_quant_format_name(arena, &quant->experts));
    ll_buffer_printf(&text, "%s; quantized: %s", quant->fp8_cache ? ", fp8 KV cache" : "",
                     classes.count ? ll_join(arena, &classes, ", ") : "nothing");
    return ll_buffer_text(&text);
}

json_t *ll_quantization_json(ll_arena *arena, const ll_contents *contents)
{
    const ll_quant *quant = &contents->quant;
    ll_strings classes = quantized_classes(arena, contents, "");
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

json_t *ll_experts_json(const ll_experts *experts)
{
    if (!experts->count)
        return NULL;
    return json_pack("{so so? so so? so?}", "count", ll_json_integer(experts->count), "active",
                     experts->active ? ll_json_integer(experts->active) : NULL, "layers",
                     ll_json_integer(experts->layers), "derived_bytes", ll_json_maybe_integer(experts->derived_bytes),
                     "header_bytes", ll_json_maybe_integer(experts->header_bytes));
}

static ll_strings unclassed(ll_arena *arena, const ll_census *census)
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
    ll_strings others = unclassed(arena, &contents->census);
    json_t *classes = contents->census.layout ? json_object() : NULL;
    for (size_t class = 0; classes && class < LL_CLASS_COUNT; class ++)
        classes = ll_json_put(classes, ll_class_names[class], ll_json_integer(contents->census.bytes[class]));
    return json_pack(
        "{ss so ss? so? so? so? so? ss ss? so? so? so? so? so? so so? so? so so so ss? so? so?}", "schema",
        "loadline.census/1", "name", ll_json_text(checkpoint->name), "revision", checkpoint->manifest.commit, "id",
        ll_json_digest(&checkpoint->census_id), "manifest", ll_json_digest(&checkpoint->manifest_id), "layout",
        ll_json_digest(&checkpoint->layout.digest), "content", ll_json_digest(&view->content), "strength",
        ll_strength_name(LL_MEASURED), "architecture", architecture_of(contents), "tensors",
        ll_json_maybe_integer(contents->tensors), "shards", ll_json_maybe_integer(contents->shards), "payload_bytes",
        ll_json_maybe_integer(contents->payload_bytes), "file_bytes", ll_json_maybe_integer(contents->file_bytes),
        "classes", classes, "unclassed", ll_json_strings(&others), "quantization",
        ll_quantization_json(arena, contents), "experts", ll_experts_json(&contents->experts), "set_aside",
        ll_json_strings(&checkpoint->manifest.set_aside), "warnings", ll_warnings_json(&contents->warnings), "causes",
        ll_causes_json(&view->damage), "container",
        !contents->census.layout ? NULL : ll_container_name(contents->census.layout->container), "types",
        types_json(arena, &contents->census), "cache", cache_json(&view->cache));
}

static const char *some_of(ll_arena *arena, ll_strings names)
{
    size_t more = names.count - ll_min(names.count, MOST_NAMED);
    names.count -= more;
    return more ? ll_format(arena, "%s and %zu more", ll_join(arena, &names, ", "), more)
                : ll_join(arena, &names, ", ");
}

static void print_class(ll_buffer *out, const char *name, uint64_t bytes, uint64_t tensors, uint64_t payload)
{
    ll_buffer_printf(out, "  %-15s %17s  %11s  %5.1f%%  %9s\n", name, ll_count_text(out->arena, bytes),
                     ll_size_text(out->arena, bytes), payload ? 100.0 * (double)bytes / (double)payload : 100.0,
                     ll_count_text(out->arena, tensors));
}

static void print_experts(ll_buffer *out, const ll_experts *experts)
{
    ll_buffer text = {.arena = out->arena};
    ll_buffer_printf(&text, "%" PRIu64 " in each of %s", experts->count,
                     ll_plural(out->arena, experts->layers, "layer"));
    if (experts->active)
        ll_buffer_printf(&text, ", %" PRIu64 " a token", experts->active);
    if (experts->header_bytes.known)
        ll_buffer_printf(&text, "; one is %s%s", ll_plural(out->arena, experts->header_bytes.value, "byte"),
                         ll_or(experts->derived_bytes, 0) == experts->header_bytes.value
                             ? ", by its headers and by its shape"
                             : " by its headers");
    ll_print_item(out, "experts", COLUMN, ll_buffer_text(&text));
}

void ll_census_print(ll_buffer *out, const ll_census_view *view)
{
    ll_arena *arena = out->arena;
    const ll_checkpoint *checkpoint = view->checkpoint;
    const ll_contents *contents = &view->contents;
    const ll_layout *layout = &checkpoint->layout;
    if (checkpoint->kind == LL_CHECKPOINT_BROKEN) {
        ll_buffer_printf(out,
                         "DAMAGED   %s\nThis copy has no census, because a part of one is never kept as the whole.\n\n",
                         ll_checkpoint_label(arena, checkpoint));
        ll_causes_print(out, &view->damage);
        return;
    }
    ll_buffer_printf(out, "%s   %s\n%s in %s; the files take %s\n\n", ll_checkpoint_label(arena, checkpoint),
                     architecture_of(contents) ? architecture_of(contents) : "(architecture not stated)",
                     ll_plural(arena, layout->tensors, "tensor"), ll_plural(arena, layout->headers.count, "shard"),
                     ll_plural(arena, contents->file_bytes.value, "byte"));
    ll_buffer_printf(out, "  %-15s %17s  %11s  %6s  %9s\n", "class", "bytes", "", "share", "tensors");
    for (size_t class = 0; class < LL_CLASS_COUNT; class ++)
        if (contents->census.tensors[class])
            print_class(out, ll_class_names[class], contents->census.bytes[class], contents->census.tensors[class],
                        layout->payload_bytes);
    print_class(out, "payload", layout->payload_bytes, layout->tensors, layout->payload_bytes);
    ll_buffer_puts(out, "\n");

    const char *quantization = ll_quantization_text(arena, contents);
    if (quantization)
        ll_print_item(out, "quantization", COLUMN, quantization);
    if (ll_contents_are_gguf(contents))
        ll_print_item(out, "types", COLUMN, types_text(arena, &contents->census));
    if (view->cache.context_bytes.known)
        ll_print_item(out, "cache", COLUMN,
                      ll_format(arena, "%s a token, and %s for one request of %s, in llama.cpp at f16",
                                ll_size_text(arena, view->cache.bytes_per_token.value),
                                ll_size_text(arena, view->cache.context_bytes.value),
                                ll_plural(arena, view->cache.context.value, "token")));
    if (contents->experts.count)
        print_experts(out, &contents->experts);
    if (contents->census.tensors[LL_CLASS_OTHER])
        ll_print_item(out, "other", COLUMN, some_of(arena, unclassed(arena, &contents->census)));
    if (checkpoint->manifest.set_aside.count)
        ll_print_item(out, "not counted", COLUMN, some_of(arena, checkpoint->manifest.set_aside));
    LL_EACH (warning, contents->warnings)
        ll_print_item(out, "warning", COLUMN, warning->text);
    ll_print_item(out, "record", COLUMN,
                  ll_format(arena, "%.12s, measured from the headers", checkpoint->census_id.hex));
}
