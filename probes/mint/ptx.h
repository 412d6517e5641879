/* The target and the kernels of PTX. */
#ifndef LL_PROBES_MINT_PTX_H
#define LL_PROBES_MINT_PTX_H

#include "probes/mint/code.h"

/* Fails unless the text begins as PTX must, with .version and .target. */
ll_status ll_ptx_target(ll_target *out, ll_span text);
/*
 * Appends the kernels. A digest covers a kernel's tokens and those of the functions that it reaches. It leaves out
 * comments, spacing, line information, the functions' own names, and the numbers in labels that the compiler counts
 * through a whole file, so it does not change when a neighbour does.
 */
ll_status ll_ptx_kernels(ll_kernels *out, ll_arena *arena, ll_span text);

#endif
