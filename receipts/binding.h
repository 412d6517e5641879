/* The name binding record: which checkpoint or runtime a name means, from when. */
#ifndef LL_RECEIPTS_BINDING_H
#define LL_RECEIPTS_BINDING_H

#include "receipts/record.h"
#include "receipts/runtime.h"

typedef enum {
    LL_NAMES_CHECKPOINT,
    LL_NAMES_RUNTIME,
} ll_named;

typedef struct {
    const char *name;
    ll_time from; /* in a draft, 0 means "from when it is recorded" */
    ll_named what;
    union {
        ll_digest manifest; /* a record id */
        ll_runtime_digests runtime;
    };
    ll_digest record;
    bool dated; /* by a person, and not by the clock; set by decoding */
} ll_binding;

typedef LL_LIST(ll_binding) ll_bindings;

ll_draft ll_binding_draft(ll_arena *arena, const ll_binding *binding);
ll_status ll_binding_decode(ll_binding *out, const ll_record *record);
const ll_digest *ll_binding_target(const ll_binding *binding);
/*
 * What a name means at a moment: *out is the latest binding from then or before, or NULL. Two that begin at the same
 * moment and disagree are a conflict, and an error.
 */
ll_status ll_binding_find(const ll_binding **out, const ll_bindings *bindings, ll_named what, const char *name,
                          ll_time at);
/* The last binding that was recorded after a moment, by the clock that recorded it; or NULL. */
const ll_binding *ll_binding_recorded_after(const ll_bindings *bindings, ll_named what, const char *name, ll_time at);

#endif
