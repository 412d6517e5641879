/* Whether a ledger is as its signed heads say, and making its indexes again. */
#ifndef LL_LEDGER_AUDIT_H
#define LL_LEDGER_AUDIT_H

#include "ledger/trust.h"

typedef struct {
    ll_heads heads; /* those that are whole */
    uint64_t records, carriers;
    uint64_t untrusted; /* records that no key signed in its role, which is no fault */
    uint64_t fault_count;
    ll_strings faults; /* the first few, in words */
} ll_audit;

/*
 * Checks every log, record and index row. With `trust` it also verifies each record's signatures and unpacks each
 * carrier, and reports even a rollback that lost nothing irreplaceable. A fault is a result.
 */
ll_status ll_ledger_audit(ll_audit *out, ll_arena *arena, ll_ledger *ledger, const ll_trust *trust);
/* Fails, changing nothing, if a record or a log is damaged. */
ll_status ll_ledger_rebuild(uint64_t *records, ll_ledger *ledger);
/* Forgets that logs were once longer here than they are now. Returns how many were. */
ll_status ll_ledger_accept_loss(size_t *logs, ll_ledger *ledger);

#endif
