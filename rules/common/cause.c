#include "rules/common/cause.h"
#include "base/text.h"

#include <string.h>

const char *ll_cause_name(ll_cause_code code)
{
    static const char *const names[LL_CAUSE_COUNT] = {
        "topology-has-no-ranks",    "too-few-devices",           "split-indivisible",
        "quant-block-misaligned",   "device-capability-too-low", "dtype-unsupported",
        "quantization-unsupported", "tensor-type-unsupported",   "tensor-missing",
        "tensor-unknown",           "tensor-shape-mismatch",     "context-above-model-limit",
        "weights-exceed-capacity",  "context-exceeds-capacity",  "attention-kernel-absent",
        "checkpoint-damaged",
    };
    return names[code];
}

#define WARNING_NAME(constant, name) [constant] = (name),

const char *ll_warning_name(ll_warning_code code)
{
    static const char *const names[] = {LL_WARNING_CODES(WARNING_NAME)};
    return code <= LL_WARN_LAST_CAUSE ? ll_cause_name((ll_cause_code)code) : names[code];
}

ll_warning_code ll_warning_for(ll_cause_code cause)
{
    return (ll_warning_code)cause;
}

static bool is_capacity(ll_cause_code code)
{
    return code == LL_WEIGHTS_EXCEED_CAPACITY || code == LL_CONTEXT_EXCEEDS_CAPACITY;
}

ll_status ll_refuse(ll_causes *causes, ll_arena *arena, ll_cause_code code, const char *text, const char *fix)
{
    if (is_capacity(code))
        return ll_fail(LL_ERROR, "%s needs both the memory that is needed and the memory that is available",
                       ll_cause_name(code));
    LL_PUSH(arena, *causes, (ll_cause){.code = code, .text = text, .fix = fix});
    return ll_arena_status(arena);
}

static bool refuses(const ll_floor *floor, const ll_ceiling *ceiling, const ll_digest *layout)
{
    return ll_digest_same(&floor->layout, layout) &&
           ll_strength_decides(ll_weaker(floor->strength, ceiling->strength)) &&
           floor->resident_bytes > ceiling->most_bytes;
}

ll_status ll_refuse_capacity(ll_causes *causes, ll_arena *arena, ll_cause_code code, ll_floor floor, ll_ceiling ceiling,
                             const ll_digest *layout, const char *text, const char *fix)
{
    if (!is_capacity(code))
        return ll_fail(LL_ERROR, "%s is not a capacity cause", ll_cause_name(code));
    if (refuses(&floor, &ceiling, layout))
        LL_PUSH(arena, *causes, (ll_cause){.code = code, .text = text, .fix = fix, .floor = floor, .ceiling = ceiling});
    return ll_arena_status(arena);
}

void ll_warn(ll_warnings *warnings, ll_arena *arena, ll_warning_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LL_PUSH(arena, *warnings, (ll_warning){.code = code, .text = ll_vformat(arena, format, arguments)});
    va_end(arguments);
}

void ll_warn_against(ll_warnings *warnings, ll_arena *arena, ll_warning_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LL_PUSH(arena, *warnings, (ll_warning){code, ll_vformat(arena, format, arguments), .would_refuse = true});
    va_end(arguments);
}

void ll_warn_instead(ll_warnings *warnings, ll_arena *arena, const ll_cause *cause, const char *reason)
{
    int unstopped = (int)strlen(cause->text) - ll_ends_with(cause->text, ".");
    const char *text = ll_ends_with(reason, ".") ? ll_format(arena, "%s %s", cause->text, reason)
                                                 : ll_format(arena, "%.*s (%s).", unstopped, cause->text, reason);
    if (cause->fix)
        text = ll_format(arena, "%s To remove this one problem, %s.", text, cause->fix);
    LL_PUSH(arena, *warnings, (ll_warning){ll_warning_for(cause->code), text, .would_refuse = true});
}
