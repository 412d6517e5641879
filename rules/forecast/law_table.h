/* The laws of rules/forecast/data/overhead.laws. */
#ifndef LL_RULES_FORECAST_LAW_TABLE_H
#define LL_RULES_FORECAST_LAW_TABLE_H

#include "rules/engine/profile.h"

#define LL_FORECAST_LAWS(LAW)                                                                                   \
    LAW(OVERHEAD_BLACKWELL_GRAPH, "overhead.blackwell-graph", NUMBER, NULL)                                     \
    LAW(OVERHEAD_COMPILER_TIMING, "overhead.compiler-timing", WORD, "never possible usual")                     \
    LAW(OVERHEAD_EXPERT_BUFFERS_KEPT, "overhead.expert-buffers-kept", YES_OR_NO, NULL)                          \
    LAW(OVERHEAD_EXTENSIBLE_CACHE, "overhead.extensible-cache", YES_OR_NO, NULL)                                \
    LAW(OVERHEAD_FUSED_ALL_REDUCE, "overhead.fused-all-reduce", WORD, "never compiled-tp-only compiled always") \
    LAW(OVERHEAD_GRAPH_ESTIMATE, "overhead.graph-estimate", SET, "offered default new-runner rocm")             \
    LAW(OVERHEAD_LOGITS_COPIED, "overhead.logits-copied", YES_OR_NO, NULL)                                      \
    LAW(OVERHEAD_LORA_GRAPHS, "overhead.lora-graphs", YES_OR_NO, NULL)                                          \
    LAW(OVERHEAD_MLA_WORKSPACE, "overhead.mla-workspace", NUMBER, NULL)                                         \
    LAW(OVERHEAD_NCCL_CHARGED, "overhead.nccl-charged", YES_OR_NO, NULL)                                        \
    LAW(OVERHEAD_NEW_RUNNER, "overhead.new-runner", SET, "all dense quantized \\w+For\\w+")                     \
    LAW(OVERHEAD_PADDED_VIDEO, "overhead.padded-video", NUMBER, NULL)                                           \
    LAW(OVERHEAD_SAMPLER, "overhead.sampler", WORD, "flashinfer sorting triton")

enum {
    LL_BEFORE_FORECAST_LAWS = 500,
    LL_FORECAST_LAWS(LL_LAW_CONSTANT)
};

#endif
