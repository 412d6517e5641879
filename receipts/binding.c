#include "receipts/binding.h"

#include "base/text.h"

static const char *const named_names[] = {"checkpoint", "runtime"};

const ll_digest *ll_binding_target(const ll_binding *binding)
{
    return binding->what == LL_NAMES_RUNTIME ? ll_runtime_primary(&binding->runtime) : &binding->manifest;
}

ll_draft ll_binding_draft(ll_arena *arena, const ll_binding *binding)
{
    json_t *fields = json_pack("{so ss ss*}", "name", ll_json_text(binding->name), "names", named_names[binding->what],
                               "from", binding->from ? ll_time_text(arena, binding->from) : NULL);
    fields = binding->what == LL_NAMES_RUNTIME ? ll_runtime_digests_put(fields, &binding->runtime)
                                               : ll_json_put(fields, "manifest", ll_json_digest(&binding->manifest));
    return (ll_draft){LL_KIND_BINDING, binding->name, *ll_binding_target(binding), fields};
}

ll_status ll_binding_decode(ll_binding *out, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate);
    ll_time from = ll_field_time(fields, "from", LL_OPTIONAL);
    *out = (ll_binding){
        .name = ll_field_text(fields, "name", LL_REQUIRED),
        .from = from ? from : record->observed_at,
        .dated = from != 0,
        .what = (ll_named)ll_field_choice(fields, "names", LL_REQUIRED, named_names, LL_COUNT(named_names)),
        .record = record->id,
    };
    if (out->what == LL_NAMES_RUNTIME)
        out->runtime = ll_field_runtime_digests(fields);
    else
        out->manifest = ll_field_digest(fields, "manifest", LL_REQUIRED);
    return status;
}

ll_status ll_binding_find(const ll_binding **out, const ll_bindings *bindings, ll_named what, const char *name,
                          ll_time at)
{
    const ll_binding *latest = NULL, *rival = NULL;
    LL_EACH (binding, *bindings) {
        if (binding->what != what || binding->from > at || !ll_equal(binding->name, name))
            continue;
        if (!latest || binding->from > latest->from) {
            latest = binding;
            rival = NULL;
        } else if (binding->from == latest->from &&
                   !ll_digest_same(ll_binding_target(binding), ll_binding_target(latest))) {
            rival = binding;
        }
    }
    *out = latest;
    if (rival)
        return ll_fail(LL_EINVALID,
                       "records %.12s and %.12s give '%s' two meanings from the same moment; record the name again",
                       latest->record.hex, rival->record.hex, name);
    return LL_OK;
}

const ll_binding *ll_binding_recorded_after(const ll_bindings *bindings, ll_named what, const char *name, ll_time at)
{
    const ll_binding *last = NULL;
    LL_EACH (binding, *bindings)
        if (binding->what == what && !binding->dated && binding->from > at && ll_equal(binding->name, name) &&
            (!last || binding->from > last->from ||
             (binding->from == last->from && ll_digest_compare(&binding->record, &last->record) < 0)))
            last = binding;
    return last;
}
