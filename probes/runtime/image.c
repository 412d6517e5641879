#include "probes/runtime/image.h"

#include "base/budget.h"
#include "base/file.h"
#include "base/text.h"
#include "receipts/fields.h"

#include <ctype.h>
#include <string.h>

enum {
    MOST_VALUES = 1000000,
    DEEPEST = 64
};

ll_status ll_image__parse_json(json_t **out, ll_arena *arena, ll_span text)
{
    LL_TRY(ll_json_require_within(text, MOST_VALUES, DEEPEST));
    return ll_json_parse(out, arena, text);
}

/* Takes "sha256:HEX" or "NAME@sha256:HEX", and passes over NULL. */
static ll_status add_manifest(ll_image *image, ll_arena *arena, const char *reference)
{
    ll_digest digest;
    if (!reference || ll_equal(reference, "<none>@<none>"))
        return LL_OK;
    LL_TRY(ll_digest_parse(&digest, strchr(reference, '@') ? strchr(reference, '@') + 1 : reference));
    ll_digests_add(&image->manifests, arena, &digest);
    return LL_OK;
}

/* Docker's classic store calls an image by its config's digest, and its containerd store by its manifest's. */
static ll_status read_id(ll_image *image, ll_arena *arena, const char *text, bool containerd)
{
    ll_digest id;
    LL_TRY_IN(ll_digest_parse(&id, text), "the image's id");
    LL_EACH (manifest, image->manifests)
        containerd |= ll_digest_same(manifest, &id);
    image->fact.digests.of[containerd ? LL_IMAGE_MANIFEST : LL_IMAGE_CONFIG] = id;
    if (containerd) {
        ll_digests_add(&image->manifests, arena, &id);
        LL_PUSH(arena, image->notes,
                "Docker's containerd store shows the manifest or index digest as the id, so the config id is unknown");
    }
    return LL_OK;
}

/* Only the sign is kept, never the command. */
static const char *change_at_start(const json_t *settings, ll_arena *arena)
{
    static const char *const lists[] = {"Entrypoint", "Cmd"};
    static const char *const signs[] = {"pip install", "pip3 install", "pip uninstall",
                                        "git apply",   "patch -",      "sed -i"};
    ll_buffer command = {.arena = arena};
    for (size_t i = 0; i < LL_COUNT(lists); i++) {
        const json_t *words = json_object_get(settings, lists[i]);
        for (size_t at = 0; at < json_array_size(words); at++)
            if (json_is_string(json_array_get(words, at)))
                ll_buffer_printf(&command, " %s", json_string_value(json_array_get(words, at)));
    }
    for (size_t i = 0; i < LL_COUNT(signs); i++)
        for (const char *at = ll_buffer_text(&command); (at = strstr(at, signs[i])); at++)
            if (!isalnum((unsigned char)at[-1]))
                return ll_copy(arena, signs[i], strlen(signs[i]) - (ll_ends_with(signs[i], " -") ? 2 : 0));
    return NULL;
}

static ll_status read_container(ll_image *image, ll_arena *arena, const json_t *whole)
{
    const char *name = ll_image__text(whole, "Name"), *tag = ll_image__text(json_object_get(whole, "Config"), "Image");
    image->container = name ? name + (*name == '/') : ll_format(arena, "%.12s", ll_image__text(whole, "Id"));
    image->changed_by = change_at_start(json_object_get(whole, "Config"), arena);
    LL_TRY(add_manifest(image, arena, ll_image__text(whole, "ImageDigest")));
    LL_TRY(add_manifest(image, arena, tag && strchr(tag, '@') ? tag : NULL));
    if (tag && !strstr(tag, "sha256:") && !ll_is_hex(tag, LL_SHORT_ID, LL_DIGEST_LENGTH))
        LL_PUSH(arena, image->tags, tag);
    const json_t *platform = json_object_get(whole, "ImageManifestDescriptor");
    LL_TRY(add_manifest(image, arena, ll_image__text(platform, "digest")));
    return read_id(image, arena, ll_image__text(whole, "Image"),
                   json_is_object(platform) || ll_equal(ll_image__text(whole, "Driver"), "overlayfs"));
}

static ll_status read_image(ll_image *image, ll_arena *arena, const json_t *whole)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, whole);
    ll_strings pulled = ll_field_strings(fields, arena, "RepoDigests");
    image->tags = ll_field_strings(fields, arena, "RepoTags");
    LL_TRY(status);
    LL_TRY(ll_require_at_most(ll_max(pulled.count, image->tags.count), LL_IMAGE_MOST_ITEMS,
                              "tags or digests of one image"));
    LL_EACH (reference, pulled)
        LL_TRY_IN(add_manifest(image, arena, *reference), "RepoDigests");
    LL_TRY(add_manifest(image, arena, ll_image__text(whole, "Digest")));
    return read_id(image, arena, ll_image__text(whole, "Id"),
                   json_is_object(json_object_get(whole, "Descriptor")) ||
                       ll_equal(ll_image__text(json_object_get(whole, "GraphDriver"), "Name"), "overlayfs"));
}

static ll_status read_inspected(ll_images *into, ll_arena *arena, const json_t *whole)
{
    ll_image image = {0};
    const json_t *settings = json_object_get(whole, "Config");
    if (ll_image__text(whole, "Id") && json_object_get(whole, "State") && ll_image__text(whole, "Image")) {
        LL_TRY(read_container(&image, arena, whole));
    } else if (ll_image__text(whole, "Id") && !json_object_get(whole, "State") &&
               (settings || json_object_get(whole, "RootFS") || json_object_get(whole, "RepoTags"))) {
        LL_TRY(read_image(&image, arena, whole));
    } else if (ll_image__text(whole, "Digest") && json_object_get(whole, "Layers")) {
        /* skopeo's RepoTags are all the tags of the repository, not this image's. */
        LL_TRY(add_manifest(&image, arena, ll_image__text(whole, "Digest")));
        settings = whole;
    } else {
        return ll_fail(LL_EINVALID, "it describes no image or container; give the whole output of docker inspect, "
                                    "an OCI config, or an OCI layout folder");
    }
    return ll_image__finish(into, arena, &image, whole, settings);
}

/* An OCI file is named by the digest of its bytes as they were stored. */
static ll_status read_oci(ll_images *into, ll_arena *arena, const json_t *whole, ll_span bytes)
{
    ll_image image = {0};
    const json_t *config = json_object_get(whole, "config");
    ll_digest *digests = image.fact.digests.of;
    bool manifest = ll_image__text(config, "digest") != NULL;
    LL_TRY(ll_digest_of(&digests[manifest ? LL_IMAGE_MANIFEST : LL_IMAGE_CONFIG], bytes));
    if (manifest)
        LL_TRY(ll_digest_parse(&digests[LL_IMAGE_CONFIG], ll_image__text(config, "digest")));
    if (memchr(bytes.data, '\n', bytes.size))
        LL_PUSH(arena, image.notes,
                "the digest is of this file's exact bytes: if a tool reformatted it, no registry knows that digest");
    return ll_image__finish(into, arena, &image, whole, config);
}

ll_status ll_images_parse(ll_images *out, ll_arena *arena, ll_span text)
{
    json_t *root = NULL;
    *out = (ll_images){0};
    if (!text.data[strspn(text.data, " \t\r\n")])
        return ll_fail(LL_EINVALID, "it is empty, as when the command that should have written it failed");
    if (strstr(text.data, "\"payloadType\""))
        return ll_fail(LL_EINVALID,
                       "it is signed: `loadline import` takes a bundle, and --provenance a builder's statement");
    LL_TRY(ll_image__parse_json(&root, arena, text));
    if (json_object_get(root, "rootfs") || ll_image__text(json_object_get(root, "config"), "digest"))
        return read_oci(out, arena, root, text);
    if (json_object_get(root, "manifests"))
        return ll_fail(LL_EINVALID, "it is an index of images; give one platform's config, or the OCI layout folder");
    if (!json_is_array(root))
        return read_inspected(out, arena, root);
    LL_TRY(ll_require_at_most(json_array_size(root), LL_IMAGE_MOST_ITEMS, "images or containers"));
    for (size_t i = 0; i < json_array_size(root); i++)
        LL_TRY(read_inspected(out, arena, json_array_get(root, i)));
    return out->count ? LL_OK : ll_fail(LL_EINVALID, "the list is empty, as when docker inspect finds no such image");
}

ll_status ll_images_read(ll_images *out, ll_arena *arena, const char *path)
{
    ll_span text;
    if (ll_is_oci_layout(arena, path))
        return ll_image__read_layout(out, arena, path);
    LL_TRY(ll_file_read_text(&text, arena, path, LL_IMAGE_FILE_LIMIT));
    LL_TRY_IN(ll_images_parse(out, arena, text), "%s", ll_path_shown(path));
    return LL_OK;
}
