#include "probes/image.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "receipts/canonical.h"
#include "receipts/identity.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_BYTES = 16 << 20,
    DEEPEST_INDEX = 4
};

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text && !ll_equal(text, "unknown") ? text : NULL;
}

static size_t without_last_slashes(const char *path)
{
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    return length;
}

bool ll_paths_nest(const char *a, const char *b)
{
    size_t shared = ll_min(without_last_slashes(a), without_last_slashes(b));
    return strncmp(a, b, shared) == 0 && (!a[shared] || a[shared] == '/') && (!b[shared] || b[shared] == '/');
}

bool ll_mount_may_overlay(const char *destination)
{
    static const char *const code[] = {"*-packages*", "*/lib/python*", "*.py",           "*.pth",        "*.so",
                                       "*/vllm",      "*/vllm/*",      "*venv",          "*venv/lib*",   "*conda",
                                       "*conda3",     "*conda*/lib",   "*/.local",       "*/.local/lib", "/usr",
                                       "/usr/lib",    "/usr/local",    "/usr/local/lib", "/opt"};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)ll_min(without_last_slashes(destination), PATH_MAX), destination);
    for (size_t i = 0; i < LL_COUNT(code); i++)
        if (fnmatch(code[i], path, 0) == 0)
            return !strstr(path, "/.cache") && !strstr(path, "/.config");
    return false;
}

/* A secret can have any name, so only variables that describe a build keep their values. */
static ll_status keep_environment(json_t **out, ll_arena *arena, const json_t *entries)
{
    LL_TRY(ll_json_keep(out, arena, json_object()));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *entry = json_string_value(json_array_get(entries, i)), *value = LL_REDACTED;
        if (!entry || !strchr(entry, '='))
            continue;
        const char *name = ll_copy(arena, entry, strcspn(entry, "="));
        if (!ll_names_a_secret(name) &&
            ll_matches_any(arena, name, "VLLM_* *_VERSION *_ARCH_LIST PATH PYTHONPATH LD_LIBRARY_PATH LD_PRELOAD"))
            LL_TRY(ll_redact(&value, arena, ll_span_of(entry + strlen(name) + 1)));
        if (json_object_set_new(*out, name, ll_json_text(value)) != 0)
            return ll_fail_memory();
    }
    return LL_OK;
}

/* Labels of other tools hold whole command lines and configurations. */
static ll_status keep_labels(json_t **out, ll_arena *arena, json_t *labels)
{
    LL_TRY(ll_json_keep(out, arena, json_object()));
    const char *name = NULL;
    const json_t *label = NULL;
    json_object_foreach (labels, name, label) {
        const char *value = LL_REDACTED;
        if (json_is_string(label) && !ll_names_a_secret(name) &&
            ll_matches_any(arena, name, "org.opencontainers.image.* *vllm*"))
            LL_TRY(ll_redact(&value, arena, ll_span_of(json_string_value(label))));
        if (json_object_set_new(*out, name, ll_json_text(value)) != 0)
            return ll_fail_memory();
    }
    return LL_OK;
}

/* "0.19.0" from "v0.19.0" or "vllm/vllm-openai:v0.19.0-aarch64"; NULL from "latest". */
static const char *version_in(ll_arena *arena, const char *text)
{
    if (!text)
        return NULL;
    text = strrchr(text, ':') ? strrchr(text, ':') + 1 : text;
    text += *text == 'v';
    return isdigit((unsigned char)*text) && strchr(text, '.') ? ll_copy(arena, text, strcspn(text, "- ")) : NULL;
}

/* "vLLM 0.20.1" in the prose of a label that is named for vLLM. */
static const char *version_mentioned(ll_arena *arena, json_t *labels)
{
    const char *name = NULL, *version = NULL;
    const json_t *label = NULL;
    json_object_foreach (labels, name, label) {
        const char *at = strcasestr(json_string_value(label), "vllm ");
        if (!version && at && strstr(name, "vllm"))
            version = version_in(arena, ll_copy(arena, at + strlen("vllm "), strcspn(at + strlen("vllm "), " ,;)")));
    }
    return version;
}

/* The generic labels are inherited from base images, or describe an overlay's own repository, so they rarely count. */
static void read_claims(ll_image *image, ll_arena *arena, const json_t *environment, json_t *labels)
{
    const char *versions[] = {text_at(environment, "VLLM_VERSION_OVERRIDE"), text_at(environment, "VLLM_VERSION"),
                              text_at(labels, "com.nvidia.vllm.version"), text_at(environment, "VLLM_IMAGE_TAG"),
                              text_at(labels, "ai.vllm.image.tag")};
    ll_runtime_fact *fact = &image->fact;
    for (size_t i = 0; i < LL_COUNT(versions) && !fact->version; i++)
        fact->version = version_in(arena, versions[i]);

    const char *source = text_at(labels, "org.opencontainers.image.source");
    bool of_vllm = source && ll_matches_any(arena, source, "*/vllm */vllm.git */vllm/");
    image->repository = of_vllm ? source : NULL;
    const char *generic = text_at(labels, "org.opencontainers.image.version");
    if (!fact->version && generic && (of_vllm || strstr(generic, "vllm")) &&
        ll_matches_any(arena, generic, "*[0-9].[0-9]*.[0-9]*"))
        fact->version = version_in(arena, generic);
    if (!fact->version)
        fact->version = version_mentioned(arena, labels);
    LL_EACH (tag, image->tags)
        if (!fact->version && ll_matches_any(arena, *tag, "vllm/vllm-openai*:v* */vllm/vllm-openai*:v*"))
            fact->version = version_in(arena, *tag);

    const char *commits[] = {text_at(environment, "VLLM_BUILD_COMMIT"), text_at(labels, "ai.vllm.build.commit"),
                             of_vllm ? text_at(labels, "org.opencontainers.image.revision") : NULL,
                             ll_version_commit(arena, fact->version)};
    for (size_t i = 0; i < LL_COUNT(commits) && !fact->commit; i++)
        fact->commit = commits[i] && ll_is_hex(commits[i], 7, LL_DIGEST_LENGTH) ? commits[i] : NULL;
}

static void read_mounts(ll_image *image, ll_arena *arena, const json_t *mounts, const char *python_path)
{
    ll_strings searched = ll_split(arena, python_path ? python_path : "", ":");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const char *at = text_at(json_array_get(mounts, i), "Destination");
        bool overlays = at && ll_mount_may_overlay(at);
        LL_EACH (folder, searched)
            overlays |= at && ll_paths_nest(at, *folder);
        if (overlays)
            LL_PUSH(arena, image->mounts, at);
    }
}

/* `settings` holds Env and Labels. Command lines, health checks and history are not kept at all: secrets hide there. */
static ll_status finish(ll_images *into, ll_arena *arena, ll_image *image, const json_t *whole, const json_t *settings)
{
    static const char *const copied[] = {"Id",     "RepoTags", "RepoDigests",  "Digest",       "Image",  "ImageDigest",
                                         "Driver", "Name",     "Architecture", "architecture", "RootFS", "rootfs"};
    json_t *environment = NULL, *labels = NULL, *kept = NULL;
    LL_TRY(keep_environment(&environment, arena, json_object_get(settings, "Env")));
    LL_TRY(keep_labels(&labels, arena, json_object_get(settings, "Labels")));
    read_claims(image, arena, environment, labels);
    const json_t *entry = json_object_get(settings, "Entrypoint");
    for (size_t i = 0; i < json_array_size(entry); i++) {
        const char *word = json_string_value(json_array_get(entry, i));
        image->starts_engine |= word && ll_matches_any(arena, word, "vllm */vllm vllm.*");
    }
    read_mounts(image, arena, json_object_get(whole, "Mounts"), text_at(environment, "PYTHONPATH"));
    if (image->manifests.count && !ll_digest_is_set(&image->fact.digests.of[LL_IMAGE_MANIFEST]))
        image->fact.digests.of[LL_IMAGE_MANIFEST] = image->manifests.items[0];

    json_t *fields =
        json_pack("{sO sO so}", "Env", environment, "Labels", labels, "Mounts", ll_json_strings(&image->mounts));
    for (size_t i = 0; i < LL_COUNT(copied); i++)
        if (json_object_get(whole, copied[i]))
            fields = ll_json_put(fields, copied[i], json_incref(json_object_get(whole, copied[i])));
    LL_TRY(ll_json_keep(&kept, arena, fields));
    LL_TRY(ll_canonical(&image->kept.bytes, arena, kept));
    LL_TRY(ll_digest_of(&image->kept.id, image->kept.bytes));
    LL_PUSH(arena, *into, *image);
    return ll_arena_status(arena);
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
    const char *name = text_at(whole, "Name"), *tag = text_at(json_object_get(whole, "Config"), "Image");
    image->container = name ? name + (*name == '/') : ll_format(arena, "%.12s", text_at(whole, "Id"));
    image->changed_by = change_at_start(json_object_get(whole, "Config"), arena);
    LL_TRY(add_manifest(image, arena, text_at(whole, "ImageDigest")));
    LL_TRY(add_manifest(image, arena, tag && strchr(tag, '@') ? tag : NULL));
    if (tag && !strstr(tag, "sha256:") && !ll_is_hex(tag, LL_SHORT_ID, LL_DIGEST_LENGTH))
        LL_PUSH(arena, image->tags, tag);
    const json_t *platform = json_object_get(whole, "ImageManifestDescriptor");
    LL_TRY(add_manifest(image, arena, text_at(platform, "digest")));
    return read_id(image, arena, text_at(whole, "Image"),
                   json_is_object(platform) || ll_equal(text_at(whole, "Driver"), "overlayfs"));
}

static ll_status read_image(ll_image *image, ll_arena *arena, const json_t *whole)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, whole);
    ll_strings pulled = ll_field_strings(fields, arena, "RepoDigests");
    image->tags = ll_field_strings(fields, arena, "RepoTags");
    LL_TRY(status);
    LL_EACH (reference, pulled)
        LL_TRY_IN(add_manifest(image, arena, *reference), "RepoDigests");
    LL_TRY(add_manifest(image, arena, text_at(whole, "Digest")));
    return read_id(image, arena, text_at(whole, "Id"),
                   json_is_object(json_object_get(whole, "Descriptor")) ||
                       ll_equal(text_at(json_object_get(whole, "GraphDriver"), "Name"), "overlayfs"));
}

static ll_status read_inspected(ll_images *into, ll_arena *arena, const json_t *whole)
{
    ll_image image = {0};
    const json_t *settings = json_object_get(whole, "Config");
    if (text_at(whole, "Id") && json_object_get(whole, "State") && text_at(whole, "Image")) {
        LL_TRY(read_container(&image, arena, whole));
    } else if (text_at(whole, "Id") && !json_object_get(whole, "State") &&
               (settings || json_object_get(whole, "RootFS") || json_object_get(whole, "RepoTags"))) {
        LL_TRY(read_image(&image, arena, whole));
    } else if (text_at(whole, "Digest") && json_object_get(whole, "Layers")) {
        /* skopeo's RepoTags are all the tags of the repository, not this image's. */
        LL_TRY(add_manifest(&image, arena, text_at(whole, "Digest")));
        settings = whole;
    } else {
        return ll_fail(LL_EINVALID, "it describes no image or container; give the whole output of docker inspect, "
                                    "an OCI config, or an OCI layout folder");
    }
    return finish(into, arena, &image, whole, settings);
}

/* An OCI file is named by the digest of its bytes as they were stored. */
static ll_status read_oci(ll_images *into, ll_arena *arena, const json_t *whole, ll_span bytes)
{
    ll_image image = {0};
    const json_t *config = json_object_get(whole, "config");
    ll_digest *digests = image.fact.digests.of;
    bool manifest = text_at(config, "digest") != NULL;
    LL_TRY(ll_digest_of(&digests[manifest ? LL_IMAGE_MANIFEST : LL_IMAGE_CONFIG], bytes));
    if (manifest)
        LL_TRY(ll_digest_parse(&digests[LL_IMAGE_CONFIG], text_at(config, "digest")));
    if (memchr(bytes.data, '\n', bytes.size))
        LL_PUSH(arena, image.notes,
                "the digest is of this file's exact bytes: if a tool reformatted it, no registry knows that digest");
    return finish(into, arena, &image, whole, config);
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
    LL_TRY(ll_json_parse(&root, arena, text));
    if (json_object_get(root, "rootfs") || text_at(json_object_get(root, "config"), "digest"))
        return read_oci(out, arena, root, text);
    if (json_object_get(root, "manifests"))
        return ll_fail(LL_EINVALID, "it is an index of images; give one platform's config, or the OCI layout folder");
    if (!json_is_array(root))
        return read_inspected(out, arena, root);
    for (size_t i = 0; i < json_array_size(root); i++)
        LL_TRY(read_inspected(out, arena, json_array_get(root, i)));
    return out->count ? LL_OK : ll_fail(LL_EINVALID, "the list is empty, as when docker inspect finds no such image");
}

static ll_status read_blob(json_t **out, ll_digest *id, ll_arena *arena, const char *folder, const json_t *descriptor)
{
    ll_span bytes;
    ll_digest found;
    LL_TRY(ll_digest_parse(id, text_at(descriptor, "digest") ? text_at(descriptor, "digest") : ""));
    LL_TRY(ll_file_read(&bytes, arena, ll_format(arena, "%s/blobs/sha256/%s", folder, id->hex), MOST_BYTES));
    LL_TRY(ll_digest_of(&found, bytes));
    if (!ll_digest_same(&found, id))
        return ll_fail(LL_EINVALID, "blob %.12s does not match its digest", id->hex);
    return ll_json_parse(out, arena, bytes);
}

/* `tags` are those that the indexes above gave. */
static ll_status read_index(ll_images *into, ll_arena *arena, const char *folder, const json_t *index, ll_strings tags,
                            unsigned depth)
{
    const json_t *entries = json_object_get(index, "manifests");
    for (size_t i = 0; i < json_array_size(entries) && depth < DEEPEST_INDEX; i++) {
        const json_t *entry = json_array_get(entries, i), *platform = json_object_get(entry, "platform");
        if (platform && !text_at(platform, "os"))
            continue; /* an attestation */
        ll_image below = {.tags = tags};
        const char *name = text_at(json_object_get(entry, "annotations"), "io.containerd.image.name");
        if (name) {
            below.tags = (ll_strings){0};
            LL_PUSH(arena, below.tags, name);
        }
        json_t *manifest = NULL, *config = NULL;
        ll_digest *digests = below.fact.digests.of;
        ll_status status = read_blob(&manifest, &digests[LL_IMAGE_MANIFEST], arena, folder, entry);
        if (status == LL_ENOTFOUND)
            continue; /* a platform that was not saved */
        LL_TRY(status);
        if (json_object_get(manifest, "manifests")) {
            LL_TRY(read_index(into, arena, folder, manifest, below.tags, depth + 1));
            continue;
        }
        LL_TRY(read_blob(&config, &digests[LL_IMAGE_CONFIG], arena, folder, json_object_get(manifest, "config")));
        LL_TRY(finish(into, arena, &below, config, json_object_get(config, "config")));
    }
    return LL_OK;
}

bool ll_is_oci_layout(ll_arena *arena, const char *path)
{
    return ll_exists(ll_path_join(arena, path, "oci-layout"));
}

ll_status ll_images_read(ll_images *out, ll_arena *arena, const char *path)
{
    ll_span text;
    if (!ll_is_oci_layout(arena, path)) {
        LL_TRY(ll_file_read_text(&text, arena, path, MOST_BYTES));
        LL_TRY_IN(ll_images_parse(out, arena, text), "%s", path);
        return LL_OK;
    }
    json_t *index = NULL;
    *out = (ll_images){0};
    LL_TRY(ll_file_read(&text, arena, ll_path_join(arena, path, "index.json"), MOST_BYTES));
    LL_TRY_IN(ll_json_parse(&index, arena, text), "%s/index.json", path);
    LL_TRY_IN(read_index(out, arena, path, index, (ll_strings){0}, 0), "%s", path);
    return out->count ? LL_OK : ll_fail(LL_EINVALID, "the OCI layout %s holds no image", path);
}
