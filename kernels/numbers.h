/* The CPU's decoders of stored numbers. They share no code with the GPU's, in numbers.cuh. */
#ifndef LL_KERNELS_NUMBERS_H
#define LL_KERNELS_NUMBERS_H

#include "kernels/matrix.h"

/* For a function with loops over billions of weights: it is also built for wider vectors, and chosen at start-up. */
#ifdef __x86_64__
#define LL_WIDE_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define LL_WIDE_VECTORS
#endif
/* For what such a function calls, which would otherwise be built for the narrowest alone. */
#define LL_INLINE __attribute__((always_inline)) static inline

float ll_number_at(ll_number number, const unsigned char *data, uint64_t index);
/* `count` numbers, from the one at `first`. For 4-bit numbers both must be even. */
void ll_numbers_read(float *out, ll_number number, const unsigned char *data, uint64_t first, uint64_t count);

#endif
