/* The two scans that `diff OLD NEW` compares. */
#ifndef LL_CORE_RECORDS_SCAN_PAIR_H
#define LL_CORE_RECORDS_SCAN_PAIR_H

#include "receipts/evidence.h"
#include "rules/ratchet.h"

typedef struct {
    const ll_scan *sides[2]; /* the old, then the new */
    ll_scan_diff diff;
} ll_scan_pair;

/* `texts` are the two operands. A capability of 0 is the only one that both were scanned for. */
ll_status ll_scan_pair_find(ll_scan_pair *out, ll_arena *arena, const ll_evidence *evidence, const char *const *texts,
                            unsigned capability);
/* A ratchet that cannot see a rise must not pass. */
ll_status ll_scan_pair_check_ratchet(const ll_scan_pair *pair, ll_arena *arena, const ll_evidence *evidence,
                                     const char *const *texts);

#endif
