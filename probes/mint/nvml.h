/* The few calls of NVML that tell what the driver's own API does not. A CUDA toolkit need not have its header. */
#ifndef LL_PROBES_MINT_NVML_H
#define LL_PROBES_MINT_NVML_H

#include "receipts/host.h"

typedef struct {
    int (*start)(void);
    int (*stop)(void);
    int (*driver_version)(char *out, unsigned size);
    int (*device_on_bus)(const char *bus, void **out);
    int (*mig_mode)(void *device, unsigned *current, unsigned *pending);
} ll_nvml;

ll_status ll_nvml_open(ll_nvml *out);
void ll_nvml_close(const ll_nvml *nvml);
/* NULL if it does not say. */
const char *ll_nvml_driver(ll_arena *arena, const ll_nvml *nvml);
/* By PCI address, because NVML counts GPUs in another order than CUDA does. */
ll_mig ll_nvml_mig(const ll_nvml *nvml, const char *bus);

#endif
