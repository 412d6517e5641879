#include "receipts/layout.h"

#include "base/text.h"
#include "receipts/fields.h"

#include <inttypes.h>

static const char *const container_names[] = {"safetensors", "gguf"};

const char *ll_container_name(ll_container container)
{
    return container_names[container];
}

uint64_t ll_tensor_bytes(bool *undefined, ll_dtype dtype, const ll_dimensions *shape)
{
    ll_block block = ll_dtype_block(dtype);
    uint64_t row = shape->rank ? shape->sizes[shape->rank - 1] : 1, rows = 1;
    for (size_t i = 0; i + 1 < shape->rank; i++)
        rows = ll_mul(undefined, rows, shape->sizes[i]);
    uint64_t bits = ll_mul(undefined, ll_mul(undefined, rows, row / block.elements), block.bits);
    *undefined |= bits % 8 != 0 || row % block.elements != 0;
    return bits / 8;
}

ll_status ll_tensor_group_total(ll_tensor_group *group)
{
    bool undefined = false;
    group->tensor_bytes = ll_tensor_bytes(&undefined, group->dtype, &group->shape);
    group->tensors = 0;
    LL_EACH (run, group->runs) {
        undefined |= run->last < run->first;
        group->tensors = ll_add(&undefined, group->tensors, ll_mul(&undefined, run->last - run->first + 1, run->each));
    }
    group->bytes = ll_mul(&undefined, group->tensors, group->tensor_bytes);
    return ll_bytes_status(undefined, group->pattern);
}

uint64_t ll_tensor_group_count(const ll_tensor_group *group, uint64_t first, uint64_t end)
{
    uint64_t count = 0;
    LL_EACH (run, group->runs) {
        uint64_t from = ll_max(run->first, first), to = ll_min(run->last + 1, end);
        count += to > from ? (to - from) * run->each : 0;
    }
    return count;
}

const char *ll_pattern_name(ll_arena *arena, const char *pattern, uint64_t number)
{
    ll_buffer name = {.arena = arena};
    for (const char *at = pattern; *at; at++) {
        if (*at == '#') {
            ll_buffer_printf(&name, "%" PRIu64, number);
            number = 0;
        } else {
            ll_buffer_add(&name, at, 1);
        }
    }
    return ll_buffer_text(&name);
}

ll_status ll_layout_finish(ll_layout *layout, ll_arena *arena)
{
    bool undefined = false;
    layout->tensors = layout->payload_bytes = 0;
    LL_EACH (group, layout->groups) {
        LL_TRY(ll_tensor_group_total(group));
        layout->tensors = ll_add(&undefined, layout->tensors, group->tensors);
        layout->payload_bytes = ll_add(&undefined, layout->payload_bytes, group->bytes);
    }
    LL_TRY(ll_bytes_status(undefined, "the payload"));

    ll_buffer listing = {.arena = arena};
    LL_SORT(layout->headers, ll_digest_compare);
    ll_buffer_printf(&listing, "config %s\nquant-config %s\n", layout->config.hex, layout->quant_config.hex);
    LL_EACH (header, layout->headers)
        ll_buffer_printf(&listing, "header %s\n", header->hex);
    LL_TRY(ll_arena_status(arena));
    return ll_digest_of(&layout->digest, ll_buffer_span(&listing));
}

static json_t *encode_group(const ll_tensor_group *group)
{
    json_t *shape = json_array(), *runs = json_array();
    for (size_t i = 0; i < group->shape.rank; i++)
        shape = ll_json_push(shape, ll_json_decimal(group->shape.sizes[i]));
    LL_EACH (run, group->runs)
        runs = ll_json_push(runs, json_pack("[ooo]", ll_json_integer(run->first), ll_json_integer(run->last),
                                            ll_json_integer(run->each)));
    return json_pack("{ss ss so so}", "pattern", group->pattern, "dtype", ll_dtype_name(group->dtype), "shape", shape,
                     "runs", runs);
}

json_t *ll_layout_encode(const ll_layout *layout)
{
    json_t *groups = json_array();
    LL_EACH (group, layout->groups)
        groups = ll_json_push(groups, encode_group(group));
    return json_pack("{ss* so* so* so* so so so so so}", "container",
                     layout->container == LL_SAFETENSORS ? NULL : ll_container_name(layout->container), "metadata",
                     ll_json_digest(&layout->metadata), "config", ll_json_digest(&layout->config), "quant_config",
                     ll_json_digest(&layout->quant_config), "headers", ll_json_digests(&layout->headers), "groups",
                     groups, "tensors", ll_json_integer(layout->tensors), "payload_bytes",
                     ll_json_decimal(layout->payload_bytes), "file_bytes", ll_json_decimal(layout->file_bytes));
}

static ll_tensor_group decode_group(ll_arena *arena, ll_container container, ll_fields fields)
{
    ll_tensor_group group = {.pattern = ll_field_text(fields, "pattern", LL_REQUIRED)};
    if (!ll_dtype_find_in(&group.dtype, container, ll_span_of(ll_field_text(fields, "dtype", LL_REQUIRED))))
        ll_fields_reject(fields, "%s has an unknown dtype", group.pattern);
    ll_strings sizes = ll_field_strings(fields, arena, "shape");
    LL_EACH (size, sizes)
        if (group.shape.rank == LL_MOST_DIMENSIONS || ll_parse_count(&group.shape.sizes[group.shape.rank++], *size))
            ll_fields_reject(fields, "%s has a malformed shape", group.pattern);
    const json_t *runs = ll_field_array(fields, "runs", LL_REQUIRED);
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_int_t first = -1, last = -1, each = -1;
        if (json_unpack(json_array_get(runs, i), "[III!]", &first, &last, &each) != 0 || (first | last | each) < 0)
            ll_fields_reject(fields, "%s has a malformed run", group.pattern);
        LL_PUSH(arena, group.runs, (ll_run){(uint64_t)first, (uint64_t)last, (uint64_t)each});
    }
    if (!group.runs.count)
        ll_fields_reject(fields, "%s has no tensors", group.pattern);
    return group;
}

ll_status ll_layout_decode(ll_layout *out, ll_arena *arena, const json_t *predicate)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, predicate);
    *out = (ll_layout){.config = ll_field_digest(fields, "config", LL_OPTIONAL),
                       .quant_config = ll_field_digest(fields, "quant_config", LL_OPTIONAL),
                       .container = (ll_container)ll_field_choice(fields, "container", LL_OPTIONAL, container_names,
                                                                  LL_COUNT(container_names)),
                       .metadata = ll_field_digest(fields, "metadata", LL_OPTIONAL),
                       .file_bytes = ll_field_count(fields, "file_bytes", LL_REQUIRED).value};
    ll_strings headers = ll_field_strings(fields, arena, "headers");
    const json_t *groups = ll_field_array(fields, "groups", LL_REQUIRED);
    for (size_t i = 0; i < json_array_size(groups); i++)
        LL_PUSH(arena, out->groups,
                decode_group(arena, out->container, ll_fields_of(&status, json_array_get(groups, i))));
    LL_TRY(status);
    LL_EACH (text, headers) {
        ll_digest header;
        LL_TRY(ll_digest_parse(&header, *text));
        LL_PUSH(arena, out->headers, header);
    }
    return ll_layout_finish(out, arena);
}
