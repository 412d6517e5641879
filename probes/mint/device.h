/* Measures a host's GPUs. */
#ifndef LL_PROBES_MINT_DEVICE_H
#define LL_PROBES_MINT_DEVICE_H

#include "probes/mint/mint.h"
#include "receipts/host.h"

/* A host with no usable driver, or a busy GPU, is a result. */
ll_status ll_host_measure(ll_host *out, ll_arena *arena, const char *name);
ll_status ll_cpu_measure(ll_cpu *out, ll_arena *arena);
ll_status ll_host_mint(ll_mint *mint, const ll_host *host);

#endif
