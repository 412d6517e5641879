/* A cubin's target and kernels, with the figures that ptxas left in it. */
#ifndef LL_PROBES_MINT_CUBIN_H
#define LL_PROBES_MINT_CUBIN_H

#include "probes/mint/code.h"
#include "probes/mint/elf.h"

/* A family's cubin says only what a plain one does, and runs on the same devices. */
ll_status ll_cubin_target(ll_target *out, const ll_elf *elf);
/* Appends the kernels. The digest of each is that of its machine code. */
ll_status ll_cubin_kernels(ll_kernels *out, ll_arena *arena, ll_span bytes);

#endif
