#include "probes/mint/mint.h"

ll_status ll_mint_record(ll_record *out, ll_mint *mint, ll_draft draft)
{
    ll_record record;
    LL_TRY(ll_record_make(&record, mint->arena, &mint->producer, draft, ll_now()));
    LL_PUSH(mint->arena, mint->bundle.records, record);
    if (out)
        *out = record;
    return ll_arena_status(mint->arena);
}

ll_status ll_mint_carrier(ll_digest *out, ll_mint *mint, ll_span bytes)
{
    LL_TRY(ll_digest_of(out, bytes));
    LL_PUSH(mint->arena, mint->bundle.carriers, (ll_carrier){*out, bytes});
    return ll_arena_status(mint->arena);
}
