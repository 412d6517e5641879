#include "core/json/verdict.h"

static json_t *alike_json(const ll_told_runs *alike)
{
    json_t *list = json_array();
    LL_EACH (told, *alike)
        list = ll_json_push(list, json_pack("{ss ss}", "id", told->record.hex, "outcome", ll_run_outcome(told->run)));
    return list;
}

static json_t *guess_json(ll_guess guess)
{
    return json_pack("{so so so}", "low", ll_json_integer(guess.low), "mid", ll_json_integer(guess.mid), "high",
                     ll_json_integer(guess.high));
}

json_t *ll_forecast_json(const ll_forecast *forecast)
{
    if (!forecast->made)
        return NULL;
    return json_pack("{so so ss sb so? so? so so so so}", "kv_bytes", guess_json(forecast->kv_bytes), "runs",
                     ll_json_integer(forecast->runs), "context_fits",
                     forecast->pool.is_short ? "partly" : ll_fits_name(forecast->fits), "given", forecast->given,
                     "kv_tokens", forecast->in_tokens ? guess_json(forecast->kv_tokens) : NULL, "longest_context",
                     forecast->in_tokens ? guess_json(forecast->longest_context) : NULL, "ledger_runs",
                     ll_json_integer(forecast->own_runs), "ledger_runs_left_out",
                     ll_json_integer(forecast->own_left_out), "unseen", ll_json_strings(&forecast->unseen), "reported",
                     alike_json(&forecast->alike));
}

json_t *ll_outlook_json(const ll_outlook *outlook)
{
    return json_pack("{ss so? so? so? so*}", "answer", ll_outlook_name(outlook->answer), "max_context",
                     ll_json_maybe_integer(outlook->max_context), "requests", ll_json_maybe_integer(outlook->requests),
                     "why", ll_json_text(outlook->why), "holds_only", ll_json_maybe_integer(outlook->holds_only));
}
