#include "probes/index.h"

#include "base/text.h"
#include "probes/scanner.h"

static ll_status read_weight_map(ll_index *index, ll_arena *arena, ll_scanner *scanner)
{
    ll_span last = {"", SIZE_MAX};
    size_t shard = 0, tensor = 0;
    ll_scan_open(scanner, '{');
    for (ll_span name; ll_scan_member(scanner, &name);) {
        ll_span file = ll_scan_string(scanner);
        if (file.size != last.size || memcmp(file.data, last.data, file.size) != 0)
            LL_TRY(ll_names_add(&shard, &index->shards, arena, file));
        last = file;
        LL_TRY(ll_names_add(&tensor, &index->tensors, arena, name));
        if (tensor < index->entries.count) /* as in Python, the last of a repeated key wins */
            index->entries.items[tensor].shard = (uint32_t)shard;
        else
            LL_PUSH(arena, index->entries, (ll_index_entry){.shard = (uint32_t)shard});
    }
    return LL_OK;
}

ll_status ll_index_parse(ll_index *out, ll_arena *arena, ll_span json)
{
    enum {
        USUAL_ENTRY_BYTES = 80
    };
    ll_scanner scanner = ll_scan_start(arena, json);
    *out = (ll_index){.entries = {.capacity = json.size / USUAL_ENTRY_BYTES + 1}};
    out->entries.items = ll_arena_alloc(arena, out->entries.capacity, sizeof *out->entries.items);
    LL_TRY(ll_arena_status(arena));
    LL_TRY(ll_names_reserve(&out->tensors, arena, out->entries.capacity));
    ll_scan_open(&scanner, '{');
    for (ll_span key; ll_scan_member(&scanner, &key);) {
        if (LL_SPAN_IS(key, "weight_map"))
            LL_TRY(read_weight_map(out, arena, &scanner));
        else
            ll_scan_skip(&scanner);
    }
    LL_TRY(ll_scan_finish(&scanner));
    return out->entries.count ? LL_OK : ll_fail(LL_EINVALID, "no tensors under weight_map");
}

static const char *text_of(ll_arena *arena, ll_span name)
{
    return ll_copy(arena, name.data, name.size);
}

static const char *mismatch(const ll_index *index, ll_arena *arena, size_t shard, const ll_index_entry *entry)
{
    if (!entry)
        return ", which the index does not list";
    if (entry->shard == shard)
        return " twice";
    return ll_format(arena, ", which the index puts in %s", text_of(arena, index->shards.names.items[entry->shard]));
}

const char *ll_index_match(ll_index *index, ll_arena *arena, size_t shard, const ll_header *header)
{
    const char *fault = NULL;
    size_t position = 0;
    LL_EACH (tensor, header->tensors) {
        ll_index_entry *entry =
            ll_names_find(&position, &index->tensors, tensor->name) ? &index->entries.items[position] : NULL;
        if (entry && entry->shard == shard && !entry->found)
            entry->found = true;
        else if (!fault)
            fault = ll_format(arena, "holds %s%s", text_of(arena, tensor->name), mismatch(index, arena, shard, entry));
    }
    return fault;
}

const char *ll_index_unmatched(const ll_index *index, ll_arena *arena, size_t shard)
{
    size_t count = 0, first = 0;
    for (size_t i = 0; i < index->entries.count; i++)
        if (index->entries.items[i].shard == shard && !index->entries.items[i].found && !count++)
            first = i;
    if (!count)
        return NULL;
    return ll_format(arena, "lacks %s that the index puts in it, such as %s", ll_plural(arena, count, "tensor"),
                     text_of(arena, index->tensors.names.items[first]));
}

bool ll_index_all_matched(const ll_index *index)
{
    LL_EACH (entry, index->entries)
        if (!entry->found)
            return false;
    return true;
}
