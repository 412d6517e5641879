/* A record as a reviewer meets it: who signed it, when, at what strength, and the raw bytes behind it. */
#ifndef LL_CLI_TRAIL_EXHIBIT_H
#define LL_CLI_TRAIL_EXHIBIT_H

#include "core/session.h"

typedef struct {
    const char *what; /* the field or the file that it is of */
    ll_digest id;
} ll_raw;

typedef struct {
    ll_record record;
    ll_judgement trust;
    ll_strength strength;         /* none unless it counts */
    const ll_trusted_key *signer; /* whose signature verifies, in whatever role; or NULL */
    LL_LIST(ll_raw) raws;         /* the carriers that it names and the ledger keeps */
} ll_exhibit;

typedef LL_LIST(ll_exhibit) ll_exhibits;

ll_status ll_exhibit_load(ll_exhibit *out, ll_session *session, const ll_digest *id);
/* In a list that is sorted by id. */
const ll_exhibit *ll_exhibits_find(const ll_exhibits *exhibits, const ll_digest *id);
/* A copy, the oldest first. */
ll_exhibits ll_exhibits_by_time(ll_arena *arena, const ll_exhibits *exhibits);
/* A key's name, or that no trusted key signed it. */
const char *ll_exhibit_signer(const ll_exhibit *exhibit);
/* "loadline show ...", with the --ledger and --policy that were given. */
const char *ll_show_record_command(ll_arena *arena, const ll_session_options *named, const ll_digest *id);
const char *ll_show_carrier_command(ll_arena *arena, const ll_session_options *named, const ll_digest *id);
/* A new value, or NULL. */
json_t *ll_exhibit_json(ll_arena *arena, const ll_session_options *named, const ll_exhibit *exhibit);

#endif
