/* What stands between a row and admission. A policy's requirements can only add to that, and a waiver changes no
 * standing. */
#ifndef LL_RULES_OBLIGATIONS_H
#define LL_RULES_OBLIGATIONS_H

#include "receipts/evidence.h"

struct ll_row;

typedef LL_LIST(ll_time) ll_moments;

typedef struct {
    const char *name; /* of its key in the policy */
    ll_time head_age; /* 0: a head of any age */
    ll_moments heads; /* when each of its logs was last signed */
} ll_required_writer;

/* All zeros requires nothing. */
typedef struct {
    ll_time evidence_age;
    ll_source_standing source;
    bool seal;
    uint64_t kv_tokens, concurrency;
    LL_LIST(ll_required_writer) writers;
} ll_requirements;

typedef struct {
    const char *code; /* a question's name, or a requirement's */
    const char *text, *settle_with;
    bool required;           /* by the policy */
    bool contested;          /* by measurements that conflict, which only a retraction ends */
    const ll_waiver *waiver; /* in force, or NULL */
} ll_obligation;

typedef LL_LIST(ll_obligation) ll_obligations;

/* For a row that nothing refuses, rules out or lacks a record of. Its findings must be set. `requirements` may be NULL.
 */
ll_status ll_obligations_find(struct ll_row *row, ll_arena *arena, const ll_evidence *evidence,
                              const ll_requirements *requirements, ll_time at);
/* Whether it owes something, all of that is waived, and no advisory law would refuse it. */
bool ll_row_is_waived(const struct ll_row *row);
/* What a waiver binds to: the checkpoint, runtime, topology, ranks and the options that count. A folder that is not
 * sealed is known by its files' stamps. */
ll_status ll_subject_digest(ll_digest *out, ll_arena *arena, const struct ll_row *row);

#endif
