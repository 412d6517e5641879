#include "cli/mint/scope.h"
#include "cli/mint/with_kernels.h"
#include "cli/probe/commands.h"

const ll_command ll_kernels_command = {
    .name = "kernels",
    .usage = "MODEL [--format FORMAT]\n--shape OUTPUTSxINPUTS",
    .summary = "run dense matrix products through cuBLASLt, and check the numbers",
    .about = "Multiplies 128 tokens by each of the checkpoint's weight shapes, and compares the outputs with the "
             "CPU's. MODEL is\n"
             "a folder, a config.json or a Hub id. The results are for information: they do not show whether\n"
             "an engine can run the model's experts.",
    .flags =
        (const ll_flag[]){{"format", "FORMAT",
                           "bf16, fp8, fp8-block, int8 or nvfp4, or a list of them (default: all); may be repeated"},
                          {"shape", "OUTPUTSxINPUTS", "another weight shape; may be repeated"},
                          {"cublaslt", "PATH", "the library to use (default: the system's libcublasLt.so.13 or .12)"},
                          LL_RUNTIME_FLAGS,
                          LL_GPU_FLAG,
                          {0}},
    .most_operands = 1,
    .run = ll_products_through_cublas,
};
