#include "cli/mint/with_kernels.h"

#define NO_KERNELS                                                                                                  \
    "this build has no kernels, because it was made without nvcc. To get one that has, build Loadline from source " \
    "on a host with the CUDA toolkit, 12.9 or later"

ll_status ll_layer_through_kernels(ll_call *call)
{
    (void)call;
    return ll_fail(LL_ERROR, NO_KERNELS ". `layer --engine` works here, since it runs your runtime's own kernels");
}

ll_status ll_products_through_cublas(ll_call *call)
{
    (void)call;
    return ll_fail(LL_ERROR, NO_KERNELS);
}
