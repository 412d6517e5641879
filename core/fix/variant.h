/* Inside the search for fixes: one changed copy of a deployment, and how it is judged and written out. */
#ifndef LL_CORE_FIX_VARIANT_H
#define LL_CORE_FIX_VARIANT_H

#include "core/judging.h"
#include "rules/engine/remedy.h"

/* A set of the kinds of remedy. */
typedef unsigned ll_remedy_set;

#define LL_REMEDY_BIT(kind) (1U << (kind))

typedef struct {
    uint64_t hosts, per_host;
    uint64_t tp, pp, dp;
    ll_remedy_set remedies;
    uint64_t context;     /* 0 leaves it as it is */
    uint64_t offload_gib; /* with LL_REMEDY_OFFLOAD */
} ll_variant;

/* What all the variants of one case have in common. */
typedef struct {
    ll_arena *arena; /* for the length of the search */
    ll_judging *job;
    const ll_case *original;
    ll_remedies repairs; /* that every variant has */
    ll_remedy offered[LL_REMEDY_REPAIR];
    ll_remedy_set available; /* which of those there are */
    uint64_t context;        /* that the deployment has once it is repaired */
    ll_survey survey;
} ll_variants;

/* The deployment as it is. */
ll_variant ll_variant_unchanged(const ll_case *one);
bool ll_variant_has_more_gpus(const ll_variants *all, const ll_variant *variant);
/* A survey is quicker, and only a guide: see ll_judging_try. *out lives in the arena of `all`. */
ll_status ll_variant_judge(const ll_case **out, ll_variants *all, const ll_variant *variant, bool survey);
/* `judged` is the variant's case. The result borrows nothing from the arena of `all`. */
ll_status ll_variant_write(ll_fix *out, ll_arena *arena, const ll_variants *all, const ll_variant *variant,
                           const ll_case *judged);

#endif
