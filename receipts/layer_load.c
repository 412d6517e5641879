#include "receipts/layer_load.h"

#include "receipts/capability.h"

#include <math.h>

json_t *ll_tensor_sets_encode(const ll_tensor_sets *sets)
{
    json_t *list = json_array();
    LL_EACH (set, *sets) {
        json_t *shape = json_array();
        for (size_t i = 0; i < set->shape.rank; i++)
            shape = ll_json_push(shape, ll_json_integer(set->shape.sizes[i]));
        list = ll_json_push(list, json_pack("{so ss so so so* so*}", "name", ll_json_text(set->name), "dtype",
                                            ll_dtype_name(set->dtype), "shape", shape, "count",
                                            ll_json_integer(set->count), "device", ll_json_maybe_integer(set->device),
                                            "sha256", ll_json_digest(&set->digest)));
    }
    return list;
}

static json_t *figure(double value)
{
    return isfinite(value) ? json_real(value) : NULL;
}

json_t *ll_layer_checks_encode(const ll_layer_checks *checks)
{
    json_t *list = json_array();
    LL_EACH (check, *checks)
        list = ll_json_push(list,
                            json_pack("{ss so so so so* so* so ss ss*}", "name", check->name, "tokens",
                                      ll_json_integer(check->tokens), "active", ll_json_integer(check->active), "width",
                                      ll_json_integer(check->width), "error", figure(check->error), "worst_output",
                                      figure(check->worst_output), "ties", ll_json_integer(check->ties), "answer",
                                      ll_outcome_name(check->outcome), "detail", check->detail));
    return list;
}

uint64_t ll_resident_total(const ll_resident_terms *terms)
{
    uint64_t total = 0; /* of allocations that one device held */
    LL_EACH (term, *terms)
        total += term->bytes;
    return total;
}

json_t *ll_resident_encode(ll_maybe driver_bytes, const ll_resident_terms *terms)
{
    json_t *each = json_object();
    LL_EACH (term, *terms)
        each = ll_json_put(each, term->name, ll_json_decimal(term->bytes));
    return json_pack("{so* so so}", "driver_bytes", ll_json_maybe_decimal(driver_bytes), "derived_bytes",
                     ll_json_decimal(ll_resident_total(terms)), "terms", each);
}

const ll_layer_check *ll_deciding_check(const ll_layer_checks *checks)
{
    const ll_layer_check *deciding = NULL;
    LL_EACH (check, *checks) {
        if (check->outcome == LL_NO)
            return check;
        if (!deciding || (deciding->outcome == LL_YES && (check->outcome != LL_YES || check->error > deciding->error)))
            deciding = check;
    }
    return deciding;
}

/* An answer must follow from the checks that the record lists. */
static void check_answer(ll_arena *arena, ll_fields fields, ll_outcome answer)
{
    const json_t *listed = ll_field_array(fields, "checks", LL_REQUIRED);
    ll_layer_checks checks = {0};
    for (size_t i = 0; i < json_array_size(listed); i++) {
        ll_fields row = ll_fields_of(fields.status, json_array_get(listed, i));
        ll_layer_check check = {.outcome = ll_field_outcome(row)};
        if (check.outcome == LL_YES && !json_is_number(json_object_get(row.object, "error")))
            ll_fields_reject(fields, "a check that passed needs its error");
        LL_PUSH(arena, checks, check);
    }
    const ll_layer_check *deciding = ll_deciding_check(&checks);
    if (!deciding || deciding->outcome != answer)
        ll_fields_reject(fields, "the answer '%s' does not follow from the checks", ll_outcome_name(answer));
}

ll_status ll_layer_load_decode(ll_layer_load *out, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate);
    ll_reading reading = {.question = LL_Q_FORMAT_EXECUTES, .strength = LL_MEASURED, .record = record->id};
    reading.outcome = ll_field_outcome(fields);
    ll_need device = reading.outcome >= LL_YES ? LL_REQUIRED : LL_OPTIONAL;
    reading.vendor = ll_field_text(fields, "vendor", device);
    reading.capability = ll_field_capability(fields, "capability", device);
    reading.detail = ll_field_text(fields, "detail", LL_REQUIRED);
    if (reading.outcome >= LL_YES)
        check_answer(arena, fields, reading.outcome);
    *out = (ll_layer_load){record->subject, ll_field_count(fields, "layer", LL_REQUIRED).value, reading};
    return status;
}
