#include "receipts/identity.h"

#include "base/text.h"

#include <string.h>

const char *ll_version_commit(ll_arena *arena, const char *version)
{
    const char *local = version ? strstr(version, "+g") : NULL;
    const char *commit = local ? ll_copy(arena, local + 2, strcspn(local + 2, ".")) : "";
    return ll_is_hex(commit, 7, LL_DIGEST_LENGTH) ? commit : NULL;
}

static json_t *put_digest(json_t *object, const char *key, const ll_digest *digest)
{
    return ll_digest_is_set(digest) ? ll_json_put(object, key, ll_json_digest(digest)) : object;
}

json_t *ll_runtime_fact_put(json_t *object, const ll_runtime_fact *fact)
{
    if (fact->version)
        object = ll_json_put(object, "version", ll_json_text(fact->version));
    if (fact->commit)
        object = ll_json_put(object, "commit", ll_json_text(fact->commit));
    object = ll_json_put(object, "overlays", ll_json_strings(&fact->overlays));
    return ll_runtime_digests_put(put_digest(object, "python_source", &fact->python_source), &fact->digests);
}

ll_runtime_fact ll_field_runtime_fact(ll_fields fields, ll_arena *arena, const ll_record *record)
{
    ll_runtime_fact fact = {
        .digests = ll_field_runtime_digests(fields),
        .version = ll_field_text(fields, "version", LL_OPTIONAL),
        .commit = ll_field_text(fields, "commit", LL_OPTIONAL),
        .python_source = ll_field_digest(fields, "python_source", LL_OPTIONAL),
        .overlays = ll_field_strings(fields, arena, "overlays"),
        .strength = ll_kind_about(record->kind)->strength,
        .record = record->id,
    };
    fact.source = fact.version || fact.commit ? LL_SOURCE_CLAIMED : LL_SOURCE_UNKNOWN;
    return fact;
}

ll_draft ll_identity_draft(ll_arena *arena, const ll_identity *identity)
{
    const ll_tree_comparison *compared = &identity->compared;
    json_t *fields = json_pack("{so so}", "manifests", ll_json_digests(&identity->manifests), "tags",
                               ll_json_strings(&identity->tags));
    fields = put_digest(put_digest(fields, "inspected", &identity->inspected), "listing", &identity->listing);
    if (compared->commit)
        fields = ll_json_put(fields, "compared",
                             json_pack("{ss so so so so}", "commit", compared->commit, "same",
                                       ll_json_integer(compared->same), "patched", ll_json_strings(&compared->patched),
                                       "added", ll_json_strings(&compared->added), "removed",
                                       ll_json_strings(&compared->removed)));
    if (identity->provenance)
        fields = ll_json_put(fields, "provenance", ll_envelope_encode(arena, &identity->provenance->envelope));
    const ll_digest *subject = ll_runtime_primary(&identity->fact.digests);
    return (ll_draft){LL_KIND_RUNTIME_IDENTITY, ll_format(arena, "runtime %.12s", subject->hex), *subject,
                      ll_runtime_fact_put(fields, &identity->fact)};
}

static ll_tree_comparison field_comparison(ll_fields fields, ll_arena *arena)
{
    return (ll_tree_comparison){
        .commit = ll_field_text(fields, "commit", LL_OPTIONAL),
        .same = ll_field_count(fields, "same", LL_OPTIONAL).value,
        .patched = ll_field_strings(fields, arena, "patched"),
        .added = ll_field_strings(fields, arena, "added"),
        .removed = ll_field_strings(fields, arena, "removed"),
    };
}

static ll_status decode_provenance(ll_identity *out, ll_arena *arena, const json_t *value)
{
    ll_envelope envelope;
    ll_provenance *provenance = ll_arena_alloc(arena, 1, sizeof *provenance);
    if (!provenance)
        return ll_fail_memory();
    LL_TRY(ll_envelope_decode(&envelope, arena, value));
    LL_TRY(ll_provenance_open(provenance, arena, &envelope));
    out->provenance = provenance;
    out->fact.source = LL_SOURCE_CLAIMED;
    return LL_OK;
}

ll_status ll_identity_decode(ll_identity *out, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate);
    *out = (ll_identity){
        .fact = ll_field_runtime_fact(fields, arena, record),
        .tags = ll_field_strings(fields, arena, "tags"),
        .inspected = ll_field_digest(fields, "inspected", LL_OPTIONAL),
        .listing = ll_field_digest(fields, "listing", LL_OPTIONAL),
        .compared = field_comparison(ll_field_object(fields, "compared", LL_OPTIONAL), arena),
    };
    ll_strings manifests = ll_field_strings(fields, arena, "manifests");
    const json_t *provenance = ll_field_object(fields, "provenance", LL_OPTIONAL).object;
    LL_TRY(status);
    LL_EACH (text, manifests) {
        ll_digest manifest;
        LL_TRY(ll_digest_parse(&manifest, *text));
        LL_PUSH(arena, out->manifests, manifest);
    }
    if (provenance)
        LL_TRY_IN(decode_provenance(out, arena, provenance), "provenance");
    return ll_arena_status(arena);
}
