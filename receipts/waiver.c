#include "receipts/waiver.h"

#include "receipts/fields.h"

ll_draft ll_waiver_draft(ll_arena *arena, const ll_waiver *waiver)
{
    return (ll_draft){LL_KIND_WAIVER, waiver->label, waiver->subject,
                      json_pack("{ss so so ss}", "obligation", waiver->obligation, "by", ll_json_text(waiver->by),
                                "reason", ll_json_text(waiver->reason), "expires",
                                ll_time_text(arena, waiver->expires))};
}

ll_status ll_waiver_decode(ll_waiver *out, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate);
    *out = (ll_waiver){.subject = record->subject,
                       .label = record->subject_name,
                       .obligation = ll_field_text(fields, "obligation", LL_REQUIRED),
                       .by = ll_field_text(fields, "by", LL_REQUIRED),
                       .reason = ll_field_text(fields, "reason", LL_REQUIRED),
                       .made = record->observed_at,
                       .expires = ll_field_time(fields, "expires", LL_REQUIRED),
                       .record = record->id};
    return status;
}
