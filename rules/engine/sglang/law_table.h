/* The laws that only SGLang's code reads, from rules/data/sglang. */
#ifndef LL_RULES_ENGINE_SGLANG_LAW_TABLE_H
#define LL_RULES_ENGINE_SGLANG_LAW_TABLE_H

#include "rules/engine/profile.h"

#define LL_SGLANG_LAWS(LAW)                                                                                          \
    LAW(SGLANG_ALIASES, "sglang.aliases", MAP, "[\\w-]+=[\\w-]+")                                                    \
    LAW(SGLANG_ARCHITECTURES, "sglang.architectures", MAP, "\\w+(=(,?(pp|last-head|dp))+)?")                         \
    LAW(SGLANG_BATCHES, "sglang.batches", MAP, "[0-9]+=[0-9]+,[0-9]+,[0-9]+")                                        \
    LAW(SGLANG_CAPABILITIES, "sglang.capabilities", MAP, "(fp8|mxfp4|modelopt-fp8|modelopt-fp4)=[0-9]+")             \
    LAW(SGLANG_COUNTED, "sglang.counted", SET, "[\\w$*-]+")                                                          \
    LAW(SGLANG_EXPERT_BLOCKS, "sglang.expert-blocks", WORD, "strict refined")                                        \
    LAW(SGLANG_FEATURES, "sglang.features", SET, "[\\w-]+")                                                          \
    LAW(SGLANG_FIXED_RESERVE, "sglang.fixed-reserve", MAP, "[0-9]+=[0-9]+,[0-9]+")                                   \
    LAW(SGLANG_FLAGS, "sglang.flags", MAP, "[\\w-]+=(switch|value|list|int|float|size)")                             \
    LAW(SGLANG_HARMLESS, "sglang.harmless", SET, "[\\w$*-]+")                                                        \
    LAW(SGLANG_LEAST_CAPABILITY, "sglang.least-capability", NUMBER, NULL)                                            \
    LAW(SGLANG_LENGTH_LIMIT, "sglang.length-limit", YES_OR_NO, NULL)                                                 \
    LAW(SGLANG_MXFP4, "sglang.mxfp4", MAP, "triton (8|9|10|12|amd)=[0-9]+,[0-9]+,[0-9]+")                            \
    LAW(SGLANG_OWN_PARTS, "sglang.own-parts", MAP,                                                                   \
        "\\w+=(,?(whole-embedding|unscaled-rope|optional-tower|tower-rope|cut-positions|named-backend|eight-groups|" \
        "one-head-size))+")                                                                                          \
    LAW(SGLANG_PADS_VOCABULARY, "sglang.pads-vocabulary", YES_OR_NO, NULL)                                           \
    LAW(SGLANG_RESERVE, "sglang.reserve", SET, "aiter prefill-graphs deepep omits-disabled follows-requests images") \
    LAW(SGLANG_SPARE_LAYERS, "sglang.spare-layers", WORD, "last later")                                              \
    LAW(SGLANG_SPLIT_EXPERTS, "sglang.split-experts", YES_OR_NO, NULL)                                               \
    LAW(SGLANG_SPLIT_GROUPS, "sglang.split-groups", YES_OR_NO, NULL)                                                 \
    LAW(SGLANG_SPLIT_HEADS, "sglang.split-heads", YES_OR_NO, NULL)                                                   \
    LAW(SGLANG_STATE_RATIO, "sglang.state-ratio", NUMBER, NULL)                                                      \
    LAW(SGLANG_TEXT_BY_DEFAULT, "sglang.text-by-default", SET, "\\w+")                                               \
    LAW(SGLANG_UNPLACED, "sglang.unplaced", SET, "[\\w$*-]+")                                                        \
    LAW(SGLANG_VALUES, "sglang.values", SET, "[\\w-]+(:[\\w.-]+)?")                                                  \
    LAW(SGLANG_WINDOWED, "sglang.windowed", SET, "\\w+")                                                             \
    LAW(SGLANG_WINDOWS, "sglang.windows", MAP, "limits-request any-class \\w+=(always|fa3)")

enum {
    LL_BEFORE_SGLANG_LAWS = 3000,
    LL_SGLANG_LAWS(LL_LAW_CONSTANT)
};

#endif
