/*
 * The two measurements that only a build with nvcc can make. cli/load/own_kernels.c and cli/probe/products.c define
 * them. A build without nvcc leaves those files out, and the linker then takes no_kernels.c from the archive.
 */
#ifndef LL_CLI_MINT_WITH_KERNELS_H
#define LL_CLI_MINT_WITH_KERNELS_H

#include "cli/common/call.h"

/* `loadline-load layer` without --engine. */
ll_status ll_layer_through_kernels(ll_call *call);
/* `loadline-probe kernels`. */
ll_status ll_products_through_cublas(ll_call *call);

#endif
