#include "kernels/operand.h"

#include <cuda_runtime.h>

enum {
    THREADS = 256,
    BLOCKS = 4096
};

/* Byte `index` of a table of eight. */
static __device__ unsigned pick(uint64_t table, unsigned index)
{
    return (unsigned)(table >> 8 * index) & 0xff;
}

static __device__ unsigned byte_at(const ll_operand &operand, uint64_t offset)
{
    uint64_t position = operand.encoding == LL_ENCODING_BF16   ? offset / 2
                        : operand.encoding == LL_ENCODING_E2M1 ? offset * 2
                                                               : offset;
    unsigned code = ll_operand_code(operand.seed, position), sign = code >> 3, magnitude = code & 7;
    switch (operand.encoding) {
    case LL_ENCODING_BF16:
        return offset % 2 ? sign << 7 | pick(0x404040403F3F3F00, magnitude) : pick(0xC0804000C0800000, magnitude);
    case LL_ENCODING_E4M3:
        return sign << 7 | pick(0x4C4844403C383000, magnitude);
    case LL_ENCODING_INT8:
        return pick(sign ? 0xF4F8FAFCFDFEFF00 : 0x0C08060403020100, magnitude);
    default:
        return position + 1 < operand.elements ? code | ll_operand_code(operand.seed, position + 1) << 4 : code;
    }
}

static __global__ void fill_operand(unsigned char *out, uint64_t bytes, ll_operand operand)
{
    for (uint64_t offset = blockIdx.x * THREADS + threadIdx.x; offset < bytes; offset += BLOCKS * THREADS)
        out[offset] = (unsigned char)byte_at(operand, offset);
}

bool ll_operand_fill_on_gpu(uint64_t address, const ll_operand *operand)
{
    fill_operand<<<BLOCKS, THREADS>>>(reinterpret_cast<unsigned char *>(address), ll_operand_bytes(operand), *operand);
    return cudaGetLastError() == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess;
}
