/* Canonical JSON (RFC 8785), so that equal facts get equal ids. Jansson's own writer does not follow it. */
#ifndef LL_RECEIPTS_CANONICAL_H
#define LL_RECEIPTS_CANONICAL_H

#include "receipts/json.h"

/* Fails on an integer beyond 2^53, which another reader would round. */
ll_status ll_canonical(ll_span *out, ll_arena *arena, const json_t *value);
ll_status ll_canonical_digest(ll_digest *out, ll_arena *arena, const json_t *value);

#endif
