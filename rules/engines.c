/* The table of engines. docs/architecture.md says how to add one. */
#include "rules/engine/kind.h"

extern const ll_engine_kind ll_vllm, ll_sglang, ll_llama_cpp;

const ll_engine_kind *const ll_engines[LL_SERVER_COUNT + 1] = {
    [LL_SERVER_VLLM] = &ll_vllm,
    [LL_SERVER_SGLANG] = &ll_sglang,
    [LL_SERVER_LLAMA_CPP] = &ll_llama_cpp,
};
