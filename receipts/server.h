/* The engines that can be launched. Only vLLM has laws. */
#ifndef LL_RECEIPTS_SERVER_H
#define LL_RECEIPTS_SERVER_H

typedef enum {
    LL_SERVER_VLLM,
    LL_SERVER_SGLANG,
    LL_SERVER_LLAMA_CPP,
} ll_server;

enum {
    LL_SERVER_COUNT = LL_SERVER_LLAMA_CPP + 1
};

/* "vllm", "sglang", "llama.cpp" */
extern const char *const ll_server_names[LL_SERVER_COUNT];

#endif
