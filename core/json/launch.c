#include "core/json/verdict.h"

#include "base/text.h"

static json_t *interval_end(ll_interval bytes, uint64_t end)
{
    return bytes.high ? ll_json_integer(end) : NULL;
}

static json_t *ranks_json(const ll_row *row)
{
    json_t *list = json_array();
    LL_EACH (match, row->launches) {
        const ll_launch *launch = match->launch;
        bool cited = ll_digests_have(&row->kv.evidence, &launch->record);
        for (size_t i = 0; cited && i < launch->served.ranks.count; i++) {
            const ll_rank_memory *rank = &launch->served.ranks.items[i];
            list = ll_json_push(list, json_pack("{ss so? so? so? so? so?}", "launch", launch->record.hex, "rank",
                                                ll_json_text(rank->rank), "bytes",
                                                interval_end(rank->kv_bytes, rank->kv_bytes.low), "bytes_high",
                                                interval_end(rank->kv_bytes, rank->kv_bytes.high), "tokens",
                                                ll_json_maybe_integer(rank->kv_tokens), "weights_bytes",
                                                interval_end(rank->weights_bytes, rank->weights_bytes.high)));
        }
    }
    return list;
}

json_t *ll_kv_json(const ll_row *row)
{
    const ll_kv *kv = &row->kv;
    if (!kv->evidence.count)
        return NULL;
    return json_pack("{so? so? so? so? so so}", "bytes", interval_end(kv->bytes, kv->bytes.low), "bytes_high",
                     interval_end(kv->bytes, kv->bytes.high), "tokens", ll_json_maybe_integer(kv->tokens), "context",
                     ll_json_maybe_integer(kv->context), "ranks", ranks_json(row), "evidence",
                     ll_json_digests(&kv->evidence));
}

json_t *ll_launches_json(const ll_row *row)
{
    json_t *list = json_array();
    LL_EACH (match, row->launches)
        list = ll_json_push(list, json_pack("{ss ss ss so so so?}", "id", match->launch->record.hex, "outcome",
                                            ll_launch_form_name(match->launch->form), "runtime",
                                            ll_runtime_primary(&match->launch->runtime.digests)->hex, "differences",
                                            ll_json_strings(&match->differences), "ranks_owed",
                                            ll_json_integer(match->ranks_owed), "driver",
                                            ll_json_text(match->launch->driver)));
    return list;
}
