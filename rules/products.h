/* The dense matrix products of a checkpoint: what `loadline-probe kernels` runs, and what the fold asks about. */
#ifndef LL_RULES_PRODUCTS_H
#define LL_RULES_PRODUCTS_H

#include "receipts/kernel_probe.h"
#include "rules/model/quant.h"

/* The weights of attention, the MLP and one expert, whole and fused as vLLM fuses them. Empty if the config lacks
 * sizes. */
ll_weight_shapes ll_product_shapes(ll_arena *arena, const ll_config *config);
/* False for a scheme that no dense product of ours stands for, such as 4-bit integers. */
bool ll_product_format_of(ll_product_format *out, const ll_quant_scheme *scheme);
bool ll_weight_shapes_have(const ll_weight_shapes *shapes, ll_weight_shape shape);
/*
 * A probe of products as a reading of LL_Q_DENSE_KERNEL, whose `of` is "FORMAT products through LIBRARY". It is a "no"
 * if one of the shapes is, and a "yes" only if all of them are. False where it has nothing against any shape, and left
 * some unrun.
 */
bool ll_dense_reading(ll_reading *out, ll_arena *arena, const ll_kernel_probe *probe, const ll_weight_shapes *shapes);

#endif
