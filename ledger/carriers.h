/* The raw bytes behind records: compressed, and stored once under their digest. */
#ifndef LL_LEDGER_CARRIERS_H
#define LL_LEDGER_CARRIERS_H

#include "ledger/log.h"

/* Inside a transaction. */
ll_status ll_carriers_put(ll_arena *arena, ll_ledger *ledger, const ll_carriers *carriers);
/* Checked against the digest, with a NUL after it. An unset id gives an empty span. */
ll_status ll_carrier_get(ll_span *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id);
ll_status ll_carrier_is_kept(bool *out, ll_ledger *ledger, const ll_digest *id);

/* As it is stored and travels: one zstd frame, unchecked. */
ll_status ll_carrier_get_packed(ll_span *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id);
/* LL_EINVALID unless it unpacks to that digest. */
ll_status ll_carrier_unpack(ll_span *out, ll_arena *arena, const ll_digest *id, ll_span packed);
/* Inside a transaction: checks it, and stores it as the next entry of another's log. */
ll_status ll_carrier_put_packed(ll_arena *arena, ll_ledger *ledger, ll_log *log, const ll_digest *id, ll_span packed);

#endif
