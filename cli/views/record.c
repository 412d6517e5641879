#include "cli/views/record.h"

static bool is_trusted(const ll_session *session, const ll_record *record)
{
    return ll_trust_judge(&session->trust, session->arena, record) == LL_TRUSTED;
}

/* A ledger that cannot say so was not readable a moment ago either. */
static bool is_retracted(const ll_session *session, const ll_record *record)
{
    ll_digest retraction;
    return ll_trust_retraction(&retraction, session->arena, session->ledger, &session->trust, record) == LL_OK &&
           ll_digest_is_set(&retraction);
}

const char *ll_record_weight(const ll_session *session, const ll_record *record)
{
    const char *strength = ll_strength_name(ll_kind_about(record->kind)->strength);
    if (is_retracted(session, record))
        return "retracted";
    return !is_trusted(session, record) ? "untrusted" : strength ? strength : "none";
}

json_t *ll_record_json(const ll_session *session, const ll_record *record)
{
    const ll_kind_info *kind = ll_kind_about(record->kind);
    bool trusted = is_trusted(session, record), retracted = is_retracted(session, record);
    return json_pack("{ss ss ss ss? sb sb ss? ss? s{ss so?}}", "id", record->id.hex, "kind", kind->name,
                     "predicate_type", record->type, "strength",
                     trusted && !retracted ? ll_strength_name(kind->strength) : NULL, "trusted", trusted, "retracted",
                     retracted, "producer", record->producer, "observed_at",
                     record->observed_at ? ll_time_text(session->arena, record->observed_at) : NULL, "subject", "name",
                     record->subject_name, "sha256", ll_json_digest(&record->subject));
}

json_t *ll_records_json(const ll_session *session, const ll_records *records)
{
    json_t *list = json_array();
    LL_EACH (record, *records)
        list = ll_json_push(list, ll_record_json(session, record));
    return list;
}

void ll_records_print_header(ll_buffer *out)
{
    ll_buffer_printf(out, "%-12s  %-19s  %-10s  %-10s  %s\n", "id", "kind", "strength", "observed", "about");
}

void ll_record_print(ll_buffer *out, const ll_session *session, const ll_record *record)
{
    ll_buffer_printf(out, "%.12s  %-19s  %-10s  %-10.10s  %s", record->id.hex, ll_kind_about(record->kind)->name,
                     ll_record_weight(session, record),
                     record->observed_at ? ll_time_text(session->arena, record->observed_at) : "",
                     record->subject_name);
    if (record->kind == LL_KIND_CENSUS)
        ll_buffer_printf(out, " %.12s", record->subject.hex);
    else if (json_object_get(record->predicate, "compile_only") && record->kind == LL_KIND_KERNEL_RESOURCE)
        ll_buffer_puts(out, " (compile-only)");
    else if (record->kind == LL_KIND_UNKNOWN)
        ll_buffer_printf(out, " (%s)", record->type);
    ll_buffer_puts(out, "\n");
}

void ll_records_print(ll_buffer *out, const ll_session *session, const ll_records *records)
{
    ll_records_print_header(out);
    LL_EACH (record, *records)
        ll_record_print(out, session, record);
}
