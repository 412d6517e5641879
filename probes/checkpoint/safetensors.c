#include "probes/checkpoint/safetensors.h"

#include "base/text.h"
#include "probes/checkpoint/scanner.h"

#include <inttypes.h>

typedef struct {
    ll_extent extent;
    ll_span dtype;
    ll_dimensions shape;
    size_t rank; /* may be more than the shape holds */
    bool has_shape, has_offsets;
} entry;

static void read_shape(entry *out, ll_scanner *scanner)
{
    out->has_shape = true;
    ll_scan_open(scanner, '[');
    for (; ll_scan_item(scanner); out->rank++)
        out->shape.sizes[ll_min(out->rank, LL_MOST_DIMENSIONS - 1)] = ll_scan_count(scanner);
    out->shape.rank = ll_min(out->rank, LL_MOST_DIMENSIONS);
}

static void read_offsets(entry *out, ll_scanner *scanner)
{
    size_t count = 0;
    ll_scan_open(scanner, '[');
    for (; ll_scan_item(scanner); count++)
        *(count ? &out->extent.end : &out->extent.begin) = ll_scan_count(scanner);
    out->has_offsets = count == 2;
}

static void read_entry(entry *out, ll_scanner *scanner)
{
    ll_scan_open(scanner, '{');
    for (ll_span key; ll_scan_member(scanner, &key);) {
        bool dtype = LL_SPAN_IS(key, "dtype"), shape = LL_SPAN_IS(key, "shape"),
             offsets = LL_SPAN_IS(key, "data_offsets");
        if ((dtype && out->dtype.data) || (shape && out->has_shape) || (offsets && out->has_offsets))
            ll_scan_fault(scanner, "a tensor with one field twice");
        else if (dtype)
            out->dtype = ll_scan_string(scanner);
        else if (shape)
            read_shape(out, scanner);
        else if (offsets)
            read_offsets(out, scanner);
        else
            ll_scan_skip(scanner);
    }
    if (!out->dtype.data || !out->has_shape || !out->has_offsets)
        ll_scan_fault(scanner, "a tensor without a dtype, a shape or two offsets");
}

/* Whether it maps texts to texts, as the library wants. */
static bool read_metadata(ll_scanner *scanner)
{
    bool texts = true;
    if (ll_scan_null(scanner))
        return true;
    if (ll_scan_peek(scanner) != '{') {
        ll_scan_skip(scanner);
        return false;
    }
    ll_scan_open(scanner, '{');
    for (ll_span key; ll_scan_member(scanner, &key); ll_scan_skip(scanner))
        texts &= ll_scan_peek(scanner) == '"';
    return texts;
}

static const char *name_of(ll_arena *arena, const ll_extent *tensor)
{
    return ll_copy(arena, tensor->name.data, tensor->name.size);
}

static ll_status add_entry(ll_header *header, ll_arena *arena, const entry *tensor)
{
    ll_dtype dtype = LL_U8;
    bool undefined = false;
    if (!ll_dtype_find(&dtype, tensor->dtype))
        return ll_fail(LL_ERROR, "%s has the dtype '%s', which this Loadline does not know",
                       name_of(arena, &tensor->extent), ll_copy(arena, tensor->dtype.data, tensor->dtype.size));
    if (tensor->rank > LL_MOST_DIMENSIONS)
        return ll_fail(LL_ERROR, "%s has more than the limit of %d dimensions", name_of(arena, &tensor->extent),
                       LL_MOST_DIMENSIONS);
    uint64_t bytes = ll_tensor_bytes(&undefined, dtype, &tensor->shape);
    if (undefined || tensor->extent.end < tensor->extent.begin || tensor->extent.end - tensor->extent.begin != bytes) {
        header->damage = (ll_damage){
            .kind = LL_DAMAGE_OFFSETS,
            .text = ll_format(arena, "gives %s the offsets %" PRIu64 " to %" PRIu64 ", but its shape and dtype make %s",
                              name_of(arena, &tensor->extent), tensor->extent.begin, tensor->extent.end,
                              undefined ? "no whole number of bytes below 2^63" : ll_plural(arena, bytes, "byte"))};
        return LL_OK;
    }
    LL_PUSH(arena, header->tensors, tensor->extent);
    return ll_tally_add(&header->tally, arena, tensor->extent.name, dtype, &tensor->shape);
}

static int compare_extents(const void *left, const void *right)
{
    const ll_extent *a = left, *b = right;
    return a->begin != b->begin ? (a->begin > b->begin) - (a->begin < b->begin) : (a->end > b->end) - (a->end < b->end);
}

/* The first tensor that does not begin where the one before it ends, or NULL. */
static const ll_extent *first_misplaced(ll_header *header)
{
    header->data_bytes = 0;
    LL_EACH (tensor, header->tensors) {
        if (tensor->begin != header->data_bytes)
            return tensor;
        header->data_bytes = tensor->end;
    }
    return NULL;
}

static void check_offsets(ll_header *header, ll_arena *arena)
{
    if (!first_misplaced(header)) /* most writers list them in order */
        return;
    LL_SORT(header->tensors, compare_extents);
    const ll_extent *tensor = first_misplaced(header);
    if (!tensor)
        return;
    header->damage.kind = LL_DAMAGE_OFFSETS;
    if (tensor->begin < header->data_bytes)
        header->damage.text =
            ll_format(arena, "has overlapping offsets: %s begins at %" PRIu64 ", before %s ends at %" PRIu64,
                      name_of(arena, tensor), tensor->begin, name_of(arena, tensor - 1), header->data_bytes);
    else
        header->damage.text =
            ll_format(arena, "has a hole of %s in its offsets before %s",
                      ll_plural(arena, tensor->begin - header->data_bytes, "byte"), name_of(arena, tensor));
}

ll_status ll_header_parse(ll_header *out, ll_arena *arena, ll_span json)
{
    enum {
        USUAL_ENTRY_BYTES = 100
    };
    ll_scanner scanner = ll_scan_start(arena, json);
    bool has_metadata = false;
    *out = (ll_header){.tensors = {.capacity = json.size / USUAL_ENTRY_BYTES + 1}};
    out->tensors.items = ll_arena_alloc(arena, out->tensors.capacity, sizeof *out->tensors.items);
    LL_TRY(ll_arena_status(arena));

    ll_scan_open(&scanner, '{');
    for (ll_span name; !out->damage.text && ll_scan_member(&scanner, &name);) {
        entry tensor = {.extent.name = name};
        if (LL_SPAN_IS(name, "__metadata__")) {
            if (!read_metadata(&scanner) || has_metadata)
                out->irregular =
                    "has a __metadata__ that is not one map of texts, on which the safetensors library stops";
            has_metadata = true;
            continue;
        }
        read_entry(&tensor, &scanner);
        if (!scanner.fault)
            LL_TRY(add_entry(out, arena, &tensor));
    }
    if (!out->damage.text && ll_scan_finish(&scanner) != LL_OK)
        out->damage =
            (ll_damage){.kind = LL_DAMAGE_HEADER, .text = ll_format(arena, "has a malformed header: %s", ll_error())};
    if (!out->damage.text)
        check_offsets(out, arena);
    return ll_arena_status(arena);
}
