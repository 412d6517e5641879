/*
 * Operands for checking a matrix product. Each element is a function of its position, so a GPU can fill gigabytes in
 * place while the CPU works out any one output for itself. The sixteen values are those of E2M1, which every other
 * encoding holds exactly; int8 holds them doubled.
 */
#ifndef LL_KERNELS_OPERAND_H
#define LL_KERNELS_OPERAND_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define LL_ANYWHERE __host__ __device__
extern "C" {
#else
#define LL_ANYWHERE
#endif

typedef enum {
    LL_ENCODING_BF16,
    LL_ENCODING_E4M3,
    LL_ENCODING_INT8,
    LL_ENCODING_E2M1, /* two to a byte, the first in the low half */
} ll_encoding;

typedef struct {
    ll_encoding encoding;
    uint64_t seed, elements;
} ll_operand;

/* Four well-mixed bits for a position: a sign, and one of eight magnitudes. */
LL_ANYWHERE static inline unsigned ll_operand_code(uint64_t seed, uint64_t position)
{
    uint64_t mixed = (position + (seed << 48)) * UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 29) * UINT64_C(0xBF58476D1CE4E5B9);
    return (unsigned)(mixed >> 60);
}

uint64_t ll_operand_bytes(const ll_operand *operand);
double ll_operand_value(const ll_operand *operand, uint64_t position);
/* The CPU reference. */
void ll_operand_fill(unsigned char *out, const ll_operand *operand);
/* The same into the current context's memory. False if it could not run, as under a driver older than our runtime. */
bool ll_operand_fill_on_gpu(uint64_t address, const ll_operand *operand);

#ifdef __CUDACC__
}
#endif

#endif
