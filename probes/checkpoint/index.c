#include "probes/checkpoint/index.h"

#include "base/text.h"
#include "probes/checkpoint/scanner.h"
#include "probes/checkpoint/shards.h"

static bool same(ll_span a, ll_span b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static ll_status read_weight_map(ll_index *index, ll_arena *arena, ll_scanner *scanner)
{
    ll_span last = {"", SIZE_MAX};
    size_t shard = 0;
    ll_scan_open(scanner, '{');
    for (ll_span name; ll_scan_member(scanner, &name);) {
        ll_span file = ll_scan_string(scanner);
        if (!same(file, last)) {
            if (memchr(file.data, 0, file.size))
                ll_scan_fault(scanner, "a NUL in a shard's name");
            LL_TRY(ll_names_add(&shard, &index->shards, arena, file));
        }
        if (shard == LL_MOST_SHARDS)
            return ll_fail(LL_ERROR, "it names more than the limit of %s", ll_plural(arena, LL_MOST_SHARDS, "shard"));
        last = file;
        if (shard == index->listings.count)
            LL_PUSH(arena, index->listings, (ll_index_listing){0});
        if (!index->listings.items || shard >= index->listings.count)
            return ll_fail_memory();
        LL_PUSH(arena, index->listings.items[shard], name);
    }
    return LL_OK;
}

ll_status ll_index_parse(ll_index *out, ll_arena *arena, ll_span json)
{
    ll_scanner scanner = ll_scan_start(arena, json);
    *out = (ll_index){0};
    ll_scan_open(&scanner, '{');
    for (ll_span key; ll_scan_member(&scanner, &key);) {
        if (LL_SPAN_IS(key, "weight_map"))
            LL_TRY(read_weight_map(out, arena, &scanner));
        else
            ll_scan_skip(&scanner);
    }
    LL_TRY(ll_scan_finish(&scanner));
    return out->listings.count ? LL_OK : ll_fail(LL_EINVALID, "no tensors under weight_map");
}

static const char *text_of(ll_arena *arena, ll_span name)
{
    return ll_copy(arena, name.data, name.size);
}

static const char *stray(ll_arena *arena, const ll_index *index, ll_span tensor)
{
    for (size_t shard = 0; shard < index->listings.count; shard++)
        LL_EACH (name, index->listings.items[shard])
            if (same(*name, tensor))
                return ll_format(arena, "holds %s, which the index puts in %s", text_of(arena, tensor),
                                 text_of(arena, index->shards.names.items[shard]));
    return ll_format(arena, "holds %s, which the index does not list", text_of(arena, tensor));
}

static ll_status match(const char **fault, ll_arena *arena, ll_arena *scratch, const ll_index *index, size_t shard,
                       const ll_header *header)
{
    const ll_index_listing *listing = &index->listings.items[shard];
    ll_names listed = {0};
    size_t position = 0;
    bool *found = ll_arena_alloc(scratch, listing->count + 1, sizeof *found);
    if (!found)
        return ll_fail_memory();
    LL_TRY(ll_names_reserve(&listed, scratch, listing->count + 1));
    LL_EACH (name, *listing)
        LL_TRY(ll_names_add(&position, &listed, scratch, *name));
    LL_EACH (tensor, header->tensors) {
        bool known = ll_names_find(&position, &listed, tensor->name);
        if (!known || found[position]) {
            *fault = known ? ll_format(arena, "holds %s twice", text_of(arena, tensor->name))
                           : stray(arena, index, tensor->name);
            return LL_OK;
        }
        found[position] = true;
    }
    for (position = 0; position < listed.names.count && !*fault; position++)
        if (!found[position])
            *fault = ll_format(arena, "lacks %s that the index puts in it, such as %s",
                               ll_plural(arena, listed.names.count - header->tensors.count, "tensor"),
                               text_of(arena, listed.names.items[position]));
    return LL_OK;
}

ll_status ll_index_match(const char **fault, ll_arena *arena, const ll_index *index, size_t shard,
                         const ll_header *header)
{
    ll_arena *scratch = NULL;
    *fault = NULL;
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = match(fault, arena, scratch, index, shard, header);
    ll_arena_free(scratch);
    return status;
}
