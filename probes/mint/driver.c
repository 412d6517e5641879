#include "probes/mint/driver.h"

#include <dlfcn.h>
#include <string.h>

ll_status ll_calls_bind(const char *library, const ll_call_binding *calls, size_t count)
{
    /* Never closed: NVIDIA's libraries start threads that outlive their last call. */
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return ll_fail(LL_ENOTFOUND, "%s", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(handle, calls[i].symbol);
        if (!address)
            return ll_fail(LL_ERROR, "%s has no %s", library, calls[i].symbol);
        memcpy(calls[i].pointer, (const void *)&address, sizeof address);
    }
    return LL_OK;
}

ll_status ll_driver_check(const ll_driver *driver, CUresult result, const char *action)
{
    const char *name = NULL, *meaning = NULL;
    if (result == CUDA_SUCCESS)
        return LL_OK;
    if (driver->cuGetErrorName(result, &name) != CUDA_SUCCESS ||
        driver->cuGetErrorString(result, &meaning) != CUDA_SUCCESS)
        return ll_fail(LL_ERROR, "could not %s: CUDA error %d", action, (int)result);
    return ll_fail(LL_ERROR, "could not %s: %s (%s)", action, meaning, name);
}

ll_status ll_driver_open(ll_driver *out, ll_arena *arena)
{
#define BINDING(name) LL_CALL_BINDING(out, name)
    const ll_call_binding calls[] = {LL_DRIVER_CALLS(BINDING)};
    int version = 0;
    *out = (ll_driver){0};
    LL_TRY_IN(ll_calls_bind("libcuda.so.1", calls, LL_COUNT(calls)), "no NVIDIA driver");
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
