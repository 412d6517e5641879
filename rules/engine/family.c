#include "rules/engine/family.h"

#include "rules/engine/law_table.h"

#include <string.h>

enum {
    MOST_ANCESTORS = 8,
    MOST_NAME_PIECES = 3, /* in the key of a part */
};

static const char *const role_names[] = {"unplaced", "unused",   "whole",      "column",    "row",
                                         "key",      "value",    "qkv",        "embedding", "head",
                                         "table",    "mamba-in", "mamba-conv", "expert-in", "expert-out"};

static const struct {
    const char *word;
    size_t offset;
} rule_flags[] = {
    {"by-heads", offsetof(ll_rule, by_heads)},
    {"joins", offsetof(ll_rule, joins)},
    {"pair", offsetof(ll_rule, pair)},
    {"shared", offsetof(ll_rule, shared)},
    {"everywhere", offsetof(ll_rule, everywhere)},
    {"plain", offsetof(ll_rule, plain)},
    {"float32", offsetof(ll_rule, float32)},
    {"index", offsetof(ll_rule, index)},
    {"expanded", offsetof(ll_rule, expanded)},
    {"absorbed", offsetof(ll_rule, absorbed)},
    {"indexer", offsetof(ll_rule, indexer)},
};

const char *ll_family_get(const ll_family *family, const char *key)
{
    LL_EACH (law, family->lineage) {
        const char *value = ll_law_get(*law, key);
        if (value)
            return value;
    }
    return NULL;
}

/* The laws of a group that the family lists under `key`. */
static ll_laws listed_laws(ll_family *family, ll_arena *arena, ll_profile profile, const char *key, ll_law_id group)
{
    const char *list = ll_family_get(family, key);
    ll_strings names = ll_split(arena, list ? list : "", ",");
    ll_laws laws = {0};
    LL_EACH (name, names)
        LL_PUSH(arena, laws, ll_basis_rest_on(&family->basis, ll_profile_law_in_group(arena, profile, group, *name)));
    return laws;
}

ll_status ll_family_find(ll_family *out, ll_arena *arena, ll_profile profile, const char *architecture)
{
    *out = (ll_family){0};
    const char *module = ll_law_get(ll_profile_consult(&out->basis, profile, LL_LAW_ARCHITECTURES), architecture);
    /* A module's other classes pool or draft, and are built differently. */
    if (!module || !(ll_ends_with(architecture, "ForCausalLM") || ll_ends_with(architecture, "ConditionalGeneration")))
        return LL_OK;
    ll_law law = ll_basis_rest_on(&out->basis, ll_profile_law_in_group(arena, profile, LL_LAW_FAMILY, module));
    if (!*law.value || (ll_law_has(law, "listed-only") && !ll_law_has(law, architecture)))
        return ll_arena_status(arena);

    LL_PUSH(arena, out->lineage, law);
    for (size_t depth = 0; depth < MOST_ANCESTORS && (module = ll_law_get(law, "like")); depth++) {
        law = ll_basis_rest_on(&out->basis, ll_profile_law_in_group(arena, profile, LL_LAW_FAMILY, module));
        LL_PUSH(arena, out->lineage, law);
    }
    out->parts = listed_laws(out, arena, profile, "parts", LL_LAW_PART);
    /* A module may also hold the text-only class, which builds no tower. */
    if (!ll_ends_with(architecture, "ForCausalLM"))
        out->towers = listed_laws(out, arena, profile, "towers", LL_LAW_TOWER);
    return ll_arena_status(arena);
}

ll_status ll_family_find_head(ll_family *out, ll_arena *arena, ll_profile profile, const char *architecture)
{
    *out = (ll_family){0};
    const char *module = ll_law_get(ll_profile_consult(&out->basis, profile, LL_LAW_ARCHITECTURES), architecture);
    if (!module)
        return LL_OK;
    ll_law law = ll_basis_rest_on(&out->basis, ll_profile_law_in_group(arena, profile, LL_LAW_HEAD, module));
    if (*law.value)
        LL_PUSH(arena, out->lineage, law);
    out->parts = listed_laws(out, arena, profile, "parts", LL_LAW_PART);
    return ll_arena_status(arena);
}

static bool same_laws(const ll_laws *a, const ll_laws *b)
{
    bool same = a->count == b->count;
    /* A law's value points into its last `at` line that applies, which stands for all before it. */
    for (size_t i = 0; same && i < a->count; i++)
        same = a->items[i].value == b->items[i].value;
    return same;
}

bool ll_family_same(const ll_family *a, const ll_family *b)
{
    return same_laws(&a->lineage, &b->lineage) && same_laws(&a->parts, &b->parts) && same_laws(&a->towers, &b->towers);
}

static bool has_piece(const char *name, const char *piece, size_t length)
{
    for (const char *at = name; *at; at = strchrnul(at, '.'), at += *at == '.')
        if (strncmp(at, piece, length) == 0 && (at[length] == '.' || !at[length]))
            return true;
    return false;
}

const ll_law *ll_family_tower(const ll_family *family, const char *name)
{
    LL_EACH (tower, family->towers) {
        for (const char *root = ll_law_get(*tower, "@under"); root && *root;) {
            size_t length = strcspn(root, ",");
            if (has_piece(name, root, length))
                return tower;
            root += length + (root[length] == ',');
        }
    }
    return NULL;
}

static ll_status parse_rule(ll_rule *out, ll_arena *arena, const char *text)
{
    ll_strings words = ll_split(arena, text, ",");
    size_t role = 0;
    LL_TRY(ll_name_index(&role, role_names, LL_COUNT(role_names), words.count ? words.items[0] : "", "role"));
    *out = (ll_rule){.role = (ll_role)role};
    for (size_t i = 1; i < words.count; i++) {
        size_t flag = 0;
        while (flag < LL_COUNT(rule_flags) && !ll_equal(rule_flags[flag].word, words.items[i]))
            flag++;
        if (flag == LL_COUNT(rule_flags))
            return ll_fail(LL_EINVALID, "a role has no flag \"%s\"", words.items[i]);
        *(bool *)((char *)out + rule_flags[flag].offset) = true;
    }
    return LL_OK;
}

/* The last `pieces` dotted pieces of a name, or all of it. */
static const char *ending(const char *name, size_t pieces)
{
    const char *at = name + strlen(name);
    while (at > name && (at[-1] != '.' || --pieces))
        at--;
    return at;
}

ll_status ll_family_rule(ll_rule *out, ll_arena *arena, const ll_family *family, const ll_law *tower, const char *name)
{
    const ll_law *laws = tower ? tower : family->parts.items;
    size_t count = tower ? 1 : family->parts.count;
    for (size_t pieces = MOST_NAME_PIECES; pieces > 0; pieces--) {
        for (size_t i = 0; i < count; i++) {
            const char *text = ll_law_get(laws[i], ending(name, pieces));
            if (text && *text) {
                LL_TRY_IN(parse_rule(out, arena, text), "law %s", laws[i].name);
                return LL_OK;
            }
        }
    }
    *out = (ll_rule){.role = tower ? LL_ROLE_WHOLE : LL_ROLE_UNPLACED};
    return LL_OK;
}
