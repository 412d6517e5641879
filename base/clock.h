/* Moments, in milliseconds since 1970 and as RFC 3339 text. */
#ifndef LL_BASE_CLOCK_H
#define LL_BASE_CLOCK_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

typedef int64_t ll_time;

enum {
    LL_CLOCK_SKEW_MS = 15 * 60 * 1000 /* by which two machines' clocks may differ */
};

ll_time ll_now(void);
/* Whether a moment is further after `now` than that explains. */
bool ll_is_future(ll_time moment, ll_time now);
/* "2026-01-31T09:30:00.250Z" */
const char *ll_time_text(ll_arena *arena, ll_time moment);
/* A date, which means its first moment in UTC, or a date and time with "Z" or an offset. */
ll_status ll_time_parse(ll_time *out, const char *text);
/* "90d", "12h", "30m" or "45s", as milliseconds. Never 0. */
ll_status ll_duration_parse(ll_time *out, const char *text);
/* A moment after `now`: a date, or such a length of time from now. */
ll_status ll_expiry_parse(ll_time *out, const char *text, ll_time now);
const char *ll_duration_text(ll_arena *arena, ll_time span);

#endif
