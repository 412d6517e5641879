/* The routed experts: their shape by the config, and their bytes both by that shape and by the headers. */
#ifndef LL_RULES_MODEL_EXPERTS_H
#define LL_RULES_MODEL_EXPERTS_H

#include "rules/model/census.h"

/* What one expert's size follows from. */
typedef struct {
    uint64_t hidden, width;
    uint64_t projections; /* the last is width to hidden, and the others hidden to width */
    uint64_t bits;
    uint64_t scale_rows, scale_columns; /* the weights that share a scale; 0 is all */
    uint64_t scale_bytes;               /* 0 where there are no scales */
    uint64_t zero_bits;                 /* of a zero point beside each scale */
    uint64_t index_bytes;               /* for each input */
    uint64_t scalars;                   /* four-byte values in each projection */
    uint64_t bias_bytes;                /* for each output */
} ll_expert_form;

/* A count of zero is a dense model, or one whose config does not say. */
typedef struct {
    uint64_t count, active, layers, hidden, width;
    ll_maybe derived_bytes, header_bytes; /* of one expert */
    ll_maybe total_bytes;
} ll_experts;

uint64_t ll_expert_bytes(bool *undefined, const ll_expert_form *form);
/* Whether the config makes this decoder layer a mixture of experts. */
bool ll_layer_has_experts(const ll_config *config, uint64_t layer);
ll_status ll_experts_of_config(ll_experts *out, const ll_config *config, const ll_quant *quant, ll_maybe header_bytes);
ll_status ll_experts_of_headers(ll_experts *out, const ll_config *config, const ll_quant *quant,
                                const ll_census *census);
/* The headers' figure for one expert, else the shape's. */
ll_maybe ll_expert_size(const ll_experts *experts);

#endif
