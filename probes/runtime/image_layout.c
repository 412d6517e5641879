/* An OCI layout folder: its index leads to manifests, and those to configs. */
#include "base/budget.h"
#include "base/file.h"
#include "base/text.h"
#include "probes/runtime/image.h"

enum {
    DEEPEST_INDEX = 4,
    MOST_BLOBS = 4096 /* indexes may list each other many times over */
};

typedef struct {
    ll_arena *arena;
    const char *folder;
    ll_images *images;
    ll_budget budget;
    size_t blobs;
} layout;

static ll_status read_blob(json_t **out, ll_digest *id, layout *it, const json_t *descriptor)
{
    ll_arena *arena = it->arena;
    ll_span bytes;
    ll_digest found;
    LL_TRY(ll_require_at_most(++it->blobs, MOST_BLOBS, "manifests and configs"));
    LL_TRY(ll_digest_parse(id, ll_image__text(descriptor, "digest") ? ll_image__text(descriptor, "digest") : ""));
    LL_TRY(
        ll_file_read(&bytes, arena, ll_format(arena, "%s/blobs/sha256/%s", it->folder, id->hex), LL_IMAGE_FILE_LIMIT));
    it->budget.elsewhere += bytes.size * LL_JSON_HELD_PER_BYTE;
    LL_TRY(ll_budget_check(&it->budget));
    LL_TRY(ll_digest_of(&found, bytes));
    if (!ll_digest_same(&found, id))
        return ll_fail(LL_EINVALID, "blob %.12s does not match its digest", id->hex);
    return ll_image__parse_json(out, arena, bytes);
}

/* `tags` are those that the indexes above gave. */
static ll_status read_index(layout *it, const json_t *index, ll_strings tags, unsigned depth)
{
    ll_arena *arena = it->arena;
    const json_t *entries = json_object_get(index, "manifests");
    LL_TRY(ll_require_at_most(depth + 1, DEEPEST_INDEX, "indexes within each other"));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i), *platform = json_object_get(entry, "platform");
        if (platform && !ll_image__text(platform, "os"))
            continue; /* an attestation */
        ll_image below = {.tags = tags};
        const char *name = ll_image__text(json_object_get(entry, "annotations"), "io.containerd.image.name");
        if (name) {
            below.tags = (ll_strings){0};
            LL_PUSH(arena, below.tags, name);
        }
        json_t *manifest = NULL, *config = NULL;
        ll_digest *digests = below.fact.digests.of;
        ll_status status = read_blob(&manifest, &digests[LL_IMAGE_MANIFEST], it, entry);
        if (status == LL_ENOTFOUND)
            continue; /* a platform that was not saved */
        LL_TRY(status);
        if (json_object_get(manifest, "manifests")) {
            LL_TRY(read_index(it, manifest, below.tags, depth + 1));
            continue;
        }
        LL_TRY(read_blob(&config, &digests[LL_IMAGE_CONFIG], it, json_object_get(manifest, "config")));
        LL_TRY(ll_image__finish(it->images, arena, &below, config, json_object_get(config, "config")));
    }
    return LL_OK;
}

bool ll_is_oci_layout(ll_arena *arena, const char *path)
{
    return ll_exists(ll_path_join(arena, path, "oci-layout"));
}

ll_status ll_image__read_layout(ll_images *out, ll_arena *arena, const char *folder)
{
    layout it = {arena, folder, out, ll_budget_start(arena), 0};
    const char *path = ll_path_join(arena, folder, "index.json");
    json_t *index = NULL;
    ll_span text;
    *out = (ll_images){0};
    LL_TRY(ll_file_read_text(&text, arena, path, LL_IMAGE_FILE_LIMIT));
    LL_TRY_IN(ll_image__parse_json(&index, arena, text), "%s", path);
    LL_TRY_IN(read_index(&it, index, (ll_strings){0}, 0), "%s", folder);
    return out->count ? LL_OK : ll_fail(LL_EINVALID, "the OCI layout %s holds no image", folder);
}
