#include "cli/common/call.h"

#include "base/clock.h"
#include "base/text.h"

const char *ll_call_flag(const ll_call *call, const char *name)
{
    const char *last = NULL;
    LL_EACH (flag, call->flags)
        last = ll_equal(flag->name, name) ? flag->value : last;
    return last;
}

ll_strings ll_call_flags(const ll_call *call, const char *name)
{
    ll_strings values = {0};
    LL_EACH (flag, call->flags)
        if (ll_equal(flag->name, name))
            LL_PUSH(call->arena, values, flag->value);
    return values;
}

ll_status ll_call_timeout(uint64_t *seconds, const ll_call *call, uint32_t usual, uint32_t most)
{
    const char *given = ll_call_flag(call, "timeout");
    ll_time milliseconds = 0;
    *seconds = usual;
    if (!given)
        return LL_OK;
    if (ll_parse_count(seconds, given) != LL_OK)
        *seconds = ll_duration_parse(&milliseconds, given) == LL_OK ? (uint64_t)milliseconds / 1000 : 0;
    if (!*seconds)
        return ll_fail(LL_EUSAGE, "--timeout takes whole seconds or a length of time such as 90s, 30m or 2h, not '%s'",
                       given);
    if (*seconds > most)
        return ll_fail(LL_EUSAGE, "--timeout takes at most %s, not '%s'",
                       ll_duration_text(call->arena, (ll_time)most * 1000), given);
    return LL_OK;
}

static int append(const char *text, size_t size, void *buffer)
{
    ll_buffer_add(buffer, text, size);
    return 0;
}

ll_status ll_call_print_json(ll_call *call, json_t *value)
{
    LL_TRY(ll_json_keep(&value, call->arena, value));
    if (json_dump_callback(value, append, &call->out, JSON_INDENT(2) | JSON_REAL_PRECISION(12)) != 0)
        return ll_fail_memory();
    ll_buffer_puts(&call->out, "\n");
    return LL_OK;
}
