#include "receipts/seal.h"

#include "base/text.h"

bool ll_stamp_same(const ll_stamp *a, const ll_stamp *b)
{
    return ll_equal(a->name, b->name) && a->size == b->size && a->inode == b->inode &&
           a->modified_ns == b->modified_ns && a->changed_ns == b->changed_ns;
}

bool ll_seal_holds(const ll_seal *seal, const ll_digest *layout, const ll_stamps *present)
{
    bool same = ll_digest_same(&seal->layout, layout) && present->count && present->count == seal->shards.count;
    for (size_t i = 0; same && i < present->count; i++)
        same = ll_stamp_same(&seal->shards.items[i], &present->items[i]);
    return same;
}

ll_status ll_seal_content(ll_digest *out, ll_arena *arena, const ll_seal *seal)
{
    ll_manifest manifest = {.layout = seal->layout};
    LL_EACH (shard, seal->shards) {
        ll_shards *files = shard->beside ? &manifest.beside : &manifest.shards;
        LL_PUSH(arena, *files, (ll_shard){.content = shard->content});
    }
    return ll_manifest_content(out, arena, &manifest);
}

json_t *ll_stamp_encode(const ll_stamp *stamp)
{
    return json_pack("{so so so so so so so* so*}", "name", ll_json_text(stamp->name), "size",
                     ll_json_decimal(stamp->size), "inode", ll_json_decimal(stamp->inode), "mtime_ns",
                     ll_json_decimal(stamp->modified_ns), "ctime_ns", ll_json_decimal(stamp->changed_ns), "device",
                     ll_json_decimal(stamp->device), "sha256", ll_json_digest(&stamp->content), "beside",
                     stamp->beside ? json_true() : NULL);
}

json_t *ll_seal_encode(const ll_seal *seal)
{
    json_t *shards = json_array();
    LL_EACH (shard, seal->shards)
        shards = ll_json_push(shards, ll_stamp_encode(shard));
    return json_pack("{so so so}", "location", ll_json_text(seal->location), "layout", ll_json_digest(&seal->layout),
                     "shards", shards);
}

ll_stamps ll_field_stamps(ll_fields fields, ll_arena *arena, const char *key, ll_need digests)
{
    ll_stamps stamps = {0};
    const json_t *list = ll_field_array(fields, key, LL_REQUIRED);
    for (size_t i = 0; i < json_array_size(list); i++) {
        ll_fields shard = ll_fields_of(fields.status, json_array_get(list, i));
        LL_PUSH(arena, stamps,
                (ll_stamp){.name = ll_field_text(shard, "name", LL_REQUIRED),
                           .size = ll_field_count(shard, "size", LL_REQUIRED).value,
                           .inode = ll_field_count(shard, "inode", LL_REQUIRED).value,
                           .modified_ns = ll_field_count(shard, "mtime_ns", LL_REQUIRED).value,
                           .changed_ns = ll_field_count(shard, "ctime_ns", LL_REQUIRED).value,
                           .device = ll_field_count(shard, "device", LL_REQUIRED).value,
                           .content = ll_field_digest(shard, "sha256", digests),
                           .beside = ll_field_flag(shard, "beside")});
    }
    return stamps;
}

ll_seal ll_field_seal(ll_fields fields, ll_arena *arena, const ll_record *record)
{
    ll_seal seal = {.location = ll_field_text(fields, "location", LL_REQUIRED),
                    .layout = ll_field_digest(fields, "layout", LL_REQUIRED),
                    .shards = ll_field_stamps(fields, arena, "shards", LL_REQUIRED),
                    .by_launch = record->kind == LL_KIND_ENGINE_LAUNCH,
                    .record = record->id};
    if (!seal.shards.count)
        ll_fields_reject(fields, "a seal needs at least one shard");
    return seal;
}
