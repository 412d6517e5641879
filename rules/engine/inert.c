#include "rules/engine/inert.h"

#include "base/secrets.h"
#include "base/text.h"
#include "rules/engine/kind.h"
#include "rules/engine/law_table.h"
#include "rules/engine/version.h"

#include <fnmatch.h>
#include <string.h>

#define DIGITS "0123456789"

bool ll_value_is_open(const char *value)
{
    return strchr(value, '$') || strchr(value, '`') != strrchr(value, '`');
}

/* Without the separators and units that our own flags take, and an engine's parser does not. */
static ll_maybe whole_number(const char *text, size_t length)
{
    uint64_t number = 0;
    bool undefined = !length || strspn(text, DIGITS) < length;
    for (size_t i = 0; i < length && !undefined; i++)
        number = ll_add(&undefined, ll_mul(&undefined, number, 10), (uint64_t)(text[i] - '0'));
    return undefined ? (ll_maybe){0} : ll_some(number);
}

static bool is_in_range(const char *range, const char *value)
{
    const char *most = strstr(range, "..") + 2;
    ll_maybe number = whole_number(value, strlen(value));
    return number.known && number.value >= whole_number(range, strspn(range, DIGITS)).value &&
           number.value <= ll_or(whole_number(most, strlen(most)), UINT64_MAX);
}

static json_type json_type_of(const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    json_type type = value ? json_typeof(value) : JSON_NULL;
    json_decref(value);
    return type;
}

static bool is_among(ll_arena *arena, const char *values, const char *value)
{
    if (!values)
        return false;
    if (ll_equal(values, "any") || ll_value_is_open(value))
        return true;
    if (ll_equal(values, "text")) /* a flag that is given no value reads as true */
        return *value && !ll_equal(value, "true");
    if (ll_equal(values, "host")) /* an IPv6 address has several colons */
        return *value && !ll_equal(value, "true") && !strpbrk(value, " /") &&
               (!strchr(value, ':') || strchr(value, ':') != strrchr(value, ':'));
    if (ll_equal(values, "switch")) /* --allow-credentials is taken for a secret by its name */
        return ll_equal(value, "true") || ll_equal(value, "false") || ll_equal(value, LL_REDACTED);
    if (ll_equal(values, "number"))
        return json_type_of(value) == JSON_INTEGER || json_type_of(value) == JSON_REAL;
    if (ll_starts_with(values, "json-"))
        return json_type_of(value) == (ll_equal(values, "json-list") ? JSON_ARRAY : JSON_OBJECT);
    return strstr(values, "..") ? is_in_range(values, value)
                                : ll_matches_any(arena, value, ll_swap(arena, values, '|', ' '));
}

static ll_law newest_law(const ll_profiles *profiles, ll_law_id id)
{
    return ll_profile_law(ll_profiles_newest(profiles), id);
}

static bool is_on(const char *value)
{
    return value && !ll_equal(value, "0") && !ll_equal(value, "false") && !ll_equal(value, "False");
}

static bool suits_the_others(const ll_profiles *profiles, const ll_setting *setting, const ll_settings *others)
{
    const char *needed = ll_law_get(newest_law(profiles, LL_LAW_INERT_NEEDS), setting->name);
    const char *excluded = ll_law_get(newest_law(profiles, LL_LAW_INERT_EXCLUDES), setting->name);
    return !is_on(setting->value) || ((!needed || is_on(ll_settings_get(others, needed))) &&
                                      (!excluded || !is_on(ll_settings_get(others, excluded))));
}

bool ll_build_has_flag(ll_arena *arena, const ll_engine_build *build, const char *name)
{
    if (!build->laws)
        return true;
    ll_engine_version version = ll_engine_version_read(arena, build->version);
    size_t first = 0, last = ll_profiles_count(build->laws) - 1;
    ll_profile profile;
    if (version.release) {
        bool profiled = ll_profiles_find(&profile, build->laws, version.release);
        bool prerelease = strstr(build->version, "rc") || strstr(build->version, "dev");
        size_t nearest = ll_profiles_nearest(build->laws, version.release).index;
        /* A build between two releases may have the flags of either. */
        first = nearest - (profiled && prerelease && nearest);
        last = ll_min(nearest + !profiled, last);
    }
    bool has = true;
    bool (*exists)(ll_profile, const char *) = ll_engines[build->server]->flags.exists;
    for (size_t i = first; has && i <= last; i++) {
        profile = ll_profiles_at(build->laws, i);
        has = exists ? exists(profile, name) : ll_law_has(ll_profile_law(profile, LL_LAW_FLAGS), name);
    }
    return has;
}

static bool is_positive(const ll_settings *flags, const char *name, uint64_t below)
{
    const char *value = ll_settings_get(flags, name);
    ll_maybe number = value ? whole_number(value, strlen(value)) : (ll_maybe){0};
    return value && (ll_value_is_open(value) || (number.value && number.value < below));
}

/* Elsewhere, --headless would leave nothing that answers requests. */
static bool is_worker(const ll_settings *flags)
{
    const char *nodes = ll_settings_get(flags, "nnodes");
    uint64_t hosts = nodes ? whole_number(nodes, strlen(nodes)).value : 1;
    return (hosts > 1 && is_positive(flags, "node-rank", hosts)) ||
           (ll_settings_get(flags, "data-parallel-size-local") &&
            is_positive(flags, "data-parallel-start-rank", UINT64_MAX));
}

static const char *flag_values(ll_arena *arena, const ll_profiles *profiles, ll_server server, const char *name)
{
    ll_strings own = ll_split(arena, ll_engines[server]->settings.inert ? ll_engines[server]->settings.inert : "", " ");
    LL_EACH (entry, own)
        if (ll_starts_with(*entry, name) && (*entry)[strlen(name)] == '=')
            return *entry + strlen(name) + 1;
    return ll_law_get(
        ll_profile_law_named(ll_profiles_newest(profiles), ll_format(arena, "inert.%s", ll_engines[server]->name)),
        name);
}

static const char *worker_values(ll_arena *arena, const ll_profiles *profiles, ll_server server, const char *name)
{
    const ll_engine_kind *kind = ll_engines[server];
    return kind->flags.joining ? ll_law_get(ll_profile_law_named(ll_profiles_newest(profiles),
                                                                 ll_format(arena, "inert.%s-workers", kind->name)),
                                            name)
                               : NULL;
}

bool ll_flag_is_inert(ll_arena *arena, const ll_engine_build *build, const ll_setting *flag, const ll_settings *flags)
{
    const char *name = ll_copy(arena, flag->name, strcspn(flag->name, "."));
    const char *values = is_worker(flags) ? worker_values(arena, build->profiles, build->server, name) : NULL;
    values = values ? values : flag_values(arena, build->profiles, build->server, name);
    bool valid = flag->name[strlen(name)] ? ll_equal(values, "json-object") : is_among(arena, values, flag->value);
    return valid && ll_build_has_flag(arena, build, name) && suits_the_others(build->profiles, flag, flags);
}

static const char *variable_values(const ll_profiles *profiles, const char *name)
{
    static const ll_law_id lists[] = {LL_LAW_INERT_VLLM_VARIABLES, LL_LAW_INERT_VARIABLES};
    for (size_t i = 0; i < LL_COUNT(lists); i++) {
        ll_law list = newest_law(profiles, lists[i]);
        ll_strings patterns = ll_law_keys_ever(list);
        LL_EACH (pattern, patterns)
            if (fnmatch(*pattern, name, 0) == 0 && ll_law_has(list, *pattern))
                return ll_law_get(list, *pattern);
    }
    return NULL;
}

bool ll_variable_is_inert(ll_arena *arena, const ll_profiles *profiles, const ll_setting *variable,
                          const ll_settings *variables)
{
    return is_among(arena, variable_values(profiles, variable->name), variable->value) &&
           suits_the_others(profiles, variable, variables);
}

static const char *values_of(ll_arena *arena, const ll_profiles *profiles, ll_server server, const char *name,
                             bool variable)
{
    if (variable)
        return variable_values(profiles, name);
    const char *values = worker_values(arena, profiles, server, name);
    return values ? values : flag_values(arena, profiles, server, name);
}

bool ll_setting_may_be_inert(ll_arena *arena, const ll_profiles *profiles, ll_server server, const char *name,
                             bool variable)
{
    return values_of(arena, profiles, server, ll_copy(arena, name, strcspn(name, ".")), variable);
}

bool ll_setting_rejects_text(ll_arena *arena, const ll_profiles *profiles, ll_server server, const ll_setting *setting,
                             bool variable)
{
    const char *values = values_of(arena, profiles, server, setting->name, variable);
    return values && !is_among(arena, values, ll_swap(arena, ll_swap(arena, setting->value, '$', '_'), '`', '_'));
}

bool ll_flag_lacks_number(ll_arena *arena, const ll_profiles *profiles, ll_server server, const ll_setting *flag)
{
    const char *values = flag_values(arena, profiles, server, flag->name);
    return values && strstr(values, "..") && !ll_value_is_open(flag->value) && !ll_equal(flag->value, "None") &&
           flag->value[strspn(flag->value, DIGITS "+-_ ")];
}
