#include "probes/mint/nvml.h"

#include "base/library.h"

enum {
    NVML_NOT_SUPPORTED = 3
};

ll_status ll_nvml_open(ll_nvml *out)
{
    static const ll_symbol calls[] = {
        {"nvmlInit_v2", offsetof(ll_nvml, start)},
        {"nvmlShutdown", offsetof(ll_nvml, stop)},
        {"nvmlSystemGetDriverVersion", offsetof(ll_nvml, driver_version)},
        {"nvmlDeviceGetHandleByPciBusId_v2", offsetof(ll_nvml, device_on_bus)},
        {"nvmlDeviceGetMigMode", offsetof(ll_nvml, mig_mode)},
    };
    LL_TRY(ll_library_bind(out, "libnvidia-ml.so.1", calls, LL_COUNT(calls)));
    int result = out->start();
    return result == 0 ? LL_OK : ll_fail(LL_ERROR, "could not start NVML: error %d", result);
}

void ll_nvml_close(const ll_nvml *nvml)
{
    nvml->stop();
}

const char *ll_nvml_driver(ll_arena *arena, const ll_nvml *nvml)
{
    char version[96] = {0};
    return nvml->driver_version(version, sizeof version - 1) == 0 ? ll_format(arena, "%s", version) : NULL;
}

ll_mig ll_nvml_mig(const ll_nvml *nvml, const char *bus)
{
    void *device = NULL;
    unsigned current = 0, pending = 0;
    if (nvml->device_on_bus(bus, &device) != 0)
        return LL_MIG_UNKNOWN;
    int result = nvml->mig_mode(device, &current, &pending);
    if (result == 0)
        return current ? LL_MIG_ON : LL_MIG_OFF;
    return result == NVML_NOT_SUPPORTED ? LL_MIG_OFF : LL_MIG_UNKNOWN;
}
