#include "receipts/manifest.h"

static const char *const damage_names[] = {"missing", "truncated", "lfs-pointer", "header", "offsets", "index"};
static const char *const note_names[] = {"bom", "utf-16", "letter-case", "adapter", "irregular"};
static const char *const origin_names[] = {"disk", "hub"};

const char *ll_manifest_name(ll_arena *arena, const ll_manifest *manifest)
{
    return manifest->origin == LL_ORIGIN_HUB ? ll_format(arena, "%s@%s", manifest->location, manifest->commit)
                                             : manifest->location;
}

/* Says whether every digest is known. */
static bool list_digests(ll_buffer *listing, const char *label, const ll_shards *files)
{
    ll_digests digests = {0};
    LL_EACH (file, *files) {
        if (!ll_digest_is_set(&file->content))
            return false;
        LL_PUSH(listing->arena, digests, file->content);
    }
    LL_SORT(digests, ll_digest_compare);
    LL_EACH (digest, digests)
        ll_buffer_printf(listing, "%s %s\n", label, digest->hex);
    return true;
}

ll_status ll_manifest_content(ll_digest *out, ll_arena *arena, const ll_manifest *manifest)
{
    ll_buffer listing = {.arena = arena};
    *out = (ll_digest){{0}};
    ll_buffer_printf(&listing, "layout %s\n", manifest->layout.hex);
    bool known = ll_digest_is_set(&manifest->layout) && list_digests(&listing, "shard", &manifest->shards) &&
                 list_digests(&listing, "beside", &manifest->beside);
    LL_TRY(ll_arena_status(arena));
    return known ? ll_digest_of(out, ll_buffer_span(&listing)) : LL_OK;
}

static json_t *encode_files(const ll_shards *files)
{
    json_t *list = json_array();
    LL_EACH (file, *files)
        list = ll_json_push(list, json_pack("{so so so* so* ss*}", "name", ll_json_text(file->name), "size",
                                            ll_json_decimal(file->size), "header", ll_json_digest(&file->header),
                                            "sha256", ll_json_digest(&file->content), "git_blob",
                                            *file->blob.hex ? file->blob.hex : NULL));
    return list;
}

static ll_shards decode_files(ll_status *status, ll_arena *arena, const json_t *list)
{
    ll_shards files = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        ll_fields file = ll_fields_of(status, json_array_get(list, i));
        LL_PUSH(arena, files,
                (ll_shard){ll_field_text(file, "name", LL_REQUIRED), ll_field_count(file, "size", LL_REQUIRED).value,
                           ll_field_digest(file, "header", LL_OPTIONAL), ll_field_digest(file, "sha256", LL_OPTIONAL),
                           ll_blob_id_read(ll_field_text(file, "git_blob", LL_OPTIONAL))});
    }
    return files;
}

json_t *ll_files_encode(const ll_shards *files)
{
    return files->count ? encode_files(files) : NULL;
}

ll_shards ll_field_files(ll_fields fields, ll_arena *arena, const char *key)
{
    return decode_files(fields.status, arena, ll_field_array(fields, key, LL_OPTIONAL));
}

json_t *ll_manifest_encode(const ll_manifest *manifest)
{
    json_t *damage = json_array(), *notes = manifest->notes.count ? json_array() : NULL;
    LL_EACH (note, manifest->notes)
        notes = ll_json_push(notes, json_pack("{ss so so*}", "kind", note_names[note->kind], "file",
                                              ll_json_text(note->file), "detail", ll_json_text(note->detail)));
    LL_EACH (fault, manifest->damage)
        damage = ll_json_push(damage, json_pack("{ss so so}", "kind", damage_names[fault->kind], "file",
                                                ll_json_text(fault->file), "text", ll_json_text(fault->text)));
    return json_pack("{ss so so* ss* so* so* so so* so* so* so so* so so* so*}", "origin",
                     origin_names[manifest->origin], "location", ll_json_text(manifest->location), "repository",
                     ll_json_text(manifest->repository), "commit", manifest->commit, "endpoint",
                     ll_json_text(manifest->endpoint), "fragment", manifest->fragment ? json_true() : NULL, "shards",
                     encode_files(&manifest->shards), "beside", ll_files_encode(&manifest->beside), "companions",
                     ll_files_encode(&manifest->companions), "index", ll_json_digest(&manifest->index), "set_aside",
                     ll_json_strings(&manifest->set_aside), "notes", notes, "damage", damage, "layout",
                     ll_json_digest(&manifest->layout), "companion_digests",
                     manifest->companion_digests ? json_true() : NULL);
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
        .companion_digests = ll_field_flag(fields, "companion_digests"),
        .index = ll_field_digest(fields, "index", LL_OPTIONAL),
        .set_aside = ll_field_strings(fields, arena, "set_aside"),
    };
    out->shards = decode_files(&status, arena, ll_field_array(fields, "shards", LL_REQUIRED));
    out->beside = ll_field_files(fields, arena, "beside");
    out->companions = ll_field_files(fields, arena, "companions");
    const json_t *notes = ll_field_array(fields, "notes", LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(notes); i++) {
        ll_fields note = ll_fields_of(&status, json_array_get(notes, i));
        size_t kind = ll_field_choice(note, "kind", LL_REQUIRED, note_names, LL_COUNT(note_names));
        LL_PUSH(arena, out->notes,
                (ll_note){(ll_note_kind)kind, ll_field_text(note, "file", LL_REQUIRED),
                          ll_field_text(note, "detail", LL_OPTIONAL)});
    }
    const json_t *damage = ll_field_array(fields, "damage", LL_REQUIRED);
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
