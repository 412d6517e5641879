#include "cli/common/phrases.h"

#include "base/punctuation.h"
#include "base/text.h"
#include "rules/common/device.h"
#include "rules/common/topology.h"
#include "rules/engine/release.h"
#include "rules/rulebook.h"

#include <string.h>

enum {
    MOST_WORDS = 12 /* "2 x 8 x NVIDIA RTX PRO 6000 Blackwell Server Edition 96GB" */
};

/* It has nothing that the catalog would pass over, as it would the whole of "." */
static bool may_go_on(ll_arena *arena, const char *word)
{
    word = ll_text_as_typed(arena, word);
    return ll_matches_any(arena, word, "[0-9A-Za-z(]* [*]*") && !ll_matches_any(arena, word, "*[!0-9A-Za-z():*_-]*");
}

/* A100 fits two rows, and is a device's name all the same. */
static bool names_a_device(ll_arena *arena, const char *text, bool roughly)
{
    ll_topology topology;
    const ll_catalog *catalog = NULL;
    return ll_topology_parse(&topology, arena, text) == LL_OK && ll_rulebook_catalog(&catalog) == LL_OK &&
           (roughly ? topology.counted || ll_catalog_suggest(catalog, arena, topology.device).count
                    : ll_catalog_find(catalog, topology.device) != NULL);
}

static const char *joined(ll_arena *arena, const ll_strings *words, size_t at, size_t count)
{
    return ll_join(arena, &(ll_strings){words->items + at, count, 0}, " ");
}

/* The most words that name one of the catalog's devices, or else the fewest that name something. */
static size_t topology_length(ll_arena *arena, const ll_strings *words, size_t at)
{
    size_t most = 1;
    while (most < MOST_WORDS && at + most < words->count && may_go_on(arena, words->items[at + most]))
        most++;
    for (size_t count = most; count > 1; count--)
        if (names_a_device(arena, joined(arena, words, at, count), false))
            return count;
    for (size_t count = 1; most > 1 && count <= most; count++)
        if (names_a_device(arena, joined(arena, words, at, count), true))
            return count;
    return 1;
}

const char *ll_phrase_take(ll_arena *arena, const char *flag, const ll_strings *words, size_t *at)
{
    size_t first = *at, count = 1;
    if (ll_equal(flag, "on"))
        count = topology_length(arena, words, first);
    else if (ll_matches_any(arena, flag, "runtime assume") && first + 1 < words->count &&
             ll_release_spelled(arena, joined(arena, words, first, 2)).version)
        count = 2;
    *at += count - 1;
    return joined(arena, words, first, count);
}
