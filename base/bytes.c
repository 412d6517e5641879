#include "base/bytes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

__extension__ typedef unsigned __int128 wide;

#define FINEST_DENOMINATOR UINT64_C(1000000000000)

static uint64_t divide(bool *undefined, wide dividend, uint64_t divisor, bool up)
{
    wide quotient = divisor ? dividend / divisor + (up && dividend % divisor) : 0;
    *undefined |= divisor == 0 || quotient > LL_BYTES_MAX;
    return (uint64_t)quotient;
}

uint64_t ll_div_up(bool *undefined, uint64_t bytes, uint64_t parts)
{
    return divide(undefined, bytes, parts, true);
}

uint64_t ll_round_up(bool *undefined, uint64_t bytes, uint64_t multiple)
{
    return ll_mul(undefined, ll_div_up(undefined, bytes, multiple), multiple);
}

uint64_t ll_scale_down(bool *undefined, uint64_t bytes, ll_ratio share)
{
    return divide(undefined, (wide)bytes * share.numerator, share.denominator, false);
}

uint64_t ll_scale_up(bool *undefined, uint64_t bytes, ll_ratio share)
{
    return divide(undefined, (wide)bytes * share.numerator, share.denominator, true);
}

ll_status ll_bytes_status(bool undefined, const char *what)
{
    return undefined ? ll_fail(LL_EINVALID, "%s overflows 63 bits or divides by zero", what) : LL_OK;
}

/* Reads digits with an optional point, and returns what follows them; NULL if there are none or too many. */
static const char *read_decimal(ll_ratio *out, const char *text)
{
    bool undefined = false, point = false, digits = false;
    *out = (ll_ratio){0, 1};
    for (; isdigit((unsigned char)*text) || (*text == '.' && !point); text++) {
        if (*text == '.') {
            point = true;
        } else if (out->denominator < FINEST_DENOMINATOR) {
            out->numerator = ll_add(&undefined, ll_mul(&undefined, out->numerator, 10), (uint64_t)(*text - '0'));
            out->denominator *= point ? 10 : 1;
            digits = true;
        }
    }
    return digits && !undefined ? text : NULL;
}

ll_status ll_parse_count(uint64_t *out, const char *text)
{
    ll_ratio number;
    if (!*text || text[strspn(text, "0123456789")])
        return ll_fail(LL_EINVALID, "'%s' is not a whole number of zero or more", text);
    if (!read_decimal(&number, text))
        return ll_fail(LL_EINVALID, "%s is too large", text);
    *out = number.numerator;
    return LL_OK;
}

ll_status ll_parse_ratio(ll_ratio *out, const char *text)
{
    bool undefined = false;
    const char *rest = read_decimal(out, text);
    if (rest && (*rest == 'e' || *rest == 'E')) {
        char *end = NULL;
        long exponent = strtol(rest + 1, &end, 10);
        rest = end > rest + 1 && exponent >= -18 && exponent <= 18 ? end : NULL;
        uint64_t *scaled = exponent < 0 ? &out->denominator : &out->numerator;
        for (long i = 0; rest && i < labs(exponent); i++)
            *scaled = ll_mul(&undefined, *scaled, 10);
    }
    if (!rest || *rest || undefined)
        return ll_fail(LL_EINVALID, "'%s' is not a decimal number of zero or more, such as 0.9", text);
    return LL_OK;
}

ll_status ll_parse_reading(ll_interval *out, const char *text)
{
    static const struct {
        const char *name;
        uint64_t bytes;
    } units[] = {{"B", 1},        {"bytes", 1},           {"KiB", 1024},   {"MiB", LL_MIB},
                 {"GiB", LL_GIB}, {"TiB", LL_GIB * 1024}, {"MB", 1000000}, {"GB", 1000000000}};
    ll_ratio number;
    const char *unit = read_decimal(&number, text);
    for (size_t i = 0; unit && i < LL_COUNT(units); i++) {
        if (strcasecmp(unit + strspn(unit, " \xC2\xA0") /* or a no-break space */, units[i].name) != 0)
            continue;
        bool undefined = false;
        out->low = ll_scale_down(&undefined, units[i].bytes, number);
        number.numerator++;
        out->high = ll_scale_up(&undefined, units[i].bytes, number) - 1;
        return ll_bytes_status(undefined, text);
    }
    return ll_fail(LL_EINVALID, "'%s' is not a size with a unit, such as 121 GiB or 81559 MiB", text);
}
