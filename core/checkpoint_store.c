#include "core/checkpoint_store.h"

#include "base/text.h"
#include "ledger/carriers.h"

static void describe(ll_checkpoint *out, ll_arena *arena, const ll_manifest *manifest, const ll_digest *id)
{
    *out = (ll_checkpoint){.kind = manifest->damage.count ? LL_CHECKPOINT_BROKEN : LL_CHECKPOINT_READ,
                           .name = manifest->location,
                           .revision = manifest->origin == LL_ORIGIN_HUB ? manifest->commit : NULL,
                           .manifest = *manifest,
                           .manifest_id = *id};
    ll_digests_add(&out->evidence, arena, id);
}

ll_status ll_checkpoint_store(ll_checkpoint *out, ll_session *session, const ll_observation *seen)
{
    ll_arena *arena = session->arena;
    const char *name = ll_manifest_name(arena, &seen->manifest);
    ll_digest subject = seen->manifest.layout;
    ll_record record;
    if (!ll_digest_is_set(&subject)) /* a damaged copy has no layout to be about */
        LL_TRY(ll_digest_of(&subject, ll_span_of(name)));
    LL_TRY(ll_session_may_write(session) ? ll_carriers_put(arena, session->ledger, &seen->carriers) : LL_OK);
    LL_TRY(ll_session_record(&record, NULL, session,
                             (ll_draft){LL_KIND_MANIFEST, name, subject, ll_manifest_encode(&seen->manifest)}));
    describe(out, arena, &seen->manifest, &record.id);
    if (out->kind == LL_CHECKPOINT_BROKEN)
        return LL_OK;
    LL_TRY(ll_session_record(&record, NULL, session,
                             (ll_draft){LL_KIND_CENSUS, "layout", subject, ll_layout_encode(&seen->layout)}));
    out->layout = seen->layout;
    out->config = seen->config;
    out->quant_config = seen->quant_config;
    out->census_id = record.id;
    ll_digests_add(&out->evidence, arena, &record.id);
    return LL_OK;
}

ll_status ll_checkpoint_load_census(ll_checkpoint *checkpoint, ll_session *session, const ll_record *census)
{
    ll_arena *arena = session->arena;
    LL_TRY_IN(ll_layout_decode(&checkpoint->layout, arena, census->predicate), "record %.12s", census->id.hex);
    if (!ll_digest_same(&checkpoint->layout.digest, &census->subject))
        return ll_fail(LL_EINVALID,
                       "record %.12s: its headers and config are not those of the checkpoint that it names",
                       census->id.hex);
    checkpoint->census_id = census->id;
    ll_digests_add(&checkpoint->evidence, arena, &census->id);
    if (checkpoint->layout.container == LL_GGUF)
        return ll_carrier_get(&checkpoint->config, arena, session->ledger, &checkpoint->layout.metadata);
    LL_TRY(ll_carrier_get(&checkpoint->config, arena, session->ledger, &checkpoint->layout.config));
    return ll_carrier_get(&checkpoint->quant_config, arena, session->ledger, &checkpoint->layout.quant_config);
}

ll_status ll_checkpoint_derive_again(ll_checkpoint *checkpoint, ll_session *session)
{
    ll_layout again = {.container = checkpoint->layout.container,
                       .config = checkpoint->layout.config,
                       .quant_config = checkpoint->layout.quant_config};
    ll_carriers headers = {0};
    json_t *recorded = NULL, *derived = NULL;
    LL_EACH (id, checkpoint->layout.headers) {
        ll_carrier header = {.id = *id};
        LL_TRY(ll_carrier_get(&header.bytes, session->arena, session->ledger, id));
        LL_PUSH(session->arena, headers, header);
    }
    LL_TRY(ll_checkpoint_derive(&again, session->arena, &headers));
    LL_TRY(ll_json_keep(&recorded, session->arena, ll_layout_encode(&checkpoint->layout)));
    LL_TRY(ll_json_keep(&derived, session->arena, ll_layout_encode(&again)));
    if (!json_equal(recorded, derived))
        return ll_fail(LL_ERROR, "record %.12s does not say what its kept headers say", checkpoint->census_id.hex);
    checkpoint->layout = again;
    return LL_OK;
}

static ll_status load_record(ll_checkpoint *out, ll_session *session, const ll_record *record)
{
    ll_manifest manifest;
    ll_records censuses;
    LL_TRY_IN(ll_manifest_decode(&manifest, session->arena, record->predicate), "record %.12s", record->id.hex);
    describe(out, session->arena, &manifest, &record->id);
    if (out->kind == LL_CHECKPOINT_BROKEN)
        return LL_OK;
    LL_TRY(ll_session_select(&censuses, session,
                             (ll_query){.type = ll_kind_about(LL_KIND_CENSUS)->type, .subject = &manifest.layout}));
    const ll_record *chosen = NULL;
    LL_EACH (census, censuses) /* they are all derived from the same bytes; the choice must not depend on arrival */
        if (!chosen || ll_digest_compare(&census->id, &chosen->id) < 0)
            chosen = census;
    if (!chosen)
        return ll_fail(LL_ENOTFOUND, "the ledger has no trusted tensor summary for manifest %.12s", record->id.hex);
    return ll_checkpoint_load_census(out, session, chosen);
}

ll_status ll_checkpoint_load(ll_checkpoint *out, ll_session *session, const ll_digest *manifest)
{
    ll_record record;
    LL_TRY(ll_ledger_get(&record, session->arena, session->ledger, manifest));
    bool counts = false;
    LL_TRY(ll_trust_counts(&counts, NULL, session->arena, session->ledger, &session->trust, &record));
    if (!counts || record.kind != LL_KIND_MANIFEST)
        return ll_fail(LL_ENOTFOUND, "record %.12s is not a trusted checkpoint manifest", manifest->hex);
    return load_record(out, session, &record);
}

ll_status ll_checkpoint_find_commit(ll_checkpoint *out, ll_session *session, const char *repository, const char *commit)
{
    ll_records records;
    ll_digests ids = {0};
    bool disputed = false;
    const ll_record *chosen = NULL;
    const char *name = ll_format(session->arena, "%s@%s", repository, commit);
    LL_TRY(ll_session_select(&records, session,
                             (ll_query){.type = ll_kind_about(LL_KIND_MANIFEST)->type, .name_prefix = name}));
    LL_EACH (record, records) {
        /* Damage belongs to one observation, so a damaged commit is read again. */
        if (!json_object_get(record->predicate, "layout"))
            continue;
        if (chosen && !ll_equal(chosen->subject_name, record->subject_name))
            return ll_fail(LL_EINVALID, "%s could be %s or %s; give more digits", name, chosen->subject_name,
                           record->subject_name);
        disputed |= chosen && !ll_digest_same(&chosen->subject, &record->subject);
        ll_digests_add(&ids, session->arena, &record->id);
        if (!chosen || ll_digest_compare(&record->id, &chosen->id) < 0)
            chosen = record;
    }
    if (disputed) {
        *out = (ll_checkpoint){.kind = LL_CHECKPOINT_DISPUTED,
                               .name = repository,
                               .revision = commit,
                               .evidence = ids,
                               .dispute = LL_MEASURED};
        return LL_OK;
    }
    return chosen ? load_record(out, session, chosen)
                  : ll_fail(LL_ENOTFOUND, "the ledger has no tensor summary of %s", name);
}
