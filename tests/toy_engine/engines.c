/* Linked in place of rules/engines.c: the same table, with one more row. */
#include "rules/engine/kind.h"

extern const ll_engine_kind ll_vllm, ll_sglang, ll_llama_cpp, ll_toy;

const ll_engine_kind *const ll_engines[] = {&ll_vllm, &ll_sglang, &ll_llama_cpp, &ll_toy, NULL};
