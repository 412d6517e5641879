/* Kernels to scan. Built with -DTIGHT, `mix` is held to 32 registers and spills. */

#ifdef TIGHT
#define BOUNDS __launch_bounds__(1024, 2)
#else
#define BOUNDS
#endif

enum {
    LIVE = 48
};

extern "C" __global__ void scale(float *values, float factor)
{
    values[threadIdx.x] *= factor;
}

/* An array with a run-time index lives in local memory, without any spill. */
extern "C" __global__ void lookup(float *values, int index)
{
    float table[16];
#pragma unroll 1
    for (int i = 0; i < 16; i++)
        table[i] = values[i];
    values[threadIdx.x] = table[index & 15];
}

extern "C" __global__ void BOUNDS mix(float *values, int rounds)
{
    float live[LIVE];
#pragma unroll
    for (int i = 0; i < LIVE; i++)
        live[i] = values[i * blockDim.x + threadIdx.x];
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int i = 0; i < LIVE; i++)
            live[i] = live[i] * live[(i + 7) % LIVE] + values[round];
#pragma unroll
    for (int i = 0; i < LIVE; i++)
        values[i * blockDim.x + threadIdx.x] = live[i];
}
