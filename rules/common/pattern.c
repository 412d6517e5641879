#include "rules/common/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct ll_pattern {
    pcre2_code *code;
    pcre2_match_context *limits; /* NULL for an expression of our own */
};

static void release(void *thing)
{
    ll_pattern *pattern = thing;
    pcre2_match_context_free(pattern->limits);
    pcre2_code_free(pattern->code);
}

static void release_matcher(void *matcher)
{
    pcre2_match_data_free(matcher);
}

ll_status ll_matcher_new(ll_matcher **out, ll_arena *arena)
{
    *out = pcre2_match_data_create(1, NULL);
    return *out ? ll_arena_adopt(arena, *out, release_matcher) : ll_fail_memory();
}

static ll_status compile(ll_pattern **out, ll_arena *arena, const char *expression, uint32_t options)
{
    int error = 0;
    PCRE2_SIZE offset = 0;
    ll_pattern *pattern = *out = ll_arena_alloc(arena, 1, sizeof **out);
    if (!pattern)
        return ll_fail_memory();
    LL_TRY(ll_arena_adopt(arena, pattern, release));
    pattern->code = pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED, options, &error, &offset, NULL);
    return pattern->code ? LL_OK : ll_fail(LL_EINVALID, "malformed expression '%s'", expression);
}

ll_status ll_pattern_compile(ll_pattern **out, ll_arena *arena, const char *expression)
{
    return compile(out, arena, expression, 0);
}

ll_status ll_pattern_compile_foreign(ll_pattern **out, ll_arena *arena, const char *expression)
{
    LL_TRY(compile(out, arena, expression, PCRE2_ANCHORED));
    pcre2_match_context *limits = (*out)->limits = pcre2_match_context_create(NULL);
    return limits && pcre2_set_match_limit(limits, LL_MOST_MATCH_STEPS) == 0 ? LL_OK : ll_fail_memory();
}

static int match(const ll_pattern *pattern, ll_matcher *matcher, const char *text)
{
    return pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, matcher, pattern->limits);
}

bool ll_pattern_finds(const ll_pattern *pattern, ll_matcher *matcher, const char *text)
{
    return match(pattern, matcher, text) >= 0;
}

bool ll_pattern_gives_up(const ll_pattern *pattern, ll_matcher *matcher, const char *text)
{
    return match(pattern, matcher, text) == PCRE2_ERROR_MATCHLIMIT;
}
