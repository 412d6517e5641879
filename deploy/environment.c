#include "deploy/environment.h"

#include "base/text.h"

enum {
    SHORT_LIST = 64,
    PLACES = 2 * LL_MOST_SETTINGS
};

/* The name's place, or the empty one that it would take. */
static uint16_t *place_of(const ll_environment *environment, const char *name)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (const char *at = name; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 16777619U;
    for (;; hash++) {
        uint16_t *place = &environment->places[hash % PLACES];
        if (!*place || ll_equal(environment->list.items[*place - 1].name, name))
            return place;
    }
}

void ll_environment_put(ll_environment *environment, ll_arena *arena, const char *name, const char *value)
{
    ll_settings *list = &environment->list;
    if (list->count < SHORT_LIST) {
        ll_settings_put(list, arena, name, value);
        return;
    }
    if (!environment->places) {
        if (!(environment->places = ll_arena_alloc(arena, PLACES, sizeof *environment->places)))
            return;
        for (size_t i = 0; i < list->count; i++)
            *place_of(environment, list->items[i].name) = (uint16_t)(i + 1);
    }
    uint16_t *place = place_of(environment, name);
    size_t before = list->count;
    if (*place)
        list->items[*place - 1].value = value;
    else if (before <= LL_MOST_SETTINGS)
        LL_PUSH(arena, *list, (ll_setting){name, value});
    if (list->count > before)
        *place = (uint16_t)list->count;
}
