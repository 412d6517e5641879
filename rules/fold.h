/* The fold: evidence and a candidate give a row's verdict. It does no I/O, reads no clock, and ignores arrival order.
 */
#ifndef LL_RULES_FOLD_H
#define LL_RULES_FOLD_H

#include "rules/laws.h"

/* Of all the sources and data that decide a standing, so that a verdict can name them. */
extern const char ll_rules_digest[];

typedef struct {
    const ll_evidence *evidence;
    const ll_rulebook *rulebook;
    ll_time at;
    const ll_host *local;                /* this machine, where a candidate asks for it */
    const ll_requirements *requirements; /* or NULL */
    ll_groundwork *shared;               /* of the candidate's checkpoint; or NULL */
    bool surveying;                      /* as in ll_engine_subject. No verdict may rest on such a row */
} ll_grounds;

/* The row borrows from the candidate and the grounds, and points into itself: do not copy it. */
ll_status ll_fold(ll_row *out, ll_arena *arena, const ll_candidate *candidate, const ll_grounds *grounds);

#endif
