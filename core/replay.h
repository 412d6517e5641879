/* Reaching a recorded decision again, and asking whether the reader's own keys bear it out. */
#ifndef LL_CORE_REPLAY_H
#define LL_CORE_REPLAY_H

#include "core/decision.h"

typedef struct {
    ll_decision decision;
    ll_judging job;
    json_t *verdict;
    bool from_logs; /* else from the records that the decision lists */
    bool same_rules, same_policy;
    ll_digests untrusted, retracted; /* of the records that it read: for the reader, and since */
    ll_strings otherwise;            /* the standings that the reader's keys would change */
} ll_replay;

/* Fails unless the verdict is reached again under the decision's own keys and policy. *out must not be moved. */
ll_status ll_replay_run(ll_replay *out, ll_session *reader, const char *id);
/* Whoever signs a decision chooses the keys in it, so it is worth only what the reader's keys make of it. */
bool ll_replay_is_confirmed(const ll_replay *replay);

#endif
