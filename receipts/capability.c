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

bool ll_capabilities_have(const ll_capabilities *list, unsigned capability)
{
    LL_EACH (known, *list)
        if (*known == capability)
            return true;
    return false;
}

static int compare(const void *a, const void *b)
{
    return (int)*(const unsigned *)a - (int)*(const unsigned *)b;
}

void ll_capabilities_add(ll_capabilities *list, ll_arena *arena, unsigned capability)
{
    if (!ll_capabilities_have(list, capability))
        LL_PUSH(arena, *list, capability);
    LL_SORT(*list, compare);
}

ll_status ll_capabilities_parse(ll_capabilities *out, ll_arena *arena, const ll_strings *texts)
{
    const char *all = ll_join(arena, texts, ",");
    ll_strings names = ll_split(arena, all, ", ");
    unsigned capability = 0;
    *out = (ll_capabilities){0};
    if (texts->count && !names.count)
        return ll_capability_parse(&capability, all);
    LL_EACH (name, names) {
        LL_TRY(ll_capability_parse(&capability, *name));
        ll_capabilities_add(out, arena, capability);
    }
    return LL_OK;
}
