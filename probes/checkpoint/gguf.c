#include "probes/checkpoint/gguf.h"

#include "base/text.h"
#include "probes/checkpoint/gguf_metadata.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_VERSION = 2,
    NEWEST_VERSION = 3,
    USUAL_ALIGNMENT = 32,
    LONGEST_NAME = 63,
    MOST_DIMENSIONS = 4,
    SHORTEST_TENSOR = 24, /* its record, with no name and no dimensions */
    MOST_TENSORS = 1 << 20
};

/* Where the tensors' data lies, counted from its start. */
typedef struct {
    uint64_t alignment, end, padded_end;
} extent;

static void read_magic(ll_gguf_stream *stream)
{
    ll_span magic = ll_gguf_take(stream, strlen(LL_GGUF_MAGIC));
    if (!magic.size || memcmp(magic.data, LL_GGUF_MAGIC, magic.size) == 0)
        return;
    if (ll_starts_with(ll_copy(stream->arena, stream->fetched.data, ll_min(stream->fetched.size, 64)), LL_LFS_POINTER))
        ll_gguf_damaged(stream, LL_DAMAGE_LFS_POINTER, LL_LFS_DAMAGE);
    ll_gguf_damaged(stream, LL_DAMAGE_HEADER,
                    magic.data[0] == '<' ? "is a web page, not a GGUF file" : "does not begin with a GGUF header");
}

static void read_version(ll_gguf_stream *stream)
{
    uint64_t version = ll_gguf_number(stream, 4);
    if (!version)
        ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "has no GGUF version");
    else if (version % (1 << 16) == 0)
        ll_gguf_unreadable(stream, "it is a big-endian GGUF file, and only little-endian ones can be read");
    else if (version < OLDEST_VERSION || version > NEWEST_VERSION)
        ll_gguf_unreadable(stream, "it is GGUF version %" PRIu64 ", and only versions %d and %d can be read", version,
                           OLDEST_VERSION, NEWEST_VERSION);
}

static ll_maybe count_at(ll_gguf_stream *stream, const json_t *metadata, const char *key, uint64_t most)
{
    const json_t *value = json_object_get(metadata, key);
    if (json_is_integer(value) && (uint64_t)json_integer_value(value) <= most)
        return ll_some((uint64_t)json_integer_value(value));
    if (value)
        ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "has a malformed %s", key);
    return (ll_maybe){0};
}

static void read_split(ll_gguf *out, ll_gguf_stream *stream, const json_t *metadata)
{
    out->parts = ll_max(count_at(stream, metadata, "split.count", UINT16_MAX).value, 1); /* a merged file says 0 */
    if (out->parts == 1)
        return;
    ll_maybe part = count_at(stream, metadata, "split.no", out->parts - 1);
    if (!part.known)
        ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "is one of %" PRIu64 " parts, and has no split.no to say which",
                        out->parts);
    out->part = part.value;
    out->all_tensors = count_at(stream, metadata, "split.tensors.count", INT32_MAX);
}

/* The format's document asks for a multiple of 8, but ggml and the gguf package both want a power of two. */
static uint64_t read_alignment(ll_gguf_stream *stream, const json_t *metadata)
{
    uint64_t alignment = ll_or(count_at(stream, metadata, "general.alignment", UINT32_MAX), USUAL_ALIGNMENT);
    if (alignment && (alignment & (alignment - 1)) == 0)
        return alignment;
    if (alignment && alignment % 8 == 0) {
        stream->irregular = ll_format(
            stream->arena, "has the alignment %" PRIu64 ", and llama.cpp takes only a power of two", alignment);
        return alignment;
    }
    ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "has the impossible alignment %" PRIu64, alignment);
    return USUAL_ALIGNMENT;
}

static const char *read_name(ll_gguf *out, ll_gguf_stream *stream)
{
    size_t known = out->tensors.names.count, position = 0;
    ll_span name = ll_gguf_string(stream);
    if (name.size > LONGEST_NAME)
        ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "has a name for tensor %zu that is not text of at most %d bytes",
                        known + 1, LONGEST_NAME);
    else if (memchr(name.data, 0, name.size) || !ll_is_utf8(name)) /* which ggml takes, and no record can hold */
        ll_gguf_unreadable(stream, "the name of its tensor %zu is not UTF-8 text", known + 1);
    if (!ll_gguf_sound(stream))
        return "";
    const char *text = ll_copy(stream->arena, name.data, name.size);
    stream->status = ll_names_add(&position, &out->tensors, stream->arena, name);
    if (position != known)
        ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "holds %s twice", text);
    return text;
}

/* GGUF lists the innermost dimension first, and a layout lists it last. */
static ll_dimensions read_shape(ll_gguf_stream *stream, const char *name)
{
    ll_dimensions shape = {.rank = ll_gguf_number(stream, 4)};
    if (shape.rank > MOST_DIMENSIONS) {
        ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "gives %s %zu dimensions, of at most %d", name, shape.rank,
                        MOST_DIMENSIONS);
        return (ll_dimensions){0};
    }
    for (size_t i = shape.rank; i > 0; i--)
        if ((shape.sizes[i - 1] = ll_gguf_number(stream, sizeof *shape.sizes)) > LL_BYTES_MAX)
            ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "gives %s a negative dimension", name);
    return shape;
}

static void read_tensor(ll_gguf *out, ll_gguf_stream *stream, extent *data)
{
    ll_arena *arena = stream->arena;
    const char *name = read_name(out, stream);
    ll_dimensions shape = read_shape(stream, name);
    uint64_t type = ll_gguf_number(stream, 4), offset = ll_gguf_number(stream, sizeof offset);
    ll_dtype dtype = LL_F32;
    bool undefined = false;
    if (!ll_dtype_of_ggml(&dtype, type))
        ll_gguf_unreadable(stream,
                           "%s has ggml type %" PRIu64 ", which this version does not know: it is newer, retired, or "
                           "a fork's own",
                           name, type);
    if (offset != data->padded_end)
        ll_gguf_damaged(stream, LL_DAMAGE_OFFSETS, "%s %s: it begins at %s, not at %s",
                        offset < data->end ? "has data that overlaps" : "misplaces", name, ll_count_text(arena, offset),
                        ll_count_text(arena, data->padded_end));
    data->end = ll_add(&undefined, offset, ll_tensor_bytes(&undefined, dtype, &shape));
    data->padded_end = ll_round_up(&undefined, data->end, data->alignment);
    if (undefined)
        ll_gguf_damaged(stream, LL_DAMAGE_OFFSETS, "gives %s a shape that is too large, or not whole %s blocks", name,
                        ll_dtype_name(dtype));
    if (ll_gguf_sound(stream))
        stream->status = ll_tally_add(&out->tally, arena, ll_span_of(name), dtype, &shape);
}

static void measure(ll_gguf *out, ll_gguf_stream *stream, const extent *data)
{
    bool undefined = false;
    uint64_t start = ll_round_up(&undefined, stream->at, data->alignment);
    out->bytes = (ll_span){stream->fetched.data, stream->at};
    out->file_bytes = ll_add(&undefined, start, data->padded_end);
    if (undefined)
        ll_gguf_damaged(stream, LL_DAMAGE_OFFSETS, "describes more data than a file can hold");
    else if (stream->file && data->end && stream->file->size < start + data->end)
        ll_gguf_damaged(stream, LL_DAMAGE_TRUNCATED, "is truncated: it has %s, and its header describes %s",
                        ll_plural(stream->arena, stream->file->size, "byte"),
                        ll_count_text(stream->arena, start + data->end));
}

static ll_status write_metadata(ll_span *out, ll_arena *arena, const json_t *metadata)
{
    char *dumped = json_dumps(metadata, JSON_COMPACT | JSON_SORT_KEYS);
    if (!dumped)
        return ll_fail_memory();
    *out = ll_span_of(ll_copy(arena, dumped, strlen(dumped)));
    free(dumped);
    return ll_arena_status(arena);
}

static ll_status parse(ll_gguf *out, ll_gguf_stream *stream)
{
    json_t *metadata = NULL;
    *out = (ll_gguf){0};
    LL_TRY(ll_json_keep(&metadata, stream->arena, json_object()));
    read_magic(stream);
    read_version(stream);
    uint64_t tensors = ll_gguf_number(stream, sizeof tensors), keys = ll_gguf_number(stream, sizeof keys);
    ll_gguf_metadata(metadata, stream, keys);
    read_split(out, stream, metadata);
    extent data = {.alignment = read_alignment(stream, metadata)};
    ll_gguf_expect(stream, tensors, SHORTEST_TENSOR);
    if (tensors > MOST_TENSORS)
        ll_gguf_unreadable(stream, "it has more than the limit of %s",
                           ll_plural(stream->arena, MOST_TENSORS, "tensor"));
    for (uint64_t i = 0; i < tensors && ll_gguf_sound(stream); i++)
        read_tensor(out, stream, &data);
    if (ll_gguf_sound(stream))
        measure(out, stream, &data);
    out->damage = stream->damage;
    out->irregular = stream->irregular;
    LL_TRY(stream->status);
    return write_metadata(&out->metadata, stream->arena, metadata);
}

ll_status ll_gguf_read(ll_gguf *out, ll_arena *arena, const ll_source *source, const ll_source_file *file)
{
    return parse(out, &(ll_gguf_stream){.arena = arena, .source = source, .file = file});
}

ll_status ll_gguf_parse(ll_gguf *out, ll_arena *arena, ll_span header)
{
    return parse(out, &(ll_gguf_stream){.arena = arena, .fetched = header});
}
