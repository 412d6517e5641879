/* Regular expressions, by PCRE2. */
#ifndef LL_RULES_COMMON_PATTERN_H
#define LL_RULES_COMMON_PATTERN_H

#include "base/buffer.h"

#include <stdbool.h>

enum {
    LL_MOST_MATCH_STEPS = 20000
};

typedef struct ll_pattern ll_pattern;

/* The arena owns the result. */
ll_status ll_pattern_compile(ll_pattern **out, ll_arena *arena, const char *expression);
/* A checkpoint's own, for Python's re.match: it matches at the start alone, within LL_MOST_MATCH_STEPS or not at all.
 */
ll_status ll_pattern_compile_foreign(ll_pattern **out, ll_arena *arena, const char *expression);
bool ll_pattern_finds(ll_pattern *pattern, const char *text);
/* Whether it runs out of steps on this text. */
bool ll_pattern_gives_up(ll_pattern *pattern, const char *text);

#endif
