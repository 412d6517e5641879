/* Byte arithmetic: checked for overflow, with the direction of every rounding in its name. */
#ifndef LL_BASE_BYTES_H
#define LL_BASE_BYTES_H

#include "base/status.h"

#include <stdbool.h>
#include <stdint.h>

#define LL_MIB (UINT64_C(1) << 20)
#define LL_GIB (UINT64_C(1) << 30)
/* The largest figure anywhere, so that each fits a JSON reader's signed integer. */
#define LL_BYTES_MAX ((uint64_t)INT64_MAX)

/* A figure that may be unknown. All zeros is unknown, which is not zero. */
typedef struct {
    bool known;
    uint64_t value;
} ll_maybe;

/* Both ends are possible values. */
typedef struct {
    uint64_t low, high;
} ll_interval;

/* An exact fraction. A zero denominator means "not given". */
typedef struct {
    uint64_t numerator, denominator;
} ll_ratio;

static inline ll_maybe ll_some(uint64_t value)
{
    return (ll_maybe){true, value};
}

static inline uint64_t ll_or(ll_maybe figure, uint64_t fallback)
{
    return figure.known ? figure.value : fallback;
}

static inline uint64_t ll_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The difference, or 0 where more is taken than there is. */
static inline uint64_t ll_less(uint64_t bytes, uint64_t taken)
{
    return bytes - ll_min(bytes, taken);
}

static inline uint64_t ll_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/*
 * These set *undefined on an overflow or a zero divisor, and never clear it: run a whole formula, then ask
 * ll_bytes_status before using any result.
 */
static inline uint64_t ll_add(bool *undefined, uint64_t a, uint64_t b)
{
    uint64_t sum = 0;
    *undefined |= __builtin_add_overflow(a, b, &sum) || sum > LL_BYTES_MAX;
    return sum;
}

static inline uint64_t ll_mul(bool *undefined, uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    *undefined |= __builtin_mul_overflow(a, b, &product) || product > LL_BYTES_MAX;
    return product;
}

uint64_t ll_div_up(bool *undefined, uint64_t bytes, uint64_t parts);
uint64_t ll_round_up(bool *undefined, uint64_t bytes, uint64_t multiple);
uint64_t ll_scale_down(bool *undefined, uint64_t bytes, ll_ratio share);
uint64_t ll_scale_up(bool *undefined, uint64_t bytes, ll_ratio share);
ll_status ll_bytes_status(bool undefined, const char *what);

/* The whole text as decimal digits. */
ll_status ll_parse_count(uint64_t *out, const char *text);
/* "0.84", ".5", "8", "1e-1": exact to twelve places, with any further digits dropped. */
ll_status ll_parse_ratio(ll_ratio *out, const char *text);
/* A rounded reading such as "121 GiB" or "81559MiB": every value that would be printed so, rounding down. */
ll_status ll_parse_reading(ll_interval *out, const char *text);

#endif
