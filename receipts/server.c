#include "receipts/server.h"

const char *const ll_server_names[LL_SERVER_COUNT] = {"vllm", "sglang", "llama.cpp"};

const ll_server_traits ll_servers[LL_SERVER_COUNT] = {
    [LL_SERVER_VLLM] = {"vllm", "vllm-project/vllm", "utilization", .listens_last = true, .budgets = {10, 34}},
    [LL_SERVER_SGLANG] = {"sglang", .share = "static fraction", .serves = LL_SERVES_POOL},
    [LL_SERVER_LLAMA_CPP] = {.share = "utilization", .serves = LL_SERVES_ADJUSTED, .rankless = true},
};
