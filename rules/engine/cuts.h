/* Inside placement: the faults that a split has. */
#ifndef LL_RULES_ENGINE_CUTS_H
#define LL_RULES_ENGINE_CUTS_H

#include "rules/engine/model.h"

enum {
    LL_MOST_CUT_FAULTS = 16
};

typedef enum {
    LL_CUT_UNEVEN,     /* size % ways */
    LL_CUT_TOO_FEW,    /* size < ways */
    LL_CUT_UNCUTTABLE, /* ways > 1 */
    LL_CUT_STRANDED,   /* layer `size` needs layer `unit`, across `ways` stages */
    LL_CUT_MISALIGNED, /* size / ways % unit */
} ll_cut_fault_kind;

typedef struct {
    ll_cut_fault_kind kind;
    const char *what; /* a noun phrase */
    uint64_t size, ways, unit;
    bool certain;
} ll_cut_fault;

/* Checking allocates nothing, because the search for a fix repeats it. */
typedef struct {
    const ll_model *model;
    const ll_deployment *deployment;
    ll_split_sizes split;
    bool whole_towers;
    ll_cut_fault faults[LL_MOST_CUT_FAULTS];
    size_t count;
} ll_cut_review;

/* Finds the faults afresh, and counts them. */
size_t ll_cut_review_run(ll_cut_review *found);

#endif
