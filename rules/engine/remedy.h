/* The changes of flags that an engine offers for a deployment. Whether one helps is for the search to find out. */
#ifndef LL_RULES_ENGINE_REMEDY_H
#define LL_RULES_ENGINE_REMEDY_H

#include "rules/engine/engine.h"

typedef enum {
    /* These free memory and leave the model's answers as they are. */
    LL_REMEDY_HIGHER_UTILIZATION,
    LL_REMEDY_SMALLER_BATCH,
    LL_REMEDY_EAGER,
    /* These give up something that the user may care about. */
    LL_REMEDY_AUTOMATIC_CACHE_SIZE,
    LL_REMEDY_LONGER_ROPE,
    LL_REMEDY_NO_SPECULATION,
    LL_REMEDY_FEWER_LORA_SLOTS,
    LL_REMEDY_FP8_CACHE,
    LL_REMEDY_TEXT_ONLY,
    LL_REMEDY_FP8_WEIGHTS,
    /* The value of its one flag is left to the search, in GiB. */
    LL_REMEDY_OFFLOAD,
    /* These let a split divide. */
    LL_REMEDY_EXPERT_PARALLEL,
    LL_REMEDY_WHOLE_TOWERS,
    /* It removes what a cause or a warning names. */
    LL_REMEDY_REPAIR,
    /* It is part of every fix, since a real start would not survive without it. */
    LL_REMEDY_PRECAUTION,
} ll_remedy_kind;

typedef struct {
    ll_remedy_kind kind;
    ll_settings flags;     /* by their long names; a NULL value removes the flag */
    const char *gives_up;  /* a sentence, or NULL if it costs nothing */
    ll_settings variables; /* to set */
} ll_remedy;

typedef LL_LIST(ll_remedy) ll_remedies;

typedef struct {
    const ll_assessment *laws; /* which have `stages` */
    const ll_warnings *warnings;
    bool ran_out_of_memory; /* a real start did, so more must be left free than the estimate says */
    bool shares_gpu;        /* with another engine, so it must not take more of it */
    uint64_t likely_states; /* the recurrent states that should fit, if the context does; else 0 */
} ll_remedy_subject;

#endif
