/* The kernels that differ between two scans, in text and in JSON. */
#ifndef LL_CLI_VIEWS_SCAN_PAIR_H
#define LL_CLI_VIEWS_SCAN_PAIR_H

#include "core/records/scan_pair.h"

/* Those that rose come first. With `ratchet` it leads with whether that holds. */
void ll_scan_pair_print(ll_buffer *out, const ll_scan_pair *pair, bool ratchet);
/* A new value, or NULL. */
json_t *ll_scan_pair_json(ll_arena *arena, const ll_scan_pair *pair);

#endif
