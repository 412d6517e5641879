/* Values that people type as several words, without quotes: `--on 8 x H100 80GB` and `--runtime vllm 0.19`. */
#ifndef LL_CLI_COMMON_PHRASES_H
#define LL_CLI_COMMON_PHRASES_H

#include "base/arena.h"

/* The value of one of our flags, which begins at words[*at]. Leaves *at on its last word. */
const char *ll_phrase_take(ll_arena *arena, const char *flag, const ll_strings *words, size_t *at);

#endif
