/* A libFuzzer target: a safetensors header, then after a NUL its index. Each is held to what Jansson reads. */
#include "probes/checkpoint/checkpoint.h"
#include "probes/checkpoint/index.h"
#include "probes/checkpoint/scanner.h"
#include "tests/fuzz/support/target.h"

#include <stdlib.h>

static void require(bool promise)
{
    if (!promise)
        abort();
}

static const json_t *load(ll_arena *arena, ll_span text, size_t flags)
{
    json_t *value = json_loadb(text.data, text.size, flags | JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    require(!value || ll_json_keep(&value, arena, value) == LL_OK);
    return value;
}

static bool mentions(ll_span text, const char *word)
{
    return memmem(text.data, text.size, word, strlen(word)) != NULL;
}

/* They differ only over Python's own words, a NUL in a key, and depth. */
static void hold_scanner(ll_arena *arena, ll_span text)
{
    ll_scanner scanner = ll_scan_start(arena, text);
    ll_scan_skip(&scanner);
    bool ours = ll_scan_finish(&scanner) == LL_OK, theirs = load(arena, text, JSON_DECODE_INT_AS_REAL) != NULL;
    if (ours && !theirs)
        require(mentions(text, "NaN") || mentions(text, "Infinity") || mentions(text, "\\u0000"));
    if (theirs && !ours)
        require(strstr(ll_error(), "nesting"));
}

static void hold_header(ll_arena *arena, ll_span text)
{
    ll_header header;
    const json_t *tree = load(arena, text, JSON_REJECT_DUPLICATES);
    if (ll_header_parse(&header, arena, text) != LL_OK || header.damage.text || !tree)
        return;
    require(header.tensors.count + (json_object_get(tree, "__metadata__") != NULL) == json_object_size(tree));
    uint64_t end = 0;
    LL_EACH (tensor, header.tensors) {
        const json_t *pair =
            json_object_get(json_object_getn(tree, tensor->name.data, tensor->name.size), "data_offsets");
        require(pair && tensor->begin == end);
        require(tensor->begin == (uint64_t)json_integer_value(json_array_get(pair, 0)));
        require(tensor->end == (uint64_t)json_integer_value(json_array_get(pair, 1)));
        end = tensor->end;
    }
    require(end == header.data_bytes);
}

static void hold_index(ll_arena *arena, ll_span text)
{
    ll_index index;
    const json_t *map = json_object_get(load(arena, text, JSON_REJECT_DUPLICATES), "weight_map");
    size_t count = 0;
    if (ll_index_parse(&index, arena, text) != LL_OK || !map)
        return;
    for (size_t shard = 0; shard < index.listings.count; shard++)
        LL_EACH (name, index.listings.items[shard]) {
            const json_t *file = json_object_getn(map, name->data, name->size);
            ll_span ours = index.shards.names.items[shard];
            require(file && json_string_length(file) == ours.size &&
                    memcmp(json_string_value(file), ours.data, ours.size) == 0);
            count++;
        }
    require(count == json_object_size(map));
}

/* The files are the shard, with its length in front, and the index. Nothing may ask for a weight. */
static ll_status read_input(void *out, ll_arena *arena, const ll_source *source, const ll_source_file *file,
                            uint64_t offset, size_t size)
{
    const ll_span *content = (const ll_span *)source->context + (file - source->files.items);
    (void)arena;
    require(offset + size <= content->size);
    memcpy(out, content->data + offset, size);
    return LL_OK;
}

/* What is sound must make a record that reads back, and whose totals are the header's. */
static void hold_checkpoint(ll_arena *arena, ll_span json, ll_span index)
{
    ll_buffer shard = {.arena = arena};
    ll_header header = {0};
    ll_observation seen;
    ll_layout decoded;
    json_t *record = NULL;
    for (size_t i = 0; i < LL_LENGTH_BYTES; i++)
        ll_buffer_add(&shard, &(unsigned char){(unsigned char)((uint64_t)json.size >> 8 * i)}, 1);
    ll_buffer_add(&shard, json.data, json.size);
    if (ll_header_parse(&header, arena, json) != LL_OK)
        return;
    ll_span contents[] = {ll_buffer_span(&shard), index};
    ll_source source = {.location = "m", .threads = 1, .read = read_input, .context = contents};
    LL_PUSH(arena, source.files, (ll_source_file){.name = "a.safetensors", .size = shard.size + header.data_bytes});
    if (index.size)
        LL_PUSH(arena, source.files, (ll_source_file){.name = "model.safetensors.index.json", .size = index.size});
    if (ll_checkpoint_observe(&seen, arena, &source) != LL_OK || seen.manifest.damage.count)
        return;
    require(ll_json_keep(&record, arena, ll_layout_encode(&seen.layout)) == LL_OK);
    require(ll_layout_decode(&decoded, arena, record) == LL_OK);
    require(decoded.tensors == header.tensors.count && decoded.payload_bytes == header.data_bytes);
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    ll_span header = ll_span_of(input.data), index = ll_span_of(input.data + ll_min(header.size + 1, input.size));
    hold_scanner(arena, header);
    hold_header(arena, header);
    hold_index(arena, index);
    hold_checkpoint(arena, header, index);
}
