#include "receipts/server.h"

const char *const ll_server_names[LL_SERVER_COUNT] = {"vllm", "sglang", "llama.cpp"};
