/* Signs what a CUDA program has measured, and gathers it into a bundle. */
#ifndef LL_PROBES_MINT_MINT_H
#define LL_PROBES_MINT_MINT_H

#include "receipts/bundle.h"

/* Start one as {.arena = arena, .producer = ...}. */
typedef struct {
    ll_arena *arena;
    ll_producer producer;
    ll_bundle bundle;
} ll_mint;

/* Signs a draft as observed now. `out` may be NULL. */
ll_status ll_mint_record(ll_record *out, ll_mint *mint, ll_draft draft);
/* Keeps raw bytes, which must live as long as the arena, for a record to name by their digest. */
ll_status ll_mint_carrier(ll_digest *out, ll_mint *mint, ll_span bytes);

#endif
