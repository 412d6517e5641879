#include "cli/views/census.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/views/cause.h"

#include <inttypes.h>

enum {
    COLUMN = 18,
    MOST_NAMED = 3
};

static const char *types_text(ll_arena *arena, const ll_census *census)
{
    ll_strings pieces = {0};
    ll_type_shares types = ll_census_types(arena, census);
    LL_EACH (type, types)
        LL_PUSH(arena, pieces, ll_format(arena, "%s %s", ll_dtype_name(type->dtype), ll_size_text(arena, type->bytes)));
    return ll_join(arena, &pieces, ", ");
}

const char *ll_quantization_text(ll_arena *arena, const ll_contents *contents)
{
    const ll_quant *quant = &contents->quant;
    ll_strings classes = ll_quantized_classes(arena, contents, " (in part)");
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
        ll_buffer_printf(&text, ", %" PRIu64 " per token", experts->active);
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
        ll_buffer_printf(out, "DAMAGED   %s\nNo totals are shown for this copy, because they would be incomplete.\n\n",
                         ll_checkpoint_label(arena, checkpoint));
        ll_causes_print(out, &view->damage, true);
        return;
    }
    bool estimated = checkpoint->kind == LL_CHECKPOINT_ESTIMATED;
    ll_buffer_printf(out, "%s   %s\n", ll_checkpoint_label(arena, checkpoint),
                     ll_contents_architecture(contents) ? ll_contents_architecture(contents)
                                                        : "(architecture not stated)");
    if (estimated)
        ll_buffer_puts(out, "These are the main tensors that such a checkpoint would hold.\n\n");
    else
        ll_buffer_printf(out, "%s in %s; the files take %s\n\n", ll_plural(arena, layout->tensors, "tensor"),
                         ll_plural(arena, layout->headers.count, "shard"),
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
                      ll_format(arena, "%s per token, and %s for one request of %s, in llama.cpp at f16",
                                ll_size_text(arena, view->cache.bytes_per_token.value),
                                ll_size_text(arena, view->cache.context_bytes.value),
                                ll_plural(arena, view->cache.context.value, "token")));
    if (contents->experts.count)
        print_experts(out, &contents->experts);
    if (contents->census.tensors[LL_CLASS_OTHER])
        ll_print_item(out, "other", COLUMN, some_of(arena, ll_census_unclassed(arena, &contents->census)));
    if (checkpoint->manifest.set_aside.count)
        ll_print_item(out, "not counted", COLUMN, some_of(arena, checkpoint->manifest.set_aside));
    LL_EACH (warning, contents->warnings)
        ll_print_item(out, "warning", COLUMN, warning->text);
    ll_print_item(out, "record", COLUMN,
                  estimated ? "none, because an estimate is never recorded"
                            : ll_format(arena, "%.12s, measured from the headers", checkpoint->census_id.hex));
}
