/* The decision record: a verdict with all that it depended on, so that it can be reached again. */
#ifndef LL_CORE_DECISION_H
#define LL_CORE_DECISION_H

#include "core/judging.h"

/* As ll_judging_run, and lists every record that it read or stored, sorted. The forecast's runs are not among them. */
ll_status ll_judging_traced(ll_digests *records, ll_judging *out, ll_arena *arena, const ll_check_request *request);
/* As ll_judging_fold, on the ledger as its heads are at that moment, and records the decision. */
ll_status ll_decision_make(ll_digest *id, ll_judging *job);

typedef struct {
    ll_record record;
    ll_time at;
    ll_heads heads;
    ll_digests records;
    ll_digest rules;
    ll_policy policy;
    ll_trust trust; /* the policy's keys and its maker's own */
    const json_t *cases;
    const json_t *verdict;
} ll_decision;

/* Fails unless it is a decision that counts. `given` is the beginning of its id. */
ll_status ll_decision_load(ll_decision *out, ll_session *session, const char *given);
/* Itself and all that it read. */
ll_status ll_decision_records(ll_digests *out, ll_session *session, const char *given);
/* Gives a job, whose ledger shows what the decision saw, the decision's cases with their checkpoints. */
ll_status ll_decision_restore(ll_judging *job, const ll_decision *decision);

#endif
