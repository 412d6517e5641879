/* What a checkpoint's quantization config says. */
#ifndef LL_RULES_MODEL_QUANT_H
#define LL_RULES_MODEL_QUANT_H

#include "rules/model/config.h"

/* Whose conventions the config and the tensor names follow. */
typedef enum {
    LL_METHOD_NONE,
    LL_METHOD_MODELOPT,
    LL_METHOD_COMPRESSED_TENSORS,
    LL_METHOD_FP8,
    LL_METHOD_GPTQ,
    LL_METHOD_AWQ,
    LL_METHOD_MXFP4,
    LL_METHOD_OTHER,
} ll_quant_method;

/* How a weight is stored. */
typedef enum {
    LL_FORMAT_NONE,
    LL_FORMAT_FP8, /* scaled by tensor or by channel */
    LL_FORMAT_FP8_BLOCK,
    LL_FORMAT_MXFP8,
    LL_FORMAT_INT,
    LL_FORMAT_NVFP4,
    LL_FORMAT_MXFP4,
    LL_FORMAT_MIXED,
    LL_FORMAT_UNKNOWN,
    LL_FORMAT_GGML, /* in GGUF's blocks, of any types */
} ll_quant_format;

typedef struct {
    ll_quant_format format;
    uint64_t bits;
    uint64_t scale_rows, scale_columns; /* the outputs and inputs that share one scale; 0 is all of them */
    uint64_t activation_bits;           /* 0 where activations stay unquantized */
    bool static_activations;            /* so an input scale is stored */
    bool asymmetric, reordered;         /* zero points; desc_act or a group activation order */
} ll_quant_scheme;

typedef struct {
    ll_quant_method method;
    const char *name; /* quant_method as written, in lower case; NULL for LL_METHOD_NONE */
    ll_quant_scheme scheme;
    ll_quant_scheme experts; /* of the routed experts: the same, unless the config sets them apart */
    bool fp8_cache;          /* the config asks for an fp8 KV cache */
    bool other_cache;        /* or for one of fewer bits */
    const ll_exemptions *exempt;
} ll_quant;

/* A config that is not understood is LL_FORMAT_UNKNOWN, not a failure. */
ll_quant ll_quant_read(ll_arena *arena, const ll_config *config);
/* Of ModelOpt's settings or one of its `quantized_layers`, and of one of compressed-tensors' `config_groups`. */
ll_quant_scheme ll_quant_modelopt_scheme(const json_t *config);
ll_quant_scheme ll_quant_compressed_scheme(const json_t *group);
/* Whether the ignore list covers a module, such as "model.layers.3.self_attn.o_proj". */
bool ll_quant_ignores(const ll_quant *quant, const char *module);
/* "nvfp4", "fp8-block", "int4", "unquantized" */
const char *ll_quant_format_name(ll_arena *arena, const ll_quant_scheme *scheme);

#endif
