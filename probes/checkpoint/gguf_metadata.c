#include "probes/checkpoint/gguf_metadata.h"

#include "base/text.h"
#include "probes/checkpoint/names.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef enum {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    F32,
    BOOLEAN,
    STRING,
    ARRAY,
    U64,
    I64,
    F64
} value_type;

static const size_t widths[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

enum {
    LONGEST_ARRAY = 1 << 30, /* ggml's own limit */
    DEEPEST = 8,
    MOST_KEYS = 1 << 16,
    SHORTEST_PAIR = 14,
    LONGEST_KEPT_TEXT = 256,
    LONGEST_KEPT_LIST = 4096, /* one figure a layer */
    MOST_KEPT_FIGURES = 1 << 18
};

typedef struct {
    ll_gguf_stream *stream;
    uint64_t figures; /* in the lists that were kept */
} reader;

static value_type read_type(ll_gguf_stream *stream)
{
    uint64_t type = ll_gguf_number(stream, 4);
    if (type < LL_COUNT(widths))
        return (value_type)type;
    ll_gguf_unreadable(stream, "its metadata has a value of type %" PRIu64 ", which this version does not know", type);
    return U8;
}

static json_t *real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *read_number(ll_gguf_stream *stream, value_type type)
{
    union {
        uint64_t bits;
        double value;
    } wide = {ll_gguf_number(stream, widths[type])};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    switch (type) {
    case I8:
        return json_integer((int8_t)wide.bits);
    case I16:
        return json_integer((int16_t)wide.bits);
    case I32:
        return json_integer((int32_t)wide.bits);
    case I64:
        return json_integer((int64_t)wide.bits);
    case F32:
        return real(narrow.value);
    case F64:
        return real(wide.value);
    case BOOLEAN:
        return json_boolean(wide.bits);
    default:
        return wide.bits > LL_BYTES_MAX ? json_null() : json_integer((json_int_t)wide.bits);
    }
}

static bool is_keepable(ll_span text)
{
    return text.size <= LONGEST_KEPT_TEXT && !memchr(text.data, 0, text.size) && ll_is_utf8(text);
}

/* Each of these gives a new value: null for what is passed over, and NULL without memory. */
static json_t *read_array(reader *self, bool wanted, size_t depth)
{
    ll_gguf_stream *stream = self->stream;
    value_type type = read_type(stream);
    uint64_t count = ll_gguf_number(stream, sizeof count);
    if (count > LONGEST_ARRAY)
        ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "has a list of impossible length at byte %s of its header",
                        ll_count_text(stream->arena, stream->at - sizeof count));
    ll_gguf_expect(stream, count, widths[type] ? widths[type] : sizeof count);
    if (depth == DEEPEST)
        ll_gguf_unreadable(stream, "its metadata nests lists deeper than the limit of %d", DEEPEST);
    if (widths[type] && wanted && count <= LONGEST_KEPT_LIST && self->figures + count <= MOST_KEPT_FIGURES) {
        json_t *list = json_array();
        self->figures += count;
        for (uint64_t i = 0; i < count; i++)
            list = ll_json_push(list, read_number(stream, type));
        return list;
    }
    ll_gguf_take(stream, count * widths[type]);
    for (uint64_t i = 0; !widths[type] && i < count && ll_gguf_sound(stream); i++) {
        if (type == STRING)
            ll_gguf_string(stream);
        else
            read_array(self, false, depth + 1);
    }
    return json_null();
}

static json_t *read_value(reader *self, value_type type, bool wanted)
{
    if (type == ARRAY)
        return read_array(self, wanted, 0);
    if (type != STRING)
        return read_number(self->stream, type);
    ll_span text = ll_gguf_string(self->stream);
    return is_keepable(text) ? json_stringn(text.data, text.size) : json_null();
}

/* llama.cpp reads these as one type alone, whatever their value. */
static void check_type(ll_gguf_stream *stream, ll_span key, value_type type)
{
    static const struct {
        const char *key, *name;
        value_type type;
    } fixed[] = {{"general.alignment", "uint32", U32}, {"split.no", "uint16", U16}, {"split.count", "uint16", U16}};
    for (size_t i = 0; i < LL_COUNT(fixed); i++)
        if (type != fixed[i].type && key.size == strlen(fixed[i].key) && memcmp(key.data, fixed[i].key, key.size) == 0)
            stream->irregular = ll_format(stream->arena, "has a %s that is not a %s, on which llama.cpp stops",
                                          fixed[i].key, fixed[i].name);
}

static void read_pair(json_t *kept, reader *self, ll_names *keys)
{
    static const char tokenizer[] = "tokenizer.";
    ll_gguf_stream *stream = self->stream;
    size_t known = keys->names.count, position = 0;
    ll_span key = ll_gguf_string(stream);
    if (!key.size)
        ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "has metadata with no key at byte %s of its header",
                        ll_count_text(stream->arena, stream->at - sizeof(uint64_t)));
    if (!ll_gguf_sound(stream) || (stream->status = ll_names_add(&position, keys, stream->arena, key)) != LL_OK)
        return;
    if (position != known)
        ll_gguf_damaged(stream, LL_DAMAGE_HEADER, "holds the key %.*s twice", (int)ll_min(key.size, 100), key.data);
    bool wanted =
        is_keepable(key) && (key.size < strlen(tokenizer) || memcmp(key.data, tokenizer, strlen(tokenizer)) != 0);
    value_type type = read_type(stream);
    check_type(stream, key, type);
    json_t *value = read_value(self, type, wanted);
    if (!wanted || json_is_null(value) || !ll_gguf_sound(stream))
        json_decref(value);
    else if (json_object_setn_new(kept, key.data, key.size, value) != 0)
        stream->status = ll_fail_memory();
}

void ll_gguf_metadata(json_t *kept, ll_gguf_stream *stream, uint64_t count)
{
    reader self = {.stream = stream};
    ll_names keys = {0};
    ll_gguf_expect(stream, count, SHORTEST_PAIR);
    if (count > MOST_KEYS)
        ll_gguf_unreadable(stream, "its metadata has more than the limit of %s",
                           ll_plural(stream->arena, MOST_KEYS, "key"));
    for (uint64_t i = 0; i < count && ll_gguf_sound(stream); i++)
        read_pair(kept, &self, &keys);
}
