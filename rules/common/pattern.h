/* Regular expressions, by PCRE2. */
#ifndef LL_RULES_COMMON_PATTERN_H
#define LL_RULES_COMMON_PATTERN_H

#include "base/buffer.h"

#include <stdbool.h>

enum {
    LL_MOST_MATCH_STEPS = 20000
};

/* Matching does not change it, so threads may share it. */
typedef struct ll_pattern ll_pattern;
/* The working memory of a match, for any pattern, on one thread at a time. */
typedef struct pcre2_real_match_data_8 ll_matcher;

/* The arena owns the result of these three. */
ll_status ll_matcher_new(ll_matcher **out, ll_arena *arena);
ll_status ll_pattern_compile(ll_pattern **out, ll_arena *arena, const char *expression);
/* A checkpoint's own, for Python's re.match: it matches at the start alone, within LL_MOST_MATCH_STEPS or not at all.
 */
ll_status ll_pattern_compile_foreign(ll_pattern **out, ll_arena *arena, const char *expression);
bool ll_pattern_finds(const ll_pattern *pattern, ll_matcher *matcher, const char *text);
/* Whether it runs out of steps on this text. */
bool ll_pattern_gives_up(const ll_pattern *pattern, ll_matcher *matcher, const char *text);

#endif
