/* The waiver record: for a while, a gate need not wait for one obligation of one subject. */
#ifndef LL_RECEIPTS_WAIVER_H
#define LL_RECEIPTS_WAIVER_H

#include "receipts/record.h"

typedef struct {
    ll_digest subject;
    const char *label; /* of that subject, for a person */
    const char *obligation, *by, *reason;
    ll_time made, expires;
    ll_digest record;
} ll_waiver;

typedef LL_LIST(ll_waiver) ll_waivers;

ll_draft ll_waiver_draft(ll_arena *arena, const ll_waiver *waiver);
ll_status ll_waiver_decode(ll_waiver *out, const ll_record *record);

#endif
