#include "rules/engine/vllm/backend_conditions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    KIND,
    HEAD,
    DTYPE,
    CACHE,
    BLOCK,
    NOPE,
    SINKS,
    WINDOW,
    PREFIX,
    FEW,
    FA4,
    GPU,
    PROPERTIES
} property;

static const char *const property_names[PROPERTIES] = {"kind",  "head",   "dtype",  "cache", "block", "nope",
                                                       "sinks", "window", "prefix", "few",   "fa4",   "gpu"};

enum {
    LARGEST_BLOCK = 256,
    NOPE_STEP = 64,
    LARGEST_NOPE = 256,
};

static bool spells(const char *text, size_t length, const char *word)
{
    return strncmp(text, word, length) == 0 && !word[length];
}

/* Of the term at `text`; PROPERTIES for `always` and `never`. */
static property property_at(const char *text)
{
    size_t length = strcspn(text, ":!&/");
    property found = 0;
    while (found < PROPERTIES && !spells(text, length, property_names[found]))
        found++;
    return found;
}

/* NULL where the property is a number. */
static const char *word_of(const ll_attention_layer *layer, property which)
{
    static const char *const kinds[] = {"plain", "latent", "sparse"};
    return which == KIND ? kinds[layer->kind] : which == DTYPE ? layer->dtype : which == CACHE ? layer->cache : NULL;
}

static uint64_t number_of(const ll_attention_layer *layer, property which)
{
    /* A kernel takes the multiples of its own block, which is a power of two. */
    uint64_t block = layer->block_size & ~(layer->block_size - 1);
    const uint64_t numbers[PROPERTIES] = {
        [HEAD] = layer->head_size,
        [BLOCK] = block < LARGEST_BLOCK ? block : LARGEST_BLOCK,
        [NOPE] = layer->nope % NOPE_STEP || layer->nope > LARGEST_NOPE ? 0 : layer->nope,
        [SINKS] = layer->sinks,
        [WINDOW] = layer->window,
        [PREFIX] = layer->prefix,
        [FEW] = layer->few_heads,
        [FA4] = layer->flash_attn4,
        [GPU] = layer->capability,
    };
    return numbers[which];
}

static bool in_range(const char *range, uint64_t number)
{
    char *end = NULL;
    uint64_t first = strtoull(range, &end, 10);
    return first <= number && number <= (*end == '-' ? strtoull(end + 1, NULL, 10) : first);
}

static bool term_holds(const char *term, const ll_attention_layer *layer)
{
    property which = property_at(term);
    if (which == PROPERTIES)
        return ll_starts_with(term, "always");
    const char *at = term + strlen(property_names[which]), *word = word_of(layer, which);
    bool negated = *at == '!', listed = false;
    do {
        size_t length = strcspn(++at, ",&/");
        listed = word ? spells(at, length, word) : in_range(at, number_of(layer, which));
        at += length;
    } while (!listed && *at == ',');
    return listed != negated;
}

/* NULL after a condition's last. */
static const char *next_term(const char *term)
{
    term += strcspn(term, "&/");
    return *term == '&' ? term + 1 : NULL;
}

ll_condition_match ll_conditions_match(const char *list, const ll_attention_layer *layer)
{
    ll_condition_match match = {.unknown = !list};
    while (list) {
        bool unsure = *list == '?';
        const char *term = list + unsure, *slash = strchr(list, '/');
        while (term && term_holds(term, layer))
            term = next_term(term);
        if (!term && !unsure)
            return (ll_condition_match){.met = list};
        match.unknown |= !term;
        list = slash ? slash + 1 : NULL;
    }
    return match;
}

const char *ll_conditions_look_up(ll_law map, const ll_attention_layer *layer)
{
    ll_strings conditions = ll_law_keys_ever(map);
    LL_EACH (condition, conditions)
        if (ll_law_has(map, *condition) && ll_conditions_match(*condition, layer).met)
            return ll_law_get(map, *condition);
    return NULL;
}

/* NULL for what a user need not hear of. */
static const char *property_text(ll_arena *arena, const ll_attention_layer *layer, property which)
{
    static const char *const kinds[] = {"attention without MLA", "MLA", "sparse MLA"};
    switch (which) {
    case KIND:
        return kinds[layer->kind];
    case HEAD:
        return ll_format(arena, "head size %" PRIu64, layer->head_size);
    case DTYPE:
        return layer->dtype;
    case CACHE:
        return ll_format(arena, "a KV cache of type %s", layer->cache);
    case BLOCK:
        return layer->block_size ? ll_format(arena, "--block-size %" PRIu64, layer->block_size) : NULL;
    case NOPE:
        return ll_format(arena, "qk_nope_head_dim %" PRIu64, layer->nope);
    case SINKS:
        return layer->sinks ? "attention sinks" : NULL;
    case WINDOW:
        return layer->window ? "a sliding window" : NULL;
    case PREFIX:
        return layer->prefix ? "bidirectional attention over image tokens" : NULL;
    case GPU:
        return ll_format(arena, "compute capability %u.%u", layer->capability / 10, layer->capability % 10);
    default:
        return NULL;
    }
}

const char *ll_condition_text(ll_arena *arena, const char *condition, const ll_attention_layer *layer)
{
    bool named[PROPERTIES + 1] = {0};
    ll_strings parts = {0};
    for (const char *term = condition; term; term = next_term(term))
        named[property_at(term)] = true;
    for (property which = 0; which < PROPERTIES; which++) {
        const char *text = named[which] ? property_text(arena, layer, which) : NULL;
        if (text)
            LL_PUSH(arena, parts, text);
    }
    return parts.count ? ll_join(arena, &parts, " with ") : "the layers of a language model";
}
