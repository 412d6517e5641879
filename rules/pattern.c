#include "rules/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct ll_pattern {
    pcre2_code *code;
    pcre2_match_data *match;
};

static void release(void *thing)
{
    ll_pattern *pattern = thing;
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
}

static bool compile(ll_pattern *out, const char *expression, uint32_t options)
{
    int error = 0;
    PCRE2_SIZE offset = 0;
    out->code = pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED, options, &error, &offset, NULL);
    out->match = pcre2_match_data_create(1, NULL);
    return out->code && out->match;
}

ll_status ll_pattern_compile(ll_pattern **out, ll_arena *arena, const char *expression)
{
    *out = ll_arena_alloc(arena, 1, sizeof **out);
    if (!*out)
        return ll_fail_memory();
    LL_TRY(ll_arena_adopt(arena, *out, release));
    return compile(*out, expression, 0) ? LL_OK : ll_fail(LL_EINVALID, "malformed expression '%s'", expression);
}

bool ll_pattern_finds(ll_pattern *pattern, const char *text)
{
    return pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, pattern->match, NULL) >= 0;
}

bool ll_pattern_starts(const char *expression, const char *text)
{
    ll_pattern pattern;
    bool found = compile(&pattern, expression, PCRE2_ANCHORED) && ll_pattern_finds(&pattern, text);
    release(&pattern);
    return found;
}
