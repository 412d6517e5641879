/* Inside placement: the faults that a split has. */
#ifndef LL_RULES_ENGINE_CUTS_H
#define LL_RULES_ENGINE_CUTS_H

#include "rules/engine/model.h"

enum {
    LL_MOST_CUT_FAULTS = 16
};

typedef enum {
    LL_CUT_UNEVEN,       /* size % ways */
    LL_CUT_TOO_FEW,      /* size < ways */
    LL_CUT_UNCUTTABLE,   /* ways > 1 */
    LL_CUT_STRANDED,     /* layer `size` needs layer `unit`, across `ways` stages */
    LL_CUT_MISALIGNED,   /* held % unit */
    LL_CUT_SMALL_GROUPS, /* `held` makes a kernel take groups of `unit`, which it cannot run */
} ll_cut_fault_kind;

typedef struct {
    ll_cut_fault_kind kind;
    const char *what; /* a noun phrase */
    uint64_t size, ways, unit;
    bool certain;
    /* For the last two kinds. */
    uint64_t held;         /* of `size`, by one rank */
    const char *unit_name; /* a noun phrase */
    const char *otherwise; /* a fix for where no split clears it, or NULL */
} ll_cut_fault;

/* Checking allocates nothing, because the search for a fix repeats it. */
typedef struct ll_cut_review {
    const ll_model *model;
    const ll_deployment *deployment;
    ll_split_sizes split;
    bool whole_towers;
    ll_cut_fault faults[LL_MOST_CUT_FAULTS];
    size_t count;
} ll_cut_review;

/* Adds a fault, unless the same size has one already. */
void ll_cut_note(ll_cut_review *found, ll_cut_fault next);
/* The size of a module that is cut, and a noun phrase for it. Each half of a gate and up pair is cut by itself. */
uint64_t ll_cut_size(const ll_module *module);
const char *ll_cut_noun(const ll_module *module);

/* Finds the faults afresh, and counts them. */
size_t ll_cut_review_run(ll_cut_review *found);

#endif
