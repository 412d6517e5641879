#include "receipts/record.h"

#include "base/text.h"
#include "receipts/canonical.h"
#include "receipts/fields.h"

#define STATEMENT_TYPE "https://in-toto.io/Statement/v1"

ll_status ll_record_make(ll_record *out, ll_arena *arena, const ll_producer *producer, ll_draft draft,
                         ll_time observed_at)
{
    const ll_kind_info *kind = ll_kind_about(draft.kind);
    json_t *statement = NULL, *predicate = draft.fields;
    predicate = ll_json_put(predicate, "producer", json_pack("{ss ss}", "name", producer->name, "version", LL_VERSION));
    predicate = ll_json_put(predicate, "observed_at", json_string(ll_time_text(arena, observed_at)));
    LL_TRY(ll_json_keep(&statement, arena,
                        json_pack("{ss s[{so s{so}}] ss? so}", "_type", STATEMENT_TYPE, "subject", "name",
                                  ll_json_text(draft.subject_name), "digest", "sha256", ll_json_digest(&draft.subject),
                                  "predicateType", kind->type, "predicate", predicate)));
    if (!ll_equal(kind->producer, producer->name))
        return ll_fail(LL_ERROR, "%s may not make a %s record", producer->name, kind->name);
    ll_envelope envelope = {.payload_type = LL_PAYLOAD_TYPE};
    LL_TRY(ll_canonical(&envelope.payload, arena, statement));
    LL_TRY(ll_envelope_sign(&envelope, arena, producer->key));
    return ll_record_open(out, arena, &envelope);
}

ll_status ll_record_open(ll_record *out, ll_arena *arena, const ll_envelope *envelope)
{
    ll_status status = LL_OK;
    *out = (ll_record){.envelope = *envelope};
    if (!ll_starts_with(envelope->payload_type, "application/vnd.in-toto") ||
        !ll_ends_with(envelope->payload_type, "+json"))
        return ll_fail(LL_EINVALID, "the payload type %s is not an in-toto statement", envelope->payload_type);
    LL_TRY(ll_digest_of(&out->id, envelope->payload));
    if (envelope->payload.size > LL_LARGEST_RECORD)
        return ll_fail(LL_EINVALID, "record %.12s is larger than the limit of %s", out->id.hex,
                       ll_size_text(arena, LL_LARGEST_RECORD));
    LL_TRY_IN(ll_json_parse(&out->statement, arena, envelope->payload), "record %.12s", out->id.hex);

    ll_fields statement = ll_fields_of(&status, out->statement);
    if (!ll_starts_with(ll_field_text(statement, "_type", LL_REQUIRED), "https://in-toto.io/Statement/"))
        ll_fields_reject(statement, "not an in-toto statement");
    out->type = ll_field_text(statement, "predicateType", LL_REQUIRED);
    out->kind = ll_kind_of_type(out->type);
    ll_need known = out->kind == LL_KIND_UNKNOWN ? LL_OPTIONAL : LL_REQUIRED;
    ll_fields subject = ll_fields_of(&status, json_array_get(ll_field_array(statement, "subject", LL_REQUIRED), 0));
    const char *name = ll_field_text(subject, "name", known);
    out->subject_name = name ? name : "_";
    out->subject = ll_field_digest(ll_field_object(subject, "digest", LL_REQUIRED), "sha256", known);
    ll_fields predicate = ll_field_object(statement, "predicate", known);
    out->predicate = predicate.object;
    if (out->kind != LL_KIND_UNKNOWN) {
        if (!ll_equal(envelope->payload_type, LL_PAYLOAD_TYPE)) /* signatures cover it, and an id does not */
            ll_fields_reject(statement, "its payload type must be " LL_PAYLOAD_TYPE);
        out->producer = ll_field_text(ll_field_object(predicate, "producer", LL_REQUIRED), "name", LL_REQUIRED);
        out->producer_version =
            json_string_value(json_object_get(json_object_get(out->predicate, "producer"), "version"));
        out->observed_at = ll_field_time(predicate, "observed_at", LL_REQUIRED);
    }
    return status == LL_OK ? LL_OK : ll_wrap(status, "record %.12s", out->id.hex);
}

ll_status ll_record_gist(ll_digest *out, ll_arena *arena, const ll_record *record)
{
    json_t *said = NULL, *fields = json_copy((json_t *)record->predicate);
    if (record->kind == LL_KIND_UNKNOWN) {
        json_decref(fields);
        *out = record->id;
        return LL_OK;
    }
    json_object_del(fields, "producer");
    json_object_del(fields, "observed_at");
    LL_TRY(ll_json_keep(&said, arena,
                        json_pack("[sOo]", record->type, json_object_get(record->statement, "subject"), fields)));
    return ll_canonical_digest(out, arena, said);
}

int ll_record_compare_times(const void *a, const void *b)
{
    const ll_record *left = a, *right = b;
    if (left->observed_at != right->observed_at)
        return left->observed_at < right->observed_at ? -1 : 1;
    return ll_digest_compare(&left->id, &right->id);
}
