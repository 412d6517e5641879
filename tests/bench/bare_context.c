/* The least that a CUDA program can do: start a context on the first GPU. */
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void)
{
    cudaError_t result = cudaFree(NULL);
    if (result != cudaSuccess)
        fprintf(stderr, "%s\n", cudaGetErrorString(result));
    return result != cudaSuccess;
}
