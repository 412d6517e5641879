/* What a fuzz target defines, and what it may use. */
#ifndef LL_TESTS_FUZZ_SUPPORT_TARGET_H
#define LL_TESTS_FUZZ_SUPPORT_TARGET_H

#include "base/buffer.h"

#include <stdint.h>

/* Reads one input, which has a NUL after it, and aborts if the result breaks a promise. */
void ll_fuzz(ll_arena *arena, ll_span input);

/* A path that opens as a file with these bytes, until the arena is freed. */
const char *ll_fuzz_file(ll_arena *arena, ll_span content);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
