#include "probes/mint/driver.h"

ll_status ll_driver_check(const ll_driver *driver, CUresult result, const char *action)
{
    const char *name = NULL, *meaning = NULL;
    if (result == CUDA_SUCCESS)
        return LL_OK;
    if (result == CUDA_ERROR_STUB_LIBRARY) /* which answers every call so, the next two included */
        return ll_fail(
            LL_ERROR, "libcuda.so.1 is the toolkit's stub, not a driver; take its stubs folder out of LD_LIBRARY_PATH");
    if (driver->cuGetErrorName(result, &name) != CUDA_SUCCESS ||
        driver->cuGetErrorString(result, &meaning) != CUDA_SUCCESS)
        return ll_fail(LL_ERROR, "could not %s: CUDA error %d", action, (int)result);
    return ll_fail(LL_ERROR, "could not %s: %s (%s)", action, meaning, name);
}

ll_status ll_driver_open(ll_driver *out, ll_arena *arena)
{
#define SYMBOL(name) LL_CALL_SYMBOL(ll_driver, name)
    static const ll_symbol calls[] = {LL_DRIVER_CALLS(SYMBOL)};
    int version = 0;
    *out = (ll_driver){0};
    LL_TRY_IN(ll_library_bind(out, "libcuda.so.1", calls, LL_COUNT(calls)), "%s",
              out->cuInit ? "the NVIDIA driver is too old" : "no NVIDIA driver");
    if (out->cuDriverGetVersion(&version) == CUDA_SUCCESS && version > 0)
        out->cuda = ll_format(arena, "%d.%d", version / 1000, version % 1000 / 10);
    LL_TRY(ll_driver_check(out, out->cuInit(0), "start the driver"));
    LL_TRY(ll_driver_check(out, out->cuDeviceGetCount(&out->gpus), "count the GPUs"));
    return out->gpus > 0 ? LL_OK : ll_fail(LL_ERROR, "the driver shows no GPU");
}

ll_status ll_driver_capability(unsigned *out, const ll_driver *driver, CUdevice device)
{
    int major = 0, minor = 0;
    CUresult result = driver->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    if (result == CUDA_SUCCESS)
        result = driver->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    LL_TRY(ll_driver_check(driver, result, "read the compute capability"));
    *out = (unsigned)(major * 10 + minor);
    return LL_OK;
}

ll_status ll_driver_enter(const ll_driver *driver, CUdevice device)
{
    CUcontext context = NULL;
    LL_TRY(ll_driver_check(driver, driver->cuDevicePrimaryCtxRetain(&context, device), "open a context"));
    ll_status status = ll_driver_check(driver, driver->cuCtxSetCurrent(context), "use the context");
    if (status != LL_OK)
        driver->cuDevicePrimaryCtxRelease(device);
    return status;
}

void ll_driver_leave(const ll_driver *driver, CUdevice device)
{
    driver->cuCtxSetCurrent(NULL);
    driver->cuDevicePrimaryCtxRelease(device);
}
