#include "rules/common/mixed.h"

#include "base/text.h"

static bool are_alike(const ll_device *a, const ll_device *b)
{
    /* Cards of one model differ a little by their ECC settings, and rebuilt ones by far more. */
    return ll_equal(a->name, b->name) && ll_chips_same(a->chip, b->chip) && a->mig == b->mig &&
           ll_min(a->capacity.high, b->capacity.high) >= ll_max(a->capacity.high, b->capacity.high) / 8 * 7;
}

bool ll_cards_differ(const ll_catalog *cards)
{
    LL_EACH (card, *cards)
        if (!are_alike(card, cards->items))
            return true;
    return false;
}

static const ll_device *smallest(const ll_catalog *cards)
{
    const ll_device *found = cards->items;
    LL_EACH (card, *cards)
        if (card->capacity.high < found->capacity.high ||
            (card->capacity.high == found->capacity.high && card->capacity.low < found->capacity.low))
            found = card;
    return found;
}

static const ll_device *oldest(const ll_catalog *cards)
{
    const ll_device *found = cards->items;
    LL_EACH (card, *cards)
        found = ll_chip_is_older(card->chip, found->chip) ? card : found;
    return found;
}

/* "2xrtx-4090+rtx-3090" */
static const char *combined_name(ll_arena *arena, const ll_catalog *cards)
{
    ll_buffer name = {.arena = arena};
    for (size_t first = 0, next = 0; first < cards->count; first = next) {
        while (next < cards->count && are_alike(&cards->items[first], &cards->items[next]))
            next++;
        ll_buffer_printf(&name, "%s%s%s", first ? "+" : "",
                         next - first > 1 ? ll_format(arena, "%zux", next - first) : "", cards->items[first].name);
    }
    return ll_buffer_text(&name);
}

ll_status ll_cards_combine(const ll_device **out, ll_arena *arena, const ll_catalog *cards)
{
    LL_EACH (card, *cards)
        if (card->chip.vendor != cards->items->chip.vendor)
            return ll_fail(LL_EINVALID,
                           "one engine cannot use both %s and %s, since it is built for either CUDA or ROCm",
                           cards->items->name, card->name);
    ll_device *device = ll_arena_alloc(arena, 1, sizeof *device);
    if (!device)
        return ll_fail_memory();
    *device = *smallest(cards);
    device->mixed = true;
    device->card = device->name;
    device->name = ll_cards_differ(cards) ? combined_name(arena, cards) : device->name;
    device->chip = oldest(cards)->chip;
    device->rebuilt_gib = (ll_maybe){0};
    LL_EACH (card, *cards) {
        device->capacity.low = ll_min(device->capacity.low, card->capacity.low);
        device->has_larger_peers |= card->capacity.high > device->capacity.high;
    }
    *out = device;
    return LL_OK;
}

const char *ll_cards_combined_text(ll_arena *arena, const ll_catalog *cards)
{
    const ll_device *small = smallest(cards), *old = oldest(cards);
    return ll_format(arena,
                     "The GPUs differ, so the check uses the smallest memory (%s, %s) and the lowest %s (%s, %s).",
                     small->name, ll_size_text(arena, small->capacity.high), ll_chip_noun(old->chip), old->name,
                     ll_chip_text(arena, old->chip));
}
