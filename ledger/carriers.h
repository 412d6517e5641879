/* The raw bytes behind records: compressed, and stored once under their digest. */
#ifndef LL_LEDGER_CARRIERS_H
#define LL_LEDGER_CARRIERS_H

#include "ledger/log.h"
#include "receipts/record.h"

enum {
    LL_LARGEST_PACKED = LL_LARGEST_CARRIER + LL_LARGEST_CARRIER / 128 /* zstd adds less to what it cannot pack */
};

/* Inside a transaction. */
ll_status ll_carriers_put(ll_arena *arena, ll_ledger *ledger, const ll_carriers *carriers);
/* Checked against the digest, with a NUL after it. An unset id gives an empty span. */
ll_status ll_carrier_get(ll_span *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id);
ll_status ll_carrier_is_kept(bool *out, ll_ledger *ledger, const ll_digest *id);
/* Whether a log has it, even if its bytes were deleted. */
ll_status ll_carrier_is_logged(bool *out, ll_ledger *ledger, const ll_digest *id);
/* For ll_ledger_end. Our log gains the carriers that only others' had, so that its records never depend on those. */
ll_status ll_carriers_log_borrowed(ll_ledger *ledger);

/* As it is stored and travels: one zstd frame, unchecked. */
ll_status ll_carrier_get_packed(ll_span *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id);
/* LL_EINVALID unless it unpacks to that digest. It never holds the whole, which a stranger can make very large. */
ll_status ll_carrier_check(const ll_digest *id, ll_span packed);
/* Inside a transaction: checks it, and stores it as the next entry of another's log. */
ll_status ll_carrier_put_packed(ll_arena *arena, ll_ledger *ledger, ll_log *log, const ll_digest *id, ll_span packed);

#endif
