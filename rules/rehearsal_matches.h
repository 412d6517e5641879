/* Which rehearsals are of a row's own subject, and how each of the others differs from it. */
#ifndef LL_RULES_REHEARSAL_MATCHES_H
#define LL_RULES_REHEARSAL_MATCHES_H

#include "rules/launches.h"

typedef struct {
    const ll_rehearsal *rehearsal;
    unsigned differs;                    /* of ll_difference; 0 for a rehearsal of this very subject */
    ll_strings differences, assumptions; /* as in a launch's match */
} ll_rehearsal_match;

typedef LL_LIST(ll_rehearsal_match) ll_rehearsal_matches;

/* The rehearsals of the row's layout, the nearest first. The row's laws must be set. */
ll_status ll_rehearsals_match(ll_rehearsal_matches *out, ll_arena *arena, const struct ll_row *row,
                              const ll_evidence *evidence);
/* Whether the row asks about a stock release, and this installation has that release's files and nothing over them. */
bool ll_installs_release(ll_arena *arena, const ll_runtime_fact *installation, const struct ll_row *row);

#endif
