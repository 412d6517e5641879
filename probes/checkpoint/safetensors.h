/* One safetensors header: eight bytes of length, then JSON that gives each tensor's type, shape and offsets. */
#ifndef LL_PROBES_CHECKPOINT_SAFETENSORS_H
#define LL_PROBES_CHECKPOINT_SAFETENSORS_H

#include "probes/checkpoint/tally.h"
#include "receipts/manifest.h"

enum {
    LL_LENGTH_BYTES = 8,
    LL_LONGEST_HEADER = 100000000
};

typedef struct {
    ll_span name; /* borrowed from the header */
    uint64_t begin, end;
} ll_extent;

typedef struct {
    LL_LIST(ll_extent) tensors; /* by offset */
    ll_tally tally;
    uint64_t data_bytes;
    ll_damage damage;      /* its text is NULL for a sound header, and its file is the caller's to fill in */
    const char *irregular; /* what the library refuses, though the tensors are sound; or NULL */
} ll_header;

/*
 * A malformed header is a result, with its damage. A failure means that this reader
 * cannot tell, as with a dtype newer than it.
 */
ll_status ll_header_parse(ll_header *out, ll_arena *arena, ll_span json);

#endif
