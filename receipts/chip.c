#include "receipts/chip.h"

#include "base/text.h"
#include "receipts/capability.h"
#include "receipts/host.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const vendor_names[] = {LL_VENDOR_NVIDIA, LL_VENDOR_AMD, LL_VENDOR_CPU, "other"};

ll_chip ll_chip_nvidia(unsigned capability)
{
    return (ll_chip){LL_CHIP_NVIDIA, {.cuda = capability}};
}

ll_chip ll_chip_amd(ll_gfx gfx)
{
    return (ll_chip){LL_CHIP_AMD, {.rocm = gfx}};
}

ll_chip ll_chip_of(const char *vendor, unsigned capability)
{
    ll_chip chip = {.vendor = LL_CHIP_NVIDIA};
    while (chip.vendor < LL_CHIP_OTHER && strcasecmp(vendor, vendor_names[chip.vendor]) != 0)
        chip.vendor++;
    return chip.vendor == LL_CHIP_NVIDIA ? ll_chip_nvidia(capability) : chip;
}

unsigned ll_chip_capability(ll_chip chip)
{
    return chip.vendor == LL_CHIP_NVIDIA ? chip.target.cuda : 0;
}

ll_gfx ll_chip_gfx(ll_chip chip)
{
    return chip.vendor == LL_CHIP_AMD ? chip.target.rocm : (ll_gfx){0};
}

bool ll_chip_has_target(ll_chip chip)
{
    return ll_chip_capability(chip) || ll_chip_gfx(chip).code;
}

bool ll_chips_same(ll_chip a, ll_chip b)
{
    return a.vendor == b.vendor && !ll_chip_is_older(a, b) && !ll_chip_is_older(b, a);
}

bool ll_chip_is_older(ll_chip a, ll_chip b)
{
    return ll_chip_capability(a) < ll_chip_capability(b) || ll_chip_gfx(a).code < ll_chip_gfx(b).code;
}

const char *ll_chip_vendor_name(ll_chip chip)
{
    return vendor_names[chip.vendor];
}

const char *ll_chip_capability_text(ll_arena *arena, ll_chip chip)
{
    return ll_chip_capability(chip) ? ll_capability_text(arena, ll_chip_capability(chip)) : NULL;
}

const char *ll_gfx_text(ll_arena *arena, ll_gfx gfx)
{
    return gfx.code ? ll_format(arena, "gfx%x", gfx.code) : NULL;
}

const char *ll_chip_text(ll_arena *arena, ll_chip chip)
{
    return chip.vendor == LL_CHIP_AMD ? ll_gfx_text(arena, ll_chip_gfx(chip)) : ll_chip_capability_text(arena, chip);
}

const char *ll_chip_noun(ll_chip chip)
{
    return chip.vendor == LL_CHIP_AMD ? "target" : "compute capability";
}

ll_status ll_gfx_parse(ll_gfx *out, const char *text)
{
    const char *number = strncasecmp(text, "gfx", 3) == 0 ? text + 3 : "";
    size_t digits = strspn(number, "0123456789abcdefABCDEF");
    if (digits < 3 || digits > 4 || *number == '0' || (number[digits] && number[digits] != ':'))
        return ll_fail(LL_EINVALID, "'%s' is not an AMD target such as gfx942", text);
    out->code = (unsigned)strtoul(number, NULL, 16);
    return LL_OK;
}

bool ll_gfx_is_instinct(ll_gfx gfx)
{
    return gfx.code >> 8 == 9;
}

bool ll_gfx_has_fp8(ll_gfx gfx)
{
    return ll_gfx_is_instinct(gfx) ? gfx.code >= LL_GFX_MI300 : gfx.code >> 8 >= 0x12;
}

ll_chip ll_field_chip(ll_fields fields, ll_need need)
{
    const char *target = ll_field_text(fields, "target", LL_OPTIONAL);
    const json_t *capability = json_object_get(fields.object, "capability");
    ll_gfx gfx = {0};
    if (target && capability)
        ll_fields_reject(fields, "give 'capability' for an NVIDIA GPU or 'target' for an AMD one, not both");
    if (!target && json_is_string(capability) && ll_starts_with(json_string_value(capability), "gfx"))
        target = json_string_value(capability);
    if (!target)
        return ll_chip_nvidia(ll_field_capability(fields, "capability", need));
    if (ll_fields_ok(fields))
        ll_fields_check(fields, "target", ll_gfx_parse(&gfx, target));
    return ll_chip_amd(gfx);
}
