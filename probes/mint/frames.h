/* The stack frames in a cubin's unwinding tables. From sm_90 on, only these tell a callee's frame from its kernel's. */
#ifndef LL_PROBES_MINT_FRAMES_H
#define LL_PROBES_MINT_FRAMES_H

#include "probes/mint/elf.h"

/* Of one function symbol. */
typedef struct {
    uint64_t own;
    uint64_t largest_inner; /* of the functions that ptxas put after it, in its own section */
} ll_frames;

/* Fills in a zeroed table with a row for each symbol. What cannot be read is left at zero. */
void ll_frames_read(ll_frames *by_symbol, uint64_t symbols, const ll_elf *elf);

#endif
