/* Tells a matrix's format from the names, dtypes and shapes of its tensors. */
#ifndef LL_CLI_MINT_STORED_MATRIX_H
#define LL_CLI_MINT_STORED_MATRIX_H

#include "kernels/matrix.h"
#include "receipts/layer_load.h"
#include "rules/model/quant.h"

/* One expert's share of a tensor. */
typedef struct {
    const ll_tensor_set *set; /* NULL where the matrix has no such part */
    const char *suffix;       /* what follows the module's name: "weight_scale" */
    ll_dimensions shape;
} ll_stored_part;

typedef struct {
    ll_stored_part parts[LL_PARTS];
    bool transposed; /* unquantized, and stored as inputs x outputs */
    const ll_config *config;
    ll_quant_method method;
    const ll_quant_scheme *scheme;
} ll_stored_matrix;

/* Which part a suffix names. False for any other, of which *idle says whether the weights can do without it. */
bool ll_part_of_suffix(ll_part *out, bool *idle, const char *suffix);
/* False unless it is bf16, fp16 or fp32. */
bool ll_float_number(ll_number *out, ll_dtype dtype);
uint64_t ll_element_count(const ll_dimensions *shape);
/*
 * Succeeds only if every part has exactly the size that the form implies, so that no kernel can read past one. *name is
 * the format's, such as "nvfp4 (ModelOpt)".
 */
ll_status ll_stored_matrix_read(ll_matrix_form *out, const char **name, const ll_stored_matrix *stored);

#endif
