#include "rules/engine/vllm/startup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

static ll_scope scope_of(ll_cause_code code)
{
    if (code == LL_SPLIT_INDIVISIBLE)
        return LL_SCOPE_TOPOLOGY;
    return code == LL_CONTEXT_ABOVE_MODEL_LIMIT ? LL_SCOPE_LENGTH : LL_SCOPE_KERNELS;
}

void ll_startup_refuse(ll_startup *start, ll_cause_code code, ll_basis basis, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ll_cause cause = {.code = code, .text = ll_vformat(start->arena, format, arguments), .fix = fix};
    va_end(arguments);
    LL_PUSH(start->arena, start->obstacles, (ll_obstacle){cause, scope_of(code), basis});
}

void ll_startup_fails(ll_startup *start, ll_warning_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ll_warning warning = {code, ll_vformat(start->arena, format, arguments), .would_refuse = true};
    va_end(arguments);
    LL_PUSH(start->arena, start->warnings, warning);
}

void ll_startup_fails_on_gpu(ll_startup *start, ll_warning_code code, const char *text)
{
    LL_PUSH(start->arena, start->warnings, (ll_warning){code, text, .would_refuse = true, .needs_launch = true});
}

bool ll_startup_variable(const ll_startup *start, const char *name, bool otherwise)
{
    const char *value = ll_settings_get(&start->subject->options->env, name);
    if (!value)
        return otherwise;
    return strtol(value, NULL, 10) != 0 || strcasecmp(ll_trim(start->arena, value), "true") == 0;
}

unsigned ll_startup_capability(const ll_startup *start)
{
    return ll_chip_capability(start->device->chip);
}

uint64_t ll_run_dtype_width(ll_run_dtype dtype)
{
    return dtype == LL_RUN_FLOAT32 ? 4 : 2;
}

const char *ll_startup_capability_text(ll_startup *start, uint64_t capability)
{
    return ll_format(start->arena, "%" PRIu64 ".%" PRIu64, capability / 10, capability % 10);
}

bool ll_startup_is_below(const ll_startup *start, uint64_t least)
{
    unsigned capability = ll_startup_capability(start);
    return capability && capability < least;
}

void ll_startup_refuse_device(ll_startup *start, ll_basis basis, const char *what, uint64_t least)
{
    const char *needed = ll_startup_capability_text(start, least);
    ll_startup_refuse(start, LL_DEVICE_CAPABILITY_TOO_LOW, basis,
                      ll_format(start->arena, "use a device of compute capability %s or more", needed),
                      "%s needs compute capability %s in vLLM %s, and %s has %s.", what, needed,
                      ll_profile_release(start->profile), start->device->name,
                      ll_startup_capability_text(start, ll_startup_capability(start)));
}

bool ll_release_is_before(ll_profile profile, const char *release)
{
    return profile.index < ll_profiles_nearest(profile.all, release).index;
}

bool ll_startup_is_sparse(const ll_startup *start)
{
    return start->latent_cache && start->shape->indexer.topk;
}

bool ll_is_among(const char *word, const char *const *words)
{
    while (*words && !ll_equal(word, *words))
        words++;
    return *words != NULL;
}
