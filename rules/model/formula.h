/*
 * Arithmetic over named figures, written without spaces, as in "heads*(head_dim|hidden/heads)".
 *
 * From loosest to tightest:  a?b:c   ||   &&   < >=   a|b (a, or b where a is 0)   + -   * /   !a   (a)
 * Division rounds down, and gives 0 for a divisor of 0.
 */
#ifndef LL_RULES_MODEL_FORMULA_H
#define LL_RULES_MODEL_FORMULA_H

#include "base/buffer.h"

typedef double ll_formula_lookup(const void *context, const char *name);

/* Fails only if the formula is malformed. */
ll_status ll_formula_value(double *out, const char *formula, ll_formula_lookup *lookup, const void *context);

#endif
