/* The laws that only vLLM's code reads. rules/data/vllm/vllm.laws says how to add one. */
#ifndef LL_RULES_ENGINE_VLLM_LAW_TABLE_H
#define LL_RULES_ENGINE_VLLM_LAW_TABLE_H

#include "rules/engine/law_table.h"

/* What an option can change: rules/data/vllm/options.laws. */
#define LL_OPTION_EFFECTS "(harmless|(,?(adds|repacks|topology|tensors|blocks|kernels|length|weights|cache))+)"

/* rules/engine/vllm/backend_conditions.h */
#define LL_CONDITIONS \
    "([?&/]*(always|never|(kind|head|dtype|cache|block|nope|sinks|window|prefix|few|fa4|gpu)[:!][\\w,-]+))+"
#define LL_PREFIX_TYPES "\\w+ @bidirectional @windows-only @with-media"

#define LL_VLLM_LAWS(LAW)                                                                                   \
    LAW(ARCHITECTURES_ENDINGS, "architectures.endings", SET, "\\w+")                                        \
    LAW(ARCHITECTURES_FALLBACK, "architectures.fallback", WORD, "declared any")                             \
    LAW(ARCHITECTURES_WITHOUT_EAGLE3, "architectures.without-eagle3", SET, "\\w+")                          \
    LAW(ARCHITECTURES_WITHOUT_EPLB, "architectures.without-eplb", SET, "\\w+")                              \
    LAW(ARCHITECTURES_WITHOUT_LORA, "architectures.without-lora", SET, "\\w+")                              \
    LAW(ARCHITECTURES_WITHOUT_PP, "architectures.without-pp", SET, "\\w+")                                  \
    LAW(ATTENTION_EARLY_CHOICE, "attention.early-choice", MAP, LL_CONDITIONS "=[\\w,]+")                    \
    LAW(ATTENTION_GUARDS, "attention.guards", MAP, "\\w+=" LL_CONDITIONS)                                   \
    LAW(ATTENTION_LATENT_SHARED_MEMORY, "attention.latent-shared-memory", MAP, LL_CONDITIONS "=[0-9]+")     \
    LAW(ATTENTION_LATE_FAILURES, "attention.late-failures", MAP, "\\w+=" LL_CONDITIONS)                     \
    LAW(ATTENTION_MIXED_HEADS, "attention.mixed-heads", WORD, "triton fa4 fa4-but-hopper-fp8")              \
    LAW(ATTENTION_NAMES, "attention.names", SET, "\\w+")                                                    \
    LAW(ATTENTION_OLD_DEVICE_WINDOW, "attention.old-device-window", YES_OR_NO, NULL)                        \
    LAW(ATTENTION_PREFIX_TYPES, "attention.prefix-types", SET, LL_PREFIX_TYPES)                             \
    LAW(ATTENTION_PRIORITIES, "attention.priorities", MAP, LL_CONDITIONS "=[\\w,]+")                        \
    LAW(ATTENTION_REFUSALS, "attention.refusals", MAP, "\\w+=" LL_CONDITIONS)                               \
    LAW(ATTENTION_SELECTORS, "attention.selectors", MAP,                                                    \
        "auto checks-block checks-name towers-follow variable gpus=[0-9,]+")                                \
    LAW(ATTENTION_SPARSE, "attention.sparse", SET, "[0-9]+")                                                \
    LAW(ATTENTION_TOWERS, "attention.towers", MAP, "\\w+=[\\w,]+")                                          \
    LAW(ATTENTION_TRITON_TILES, "attention.triton-tiles", MAP, "queries=[0-9]+ keys=[0-9]+")                \
    LAW(BATCH_DEFAULTS, "batch.defaults", SET, "capped throughput whole-item")                              \
    LAW(BATCH_HOLDS_BLOCK, "batch.holds-block", YES_OR_NO, NULL)                                            \
    LAW(BATCH_IN_FLIGHT, "batch.in-flight", YES_OR_NO, NULL)                                                \
    LAW(BATCH_NEW_RUNNER, "batch.new-runner", SET, "all dense quantized \\w+For\\w+")                       \
    LAW(BATCH_SEQUENCES, "batch.sequences", MAP, "(small|large|huge)=[0-9]+")                               \
    LAW(BATCH_STATE_BLOCKS, "batch.state-blocks", YES_OR_NO, NULL)                                          \
    LAW(BATCH_STATE_LINES, "batch.state-lines", YES_OR_NO, NULL)                                            \
    LAW(BATCH_SYNCHRONOUS, "batch.synchronous", SET, "[a-z_]+")                                             \
    LAW(BATCH_TOKENS, "batch.tokens", MAP, "(small|large|huge)=[0-9]+")                                     \
    LAW(BATCH_WHOLE_VIDEO, "batch.whole-video", MAP, "\\w+=[0-9]+")                                         \
    LAW(BUFFERS_COMPRESSED, "buffers.compressed", YES_OR_NO, NULL)                                          \
    LAW(BUFFERS_DEEP_STACK, "buffers.deep-stack", YES_OR_NO, NULL)                                          \
    LAW(BUFFERS_DELTA_PREFILL, "buffers.delta-prefill", SET, "\\w+")                                        \
    LAW(BUFFERS_MLA, "buffers.mla", MAP, "blackwell=[0-9]+ other=[0-9]+")                                   \
    LAW(BUFFERS_MLA_PREFILL, "buffers.mla-prefill", MAP, "[0-9]+[.][0-9]+=[0-9]+")                          \
    LAW(BUFFERS_ROPE, "buffers.rope", YES_OR_NO, NULL)                                                      \
    LAW(BUFFERS_SPARSE, "buffers.sparse", MAP,                                                              \
        "prefill query fp8-only index-groups prefill-queries long-context=[0-9]+ prefill-heads=[0-9]+")     \
    LAW(CACHE_BLOCK_INDEX, "cache.block-index", YES_OR_NO, NULL)                                            \
    LAW(CACHE_BLOCK_SIZE, "cache.block-size", NUMBER, NULL)                                                 \
    LAW(CACHE_CHECK, "cache.check", WORD, "layers groups")                                                  \
    LAW(CACHE_CHUNKED_WINDOW, "cache.chunked-window", YES_OR_NO, NULL)                                      \
    LAW(CACHE_COMPRESSED, "cache.compressed", YES_OR_NO, NULL)                                              \
    LAW(CACHE_COMPRESSED_BLOCK, "cache.compressed-block", WORD, "sets widest")                              \
    LAW(CACHE_COMPRESSED_NEEDS_FP8, "cache.compressed-needs-fp8", YES_OR_NO, NULL)                          \
    LAW(CACHE_DTYPES, "cache.dtypes", SET, "\\w+")                                                          \
    LAW(CACHE_E5M2_METHODS, "cache.e5m2-methods", SET, "[\\w-]+")                                           \
    LAW(CACHE_FP8_CAPABILITY, "cache.fp8-capability", NUMBER, NULL)                                         \
    LAW(CACHE_GLM_FP8, "cache.glm-fp8", YES_OR_NO, NULL)                                                    \
    LAW(CACHE_GROUP_PERCENT, "cache.group-percent", NUMBER, NULL)                                           \
    LAW(CACHE_INDEXER, "cache.indexer", WORD, "none all own")                                               \
    LAW(CACHE_LATENT_TYPES, "cache.latent-types", SET, "\\w+")                                              \
    LAW(CACHE_MODELOPT_DTYPE, "cache.modelopt-dtype", YES_OR_NO, NULL)                                      \
    LAW(CACHE_OVERRIDE_CHECKED, "cache.override-checked", YES_OR_NO, NULL)                                  \
    LAW(CACHE_NULL_BLOCK, "cache.null-block", YES_OR_NO, NULL)                                              \
    LAW(CACHE_PAGES, "cache.pages", YES_OR_NO, NULL)                                                        \
    LAW(CACHE_SCHEME_DTYPE, "cache.scheme-dtype", WORD, "never always auto")                                \
    LAW(CACHE_SPARSE_AUTO, "cache.sparse-auto", WORD, "nowhere everywhere [0-9]+")                          \
    LAW(CACHE_SPARSE_PLAIN_E4M3, "cache.sparse-plain-e4m3", YES_OR_NO, NULL)                                \
    LAW(CACHE_SPARSE_PLAIN_FP8, "cache.sparse-plain-fp8", YES_OR_NO, NULL)                                  \
    LAW(CACHE_STATE, "cache.state", YES_OR_NO, NULL)                                                        \
    LAW(CACHE_STATE_CHECKPOINT, "cache.state-checkpoint", SET, "delta-net \\w+")                            \
    LAW(CACHE_STATE_DTYPE, "cache.state-dtype", MAP, "\\w+=(auto|float16|float32)")                         \
    LAW(CACHE_STATE_PREFIX, "cache.state-prefix", WORD, "one every-block two")                              \
    LAW(CACHE_STATE_PREFIX_DEFAULT, "cache.state-prefix-default", YES_OR_NO, NULL)                          \
    LAW(CACHE_VALUE_SIZE, "cache.value-size", WORD, "padded own")                                           \
    LAW(CONFIG_LIBRARY_TYPES, "config.library-types", MAP, "[\\w.-]+(=config)?")                            \
    LAW(CONFIG_NATIVE_FIRST, "config.native-first", YES_OR_NO, NULL)                                        \
    LAW(CONFIG_OWN_TYPES, "config.own-types", SET, "[\\w.-]+")                                              \
    LAW(CONFLICT, "conflict.*", MAP, "if=[\\w.@!&|*=~<>%-]+ set=[\\w-]+=\\w+")                              \
    LAW(DEVICE_BUILT_CAPABILITY, "device.built-capability", NUMBER, NULL)                                   \
    LAW(DRAFT_EAGLE3_TARGETS, "draft.eagle3-targets", SET, "\\w+")                                          \
    LAW(DRAFT_FEATURES, "draft.features", SET, "[a-z-]+")                                                   \
    LAW(DTYPE_AUTO, "dtype.auto", YES_OR_NO, NULL)                                                          \
    LAW(DTYPE_BFLOAT16_CAPABILITY, "dtype.bfloat16-capability", NUMBER, NULL)                               \
    LAW(DTYPE_WITHOUT_FLOAT16, "dtype.without-float16", SET, "\\w+")                                        \
    LAW(FLAGS_KEYS, "flags.keys", SET, "[\\w-]+(\\.\\w+)?")                                                 \
    LAW(FLAGS_CHOICES, "flags.choices", MAP, "[\\w-]+=[\\w,-]+")                                            \
    LAW(FLAGS_CONFIG_FALSE, "flags.config-false", WORD, "dropped negated")                                  \
    LAW(KERNELS_COMPRESSED_ONLY, "kernels.compressed-only", SET, "\\w+[.]\\w+")                             \
    LAW(KERNELS_EXPERTS, "kernels.experts", MAP, "[\\w.-]+ [\\w.-]+=(,?no-[\\w-]+)+")                       \
    LAW(KERNELS_EXPERT_NAMES, "kernels.expert-names", SET, "\\w+")                                          \
    LAW(KERNELS_EXPERT_VARIABLES, "kernels.expert-variables", MAP, "[\\w-]+[.]VLLM_\\w+=\\w+")              \
    LAW(KERNELS_INTEGER, "kernels.integer", SET, "\\w+")                                                    \
    LAW(KERNELS_LINEAR, "kernels.linear", SET, "[\\w.]+")                                                   \
    LAW(KERNELS_LINEAR_NAMES, "kernels.linear-names", SET, "\\w+")                                          \
    LAW(LENGTH_AUTO_FIT, "length.auto-fit", YES_OR_NO, NULL)                                                \
    LAW(LENGTH_CAPPING_BACKENDS, "length.capping-backends", SET, "[A-Z_]+")                                 \
    LAW(LENGTH_KEYS, "length.keys", SET, "\\w+")                                                            \
    LAW(LENGTH_LIMIT, "length.limit", YES_OR_NO, NULL)                                                      \
    LAW(LENGTH_LONGROPE_DEFAULT, "length.longrope-default", YES_OR_NO, NULL)                                \
    LAW(LENGTH_ONE_BATCH, "length.one-batch", YES_OR_NO, NULL)                                              \
    LAW(LENGTH_OWN_DEFAULT, "length.own-default", MAP, "\\w+=[0-9]+")                                       \
    LAW(LENGTH_UNSCALED_ROPES, "length.unscaled-ropes", SET, "\\w+")                                        \
    LAW(LOADER_DECODER, "loader.decoder", MAP, "\\w+=[\\w,]+")                                              \
    LAW(LOADER_DRAFT_REQUIRED, "loader.draft-required", YES_OR_NO, NULL)                                    \
    LAW(LOADER_MISSING, "loader.missing", WORD, "any norms")                                                \
    LAW(LOADER_RENAMES, "loader.renames", MAP, "\\w+=(,?[\\w.]*>(-|[\\w.]*+))+")                            \
    LAW(LOADER_ROOTS, "loader.roots", MAP, "\\w+=[\\w,]+")                                                  \
    LAW(LOADER_SHAPES, "loader.shapes", YES_OR_NO, NULL)                                                    \
    LAW(LOADER_SPARED, "loader.spared", MAP, "\\w+=[\\w.,]+")                                               \
    LAW(LOADER_TRAITS, "loader.traits", MAP, "\\w+=[\\w,-]+")                                               \
    LAW(LOADER_UNMAPPED, "loader.unmapped", MAP, "\\w+=[\\w.,*#]+")                                         \
    LAW(LORA_FEATURES, "lora.features", MAP, "[a-z-]+ most-vocabulary=[0-9]+")                              \
    LAW(LORA_INITIALIZATIONS, "lora.initializations", SET, "\\w+")                                          \
    LAW(LORA_RANKS, "lora.ranks", SET, "[0-9]+")                                                            \
    LAW(LORA_REFUSED_KEYS, "lora.refused-keys", SET, "\\w+")                                                \
    LAW(LORA_TRAITS, "lora.traits", MAP, "\\w+=(,?(embedding|head|alias|by-config|stacked|towers))+")       \
    LAW(MEMORY_BUDGET, "memory.budget", YES_OR_NO, NULL)                                                    \
    LAW(MEMORY_FIXED_UTILIZATION, "memory.fixed-utilization", NUMBER, NULL)                                 \
    LAW(MEMORY_ONE_REQUEST, "memory.one-request", YES_OR_NO, NULL)                                          \
    LAW(MEMORY_UTILIZATION, "memory.utilization", NUMBER, NULL)                                             \
    LAW(OFFLOAD_NEW_RUNNER, "offload.new-runner", YES_OR_NO, NULL)                                          \
    LAW(OPTIONS_CONFIG_FORMATS, "options.config-formats", SET, "\\w+")                                      \
    LAW(OPTIONS_CONVERSIONS, "options.conversions", MAP, "auto none \\w+=pools")                            \
    LAW(OPTIONS_FLAGS, "options.flags", MAP, "[\\w*.-]+=" LL_OPTION_EFFECTS)                                \
    LAW(OPTIONS_PLAIN_LOADERS, "options.plain-loaders", SET, "\\w+")                                        \
    LAW(OPTIONS_PLAIN_METHODS, "options.plain-methods", SET, "[\\w-]+")                                     \
    LAW(OPTIONS_RUNNERS, "options.runners", MAP, "auto \\w+=(generates|pools)")                             \
    LAW(OPTIONS_TASKS, "options.tasks", MAP, "auto \\w+=(generates|pools)")                                 \
    LAW(OPTIONS_VARIABLES, "options.variables", MAP, "VLLM_[\\w*]+=" LL_OPTION_EFFECTS)                     \
    LAW(PARSERS_REASONING, "parsers.reasoning", SET, "[\\w.-]+")                                            \
    LAW(PARSERS_TOOL, "parsers.tool", SET, "[\\w.-]+")                                                      \
    LAW(POOLING_ALIASES, "pooling.aliases", SET, "\\w+")                                                    \
    LAW(POOLING_BY_MODULES, "pooling.by-modules", YES_OR_NO, NULL)                                          \
    LAW(POOLING_HEAD, "pooling.head", WORD, "dropped")                                                      \
    LAW(POOLING_SUFFIXES, "pooling.suffixes", SET, "\\w+")                                                  \
    LAW(QUANT_ASYMMETRIC_EXPERTS, "quant.asymmetric-experts", YES_OR_NO, NULL)                              \
    LAW(QUANT_CAPABILITY, "quant.capability", MAP, "[\\w-]+=[0-9]+")                                        \
    LAW(QUANT_CHECKS, "quant.checks", YES_OR_NO, NULL)                                                      \
    LAW(QUANT_COMPRESSED_ACT_ORDER, "quant.compressed-act-order", YES_OR_NO, NULL)                          \
    LAW(QUANT_DEPRECATED, "quant.deprecated", SET, "[\\w-]+")                                               \
    LAW(QUANT_WITHOUT_EPLB, "quant.without-eplb", SET, "gptq awq compressed-mxfp4")                         \
    LAW(QUANT_DTYPES, "quant.dtypes", MAP, "[\\w-]+=(,?b?float\\w+)+")                                      \
    LAW(QUANT_GPTQ_ACT_ORDER, "quant.gptq-act-order", YES_OR_NO, NULL)                                      \
    LAW(QUANT_GPTQ_SHAPES, "quant.gptq-shapes", WORD, "any symmetric")                                      \
    LAW(QUANT_MARLIN_CAPABILITY, "quant.marlin-capability", NUMBER, NULL)                                   \
    LAW(QUANT_METHODS, "quant.methods", SET, "[\\w-]+")                                                     \
    LAW(QUANT_NAMED, "quant.named", YES_OR_NO, NULL)                                                        \
    LAW(QUANT_RENAMED, "quant.renamed", SET, "[\\w-]+")                                                     \
    LAW(QUANT_SCHEME_CAPABILITY, "quant.scheme-capability", MAP, "\\w+=[0-9]+")                             \
    LAW(QUANT_SCHEME_CHECKS, "quant.scheme-checks", YES_OR_NO, NULL)                                        \
    LAW(SHAPE_DRAFT_CLASSES, "shape.draft-classes", MAP, "\\w+=\\w+")                                       \
    LAW(SPECULATION_MTP_MODELS, "speculation.mtp-models", SET, "[\\w.-]+")                                  \
    LAW(SPECULATION_METHODS, "speculation.methods", SET, "\\w+")                                            \
    LAW(SPLIT_CONTEXT, "split.context", YES_OR_NO, NULL)                                                    \
    LAW(SPLIT_CONTEXT_KV_HEADS, "split.context-kv-heads", YES_OR_NO, NULL)                                  \
    LAW(SPLIT_CONTEXT_WINDOW, "split.context-window", YES_OR_NO, NULL)                                      \
    LAW(SPLIT_DRAFT_PIPELINE, "split.draft-pipeline", YES_OR_NO, NULL)                                      \
    LAW(SPLIT_DRAFT_STAGES, "split.draft-stages", YES_OR_NO, NULL)                                          \
    LAW(SPLIT_EXPERTS_NEEDED, "split.experts-needed", YES_OR_NO, NULL)                                      \
    LAW(SPLIT_HEADS, "split.heads", YES_OR_NO, NULL)                                                        \
    LAW(SPLIT_INNER_ARCHITECTURE, "split.inner-architecture", SET, "\\w+")                                  \
    LAW(SPLIT_KV_HEADS, "split.kv-heads", YES_OR_NO, NULL)                                                  \
    LAW(SPLIT_PIPELINE, "split.pipeline", YES_OR_NO, NULL)                                                  \
    LAW(SPLIT_SINGLE_STAGE, "split.single-stage", YES_OR_NO, NULL)                                          \
    LAW(SPLIT_STAGES, "split.stages", YES_OR_NO, NULL)                                                      \
    LAW(TILES_INTEGER, "tiles.integer", SET, "marlin exllama-channels")                                     \
    LAW(ROCM_ATTENTION, "rocm.attention", SET, "\\w+")                                                      \
    LAW(ROCM_FEATURES, "rocm.features", SET,                                                                \
        "converts-awq triton-int4 no-sparse checks-backend unified-blocks "                                 \
        "pads-(compressed|experts) narrow-mxfp4 counts-free-memory")                                        \
    LAW(ROCM_METHODS, "rocm.methods", SET, "[\\w-]+")                                                       \
    LAW(ROCM_TARGETS, "rocm.targets", MAP, "(aiter|fp8-linears|fp8-experts|sparse)=(none|(,?gfx\\w*)+)")    \
    LAW(TILES_NVFP4_EXPERTS, "tiles.nvfp4-experts", SET, "gated certain")                                   \
    LAW(TILES_PADDED, "tiles.padded", SET, "(cutlass|marlin)-linears (marlin|marlin-nvfp4|trtllm)-experts") \
    LAW(TILES_WNA16, "tiles.wna16", SET, "cuda narrows")

enum {
    LL_BEFORE_VLLM_LAWS = 1000,
    LL_VLLM_LAWS(LL_LAW_CONSTANT)
};

extern const ll_law_table ll_vllm_law_table;

#endif
