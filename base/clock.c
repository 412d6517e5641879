#include "base/clock.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

ll_time ll_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (ll_time)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool ll_is_future(ll_time moment, ll_time now)
{
    return moment - now > LL_CLOCK_SKEW_MS;
}

const char *ll_time_text(ll_arena *arena, ll_time moment)
{
    time_t seconds = (time_t)(moment / 1000);
    struct tm parts = {0};
    char text[32] = "";
    gmtime_r(&seconds, &parts);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    return ll_format(arena, "%s.%03dZ", text, (int)(moment % 1000));
}

/* Reads ":MM:SS.fff" and the zone after the date, as milliseconds to add; NULL if they are malformed. */
static const char *read_time_of_day(ll_time *out, const char *text)
{
    struct tm parts = {0};
    text = strptime(text, "%H:%M:%S", &parts);
    if (!text)
        return NULL;
    *out = (((ll_time)parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec) * 1000;
    if (*text == '.') {
        text++;
        for (ll_time unit = 100; isdigit((unsigned char)*text); unit /= 10)
            *out += unit * (*text++ - '0');
    }
    text = strptime(text, "%z", &parts);
    *out -= (ll_time)parts.tm_gmtoff * 1000;
    return text;
}

ll_status ll_time_parse(ll_time *out, const char *text)
{
    struct tm parts = {0};
    ll_time of_day = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest && (*rest == 'T' || *rest == ' '))
        rest = read_time_of_day(&of_day, rest + 1);
    int day = parts.tm_mday;
    *out = (ll_time)timegm(&parts) * 1000 + of_day;
    if (!rest || *rest || parts.tm_mday != day || *out < 0)
        return ll_fail(LL_EINVALID, "'%s' is not a time such as 2026-01-31 or 2026-01-31T09:30:00Z", text);
    return LL_OK;
}

static const struct {
    char letter;
    ll_time span;
} units[] = {{'d', 86400000}, {'h', 3600000}, {'m', 60000}, {'s', 1000}};

ll_status ll_duration_parse(ll_time *out, const char *text)
{
    size_t digits = strspn(text, "0123456789");
    for (size_t i = 0; digits && digits <= 6 && i < LL_COUNT(units); i++) {
        *out = strtoll(text, NULL, 10) * units[i].span;
        if (*out && text[digits] == units[i].letter && !text[digits + 1])
            return LL_OK;
    }
    return ll_fail(LL_EINVALID, "'%s' is not a length of time such as 90d, 12h, 30m or 45s", text);
}

const char *ll_duration_text(ll_arena *arena, ll_time span)
{
    size_t i = 0;
    while (i + 1 < LL_COUNT(units) && span % units[i].span)
        i++;
    return ll_format(arena, "%jd%c", (intmax_t)(span / units[i].span), units[i].letter);
}

ll_status ll_expiry_parse(ll_time *out, const char *text, ll_time now)
{
    if (ll_duration_parse(out, text) == LL_OK)
        *out += now;
    else if (ll_time_parse(out, text) != LL_OK)
        return ll_fail(LL_EINVALID, "'%s' is neither a date nor a length of time such as 30d", text);
    return *out > now ? LL_OK : ll_fail(LL_EINVALID, "%s is not in the future", text);
}
