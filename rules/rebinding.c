#include "rules/rebinding.h"

void ll_rebinding_warn(ll_warnings *warnings, ll_arena *arena, const ll_bindings *bindings, ll_named what,
                       const char *name, ll_time at)
{
    const ll_binding *judged = NULL, *later = ll_binding_recorded_after(bindings, what, name, at);
    if (later && ll_binding_find(&judged, bindings, what, name, at) == LL_OK && judged &&
        !ll_digest_same(ll_binding_target(judged), ll_binding_target(later)))
        ll_warn(warnings, arena, LL_WARN_NAME_CHANGES_LATER,
                "This check takes '%s' to be %.12s, but record %.12s makes it %.12s from %s on. If that record's clock "
                "was ahead, retract it and record the name again.",
                name, ll_binding_target(judged)->hex, later->record.hex, ll_binding_target(later)->hex,
                ll_time_text(arena, later->from));
}
