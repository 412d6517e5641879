/*
 * A stand-in for the driver, NVML and cuBLASLt, for the hosts and faults that a test cannot have. It computes nothing.
 *
 *   FAKE_GPUS     "90:1000,86:500": each GPU's compute capability and MiB
 *   FAKE_<CALL>   the code that a call returns, such as FAKE_cuModuleLoadData=209
 *   FAKE_MIG, FAKE_UNIFIED, FAKE_LOCAL_BYTES, FAKE_CUBLAS_VERSION, FAKE_HEEDS_VISIBLE
 */
#ifdef WITH_TOOLKIT
#include <cublasLt.h>
#include <cuda.h>
#endif

#include "probes/mint/driver_api.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
/* NOLINTBEGIN(readability-non-const-parameter, performance-no-int-to-ptr): the signatures are NVIDIA's */

static _Thread_local CUdevice current;
static char handle;
static struct {
    CUdeviceptr address;
    size_t size;
} held[64];

static int setting(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

#define RESULT(call) (CUresult) setting("FAKE_" #call, 0)

/* The GPU at a position of CUDA_VISIBLE_DEVICES, which is a list of digits here; -1 past the last. */
static int visible(int position)
{
    const char *list = getenv("FAKE_HEEDS_VISIBLE") ? getenv("CUDA_VISIBLE_DEVICES") : NULL;
    size_t at = 2 * (size_t)position;
    return !list ? position : at < strlen(list) ? list[at] - '0' : -1;
}

/* A GPU's compute capability (0) or MiB (1); 0 past the last. */
static long figure(CUdevice device, int which)
{
    char *at = getenv("FAKE_GPUS");
    long value = 0;
    for (int i = 0; at && i <= 2 * visible(device) + which; i++) {
        value = strtol(at, &at, 10);
        at += *at != '\0';
    }
    return value;
}

CUresult cuInit(unsigned flags)
{
    return RESULT(cuInit);
}
CUresult cuGetErrorName(CUresult error, const char **name)
{
    *name = "CUDA_ERROR_FAKE";
    return CUDA_SUCCESS;
}
CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "a fault";
    return CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int *version)
{
    *version = 12080;
    return CUDA_SUCCESS;
}
CUresult cuDeviceGetCount(int *count)
{
    for (*count = 0; figure(*count, 0);)
        ++*count;
    return CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return CUDA_SUCCESS;
}
CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    snprintf(name, (size_t)size, "Fake %ld", figure(device, 0));
    return CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    memset(uuid->bytes, 0xa0 + device, sizeof uuid->bytes);
    return CUDA_SUCCESS;
}
CUresult cuDeviceGetPCIBusId(char *bus, int size, CUdevice device)
{
    snprintf(bus, (size_t)size, "0000:%02x:00.0", device);
    return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    int capability = (int)figure(device, 0);
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? capability / 10
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? capability % 10
             : attribute == CU_DEVICE_ATTRIBUTE_INTEGRATED               ? setting("FAKE_UNIFIED", 0)
                                                                         : -1;
    return *value < 0 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    *bytes = (size_t)figure(device, 1) << 20;
    return CUDA_SUCCESS;
}
/* Neighbours are linked in pairs. */
CUresult cuDeviceCanAccessPeer(int *reaches, CUdevice device, CUdevice peer)
{
    *reaches = device / 2 == peer / 2;
    return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    *context = (CUcontext)&handle;
    current = device;
    return RESULT(cuDevicePrimaryCtxRetain);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    return CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext context)
{
    return CUDA_SUCCESS;
}
CUresult cuCtxSynchronize(void)
{
    return RESULT(cuCtxSynchronize);
}
CUresult cuMemGetInfo(size_t *available, size_t *total)
{
    cuDeviceTotalMem(total, current);
    *available = *total / 2;
    /* FAKE_USED names a file with a line for each GPU: the MiB in use. */
    FILE *used = getenv("FAKE_USED") ? fopen(getenv("FAKE_USED"), "r") : NULL;
    char line[32];
    for (int i = 0; used && i <= visible(current) && fgets(line, sizeof line, used); i++)
        *available = *total - ((size_t)strtol(line, NULL, 10) << 20);
    if (used)
        fclose(used);
    for (size_t i = 0; i < sizeof held / sizeof *held; i++)
        *available -= held[i].size;
    return CUDA_SUCCESS;
}
/* Puts one allocation in the place of another, where 0 is none. */
static void hold(CUdeviceptr old, CUdeviceptr address, size_t size)
{
    for (size_t i = 0; i < sizeof held / sizeof *held; i++) {
        if (held[i].address == old) {
            held[i].address = address;
            held[i].size = address ? size : 0;
            return;
        }
    }
}
CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    CUresult result = RESULT(cuMemAlloc);
    *address = result ? 0 : (CUdeviceptr)malloc(size);
    hold(0, *address, size);
    return result;
}
CUresult cuMemFree(CUdeviceptr address)
{
    hold(address, 0, 0);
    free((void *)address);
    return CUDA_SUCCESS;
}
CUresult cuMemHostAlloc(void **memory, size_t size, unsigned flags)
{
    *memory = malloc(size);
    return CUDA_SUCCESS;
}
CUresult cuMemFreeHost(void *memory)
{
    free(memory);
    return CUDA_SUCCESS;
}
CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    *event = (CUevent)&handle;
    return flags == CU_EVENT_DISABLE_TIMING ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return CUDA_SUCCESS;
}
CUresult cuEventSynchronize(CUevent event)
{
    return CUDA_SUCCESS;
}
CUresult cuEventDestroy(CUevent event)
{
    return CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    memcpy((void *)to, from, size);
    return RESULT(cuMemcpyHtoDAsync);
}
CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = (CUcontext)&handle;
    return CUDA_SUCCESS;
}
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    *(int *)value = current;
    return attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemsetD8(CUdeviceptr to, unsigned char byte, size_t size)
{
    memset((void *)to, byte, size);
    return CUDA_SUCCESS;
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    memcpy((void *)to, from, size);
    return CUDA_SUCCESS;
}
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
    memcpy(to, (void *)from, size);
    return CUDA_SUCCESS;
}
CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    CUresult result = RESULT(cuModuleLoadData);
    *module = result ? NULL : (CUmodule)&handle;
    return result;
}
CUresult cuModuleUnload(CUmodule module)
{
    return CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    return strcmp(name, "scale") == 0 ? RESULT(cuModuleGetFunction) : CUDA_SUCCESS;
}
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 40 : setting("FAKE_LOCAL_BYTES", 0);
    bool known = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS || attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
    return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

int nvmlInit_v2(void)
{
    return setting("FAKE_nvmlInit", 0);
}
int nvmlShutdown(void)
{
    return 0;
}
int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    snprintf(version, size, "%s", getenv("FAKE_DRIVER") ? getenv("FAKE_DRIVER") : "570.1");
    return 0;
}
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, void **device)
{
    return 0;
}
int nvmlDeviceGetMigMode(void *device, unsigned *mode, unsigned *pending)
{
    *mode = (unsigned)setting("FAKE_MIG", 0);
    return 0;
}

#ifdef WITH_TOOLKIT
#define ACCEPTS(call, ...)                                \
    cublasStatus_t call(__VA_ARGS__)                      \
    {                                                     \
        return (cublasStatus_t)setting("FAKE_" #call, 0); \
    }

size_t cublasLtGetVersion(void)
{
    return (size_t)setting("FAKE_CUBLAS_VERSION", 130000);
}
const char *cublasLtGetStatusName(cublasStatus_t status)
{
    return "CUBLAS_STATUS_FAKE";
}
ACCEPTS(cublasLtCreate, cublasLtHandle_t *out)
ACCEPTS(cublasLtDestroy, cublasLtHandle_t library)
ACCEPTS(cublasLtMatmulDescCreate, cublasLtMatmulDesc_t *out, cublasComputeType_t compute, cudaDataType_t scale)
ACCEPTS(cublasLtMatmulDescDestroy, cublasLtMatmulDesc_t product)
ACCEPTS(cublasLtMatmulDescSetAttribute, cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t attribute,
        const void *value, size_t size)
ACCEPTS(cublasLtMatrixLayoutCreate, cublasLtMatrixLayout_t *out, cudaDataType type, uint64_t rows, uint64_t columns,
        int64_t stride)
ACCEPTS(cublasLtMatrixLayoutDestroy, cublasLtMatrixLayout_t layout)
ACCEPTS(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreference_t *out)
ACCEPTS(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreference_t preference)
ACCEPTS(cublasLtMatmulPreferenceSetAttribute, cublasLtMatmulPreference_t preference,
        cublasLtMatmulPreferenceAttributes_t attribute, const void *value, size_t size)
ACCEPTS(cublasLtMatmul, cublasLtHandle_t library, cublasLtMatmulDesc_t product, const void *alpha, const void *a,
        cublasLtMatrixLayout_t a_layout, const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
        const void *c, cublasLtMatrixLayout_t c_layout, void *d, cublasLtMatrixLayout_t d_layout,
        const cublasLtMatmulAlgo_t *algorithm, void *workspace, size_t size, cudaStream_t stream)

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t library, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int *found)
{
    *found = 1;
    return (cublasStatus_t)setting("FAKE_cublasLtMatmulAlgoGetHeuristic", 0);
}
#endif
/* NOLINTEND(readability-non-const-parameter, performance-no-int-to-ptr) */
