/* How a quantizer that wrote a given config would have stored each linear weight. */
#ifndef LL_RULES_MODEL_PACKING_H
#define LL_RULES_MODEL_PACKING_H

#include "receipts/layout.h"
#include "rules/model/quant.h"

typedef enum {
    LL_LINEAR_USUAL,
    LL_LINEAR_UNUSUAL, /* GPTQ's tools pack it or not, and their configs do not say */
    LL_LINEAR_STACKED, /* experts in one tensor, which many tools pass over */
    LL_LINEAR_TOWER,
    LL_LINEAR_HEAD,
} ll_linear_kind;

typedef struct {
    const char *module; /* as "model.layers.3.self_attn.o_proj" */
    ll_linear_kind kind;
    bool routed; /* it belongs to the routed experts */
} ll_linear;

typedef struct {
    ll_quant_scheme scheme; /* LL_FORMAT_NONE where it stays as it is */
    ll_quant_scheme other;  /* what it may be instead; the same where the config settles it */
} ll_packing_choice;

typedef struct {
    const char *ending;
    ll_dtype dtype;
    ll_dimensions shape;
} ll_packed_tensor;

typedef struct {
    ll_packed_tensor items[4];
    size_t count;
} ll_packed_tensors;

typedef struct ll_packer ll_packer;

/* The arena owns the result, which borrows from the config. Fails for a method whose storage is not known. */
ll_status ll_packing_open(const ll_packer **out, ll_arena *arena, const ll_config *config);
/* A sentence on what the config asks for beyond packed linear weights, or NULL. */
const char *ll_packing_doubt(const ll_packer *packing);
ll_packing_choice ll_packing_choose(const ll_packer *packing, ll_arena *arena, const ll_linear *linear);
/* The weight and its scales, without single values. Both sizes are from 1 to 2^32. `wide` is the model's own type. */
ll_packed_tensors ll_packing_tensors(const ll_packer *packing, const ll_quant_scheme *scheme, ll_dtype wide,
                                     uint64_t outputs, uint64_t inputs);

#endif
