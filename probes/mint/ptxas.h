/* NVIDIA's PTX assembler, run for the figures that it reports. */
#ifndef LL_PROBES_MINT_PTXAS_H
#define LL_PROBES_MINT_PTXAS_H

#include "probes/mint/code.h"

typedef struct {
    const char *program;
    const char *release; /* "13.0.88" */
} ll_ptxas;

/* `given`, else the one in PATH, CUDA_HOME or /usr/local/cuda. LL_ENOTFOUND if none was given and there is none. */
ll_status ll_ptxas_find(ll_ptxas *out, ll_arena *arena, const char *given);
/* Fills in each kernel's figures from what `ptxas --verbose` wrote, and fails if one has none. */
ll_status ll_ptxas_read_report(ll_kernels *kernels, ll_arena *arena, const char *report);

/* Compiles PTX for a physical compute capability, and fills in the compiler's figures for each of its kernels. */
ll_status ll_ptxas_measure(ll_kernels *kernels, ll_arena *arena, const ll_ptxas *ptxas, ll_span text, ll_target target,
                           unsigned capability);

#endif
