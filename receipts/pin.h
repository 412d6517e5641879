/* The pin record: a dated, expiring stand-in for one file's kernel resources on a device that nobody has scanned. */
#ifndef LL_RECEIPTS_PIN_H
#define LL_RECEIPTS_PIN_H

#include "receipts/record.h"

typedef struct {
    const char *name;
    ll_digest file;
    unsigned capability; /* the cell that it fills */
    ll_digest from;      /* the scan whose figures stand in */
    const char *reason;
    ll_time made, expires; /* it holds from the first, and no longer at the second */
    ll_digest record;
} ll_pin;

typedef LL_LIST(ll_pin) ll_pins;

/* Its date is the record's. */
ll_draft ll_pin_draft(ll_arena *arena, const ll_pin *pin);
ll_status ll_pin_decode(ll_pin *out, const ll_record *record);

#endif
