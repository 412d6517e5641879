/* The ceiling for a kernel that only reads. */
#include <cuda_runtime.h>

enum {
    THREADS = 256,
    IN_FLIGHT = 4
};

static __global__ void read_all(const uint4 *memory, unsigned *sink)
{
    unsigned mixed = 0;
#pragma unroll
    for (size_t i = 0; i < IN_FLIGHT; i++) {
        const uint4 piece = __ldg(memory + ((size_t)blockIdx.x * IN_FLIGHT + i) * THREADS + threadIdx.x);
        mixed ^= piece.x ^ piece.y ^ piece.z ^ piece.w;
    }
    if (mixed == 0x9E3779B9) /* rare, but it keeps the loads */
        *sink = mixed;
}

/* `bytes` is a multiple of 16 KiB. */
extern "C" void read_memory(const void *memory, size_t bytes, unsigned *sink)
{
    read_all<<<(unsigned)(bytes / sizeof(uint4) / IN_FLIGHT / THREADS), THREADS>>>(static_cast<const uint4 *>(memory),
                                                                                   sink);
}
