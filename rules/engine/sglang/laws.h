/* SGLang's laws made ready for one subject, and the steps of one start under them. */
#ifndef LL_RULES_ENGINE_SGLANG_LAWS_H
#define LL_RULES_ENGINE_SGLANG_LAWS_H

#include "rules/engine/model.h"
#include "rules/engine/pool.h"
#include "rules/engine/sglang/law_table.h"
#include "rules/engine/sglang/options.h"

typedef struct {
    const ll_engine_subject *subject;
    ll_shape shape;
    ll_profile profile;
    const ll_model *model;    /* NULL where the weights cannot be placed */
    const char *why_advisory; /* NULL where the laws may refuse */
    ll_strings unmodelled;    /* options, as they are typed */
    ll_assessment common;     /* the warnings and assumptions of every topology */
} ll_sglang_laws;

typedef struct {
    ll_assessment *out;
    ll_arena *arena;
    const ll_sglang_laws *laws;
    const ll_options *options;
    const ll_device *device;
    ll_stage_figures *figures; /* filled in step by step */
    ll_pool *pool;             /* likewise */
} ll_sglang_start;

/* choice.c */
ll_status ll_sglang_open(void **own, ll_arena *arena, const ll_engine_subject *subject);
/* Whether the model's class has one of the words that the law sglang.architectures explains. */
bool ll_sglang_class_has(const ll_model *model, const char *trait);
/* Likewise, of the law sglang.own-parts. */
bool ll_sglang_has_own(const ll_model *model, const char *part);
const char *ll_sglang_needed_switch(const ll_engine *engine);

/* conflicts.c */
typedef struct {
    const char *text;
    ll_setting change; /* that ends it. A NULL value removes the flag, and a NULL name means that none is known */
} ll_sglang_conflict;
typedef LL_LIST(ll_sglang_conflict) ll_sglang_conflicts;
ll_sglang_conflicts ll_sglang_conflicts_of(ll_arena *arena, const ll_engine_subject *subject, ll_profile profile,
                                           const ll_shape *shape);

/* model.c. *out is NULL where the architecture's parts are not known. */
ll_status ll_sglang_model(const ll_model **out, ll_arena *arena, const ll_sglang_laws *laws);
/* The GPUs that share one request's attention heads, and the groups that share out the experts. */
uint64_t ll_sglang_attention_ways(const ll_model *model, const ll_split_sizes *split);
uint64_t ll_sglang_expert_groups(const ll_model *model, const ll_split_sizes *split);
/* The nth of the numbers that commas separate; 0 where there is none. */
uint64_t ll_sglang_figure(const char *list, size_t n);

/* assessment.c */
ll_status ll_sglang_assess(ll_assessment *out, ll_arena *arena, ll_engine *engine, const ll_device *device,
                           const ll_split_sizes *split);
/* Refuses if the law is certain to hold, and else warns. */
void ll_sglang_object(ll_sglang_start *start, ll_law law, ll_cause cause);
/* Notes the first reason why the estimate cannot be relied on. */
void ll_sglang_doubt(ll_sglang_start *start, const char *format, ...) LL_PRINTF(2, 3);

/* splits.c */
void ll_sglang_check_split(ll_sglang_start *start);

/* fraction.c: sets the share of memory that is used, and what the pool is sized from. */
void ll_sglang_choose_fraction(ll_sglang_start *start);

/* pools.c: sets the bytes of a token and of a state. False where they are not known. */
bool ll_sglang_lay_out_pools(ll_sglang_start *start);

/* remedies.c */
void ll_sglang_remedies(ll_remedies *out, ll_arena *arena, const ll_remedy_subject *subject);

#endif
