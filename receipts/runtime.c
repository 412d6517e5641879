#include "receipts/runtime.h"

const char *const ll_runtime_digest_names[LL_RUNTIME_DIGEST_KINDS] = {"image_config", "image_manifest",
                                                                      "installed_files"};

const char *ll_source_standing_name(ll_source_standing standing)
{
    static const char *const names[] = {"unknown", "claimed", "established"};
    return names[standing];
}

const ll_digest *ll_runtime_primary(const ll_runtime_digests *digests)
{
    size_t kind = 0;
    while (kind < LL_INSTALLED_FILES && !ll_digest_is_set(&digests->of[kind]))
        kind++;
    return &digests->of[kind];
}

bool ll_runtime_is_image(const ll_runtime_digests *digests)
{
    return ll_runtime_primary(digests) != &digests->of[LL_INSTALLED_FILES];
}

bool ll_runtime_binds(const ll_runtime_digests *evidence, const ll_runtime_digests *subject)
{
    for (size_t kind = 0; kind < LL_INSTALLED_FILES; kind++)
        if (ll_digest_is_set(&evidence->of[kind]) && ll_digest_is_set(&subject->of[kind]))
            return ll_digest_same(&evidence->of[kind], &subject->of[kind]);
    const ll_digest *files = &evidence->of[LL_INSTALLED_FILES];
    return ll_runtime_primary(evidence) == files && ll_digest_same(files, ll_runtime_primary(subject)) &&
           !ll_runtime_is_image(subject);
}

ll_runtime_digests ll_field_runtime_digests(ll_fields fields)
{
    ll_runtime_digests digests;
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++)
        digests.of[kind] = ll_field_digest(fields, ll_runtime_digest_names[kind], LL_OPTIONAL);
    if (!ll_digest_is_set(ll_runtime_primary(&digests)))
        ll_fields_reject(fields, "a runtime needs a digest, under one of: " LL_RUNTIME_DIGEST_KEYS);
    return digests;
}

json_t *ll_runtime_digests_put(json_t *object, const ll_runtime_digests *digests)
{
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++)
        if (ll_digest_is_set(&digests->of[kind]))
            object = ll_json_put(object, ll_runtime_digest_names[kind], ll_json_digest(&digests->of[kind]));
    return object;
}
