#include "receipts/target.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const char *const prefixes[] = {"sm_", "compute_"};
static const char *const suffixes[] = {"", "f", "a"};

const char *ll_target_text(ll_arena *arena, ll_target target)
{
    return ll_format(arena, "%s%u%s", prefixes[target.form], target.capability, suffixes[target.reach]);
}

ll_status ll_target_parse(ll_target *out, const char *text)
{
    ll_code_form form = ll_starts_with(text, prefixes[LL_CODE_PTX]) ? LL_CODE_PTX : LL_CODE_CUBIN;
    const char *number = ll_starts_with(text, prefixes[form]) ? text + strlen(prefixes[form]) : "";
    size_t digits = strspn(number, "0123456789");
    for (size_t reach = 0; reach < LL_COUNT(suffixes); reach++) {
        if (digits >= 2 && digits <= 3 && *number != '0' && ll_equal(number + digits, suffixes[reach])) {
            *out = (ll_target){form, (unsigned)strtoul(number, NULL, 10), (ll_reach)reach};
            return LL_OK;
        }
    }
    return ll_fail(LL_EINVALID, "'%s' is not a target such as sm_90a or compute_80", text);
}

ll_target ll_field_target(ll_fields fields, const char *key)
{
    ll_target target = {0};
    const char *text = ll_field_text(fields, key, LL_REQUIRED);
    if (ll_fields_ok(fields))
        ll_fields_check(fields, key, ll_target_parse(&target, text));
    return target;
}

static int rank_of(const ll_target *target)
{
    return (int)(target->form * 10000 + target->capability * 10 + target->reach);
}

int ll_target_compare(const void *a, const void *b)
{
    return rank_of(a) - rank_of(b);
}

void ll_targets_add(ll_targets *list, ll_arena *arena, ll_target target)
{
    LL_EACH (known, *list)
        if (ll_target_compare(known, &target) == 0)
            return;
    LL_PUSH(arena, *list, target);
    LL_SORT(*list, ll_target_compare);
}

const char *ll_targets_text(ll_arena *arena, const ll_targets *list)
{
    ll_strings names = {0};
    LL_EACH (target, *list)
        LL_PUSH(arena, names, ll_target_text(arena, *target));
    return ll_join(arena, &names, ", ");
}

/* Tegra's GPUs have numbers among the others', but run no machine code or family's PTX besides their own. */
static bool stands_alone(unsigned capability)
{
    return capability == 53 || capability == 62 || capability == 72 || capability == 87 || capability == 88 ||
           capability == 101;
}

bool ll_target_fits(ll_target target, unsigned capability)
{
    if (target.form == LL_CODE_PTX && target.reach == LL_REACH_PLAIN)
        return target.capability <= capability;
    if (target.reach == LL_REACH_EXACT || stands_alone(target.capability) || stands_alone(capability))
        return target.capability == capability;
    return target.capability <= capability && target.capability / 10 == capability / 10;
}

bool ll_target_preferred(ll_target a, ll_target b)
{
    return a.form != b.form ? a.form == LL_CODE_CUBIN : ll_target_compare(&a, &b) > 0;
}

ll_targets ll_targets_fitting(ll_arena *arena, const ll_targets *list, unsigned capability)
{
    ll_targets fitting = {0};
    LL_EACH (target, *list)
        if (ll_target_fits(*target, capability))
            LL_PUSH(arena, fitting, *target);
    return fitting;
}
