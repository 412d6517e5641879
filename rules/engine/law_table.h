/* The laws that are read by code which is not one engine's own. rules/data/vllm/vllm.laws says how to add one. */
#ifndef LL_RULES_ENGINE_LAW_TABLE_H
#define LL_RULES_ENGINE_LAW_TABLE_H

#include "rules/engine/profile.h"

/* The end of a module's name, its role, and flags: rules/data/vllm/placement.laws. */
#define LL_MODULE_RULE                                                                                               \
    "[\\w.#]+=(unused|whole|column|row|key|value|qkv|embedding|head|table|mamba-in|mamba-conv|expert-in|expert-out)" \
    "(,(by-heads|joins|pair|shared|everywhere|plain|float32|index|expanded|absorbed|indexer))*"
/* FORMAT.CAPABILITY=WIDTH,HIDDEN */
#define LL_EXPERT_PADDING "(plain|fp8|mxfp4|nvfp4)(-gelu|-ungated)?[.](8|9|10|12)=[0-9]+,[0-9]+"
/* A kind of value, a range, or a choice of shell patterns. */
#define LL_INERT_SETTING "[^=]+=(any|text|host|switch|number|true|json-list|json-object|[0-9]+[.][.][0-9]*|.+[|].+)"

#define LL_SHARED_LAWS(LAW)                                                                                          \
    LAW(ARCHITECTURES, "architectures", MAP, "\\w+=[\\w.]+")                                                         \
    LAW(BLOCKS_COMPRESSED, "blocks.compressed", YES_OR_NO, NULL)                                                     \
    LAW(BLOCKS_EXPERTS, "blocks.experts", WORD, "strict refined")                                                    \
    LAW(BLOCKS_LINEAR, "blocks.linear", WORD, "strict joined-exempt")                                                \
    LAW(CLASS, "class.*", MAP, "\\w+=[0-9.e-]+")                                                                     \
    LAW(DEVICE_CUDA, "device.cuda", MAP, "wheel=[0-9]+[.][0-9] image=[0-9]+[.][0-9] compatibility-on")               \
    LAW(FAMILY, "family.*", MAP,                                                                                     \
        "like=\\w+ parts=[\\w,-]+ towers=[\\w,-]+ stages=\\w+ draft=\\w+ "                                           \
        "rope=(none|if-configured|by-layer-type|by-compression|float32|float32-if-scaled) unscaled-rope "            \
        "least-expert-width=[0-9]+ mrope-positions=1 sequence-parallel=(none|shared|all) optional-tower "            \
        "data-parallel-tower expert-per-rank kv-head-per-rank experts-divide-by-world output-groups value-from-key " \
        "shared-cache-drops-kv indexer-follows-config unjoined own-routing listed-only "                             \
        "\\w+For(CausalLM|ConditionalGeneration)")                                                                   \
    LAW(FLAGS, "flags", MAP, "[\\w-]+=(switch|value|list)")                                                          \
    LAW(GROUPS_AWQ, "groups.awq", YES_OR_NO, NULL)                                                                   \
    LAW(GROUPS_COMPRESSED, "groups.compressed", YES_OR_NO, NULL)                                                     \
    LAW(GROUPS_COMPRESSED_EXPERTS, "groups.compressed-experts", YES_OR_NO, NULL)                                     \
    LAW(GROUPS_EXPERTS, "groups.experts", NUMBER, NULL)                                                              \
    LAW(GROUPS_GPTQ, "groups.gptq", YES_OR_NO, NULL)                                                                 \
    LAW(GROUPS_NVFP4, "groups.nvfp4", YES_OR_NO, NULL)                                                               \
    LAW(HEAD, "head.*", MAP, "parts=[\\w,-]+")                                                                       \
    LAW(INERT_EXCLUDES, "inert.excludes", MAP, "[\\w-]+=[\\w-]+")                                                    \
    LAW(INERT_LLAMA_CPP, "inert.llama.cpp", MAP, LL_INERT_SETTING)                                                   \
    LAW(INERT_NEEDS, "inert.needs", MAP, "[\\w-]+=[\\w-]+")                                                          \
    LAW(INERT_VARIABLES, "inert.variables", MAP, LL_INERT_SETTING)                                                   \
    LAW(INERT_VLLM, "inert.vllm", MAP, LL_INERT_SETTING)                                                             \
    LAW(INERT_VLLM_VARIABLES, "inert.vllm-variables", MAP, LL_INERT_SETTING)                                         \
    LAW(INERT_VLLM_WORKERS, "inert.vllm-workers", MAP, LL_INERT_SETTING)                                             \
    LAW(ONLINE_BITS, "online.bits", MAP, "\\w+=[0-9]+,[0-9]+")                                                       \
    LAW(PART, "part.*", MAP, LL_MODULE_RULE)                                                                         \
    LAW(REPACK_AWQ_MACHETE, "repack.awq-machete", YES_OR_NO, NULL)                                                   \
    LAW(REPACK_EXPERTS, "repack.experts", MAP, LL_EXPERT_PADDING)                                                    \
    LAW(REPACK_FP8_MARLIN, "repack.fp8-marlin", NUMBER, NULL)                                                        \
    LAW(REPACK_HUMMING, "repack.humming", MAP, "outputs=[0-9]+ inputs=[0-9]+")                                       \
    LAW(REPACK_LEAST_EXPERTS, "repack.least-experts", MAP, LL_EXPERT_PADDING)                                        \
    LAW(REPACK_MXFP4_TRITON, "repack.mxfp4-triton", SET, "used stored-scales tiles")                                 \
    LAW(REPACK_UNSPLIT_BLOCKS, "repack.unsplit-blocks", NUMBER, NULL)                                                \
    LAW(SHAPE_FAMILIES, "shape.families", MAP,                                                                       \
        "[\\w-]+=(full|sliding|chunked|latent|compressed|mamba1|mamba2|delta-net|short-conv)")                       \
    LAW(SHAPE_FULL_PERIOD, "shape.full-period", MAP, "\\w+=[0-9]+")                                                  \
    LAW(SHAPE_GLOBAL_HEAD_SIZE, "shape.global-head-size", MAP, "\\w+=[0-9]+")                                        \
    LAW(SHAPE_LAYER_WORDS, "shape.layer-words", MAP, "[^=]+=(full|sliding|chunked|own|none)")                        \
    LAW(SHAPE_TEXT_TYPES, "shape.text-types", MAP, "\\w+=\\w+")                                                      \
    LAW(SPLIT_BALANCED_EXPERTS, "split.balanced-experts", YES_OR_NO, NULL)                                           \
    LAW(SPLIT_MAMBA_QUANTIZED, "split.mamba-quantized", WORD, "all single-group none")                               \
    LAW(SPLIT_SHARED_CACHE, "split.shared-cache", YES_OR_NO, NULL)                                                   \
    LAW(STAGES, "stages.*", WORD, "ends every embedding-everywhere")                                                 \
    LAW(TOWER, "tower.*", MAP,                                                                                       \
        "@under=[\\w,]+ @inputs=(,?(image|video|audio|vision_chunk))+ @heads=\\w+ @rope=[0-9]+ @patch-rope "         \
        "@unquantized @whole-if-uneven " LL_MODULE_RULE)                                                             \
    LAW(TOWERS_DROPPED_BUILT, "towers.dropped-built", YES_OR_NO, NULL)                                               \
    LAW(TOWERS_STAGES, "towers.stages", WORD, "every first")

enum {
    LL_SHARED_LAWS(LL_LAW_CONSTANT)
};

extern const ll_law_table ll_shared_law_table;

#endif
