#include "rules/ratchet.h"

#include "base/text.h"

#include <string.h>

/* The entries of one name in one scan. Several source files may each define a kernel of that name. */
typedef LL_LIST(const ll_kernel_entry *) namesakes;

/* Spills, the stack that holds them, and local bytes. */
static bool is_watched(ll_resource resource)
{
    return resource != LL_REGISTERS && resource != LL_DRIVER_REGISTERS;
}

static bool alike(const ll_kernel_entry *a, const ll_kernel_entry *b)
{
    for (size_t i = 0; i < LL_RESOURCE_COUNT; i++)
        if (a->figures[i].known && b->figures[i].known && a->figures[i].value != b->figures[i].value)
            return false;
    return ll_digest_same(&a->digest, &b->digest) && ll_target_compare(&a->target, &b->target) == 0;
}

static void note_lost(ll_scan_diff *diff, const ll_kernel_entry *before, const ll_kernel_entry *after)
{
    for (ll_resource i = 0; (size_t)i < LL_RESOURCE_COUNT; i++)
        if (is_watched(i) && before->figures[i].known && !after->figures[i].known)
            diff->lost = ll_resource_names[i];
}

static void add_change(ll_scan_diff *diff, ll_arena *arena, const ll_kernel_entry *before, const ll_kernel_entry *after)
{
    ll_kernel_change change = {before, after, false};
    for (ll_resource i = 0; after && (size_t)i < LL_RESOURCE_COUNT; i++) {
        ll_maybe was = before ? before->figures[i] : ll_some(0), now = after->figures[i];
        change.rose |= is_watched(i) && was.known && now.known && now.value > was.value;
    }
    if (before && after)
        note_lost(diff, before, after);
    else if (after && !after->figures[LL_STACK_BYTES].known && !after->figures[LL_LOCAL_BYTES].known)
        diff->lost = ll_resource_names[LL_STACK_BYTES]; /* a stack with no bound */
    diff->risen += change.rose;
    LL_PUSH(arena, diff->changes, change);
}

static namesakes take(ll_arena *arena, const ll_kernel_entries *entries, size_t *at, const char *name)
{
    namesakes found = {0};
    for (; *at < entries->count && ll_equal(entries->items[*at].name, name); ++*at)
        LL_PUSH(arena, found, &entries->items[*at]);
    return found;
}

static const ll_kernel_entry *next_left(const namesakes *list, size_t *at)
{
    while (*at < list->count && !list->items[*at])
        ++*at;
    return *at < list->count ? list->items[(*at)++] : NULL;
}

/* Those that are alike cancel, and the rest pair off in order. */
static void compare_namesakes(ll_scan_diff *diff, ll_arena *arena, namesakes before, namesakes after)
{
    LL_EACH (old, before)
        LL_EACH (new, after)
            if (*old && *new &&alike(*old, *new)) {
                note_lost(diff, *old, *new);
                diff->unchanged++;
                *old = *new = NULL;
            }
    for (size_t left = 0, right = 0;;) {
        const ll_kernel_entry *old = next_left(&before, &left), *new = next_left(&after, &right);
        if (!old && !new)
            return;
        add_change(diff, arena, old, new);
    }
}

ll_scan_diff ll_scans_compare(ll_arena *arena, const ll_scan *before, const ll_scan *after)
{
    ll_scan_diff diff = {0};
    const ll_kernel_entries *old = &before->entries, *new = &after->entries;
    for (size_t left = 0, right = 0; left < old->count || right < new->count;) {
        bool from_old =
            right == new->count || (left < old->count && strcmp(old->items[left].name, new->items[right].name) < 0);
        const char *name = from_old ? old->items[left].name : new->items[right].name;
        namesakes earlier = take(arena, old, &left, name);
        compare_namesakes(&diff, arena, earlier, take(arena, new, &right, name));
    }
    return diff;
}
