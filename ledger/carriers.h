/* The raw bytes behind records: compressed, and stored once under their digest. */
#ifndef LL_LEDGER_CARRIERS_H
#define LL_LEDGER_CARRIERS_H

#include "ledger/ledger.h"

/* Inside a transaction. */
ll_status ll_carriers_put(ll_arena *arena, ll_ledger *ledger, const ll_carriers *carriers);
/* Checked against the digest, with a NUL after it. An unset id gives an empty span. */
ll_status ll_carrier_get(ll_span *out, ll_arena *arena, ll_ledger *ledger, const ll_digest *id);

#endif
