#include "rules/model/exemptions.h"

#include "base/text.h"
#include "rules/common/pattern.h"

#include <fnmatch.h>
#include <string.h>

/* Every pattern is tried on every module. Plain names are looked up, so they need no limit. */
enum {
    MOST_PATTERNS = 2048,
    LONGEST_PATTERN = 4096,
};

/* As long as real names are, for finding an expression that backtracks without end. */
static const char SAMPLE_MODULE[] = "model.language_model.layers.100.block_sparse_moe.shared_experts.gate_up_proj";

struct ll_exemptions {
    json_t *names; /* a set */
    size_t longest_name;
    ll_strings globs;
    LL_LIST(ll_pattern *) expressions;
    ll_matcher *matcher; /* made with the first expression */
    size_t patterns;     /* of both kinds, and those that are malformed */
};

static ll_status add_expression(ll_exemptions *exempt, ll_arena *arena, const char *expression)
{
    ll_pattern *pattern = NULL;
    /* Python's dialect is not quite PCRE2's. Matching nothing can only lower a floor. */
    if (ll_pattern_compile_foreign(&pattern, arena, expression) != LL_OK)
        return ll_arena_status(arena);
    LL_TRY(exempt->matcher ? LL_OK : ll_matcher_new(&exempt->matcher, arena));
    if (ll_pattern_gives_up(pattern, exempt->matcher, SAMPLE_MODULE))
        return ll_fail(LL_EINVALID, "the expression '%s' takes more than %s steps on one module's name; simplify it",
                       ll_visible(arena, expression), ll_count_text(arena, LL_MOST_MATCH_STEPS));
    LL_PUSH(arena, exempt->expressions, pattern);
    return LL_OK;
}

static ll_status add_entry(ll_exemptions *exempt, ll_arena *arena, const char *entry)
{
    bool expression = ll_starts_with(entry, "re:");
    if (!expression && !strchr(entry, '*')) {
        exempt->longest_name = ll_max(exempt->longest_name, strlen(entry));
        return json_object_set_new(exempt->names, entry, json_true()) == 0 ? LL_OK : ll_fail_memory();
    }
    if (++exempt->patterns > MOST_PATTERNS)
        return ll_fail(LL_EINVALID, "more than the limit of %s patterns; list the modules by name",
                       ll_count_text(arena, MOST_PATTERNS));
    if (strlen(entry) > LONGEST_PATTERN)
        return ll_fail(LL_EINVALID, "a pattern is longer than the limit of %s bytes; split it",
                       ll_count_text(arena, LONGEST_PATTERN));
    if (expression)
        return add_expression(exempt, arena, entry + strlen("re:"));
    LL_PUSH(arena, exempt->globs, entry);
    return LL_OK;
}

static ll_status start(ll_exemptions **out, ll_arena *arena)
{
    *out = ll_arena_alloc(arena, 1, sizeof **out);
    return *out ? ll_json_keep(&(*out)->names, arena, json_object()) : ll_fail_memory();
}

static ll_status add_list(ll_exemptions *exempt, ll_arena *arena, const json_t *list, const char *key)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *entry = json_string_value(json_array_get(list, i));
        if (entry && *entry)
            LL_TRY_IN(add_entry(exempt, arena, entry), "%s, entry %zu", key, i + 1);
    }
    return ll_arena_status(arena);
}

ll_status ll_exemptions_read(const ll_exemptions **out, ll_arena *arena, const json_t *settings)
{
    static const char *const keys[] = {"ignore", "exclude_modules", "ignored_layers", "modules_to_not_convert"};
    ll_exemptions *exempt = NULL;
    LL_TRY(start(&exempt, arena));
    for (size_t k = 0; k < LL_COUNT(keys); k++)
        LL_TRY(add_list(exempt, arena, json_object_get(settings, keys[k]), keys[k]));
    *out = exempt;
    return LL_OK;
}

ll_status ll_exemptions_of_list(const ll_exemptions **out, ll_arena *arena, const json_t *list)
{
    ll_exemptions *exempt = NULL;
    LL_TRY(start(&exempt, arena));
    *out = exempt;
    return add_list(exempt, arena, list, "a list of modules");
}

/* A name covers the modules that have it as a run of whole dotted pieces. */
static bool names_cover(const ll_exemptions *exempt, const char *module)
{
    for (const char *from = module; *from; from = strchrnul(from, '.'), from += *from == '.') {
        for (size_t length = 1; length <= exempt->longest_name && from[length - 1]; length++)
            if ((!from[length] || from[length] == '.') && json_object_getn(exempt->names, from, length))
                return true;
    }
    return false;
}

bool ll_exemptions_name(const ll_exemptions *exempt, const char *module)
{
    if (!exempt)
        return false;
    LL_EACH (glob, exempt->globs)
        if (fnmatch(*glob, module, 0) == 0)
            return true;
    LL_EACH (expression, exempt->expressions)
        if (ll_pattern_finds(*expression, exempt->matcher, module))
            return true;
    return json_object_get(exempt->names, module) != NULL;
}

bool ll_exemptions_cover(const ll_exemptions *exempt, const char *module)
{
    return exempt && (names_cover(exempt, module) || ll_exemptions_name(exempt, module));
}
