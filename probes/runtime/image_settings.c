/* What an image's variables, labels and mounts say of it, and the part of them that is safe to keep. */
#include "base/budget.h"
#include "base/secrets.h"
#include "base/text.h"
#include "probes/runtime/image.h"
#include "probes/runtime/mounts.h"
#include "receipts/canonical.h"
#include "receipts/identity.h"

#include <ctype.h>
#include <string.h>

const char *ll_image__text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text && !ll_equal(text, "unknown") ? text : NULL;
}

/* A secret can have any name, so only variables that describe a build or steer an engine keep their values. */
static ll_status keep_environment(json_t **out, ll_arena *arena, const json_t *entries)
{
    LL_TRY(ll_json_keep(out, arena, json_object()));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *entry = json_string_value(json_array_get(entries, i)), *value = LL_REDACTED;
        if (!entry || !strchr(entry, '='))
            continue;
        const char *name = ll_copy(arena, entry, strcspn(entry, "="));
        if (!ll_names_a_secret(name) &&
            ll_matches_any(arena, name,
                           "VLLM_* *_VERSION *_ARCH_LIST PATH PYTHONPATH LD_LIBRARY_PATH LD_PRELOAD "
                           "SGL* NCCL_* PYTORCH_* TORCH* FLASHINFER_* CUDA_* LLAMA_ARG_* GGML_*"))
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
    const char *versions[] = {
        ll_image__text(environment, "VLLM_VERSION_OVERRIDE"), ll_image__text(environment, "VLLM_VERSION"),
        ll_image__text(labels, "com.nvidia.vllm.version"), ll_image__text(environment, "VLLM_IMAGE_TAG"),
        ll_image__text(labels, "ai.vllm.image.tag")};
    ll_runtime_fact *fact = &image->fact;
    for (size_t i = 0; i < LL_COUNT(versions) && !fact->version; i++)
        fact->version = version_in(arena, versions[i]);

    const char *source = ll_image__text(labels, "org.opencontainers.image.source");
    bool of_vllm = source && ll_matches_any(arena, source, "*/vllm */vllm.git */vllm/");
    image->repository = of_vllm ? source : NULL;
    const char *generic = ll_image__text(labels, "org.opencontainers.image.version");
    if (!fact->version && generic && (of_vllm || strstr(generic, "vllm")) &&
        ll_matches_any(arena, generic, "*[0-9].[0-9]*.[0-9]*"))
        fact->version = version_in(arena, generic);
    if (!fact->version)
        fact->version = version_mentioned(arena, labels);
    LL_EACH (tag, image->tags)
        if (!fact->version && ll_matches_any(arena, *tag, "vllm/vllm-openai*:v* */vllm/vllm-openai*:v*"))
            fact->version = version_in(arena, *tag);

    const char *commits[] = {ll_image__text(environment, "VLLM_BUILD_COMMIT"),
                             ll_image__text(labels, "ai.vllm.build.commit"),
                             of_vllm ? ll_image__text(labels, "org.opencontainers.image.revision") : NULL,
                             ll_version_commit(arena, fact->version)};
    for (size_t i = 0; i < LL_COUNT(commits) && !fact->commit; i++)
        fact->commit = commits[i] && ll_is_hex(commits[i], 7, LL_DIGEST_LENGTH) ? commits[i] : NULL;
}

static ll_status read_mounts(ll_image *image, ll_arena *arena, const json_t *mounts, const char *python_path)
{
    ll_strings searched = ll_split(arena, python_path ? python_path : "", ":");
    LL_TRY(ll_require_at_most(ll_max(searched.count, json_array_size(mounts)), LL_IMAGE_MOST_ITEMS,
                              "mounts, or folders in PYTHONPATH"));
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const char *at = ll_image__text(json_array_get(mounts, i), "Destination");
        bool overlays = at && ll_mount_may_overlay(at);
        LL_EACH (folder, searched)
            overlays |= at && ll_paths_nest(at, *folder);
        if (overlays)
            LL_PUSH(arena, image->mounts, at);
    }
    return LL_OK;
}

/* Command lines, health checks and history are not kept at all: secrets hide there. */
ll_status ll_image__finish(ll_images *into, ll_arena *arena, ll_image *image, const json_t *whole,
                           const json_t *settings)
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
    LL_TRY(read_mounts(image, arena, json_object_get(whole, "Mounts"), ll_image__text(environment, "PYTHONPATH")));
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
