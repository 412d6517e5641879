/* A census in text. */
#ifndef LL_CLI_VIEWS_CENSUS_H
#define LL_CLI_VIEWS_CENSUS_H

#include "core/census.h"

void ll_census_print(ll_buffer *out, const ll_census_view *view);
/* "modelopt nvfp4, group 16, fp8 KV cache; quantized: routed-experts", or NULL for an unquantized checkpoint. */
const char *ll_quantization_text(ll_arena *arena, const ll_contents *contents);

#endif
