#include "core/trust_warnings.h"

/* Its launches and waivers, and the retractions that cleared the way. */
static ll_digests grounds_of(const ll_row *row, const ll_dossier *dossier)
{
    ll_arena *arena = dossier->session->arena;
    ll_digests ids = {0};
    LL_EACH (match, row->launches)
        if (!match->differs)
            LL_PUSH(arena, ids, match->launch->record);
    LL_EACH (owed, row->obligations)
        if (owed->waiver)
            LL_PUSH(arena, ids, owed->waiver->record);
    LL_EACH (passed, dossier->passed)
        if (passed->why == LL_PASSED_RETRACTED)
            LL_PUSH(arena, ids, passed->retraction);
    ll_digests_sort(&ids);
    return ids;
}

static ll_status doubt(bool *alone, bool *retracted, const ll_session *session, const ll_digest *id)
{
    ll_record record;
    ll_records retractions = {0};
    LL_TRY(ll_ledger_get(&record, session->arena, session->ledger, id));
    *alone = session->policy.keys.count && ll_trust_judge(&session->policy.keys, session->arena, &record) != LL_TRUSTED;
    if (record.kind != LL_KIND_RETRACTION)
        LL_TRY(ll_ledger_select(&retractions, session->arena, session->ledger,
                                (ll_query){.type = ll_kind_about(LL_KIND_RETRACTION)->type, .subject = id}));
    *retracted = retractions.count != 0;
    return LL_OK;
}

ll_status ll_trust_warnings_add(ll_row *row, const ll_dossier *dossier)
{
    const ll_session *session = dossier->session;
    ll_digests ids = grounds_of(row, dossier);
    bool told = false;
    LL_EACH (id, ids) {
        bool alone = false, retracted = false;
        LL_TRY(doubt(&alone, &retracted, session, id));
        if (alone && !told)
            ll_warn(&row->warnings, session->arena, LL_WARN_UNLISTED_KEY,
                    "Record %.12s counts only by a key that " LL_POLICY_NAME
                    " does not list for it, so others may reach another verdict. `loadline key show` prints your keys' "
                    "lines.",
                    id->hex);
        if (retracted)
            ll_warn(&row->warnings, session->arena, LL_WARN_RETRACTION_IGNORED,
                    "Record %.12s still counts, though it was retracted: this policy does not let that key retract it.",
                    id->hex);
        told |= alone;
    }
    return LL_OK;
}
