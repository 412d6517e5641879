/* Regular expressions, by PCRE2. */
#ifndef LL_RULES_PATTERN_H
#define LL_RULES_PATTERN_H

#include "base/buffer.h"

#include <stdbool.h>

typedef struct ll_pattern ll_pattern;

/* The arena owns the result. */
ll_status ll_pattern_compile(ll_pattern **out, ll_arena *arena, const char *expression);
/* Whether it matches anywhere in the text. */
bool ll_pattern_finds(ll_pattern *pattern, const char *text);
/* Python's re.match, for an expression used once. A malformed one matches nothing. */
bool ll_pattern_starts(const char *expression, const char *text);

#endif
