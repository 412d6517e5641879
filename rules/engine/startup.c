#include "rules/engine/startup.h"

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

void ll_startup_fails(ll_startup *start, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ll_warning warning = {code, ll_vformat(start->arena, format, arguments), true};
    va_end(arguments);
    LL_PUSH(start->arena, start->warnings, warning);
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
    const char *vendor = start->device->vendor;
    return vendor && strcasecmp(vendor, "nvidia") == 0 ? start->device->capability : 0;
}

uint64_t ll_run_dtype_width(ll_run_dtype dtype)
{
    return dtype == LL_RUN_FLOAT32 ? 4 : 2;
}
