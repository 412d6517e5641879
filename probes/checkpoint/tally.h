/* Counts tensors into the groups of a layout. */
#ifndef LL_PROBES_CHECKPOINT_TALLY_H
#define LL_PROBES_CHECKPOINT_TALLY_H

#include "probes/checkpoint/names.h"
#include "receipts/layout.h"

typedef struct {
    const char *pattern;
    ll_dtype dtype;
    ll_dimensions shape;
    uint64_t number, count;
} ll_tally_line;

/* All zeros is empty. */
typedef struct {
    ll_names keys;
    LL_LIST(ll_tally_line) lines;
} ll_tally;

ll_status ll_tally_add(ll_tally *tally, ll_arena *arena, ll_span name, ll_dtype dtype, const ll_dimensions *shape);
/* Takes in another tally's lines. Nothing more can be added to `tally` afterwards. */
void ll_tally_merge(ll_tally *tally, ll_arena *arena, const ll_tally *other);
/* Sets the layout's groups, whatever order the tensors came in. */
ll_status ll_tally_groups(ll_layout *layout, ll_arena *arena, ll_tally *tally);

#endif
