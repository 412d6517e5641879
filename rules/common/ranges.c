#include "rules/common/ranges.h"

#include "base/buffer.h"

#include <inttypes.h>

enum {
    MOST_SHOWN = 6
};

static int compare_starts(const void *left, const void *right)
{
    const ll_interval *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

void ll_ranges_tidy(ll_ranges *ranges)
{
    size_t kept = 0;
    LL_SORT(*ranges, compare_starts);
    LL_EACH (range, *ranges) {
        ll_interval *last = kept ? &ranges->items[kept - 1] : NULL;
        if (last && (range->low <= last->high || range->low - last->high == 1))
            last->high = ll_max(last->high, range->high);
        else
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}

ll_ranges ll_ranges_without(ll_arena *arena, const ll_ranges *set, const ll_ranges *removed)
{
    ll_ranges left = {0};
    size_t at = 0;
    LL_EACH (range, *set) {
        ll_interval rest = *range;
        bool gone = false;
        for (; !gone && at < removed->count && removed->items[at].low <= rest.high; at += !gone) {
            ll_interval cut = removed->items[at];
            if (cut.low > rest.low)
                LL_PUSH(arena, left, (ll_interval){rest.low, cut.low - 1});
            gone = cut.high >= rest.high;
            rest.low = gone ? rest.low : ll_max(rest.low, cut.high + 1);
        }
        if (!gone)
            LL_PUSH(arena, left, rest);
    }
    return left;
}

const char *ll_ranges_text(ll_arena *arena, const ll_ranges *set)
{
    ll_buffer text = {.arena = arena};
    for (size_t i = 0; i < set->count && i < MOST_SHOWN; i++) {
        ll_buffer_printf(&text, "%s%" PRIu64, i ? ", " : "", set->items[i].low);
        if (set->items[i].high > set->items[i].low)
            ll_buffer_printf(&text, "-%" PRIu64, set->items[i].high);
    }
    ll_buffer_puts(&text, set->count > MOST_SHOWN ? ", ..." : "");
    return ll_buffer_text(&text);
}
