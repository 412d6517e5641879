/* Kernel names that stay the same when a source file is built in another folder. */
#ifndef LL_PROBES_MINT_SYMBOL_H
#define LL_PROBES_MINT_SYMBOL_H

#include "base/buffer.h"

/*
 * nvcc names an anonymous namespace after a hash of the file's path: "33_GLOBAL__N__f23ffd73_4_k_cu_plain". This
 * appends the name with each of those as the host compilers spell it, "12_GLOBAL__N_1", so it still demangles.
 */
void ll_symbol_normalize(ll_buffer *out, ll_span symbol);
const char *ll_symbol_name(ll_arena *arena, const char *symbol);

#endif
