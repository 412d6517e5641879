/* What changed between two scans, and the ratchet on spills and local memory. */
#ifndef LL_RULES_RATCHET_H
#define LL_RULES_RATCHET_H

#include "receipts/scan.h"

/* Borrows from the scans. */
typedef struct {
    const ll_kernel_entry *before; /* NULL for one that was added */
    const ll_kernel_entry *after;  /* NULL for one that was removed */
    /* A watched figure went up. An added kernel rises from nothing, or a rename would slip through. */
    bool rose;
} ll_kernel_change;

typedef struct {
    LL_LIST(ll_kernel_change) changes; /* by name */
    uint64_t unchanged, risen;
    /* The key of a watched figure that a kernel has lost or a new kernel lacks, which could hide a rise; or NULL. */
    const char *lost;
} ll_scan_diff;

/* A figure that only one side has is no change. */
ll_scan_diff ll_scans_compare(ll_arena *arena, const ll_scan *before, const ll_scan *after);

#endif
