#include "receipts/pin.h"

#include "receipts/capability.h"

ll_draft ll_pin_draft(ll_arena *arena, const ll_pin *pin)
{
    json_t *fields = json_pack("{ss so so ss}", "capability", ll_capability_text(arena, pin->capability), "from",
                               ll_json_digest(&pin->from), "reason", ll_json_text(pin->reason), "expires",
                               ll_time_text(arena, pin->expires));
    return (ll_draft){LL_KIND_PIN, pin->name, pin->file, fields};
}

ll_status ll_pin_decode(ll_pin *out, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate);
    *out = (ll_pin){
        .name = record->subject_name,
        .file = record->subject,
        .capability = ll_field_capability(fields, "capability", LL_REQUIRED),
        .from = ll_field_digest(fields, "from", LL_REQUIRED),
        .reason = ll_field_text(fields, "reason", LL_REQUIRED),
        .made = record->observed_at,
        .expires = ll_field_time(fields, "expires", LL_REQUIRED),
        .record = record->id,
    };
    return status;
}
