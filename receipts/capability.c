#include "receipts/capability.h"

#include "base/text.h"

#include <stdio.h>

ll_status ll_capability_parse(unsigned *out, const char *text)
{
    ll_ratio number = {0};
    bool target = ll_starts_with(text, "sm_");
    if (ll_parse_ratio(&number, target ? text + 3 : text) != LL_OK || number.denominator != (target ? 1 : 10) ||
        number.numerator < 10 || number.numerator > 999)
        return ll_fail(LL_EINVALID, "'%s' is not a compute capability such as 9.0 or sm_90", text);
    *out = (unsigned)number.numerator;
    return LL_OK;
}

const char *ll_capability_text(ll_arena *arena, unsigned capability)
{
    return ll_format(arena, "%u.%u", capability / 10, capability % 10);
}

unsigned ll_field_capability(ll_fields fields, const char *key, ll_need need)
{
    char printed[32];
    const char *text = printed;
    const json_t *value = json_object_get(fields.object, key);
    unsigned capability = 0;
    if (json_is_number(value))
        snprintf(printed, sizeof printed, json_number_value(value) < 10 ? "%#.2g" : "%#.3g", json_number_value(value));
    else
        text = ll_field_text(fields, key, need);
    if (text && ll_fields_ok(fields))
        ll_fields_check(fields, key, ll_capability_parse(&capability, text));
    return capability;
}
