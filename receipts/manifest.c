#include "receipts/manifest.h"

#include "receipts/fields.h"

static const char *const damage_names[] = {"missing", "truncated", "lfs-pointer", "header", "offsets", "index"};
static const char *const origin_names[] = {"disk", "hub"};

const char *ll_manifest_name(ll_arena *arena, const ll_manifest *manifest)
{
    return manifest->origin == LL_ORIGIN_HUB ? ll_format(arena, "%s@%s", manifest->location, manifest->commit)
                                             : manifest->location;
}

ll_status ll_manifest_content(ll_digest *out, ll_arena *arena, const ll_manifest *manifest)
{
    ll_digests shards = {0};
    ll_buffer listing = {.arena = arena};
    *out = (ll_digest){{0}};
    LL_EACH (shard, manifest->shards) {
        if (!ll_digest_is_set(&shard->content))
            return LL_OK;
        LL_PUSH(arena, shards, shard->content);
    }
    LL_SORT(shards, ll_digest_compare);
    ll_buffer_printf(&listing, "layout %s\n", manifest->layout.hex);
    LL_EACH (shard, shards)
        ll_buffer_printf(&listing, "shard %s\n", shard->hex);
    LL_TRY(ll_arena_status(arena));
    return ll_digest_is_set(&manifest->layout) ? ll_digest_of(out, ll_buffer_span(&listing)) : LL_OK;
}

json_t *ll_manifest_encode(const ll_manifest *manifest)
{
    json_t *shards = json_array(), *damage = json_array();
    LL_EACH (shard, manifest->shards)
        shards = ll_json_push(shards, json_pack("{so so so* so*}", "name", ll_json_text(shard->name), "size",
                                                ll_json_decimal(shard->size), "header", ll_json_digest(&shard->header),
                                                "sha256", ll_json_digest(&shard->content)));
    LL_EACH (fault, manifest->damage)
        damage = ll_json_push(damage, json_pack("{ss so so}", "kind", damage_names[fault->kind], "file",
                                                ll_json_text(fault->file), "text", ll_json_text(fault->text)));
    return json_pack("{ss so so* ss* so* so* so so* so so so*}", "origin", origin_names[manifest->origin], "location",
                     ll_json_text(manifest->location), "repository", ll_json_text(manifest->repository), "commit",
                     manifest->commit, "endpoint", ll_json_text(manifest->endpoint), "fragment",
                     manifest->fragment ? json_true() : NULL, "shards", shards, "index",
                     ll_json_digest(&manifest->index), "set_aside", ll_json_strings(&manifest->set_aside), "damage",
                     damage, "layout", ll_json_digest(&manifest->layout));
}

ll_status ll_manifest_decode(ll_manifest *out, ll_arena *arena, const json_t *predicate)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, predicate);
    ll_origin origin = (ll_origin)ll_field_choice(fields, "origin", LL_REQUIRED, origin_names, LL_COUNT(origin_names));
    *out = (ll_manifest){
        .origin = origin,
        .location = ll_field_text(fields, "location", LL_REQUIRED),
        .repository = ll_field_text(fields, "repository", LL_OPTIONAL),
        .commit = ll_field_text(fields, "commit", origin == LL_ORIGIN_HUB ? LL_REQUIRED : LL_OPTIONAL),
        .endpoint = ll_field_text(fields, "endpoint", LL_OPTIONAL),
        .fragment = ll_field_flag(fields, "fragment"),
        .index = ll_field_digest(fields, "index", LL_OPTIONAL),
        .set_aside = ll_field_strings(fields, arena, "set_aside"),
    };
    const json_t *shards = ll_field_array(fields, "shards", LL_REQUIRED),
                 *damage = ll_field_array(fields, "damage", LL_REQUIRED);
    for (size_t i = 0; i < json_array_size(shards); i++) {
        ll_fields shard = ll_fields_of(&status, json_array_get(shards, i));
        LL_PUSH(arena, out->shards,
                (ll_shard){ll_field_text(shard, "name", LL_REQUIRED), ll_field_count(shard, "size", LL_REQUIRED).value,
                           ll_field_digest(shard, "header", LL_OPTIONAL),
                           ll_field_digest(shard, "sha256", LL_OPTIONAL)});
    }
    for (size_t i = 0; i < json_array_size(damage); i++) {
        ll_fields fault = ll_fields_of(&status, json_array_get(damage, i));
        size_t kind = ll_field_choice(fault, "kind", LL_REQUIRED, damage_names, LL_COUNT(damage_names));
        LL_PUSH(arena, out->damage,
                (ll_damage){(ll_damage_kind)kind, ll_field_text(fault, "file", LL_REQUIRED),
                            ll_field_text(fault, "text", LL_REQUIRED)});
    }
    out->layout = ll_field_digest(fields, "layout", out->damage.count ? LL_OPTIONAL : LL_REQUIRED);
    return status == LL_OK ? ll_arena_status(arena) : status;
}
