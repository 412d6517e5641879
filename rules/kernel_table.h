/* The table of kernel resources: for one file, what is known of each physical compute capability. */
#ifndef LL_RULES_KERNEL_TABLE_H
#define LL_RULES_KERNEL_TABLE_H

#include "receipts/evidence.h"

typedef enum {
    LL_CELL_UNMEASURED,
    LL_CELL_COMPILE_ONLY,
    LL_CELL_PINNED,
    LL_CELL_MEASURED,
    LL_CELL_CONFLICT, /* drivers of that capability gave different figures */
} ll_cell_state;

/* Borrows from the evidence. */
typedef struct {
    unsigned capability;
    ll_cell_state state;
    const ll_scan *scan;     /* whose figures it shows, which under a pin is another device's; NULL if there are none */
    const ll_pin *pin;       /* in force, or else the last to have expired; NULL once a measurement replaces it */
    const ll_scan *compiled; /* under a pin, the compiler's figures for this capability itself; or NULL */
    ll_digests evidence;
} ll_cell;

const char *ll_cell_state_name(ll_cell_state state);
/* Only a measurement or a pin fills a required cell. */
bool ll_cell_is_filled(const ll_cell *cell);
/* Pins are judged at `at`. A scan counts whatever its date, which another host's clock gave it. */
ll_cell ll_cell_judge(ll_arena *arena, const ll_evidence *evidence, const ll_digest *file, unsigned capability,
                      ll_time at);
/* Whether a scan is later than another, or any when that is NULL. Ids break ties, so arrival order never does. */
bool ll_scan_is_later(const ll_scan *scan, const ll_scan *other);

#endif
