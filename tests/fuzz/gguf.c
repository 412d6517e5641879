/* A libFuzzer target: any bytes as the start of a GGUF file, through the census to the cache. */
#include "probes/checkpoint/checkpoint.h"
#include "rules/engine/llama_cpp/gguf_cache.h"
#include "tests/fuzz/support/target.h"

#include <stdlib.h>
#include <string.h>

/* Zeros follow the input, as in a sparse file. */
static ll_status read_input(void *out, ll_arena *arena, const ll_source *source, const ll_source_file *file,
                            uint64_t offset, size_t size)
{
    const ll_span *input = source->context;
    (void)arena;
    if (offset + size > file->size)
        abort();
    memset(out, 0, size);
    if (offset < input->size)
        memcpy(out, input->data + offset, ll_min(size, input->size - offset));
    return LL_OK;
}

/* What was read must make a record, and be derived again from its header. */
static void hold_to_record(ll_arena *arena, const ll_observation *seen)
{
    ll_layout decoded, again = {.container = LL_GGUF};
    ll_carriers headers = {0};
    json_t *record = NULL, *derived = NULL;
    LL_PUSH(arena, headers, seen->carriers.items[0]);
    if (ll_json_keep(&record, arena, ll_layout_encode(&seen->layout)) || ll_layout_decode(&decoded, arena, record) ||
        ll_checkpoint_derive(&again, arena, &headers) || ll_json_keep(&derived, arena, ll_layout_encode(&again)) ||
        !json_equal(record, derived))
        abort();
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    ll_source source = {.location = "m", .only = "m", .container = LL_GGUF, .read = read_input, .context = &input};
    ll_observation seen;
    ll_contents contents;
    ll_assessment assessment;
    LL_PUSH(arena, source.files, (ll_source_file){.name = "m", .size = input.size % 2 ? input.size : 16 * LL_MIB});
    if (ll_checkpoint_observe(&seen, arena, &source) == LL_OK && !seen.manifest.damage.count) {
        ll_checkpoint checkpoint = {
            .kind = LL_CHECKPOINT_READ, .manifest = seen.manifest, .layout = seen.layout, .config = seen.config};
        hold_to_record(arena, &seen);
        if (ll_contents_derive(&contents, arena, &checkpoint, NULL) == LL_OK)
            ll_gguf_assess(&assessment, arena, &contents, &(ll_gguf_serving){0});
    }
}
