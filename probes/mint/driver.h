/* NVIDIA's driver, opened at run time, so that one program runs on hosts with any driver or with none. */
#ifndef LL_PROBES_MINT_DRIVER_H
#define LL_PROBES_MINT_DRIVER_H

#include "base/arena.h"
#include "base/library.h"
#include "probes/mint/driver_api.h"

#define LL_DRIVER_CALLS(X)       \
    X(cuInit)                    \
    X(cuGetErrorName)            \
    X(cuGetErrorString)          \
    X(cuDriverGetVersion)        \
    X(cuDeviceGetCount)          \
    X(cuDeviceGet)               \
    X(cuDeviceGetName)           \
    X(cuDeviceGetUuid_v2)        \
    X(cuDeviceGetPCIBusId)       \
    X(cuDeviceGetAttribute)      \
    X(cuDeviceTotalMem)          \
    X(cuDeviceCanAccessPeer)     \
    X(cuDevicePrimaryCtxRetain)  \
    X(cuDevicePrimaryCtxRelease) \
    X(cuCtxSetCurrent)           \
    X(cuCtxSynchronize)          \
    X(cuMemGetInfo)              \
    X(cuMemAlloc)                \
    X(cuMemFree)                 \
    X(cuMemsetD8)                \
    X(cuMemcpyHtoD)              \
    X(cuMemcpyDtoH)              \
    X(cuModuleLoadData)          \
    X(cuModuleUnload)            \
    X(cuModuleGetFunction)       \
    X(cuFuncGetAttribute)

/* For a list of calls such as the one above: a member that points to one, and its ll_symbol, by its versioned name. */
#define LL_CALL_MEMBER(name) __typeof__(name) *name;
#define LL_CALL_NAME(name) #name
#define LL_CALL_SYMBOL(type, name) {LL_CALL_NAME(name), offsetof(type, name)},

typedef struct {
    LL_DRIVER_CALLS(LL_CALL_MEMBER)
    int gpus;         /* at least one */
    const char *cuda; /* the newest CUDA that it runs: "13.0"; NULL if it did not say */
} ll_driver;

/* A failure's message says why this host has no usable lane. */
ll_status ll_driver_open(ll_driver *out, ll_arena *arena);
/* LL_OK, or a failure that names the action and the driver's error. */
ll_status ll_driver_check(const ll_driver *driver, CUresult result, const char *action);
ll_status ll_driver_capability(unsigned *out, const ll_driver *driver, CUdevice device);
/* Makes a GPU's primary context this thread's current one, until ll_driver_leave. */
ll_status ll_driver_enter(const ll_driver *driver, CUdevice device);
void ll_driver_leave(const ll_driver *driver, CUdevice device);

#endif
