#include "rules/layer.h"

#include "base/text.h"
#include "rules/questions.h"

#include <inttypes.h>
#include <string.h>

static uint64_t count_in(const ll_census_part *part, ll_class class, uint64_t layer)
{
    return part->class == class && part->layered ? ll_tensor_group_count(&part->group, layer, layer + 1) : 0;
}

/* Pieces of a payload whose sum was checked. */
static ll_maybe smallest_layer(const ll_census *census, ll_class class)
{
    uint64_t bytes[LL_MOST_LAYERS] = {0};
    ll_maybe smallest = {0};
    LL_EACH (part, census->parts) {
        if (part->class != class || !part->layered)
            continue;
        LL_EACH (run, part->group.runs)
            for (uint64_t layer = run->first; layer <= ll_min(run->last, LL_MOST_LAYERS - 1); layer++)
                bytes[layer] += run->each * part->group.tensor_bytes;
    }
    for (uint64_t layer = 0; layer < LL_MOST_LAYERS; layer++)
        if (bytes[layer] && (!smallest.known || bytes[layer] < bytes[smallest.value]))
            smallest = ll_some(layer);
    return smallest;
}

static void add_sets(ll_layer *layer, ll_buffer *form, const ll_census *census, ll_class class)
{
    LL_EACH (part, census->parts) {
        const ll_tensor_group *group = &part->group;
        const char *number = strchr(group->pattern, '#');
        uint64_t count = count_in(part, class, layer->number);
        if (!count || !number)
            continue;
        const char *name = ll_format(form->arena, "%.*s%" PRIu64 "%s", (int)(number - group->pattern), group->pattern,
                                     layer->number, number + 1);
        LL_PUSH(form->arena, layer->sets,
                (ll_tensor_set){.name = name, .dtype = group->dtype, .shape = group->shape, .count = count});
        layer->bytes += count * group->tensor_bytes;
        ll_buffer_printf(form, "%s %s %" PRIu64, number + 1, ll_dtype_name(group->dtype), count);
        for (size_t i = 0; i < group->shape.rank; i++)
            ll_buffer_printf(form, " %" PRIu64, group->shape.sizes[i]);
        ll_buffer_puts(form, "\n");
    }
}

static const ll_quant_scheme *scheme_of(const ll_contents *contents, const ll_layer *layer)
{
    return layer->routed ? &contents->quant.experts : &contents->quant.scheme;
}

static void add_config(ll_buffer *form, const ll_contents *contents, const ll_layer *layer)
{
    const ll_quant_scheme *scheme = scheme_of(contents, layer);
    const char *words[] = {contents->quant.name,
                           json_string_value(json_object_get(contents->config.quantization, "checkpoint_format")),
                           json_string_value(json_object_get(contents->config.quantization, "version")),
                           ll_config_text(&contents->config, LL_ACTIVATION_KEYS)};
    for (size_t i = 0; i < LL_COUNT(words); i++)
        ll_buffer_printf(form, "%s ", words[i] ? words[i] : "-");
    ll_buffer_printf(form, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", scheme->bits, scheme->scale_rows,
                     scheme->scale_columns, layer->routed ? contents->experts.active : 1);
}

ll_status ll_layer_find(ll_layer *out, ll_arena *arena, const ll_contents *contents, ll_maybe number)
{
    const ll_census *census = &contents->census;
    ll_buffer form = {.arena = arena};
    ll_maybe usual = smallest_layer(census, LL_CLASS_ROUTED_EXPERTS);
    usual = usual.known ? usual : smallest_layer(census, LL_CLASS_DENSE_MLP);
    if (!usual.known)
        return ll_fail(LL_ENOTFOUND, "no decoder layer has routed experts or an MLP under a name that is known here");
    *out = (ll_layer){.number = ll_or(number, usual.value)};
    add_sets(out, &form, census, LL_CLASS_ROUTED_EXPERTS);
    out->routed = out->sets.count > 0;
    if (!out->routed)
        add_sets(out, &form, census, LL_CLASS_DENSE_MLP);
    out->router = out->sets.count;
    if (out->routed)
        add_sets(out, &form, census, LL_CLASS_ROUTER);
    add_config(&form, contents, out);
    LL_TRY(ll_arena_status(arena));
    if (!out->sets.count)
        return ll_fail(LL_ENOTFOUND,
                       "there is no decoder layer %" PRIu64 " with experts or an MLP; layer %" PRIu64 " is one",
                       out->number, usual.value);
    return ll_digest_of(&out->form, ll_buffer_span(&form));
}

/* The config may name a format that this layer is left out of. */
static const char *format_of(ll_arena *arena, const ll_contents *contents, const ll_layer *layer)
{
    for (size_t i = 0; i < layer->router; i++)
        if (!ll_dtype_is_wide_float(layer->sets.items[i].dtype))
            return ll_quant_format_name(arena, scheme_of(contents, layer));
    return ll_quant_format_name(arena, &(ll_quant_scheme){0});
}

static void ask_of(ll_row *row, ll_arena *arena, const ll_evidence *evidence, const ll_layer *layer)
{
    ll_readings found = {0};
    ll_finding finding = {
        .question = LL_Q_FORMAT_EXECUTES,
        .of = ll_format(arena, "layer %" PRIu64, layer->number),
        .text = ll_format(arena, "Loadline's own kernels run layer %" PRIu64 "'s %s %s on the device", layer->number,
                          format_of(arena, &row->contents, layer), layer->routed ? "experts" : "MLP"),
    };
    LL_EACH (load, evidence->layer_loads)
        if (ll_digest_same(&load->form, &layer->form) && ll_reading_fits(&load->reading, row->device))
            LL_PUSH(arena, found, load->reading);
    ll_finding_weigh(&finding, arena, &found);
    const char *bound =
        layer->bytes > LL_USUAL_MAX_BYTES ? ll_format(arena, " --max-bytes %" PRIu64, layer->bytes) : "";
    /* Another run would not end a conflict, and a question that only informs is never owed. */
    if (finding.answer == LL_ANSWER_UNKNOWN)
        finding.settle_with =
            ll_format(arena, "loadline-load layer %s --layer %" PRIu64 "%s",
                      ll_checkpoint_argument(arena, &row->candidate->checkpoint), layer->number, bound);
    LL_PUSH(arena, row->findings, finding);
}

static bool can_be_loaded(const ll_row *row)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    return checkpoint->kind == LL_CHECKPOINT_READ && checkpoint->manifest.shards.count &&
           ll_ends_with(checkpoint->manifest.shards.items[0].name, ".safetensors") &&
           row->contents.quant.experts.format != LL_FORMAT_UNKNOWN && row->device &&
           row->device->chip.vendor == LL_CHIP_NVIDIA;
}

void ll_layer_ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    bool loaded[LL_MOST_LAYERS] = {false};
    ll_digests asked = {0};
    ll_layer layer;
    if (!can_be_loaded(row) || ll_layer_find(&layer, arena, &row->contents, (ll_maybe){0}) != LL_OK)
        return;
    ask_of(row, arena, evidence, &layer);
    ll_digests_add(&asked, arena, &layer.form);
    LL_EACH (load, evidence->layer_loads)
        if (load->layer < LL_MOST_LAYERS && ll_reading_fits(&load->reading, row->device) &&
            ll_layer_find(&layer, arena, &row->contents, ll_some(load->layer)) == LL_OK)
            loaded[load->layer] |= ll_digest_same(&load->form, &layer.form);
    for (uint64_t number = 0; number < LL_MOST_LAYERS; number++) {
        size_t before = asked.count;
        if (loaded[number] && ll_layer_find(&layer, arena, &row->contents, ll_some(number)) == LL_OK)
            ll_digests_add(&asked, arena, &layer.form);
        if (asked.count > before)
            ask_of(row, arena, evidence, &layer);
    }
}
