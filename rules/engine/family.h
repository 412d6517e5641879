/* A family: the laws of one of vLLM's model modules in one release, from families.laws and placement.laws. */
#ifndef LL_RULES_ENGINE_FAMILY_H
#define LL_RULES_ENGINE_FAMILY_H

#include "rules/engine/profile.h"

/* How a module's [outputs, inputs] matrix is shared among ranks. */
typedef enum {
    LL_ROLE_UNPLACED,
    LL_ROLE_UNUSED,
    LL_ROLE_WHOLE,
    LL_ROLE_COLUMN,
    LL_ROLE_ROW,
    LL_ROLE_KEY,
    LL_ROLE_VALUE,
    LL_ROLE_QKV,
    LL_ROLE_EMBEDDING,
    LL_ROLE_HEAD,
    LL_ROLE_TABLE, /* cut like an embedding, on every stage */
    LL_ROLE_MAMBA_IN,
    LL_ROLE_MAMBA_CONV,
    LL_ROLE_EXPERT_IN,
    LL_ROLE_EXPERT_OUT,
} ll_role;

/* What a law says about a module. The flags are the words after its role, which placement.laws lists. */
typedef struct {
    ll_role role;
    bool by_heads, joins, pair, shared, everywhere;
    bool plain, float32, index, expanded, absorbed, indexer;
} ll_rule;

typedef LL_LIST(ll_law) ll_laws;

typedef struct {
    ll_laws lineage; /* its own law, then those that it is `like`; empty where the architecture has no law */
    ll_laws parts, towers;
    ll_basis basis; /* of all three */
} ll_family;

ll_status ll_family_find(ll_family *out, ll_arena *arena, ll_profile profile, const char *architecture);
/* The same for a class that only drafts. */
ll_status ll_family_find_head(ll_family *out, ll_arena *arena, ll_profile profile, const char *architecture);
/* Whether every law of the two has the same value. They may bind differently. */
bool ll_family_same(const ll_family *a, const ll_family *b);
/* A key's value, "" for a bare word, or NULL. */
const char *ll_family_get(const ll_family *family, const char *key);
/* The tower that a tensor lies under, or NULL. */
const ll_law *ll_family_tower(const ll_family *family, const char *name);
/* The rule for a module's name, among a tower's laws or else the family's parts. Fails on a word that is no role. */
ll_status ll_family_rule(ll_rule *out, ll_arena *arena, const ll_family *family, const ll_law *tower, const char *name);

#endif
